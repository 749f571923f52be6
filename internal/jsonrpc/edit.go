package jsonrpc

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/regate/regate/internal/strict"
)

// Prepend puts encoded members at the start of an object that lacks their keys.
func Prepend(object jsontext.Value, members string) jsontext.Value {
	return appendJoined(make([]byte, 0, len(members)+len(object)+1), members, object)
}

func appendJoined(out []byte, members string, object jsontext.Value) []byte {
	rest := bytes.TrimSpace(bytes.TrimSpace(object)[1:])
	out = append(append(out, '{'), members...)
	if rest[0] != '}' {
		out = append(out, ',')
	}
	return append(out, rest...)
}

// Filter returns an object with only the members that keep accepts. Their values keep their bytes.
func Filter(object jsontext.Value, keep func(name string, value jsontext.Value) bool) jsontext.Value {
	kept := append(make([]byte, 0, len(object)), '{')
	if err := strict.Members(object, func(name string, value jsontext.Value) error {
		if keep(name, value) {
			if len(kept) > 1 {
				kept = append(kept, ',')
			}
			kept, _ = jsontext.AppendQuote(kept, name)
			kept = append(append(kept, ':'), value...)
		}
		return nil
	}); err != nil {
		return object // only a duplicate key gets here, and that is for whoever reads it
	}
	return append(kept, '}')
}

// Without returns an object less one member.
func Without(object jsontext.Value, key string) jsontext.Value {
	return Filter(object, func(name string, _ jsontext.Value) bool { return name != key })
}

// Member returns one member of an object, or nil.
func Member(object jsontext.Value, key string) (found jsontext.Value) {
	_ = strict.Members(object, func(name string, value jsontext.Value) error { // what is not an object has no member
		if name == key {
			found = value
		}
		return nil
	})
	return found
}
