// Package jsonrpc frames JSON-RPC 2.0 messages, and leaves their contents undecoded.
package jsonrpc

import (
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Message is a request, a notification or a response.
type Message struct {
	Version string         `json:"jsonrpc"`
	ID      jsontext.Value `json:"id,omitzero"`
	Method  string         `json:"method,omitempty"`
	Params  jsontext.Value `json:"params,omitzero"`
	Result  jsontext.Value `json:"result,omitzero"`
	Error   *Error         `json:"error,omitzero"`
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

// Parse reads one message.
func Parse(data []byte) (Message, error) {
	var message Message
	err := json.Unmarshal(data, &message, Lenient)
	return message, err
}

// Encode writes the message on one line, with its line feed.
func (m Message) Encode() []byte {
	m.Version = "2.0"
	line, _ := json.Marshal(m, Lenient, jsontext.PreserveRawStrings(true)) // its parts are valid JSON
	return append(line, '\n')
}

// Failure is the error response to a request, or to one whose id is unknown.
func Failure(id jsontext.Value, code int, message string) Message {
	if id == nil {
		id = jsontext.Value("null")
	}
	return Message{ID: id, Error: &Error{Code: code, Message: message}}
}
