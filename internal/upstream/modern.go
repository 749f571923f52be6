package upstream

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/regate/regate/internal/jsonrpc"
)

const modernMeta = `"` + mcp.MetaKeyProtocolVersion + `":"` + mcp.ProtocolVersion20260728 + `","` +
	mcp.MetaKeyClientCapabilities + `":{},"` + mcp.MetaKeyClientInfo + `":` + clientInfo

// What a request's context may carry for its transport.
type (
	headersKey    struct{}
	definitionKey struct{}
)

// modern speaks the stateless revision, where each request introduces the client.
type modern struct{ Transport }

func (m modern) Request(ctx context.Context, method string, params jsontext.Value) (jsontext.Value, error) {
	meta, params := jsonrpc.Cut(params, "_meta")
	if meta == nil {
		meta = jsontext.Value("{}")
	}
	params = jsonrpc.Prepend(params, `"_meta":`+string(jsonrpc.Prepend(meta, modernMeta)))
	headers := mcp.StandardHeaders(mcp.ProtocolVersion20260728, mcp.MCPMethod(method), []byte(params))
	var tool mcp.Tool
	definition, _ := ctx.Value(definitionKey{}).(jsontext.Value)
	if bytes.Contains(definition, []byte(`"x-mcp-header"`)) && json.Unmarshal(definition, &tool) == nil { // few tools have one, and decoding is slow
		maps.Copy(headers, mcp.GenerateParamHeaders(&tool, []byte(params)))
	}
	return m.Transport.Request(context.WithValue(ctx, headersKey{}, headers), method, params)
}

// discover is Initialize for a server that speaks only the stateless revision.
func discover(ctx context.Context, server Transport) (greeting Greeting, err error) {
	result, err := modern{server}.Request(ctx, "server/discover", jsontext.Value("{}"))
	if err != nil {
		return greeting, err
	}
	if err := greeting.read(result); err != nil {
		return greeting, err
	}
	if !slices.Contains(greeting.SupportedVersions, mcp.ProtocolVersion20260728) {
		return greeting, errors.New("it speaks no revision of MCP that regate does")
	}
	return greeting, nil
}
