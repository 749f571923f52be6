package upstream

import (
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
	meta := jsonrpc.Member(params, "_meta")
	if meta == nil {
		meta = jsontext.Value("{}")
	}
	params = jsonrpc.Prepend(jsonrpc.Without(params, "_meta"), `"_meta":`+string(jsonrpc.Prepend(meta, modernMeta)))
	headers := mcp.StandardHeaders(mcp.ProtocolVersion20260728, mcp.MCPMethod(method), []byte(params))
	var tool mcp.Tool
	if definition, ok := ctx.Value(definitionKey{}).(jsontext.Value); ok && json.Unmarshal(definition, &tool) == nil {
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
