// Package jsonrpc frames JSON-RPC 2.0 messages, and leaves their contents undecoded.
package jsonrpc

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/regate/regate/internal/strict"
)

// Message is a request, a notification or a response.
type Message struct {
	Version string
	ID      jsontext.Value
	Method  string
	Params  jsontext.Value
	Result  jsontext.Value
	Error   *Error
}

// Error is a response's error.
type Error struct {
	Code    int            `json:"code"`
	Message string         `json:"message"`
	Data    jsontext.Value `json:"data,omitzero"`
}

func (e *Error) Error() string { return fmt.Sprintf("%s (JSON-RPC error %d)", e.Message, e.Code) }

// Lenient lets duplicate keys and stray bytes through, for contents that are
// judged elsewhere or not at all.
var Lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// Parse reads one message. Its parts share data's memory.
func Parse(data []byte) (message Message, err error) {
	err = strict.Members(data, func(name string, value jsontext.Value) error {
		switch name {
		case "jsonrpc":
			return json.Unmarshal(value, &message.Version)
		case "method":
			return json.Unmarshal(value, &message.Method)
		case "error":
			return json.Unmarshal(value, &message.Error, Lenient)
		case "id":
			message.ID = value
		case "params":
			message.Params = value
		case "result":
			message.Result = value
		}
		return nil
	})
	return message, err
}

// Encode writes the message on one line, with its line feed. Its parts must be valid JSON.
func (m Message) Encode() []byte {
	line := append(make([]byte, 0, 96+len(m.Params)+len(m.Result)), `{"jsonrpc":"2.0"`...)
	add := func(key string, value jsontext.Value) {
		if value == nil {
			return
		}
		// A line break between tokens would end the message, and can stand nowhere else.
		if bytes.IndexByte(value, '\n') >= 0 || bytes.IndexByte(value, '\r') >= 0 {
			value = value.Clone()
			_ = value.Compact(Lenient)
		}
		line = append(append(line, key...), value...)
	}
	add(`,"id":`, m.ID)
	if m.Method != "" {
		line, _ = jsontext.AppendQuote(append(line, `,"method":`...), m.Method)
	}
	add(`,"params":`, m.Params)
	add(`,"result":`, m.Result)
	if m.Error != nil {
		encoded, _ := json.Marshal(m.Error, Lenient)
		add(`,"error":`, encoded)
	}
	return append(line, "}\n"...)
}

// Failure is the error response to a request, or to one whose id is unknown.
func Failure(id jsontext.Value, code int, message string) Message {
	if id == nil {
		id = jsontext.Value("null")
	}
	return Message{ID: id, Error: &Error{Code: code, Message: message}}
}

// Prepend puts encoded members at the start of an object that lacks their keys.
func Prepend(object jsontext.Value, members string) jsontext.Value {
	rest := bytes.TrimSpace(bytes.TrimSpace(object)[1:])
	joined := append(append(make([]byte, 0, len(members)+len(rest)+2), '{'), members...)
	if rest[0] != '}' {
		joined = append(joined, ',')
	}
	return append(joined, rest...)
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

// Cut takes one member out of an object. It only searches an object that lacks the key.
func Cut(object jsontext.Value, key string) (member, rest jsontext.Value) {
	if !mayHold(object, key) {
		return nil, object
	}
	rest = Filter(object, func(name string, value jsontext.Value) bool {
		if name == key {
			member = value
		}
		return name != key
	})
	if member == nil {
		return nil, object
	}
	return member, rest
}

// Without returns an object less one member.
func Without(object jsontext.Value, key string) jsontext.Value {
	_, rest := Cut(object, key)
	return rest
}

// Member returns one member of an object, or nil.
func Member(object jsontext.Value, key string) (found jsontext.Value) {
	if mayHold(object, key) {
		_ = strict.Members(object, func(name string, value jsontext.Value) error { // what is not an object has no member
			if name == key {
				found = value
			}
			return nil
		})
	}
	return found
}

// mayHold is false only if no key can be this one, even with its letters escaped. It spares most results a parse.
func mayHold(object jsontext.Value, key string) bool {
	if bytes.Contains(object, []byte(key+`"`)) || strings.Contains(key, "/") && bytes.Contains(object, []byte(`\/`)) {
		return true
	}
	for {
		_, rest, found := bytes.Cut(object, []byte(`\u00`))
		if !found || len(rest) < 2 {
			return false
		}
		if letter, err := strconv.ParseUint(string(rest[:2]), 16, 8); err == nil && strings.IndexByte(key, byte(letter)) >= 0 {
			return true
		}
		object = rest
	}
}
