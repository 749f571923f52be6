package harness

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"
)

var web = &http.Client{Timeout: Patience, Transport: &http.Transport{MaxIdleConnsPerHost: 128}}

// Client speaks to a service with one token. Its methods return changed copies.
type Client struct {
	URL   *string
	Token string

	t      T
	header http.Header
}

// Connect is for a service that Start did not start.
func Connect(t T, url, token string) Client { return Client{t: t, URL: &url, Token: token} }

// As has another token. The empty one sends none.
func (c Client) As(token string) Client {
	c.Token = token
	return c
}

// In reports to another test, such as a subtest.
func (c Client) In(t T) Client {
	c.t = t
	return c
}

// With adds a header.
func (c Client) With(name, value string) Client {
	if c.header = c.header.Clone(); c.header == nil {
		c.header = http.Header{}
	}
	c.header.Set(name, value)
	return c
}

// Response is a whole answer. Its JSON is the body's.
type Response struct {
	JSON
	Status int
	Header http.Header
	Body   string

	t       T
	request string
}

// Try is Do for other goroutines, and for requests that may get no answer. The body is as for Encode.
func (c Client) Try(ctx context.Context, method, path string, body any) (Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, *c.URL+path, bytes.NewReader(Encode(body)))
	if err != nil {
		return Response{t: c.t}, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json, text/event-stream")
	if c.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.Token)
	}
	for name, values := range c.header {
		request.Header[name] = values
	}
	request.Host = c.header.Get("Host")
	answer, err := web.Do(request)
	if err != nil {
		return Response{t: c.t}, err
	}
	defer answer.Body.Close()
	data, err := io.ReadAll(answer.Body)
	return Response{Parse(data), answer.StatusCode, answer.Header, string(data), c.t, method + " " + path}, err
}

// Do sends a request.
func (c Client) Do(method, path string, body any) Response {
	c.t.Helper()
	response, err := c.Try(context.Background(), method, path, body)
	Check(c.t, err)
	return response
}

// Get is Do with GET.
func (c Client) Get(path string) Response {
	c.t.Helper()
	return c.Do(http.MethodGet, path, nil)
}

// Post is Do with POST.
func (c Client) Post(path string, body any) Response {
	c.t.Helper()
	return c.Do(http.MethodPost, path, body)
}

// Put is Do with PUT.
func (c Client) Put(path string, body any) Response {
	c.t.Helper()
	return c.Do(http.MethodPut, path, body)
}

// Delete is Do with DELETE.
func (c Client) Delete(path string) Response {
	c.t.Helper()
	return c.Do(http.MethodDelete, path, nil)
}

// CallRoute is the REST door.
const CallRoute = "/api/tool-gateway/tools/call"

// Call calls a tool through the REST door.
func (c Client) Call(tool string, arguments any) Response {
	c.t.Helper()
	return c.Post(CallRoute, CallBody(tool, arguments))
}

// CallBody is what Call sends.
func CallBody(tool string, arguments any) Object {
	if arguments == nil {
		arguments = Object{}
	}
	return Object{"tool": tool, "parameters": arguments}
}

// Ask is the text of a call that must be allowed.
func (c Client) Ask(tool string, arguments any) string {
	c.t.Helper()
	return c.Call(tool, arguments).OK().Text()
}

// MCP posts one request to the MCP door, without an initialize.
func (c Client) MCP(method string, params any) Response {
	c.t.Helper()
	message := Object{"jsonrpc": "2.0", "id": 1, "method": method}
	if params != nil {
		message["params"] = params
	}
	return c.Post("/mcp", message)
}

// CallMCP calls a tool through the MCP door.
func (c Client) CallMCP(tool string, arguments any) Response {
	c.t.Helper()
	return c.MCP("tools/call", Object{"name": tool, "arguments": CallBody(tool, arguments)["parameters"]})
}

// Tools is the names that the MCP door lists.
func (c Client) Tools() []string {
	c.t.Helper()
	return c.MCP("tools/list", nil).OK().Each("result.tools", "name")
}

// Command is regate, pointed at the service with this token.
func (c Client) Command(args ...string) Command {
	return Command{Args: args, Env: []string{"REGATE_URL=" + *c.URL, "REGATE_TOKEN=" + c.Token}}
}

// CLI runs such a Command.
func (c Client) CLI(args ...string) Result {
	c.t.Helper()
	return c.Command(args...).Run(c.t)
}

// Text is a tool result's text, from either door.
func (r Response) Text() string { return strings.Join(r.Each("result.content", "text"), "\n") }

// OK stops the test unless the status is a success.
func (r Response) OK() Response {
	r.t.Helper()
	if r.Status/100 != 2 {
		r.t.Fatalf("%s: status %d: %.2000s", r.request, r.Status, r.Body)
	}
	return r
}

// Refused reports any answer but this refusal, with a message that mentions these things.
func (r Response) Refused(status int, reasonCode string, mentions ...string) Response {
	r.t.Helper()
	if r.Status != status || r.Str("reasonCode") != reasonCode {
		r.t.Errorf("%s: got %d %.2000s, want %d %s", r.request, r.Status, r.Body, status, reasonCode)
	} else {
		Contains(r.t, r.Str("message"), mentions...)
	}
	return r
}
