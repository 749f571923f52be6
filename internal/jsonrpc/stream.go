package jsonrpc

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"
	"net/http"
	"strings"
)

// ErrTooLarge means that a message passed the reader's limit.
var ErrTooLarge = errors.New("the server sent a message larger than limits.maxUpstreamMessageBytes")

// Event is one server-sent event.
type Event struct {
	Name string
	Data []byte
}

// Stream yields the messages of a Streamable HTTP response: none, one, or one for each event.
func Stream(response *http.Response, maxBytes int) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		if strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
			for event, err := range Events(response.Body, maxBytes) {
				if (err != nil || len(event.Data) > 0) && !yield(event.Data, err) {
					return
				}
			}
			return
		}
		body := bytes.NewBuffer(make([]byte, 0, min(max(int(response.ContentLength), 0), maxBytes)+bytes.MinRead))
		_, err := body.ReadFrom(io.LimitReader(response.Body, int64(maxBytes)+1))
		if body.Len() > maxBytes {
			err = ErrTooLarge
		}
		if err != nil || body.Len() > 0 {
			yield(body.Bytes(), err)
		}
	}
}

// Events reads server-sent events. An error is the last thing yielded.
func Events(body io.Reader, maxBytes int) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		lines := bufio.NewScanner(body)
		lines.Buffer(nil, maxBytes)
		var event Event
		for lines.Scan() && len(event.Data) <= maxBytes {
			field, value, _ := bytes.Cut(lines.Bytes(), []byte(":"))
			switch value = bytes.TrimPrefix(value, []byte(" ")); {
			case string(field) == "event":
				event.Name = string(value)
			case string(field) == "data":
				event.Data = append(append(event.Data, value...), '\n')
			case len(lines.Bytes()) == 0:
				if event.Data != nil && !yield(Event{event.Name, bytes.TrimSpace(event.Data)}, nil) {
					return
				}
				event = Event{}
			}
		}
		if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) || len(event.Data) > maxBytes {
			yield(Event{}, ErrTooLarge)
		} else if err != nil {
			yield(Event{}, err)
		}
	}
}
