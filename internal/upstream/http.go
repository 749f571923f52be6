package upstream

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/regate/regate/internal/jsonrpc"
	"github.com/regate/regate/internal/telemetry"
)

const (
	sessionHeader = "Mcp-Session-Id"
	// How long a message that nobody waits for may take, and a stream that has answered may stay open.
	courtesyTime = 2 * time.Second
)

// errSessionLost means that the server turned a request away unread, so it can be sent again in a new session.
var errSessionLost = errors.New("the server no longer knows the session")

var errNoResponse = errors.New("its answer held no MCP response; check that the URL is an MCP endpoint")

var errStreamEnded = errors.New("its event stream ended without the response; the call may have run")

// statusError is an HTTP answer that holds no JSON-RPC response.
type statusError int

func (s statusError) Error() string {
	text := fmt.Sprintf("it answered HTTP %d %s", int(s), http.StatusText(int(s)))
	if s == http.StatusUnauthorized || s == http.StatusForbidden {
		text += "; check the connection's credentials or, if it needs a person's consent, run `regate connection login`"
	} else if s >= http.StatusMovedPermanently && s <= http.StatusSeeOther {
		text += ", which a call cannot follow; use the URL that it leads to, which often ends with a slash"
	}
	return text
}

func hasStatus(err error, statuses ...statusError) bool {
	status, ok := errors.AsType[statusError](err)
	return ok && slices.Contains(statuses, status)
}

// remote sends HTTP requests with a connection's credentials, and never a caller's.
type remote struct {
	client   *http.Client
	endpoint Endpoint
	maxBytes int
}

// send tries once more with a new access token, if the server rejects the first.
func (r *remote) send(ctx context.Context, method, url string, header http.Header, body []byte) (*http.Response, error) {
	var rejected string
	for {
		request, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
		if err != nil {
			return nil, errors.New("its URL is malformed")
		}
		request.Header = header
		maps.Copy(header, r.endpoint.Header)
		var token string
		if r.endpoint.Tokens != nil {
			if token, err = r.endpoint.Tokens.Token(ctx, rejected); err != nil {
				return nil, err
			}
			header.Set("Authorization", "Bearer "+token)
		}
		response, err := r.client.Do(request)
		if err != nil || response.StatusCode != http.StatusUnauthorized || token == "" || rejected != "" {
			return response, err
		}
		_ = response.Body.Close()
		rejected = token
		header = header.Clone() // the transport may still be reading it
	}
}

func postHeader() http.Header {
	return http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
}

// streamable is the Streamable HTTP transport.
type streamable struct {
	remote
	life   context.Context
	notify func(jsonrpc.Message)
	lastID atomic.Int64
	// These are set while the session opens, and then only read.
	sessionID, version string
}

func (t *streamable) headerFor(header http.Header) http.Header {
	if t.sessionID != "" {
		header[sessionHeader] = []string{t.sessionID}
	}
	if t.version != "" {
		header[mcp.HeaderProtocolVersion] = []string{t.version}
	}
	return header
}

// Request waits for the result. If ctx ends first, the server is told.
func (t *streamable) Request(ctx context.Context, request Request) (result jsonrpc.Result, err error) {
	id := t.nextID()
	header := t.headerFor(postHeader())
	telemetry.IntoHeader(ctx, header)
	if request.isModern {
		request.mirrorInto(header)
	}
	// The exchange outlives an answered call, because only a stream that is read to its end keeps its connection.
	exchange, hangUp := context.WithCancel(context.Background())
	defer context.AfterFunc(ctx, hangUp)()
	response, err := t.send(exchange, http.MethodPost, t.endpoint.URL, header, request.message(id).Encode())
	if err == nil && t.lostSession(ctx, response.StatusCode) {
		err = errSessionLost
	} else if err == nil {
		if request.Method == string(mcp.MethodInitialize) {
			t.sessionID = response.Header.Get(sessionHeader)
		}
		result, err = t.await(ctx, *response, id, request.call)
	}
	finish(response, hangUp)
	if err == nil || ctx.Err() == nil {
		return result, err
	}
	if !mcp.IsModernProtocol(t.version) { // there, hanging up is the signal
		go t.offer(cancellation(id))
	}
	if errors.Is(err, ErrCrowded) {
		return result, err
	}
	return result, context.Cause(ctx)
}

// finish reads what is left of a stream in the background, so that its connection can be used again.
func finish(response *http.Response, hangUp func()) {
	if response == nil {
		hangUp()
		return
	}
	if response.ContentLength >= 0 {
		_ = response.Body.Close()
		hangUp()
		return
	}
	go func() {
		defer time.AfterFunc(courtesyTime, hangUp).Stop()
		_, _ = io.CopyN(io.Discard, response.Body, 64<<10)
		_ = response.Body.Close()
		hangUp()
	}()
}

// await takes a copy of the response, because what finish reads later must not pass the gate.
func (t *streamable) await(ctx context.Context, response http.Response, id string, call Call) (none jsonrpc.Result, _ error) {
	if response.ContentLength < 0 {
		response.Body = &gatedBody{ReadCloser: response.Body, ctx: ctx, gate: call.Gate}
	} else if err := call.Gate.pass(ctx, min(int(response.ContentLength), t.maxBytes)); err != nil {
		return none, err
	}
	for data, err := range jsonrpc.Stream(&response, t.maxBytes, call.Room) {
		if err != nil {
			return none, err
		}
		message, err := jsonrpc.Parse(data)
		switch {
		case err != nil:
		case message.Method == "" && string(message.ID) == id:
			return message.TakeResult()
		default:
			message.ID, message.Params = message.ID.Clone(), message.Params.Clone() // they may outlast the room
			t.receive(message)
		}
	}
	switch {
	case response.StatusCode >= http.StatusMultipleChoices:
		return none, statusError(response.StatusCode)
	case jsonrpc.IsStream(&response):
		return none, errStreamEnded
	}
	return none, errNoResponse
}

// lostSession asks with a ping, because servers give these statuses both to an unknown
// session and to a request that they reject, or have even run.
func (t *streamable) lostSession(ctx context.Context, status int) bool {
	refusals := []statusError{http.StatusNotFound, http.StatusBadRequest}
	if t.sessionID == "" || !slices.Contains(refusals, statusError(status)) {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, courtesyTime)
	defer cancel()
	ping := Request{Method: string(mcp.MethodPing)}.message(t.nextID())
	return hasStatus(t.post(ctx, t.endpoint.URL, t.headerFor(postHeader()), ping.Encode()), refusals...)
}

func (t *streamable) nextID() string { return strconv.FormatInt(t.lastID.Add(1), 10) }

func (t *streamable) receive(message jsonrpc.Message) {
	if message.Method != "" && message.ID != nil {
		go t.offer(declined(message))
	} else if message.Method != "" {
		t.notify(message)
	}
}

// Notify sends a notification.
func (t *streamable) Notify(ctx context.Context, method string) error {
	return t.post(ctx, t.endpoint.URL, t.headerFor(postHeader()), jsonrpc.Message{Method: method}.Encode())
}

func (t *streamable) offer(message jsonrpc.Message) {
	ctx, cancel := context.WithTimeout(context.Background(), courtesyTime)
	defer cancel()
	_ = t.post(ctx, t.endpoint.URL, t.headerFor(postHeader()), message.Encode()) // nobody could act on a failure
}

// post sends a message that has no answer in the response.
func (r *remote) post(ctx context.Context, url string, header http.Header, body []byte) error {
	response, err := r.send(ctx, http.MethodPost, url, header, body)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, 4096)
	if response.StatusCode >= http.StatusMultipleChoices {
		return statusError(response.StatusCode)
	}
	return nil
}

// listen hears what the server says between calls, for as long as it offers that.
func (t *streamable) listen(reconnected func()) {
	for wait := time.Second; t.life.Err() == nil; wait = min(2*wait, time.Minute) {
		response, err := t.send(t.life, http.MethodGet, t.endpoint.URL, t.headerFor(http.Header{"Accept": {"text/event-stream"}}), nil)
		if err == nil {
			streams := response.StatusCode == http.StatusOK && jsonrpc.IsStream(response)
			if streams && wait > time.Second {
				reconnected()
			}
			for event := range jsonrpc.Events(response.Body, t.maxBytes) {
				if message, err := jsonrpc.Parse(event.Data); err == nil {
					t.receive(message)
				}
			}
			_ = response.Body.Close()
			if !streams && response.StatusCode < http.StatusInternalServerError {
				return
			}
		}
		select {
		case <-time.After(wait):
		case <-t.life.Done():
		}
	}
}

// leave ends the session on the server's side.
func (t *streamable) leave() {
	if t.sessionID == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), courtesyTime)
	defer cancel()
	if response, err := t.send(ctx, http.MethodDelete, t.endpoint.URL, t.headerFor(http.Header{}), nil); err == nil {
		_ = response.Body.Close()
	}
}
