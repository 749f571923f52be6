package upstream

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/regate/regate/internal/jsonrpc"
)

const modernMeta = `"` + mcp.MetaKeyProtocolVersion + `":"` + mcp.ProtocolVersion20260728 + `","` +
	mcp.MetaKeyClientCapabilities + `":{},"` + mcp.MetaKeyClientInfo + `":` + clientInfo

// modern speaks the stateless revision, where each request introduces the client.
type modern struct{ Transport }

func (m modern) Request(ctx context.Context, request Request) (jsonrpc.Result, error) {
	request.Meta = withMembers(request.Meta, modernMeta)
	request.header = http.Header{mcp.HeaderMethod: {request.Method}}
	if call := request.call; call != nil {
		name, _ := mcp.EncodeHeaderValue(call.Tool) // a string always encodes
		request.header.Set(mcp.HeaderName, name)
		var tool mcp.Tool
		if bytes.Contains(call.Definition, []byte(`"x-mcp-header"`)) && json.Unmarshal(call.Definition, &tool) == nil { // few tools have one, and decoding is slow
			for name, value := range mcp.GenerateParamHeaders(&tool, []byte(request.Params)) {
				request.header.Set(name, value)
			}
		}
	}
	return m.Transport.Request(ctx, request)
}

// discover is Initialize for a server that speaks only the stateless revision.
func discover(ctx context.Context, server Transport) (greeting Greeting, err error) {
	result, err := modern{server}.Request(ctx, Request{Method: "server/discover", Params: jsontext.Value("{}")})
	if err != nil {
		return greeting, err
	}
	if err := greeting.read(result.Body); err != nil {
		return greeting, err
	}
	if !slices.Contains(greeting.SupportedVersions, mcp.ProtocolVersion20260728) {
		return greeting, errors.New("it speaks no revision of MCP that regate does")
	}
	return greeting, nil
}
