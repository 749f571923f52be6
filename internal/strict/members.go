package strict

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

var decoders = sync.Pool{New: func() any { return new(jsontext.Decoder) }}

// Members visits each member of a JSON object, undecoded and uncopied. It refuses
// a duplicate among these keys, and leaves what is inside the values to whoever reads them.
func Members(object []byte, visit func(name string, value jsontext.Value) error) error {
	in, _ := decoders.Get().(*jsontext.Decoder)
	in.Reset(bytes.NewBuffer(object), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	defer func() {
		in.Reset(new(bytes.Buffer))
		decoders.Put(in)
	}()
	if token, err := in.ReadToken(); err != nil || token.Kind() != '{' {
		return errors.New("must be a JSON object")
	}
	seen := map[string]bool{}
	for {
		token, err := in.ReadToken()
		if err != nil {
			return describe(err)
		} else if token.Kind() == '}' {
			break
		}
		name := token.String()
		if seen[name] {
			return at("", "duplicate key %s; keep one of the two", Quote(name))
		}
		seen[name] = true
		value, err := in.ReadValue()
		if err != nil {
			return describe(err)
		}
		end := int(in.InputOffset())
		if err := visit(name, object[end-len(value):end:end]); err != nil {
			return err
		}
	}
	if _, err := in.ReadToken(); !errors.Is(err, io.EOF) {
		return errors.New("not valid JSON: more follows the object")
	}
	return nil
}

// JSONExcept is JSON for an object with one member that the policy must see, and refuse, as it was sent.
func JSONExcept(data []byte, key string, out any) (raw jsontext.Value, err error) {
	rest := []byte("{")
	err = Members(data, func(name string, value jsontext.Value) error {
		if name == key {
			raw = value
			return nil
		}
		if len(rest) > 1 {
			rest = append(rest, ',')
		}
		rest, _ = jsontext.AppendQuote(rest, name) // a stray byte is replaced, and the key then refused
		rest = append(append(rest, ':'), value...)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return slices.Clip(raw), JSON(append(rest, '}'), out)
}
