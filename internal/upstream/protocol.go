package upstream

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/regate/regate/internal/jsonrpc"
)

const (
	handshakeVersion = "2025-11-25"
	clientInfo       = `{"name":"regate","version":"1"}`
	mostToolPages    = 1000
	mostListedBytes  = 64 << 20
)

// Transport carries requests to one server.
type Transport interface {
	Request(ctx context.Context, method string, params jsontext.Value) (jsontext.Value, error)
	Notify(ctx context.Context, method string) error
}

// Greeting is what a server says of itself.
type Greeting struct {
	ProtocolVersion   string   `json:"protocolVersion"`
	SupportedVersions []string `json:"supportedVersions"`
	Instructions      string   `json:"instructions"`
	Capabilities      struct {
		Tools struct {
			ListChanged bool `json:"listChanged"`
		} `json:"tools"`
	} `json:"capabilities"`
}

func (g *Greeting) read(result jsontext.Value) error {
	if err := json.Unmarshal(result, g, jsonrpc.Lenient); err != nil {
		return fmt.Errorf("the server's greeting is malformed: %w", err)
	}
	return nil
}

// Initialize opens a session, offering the server no capabilities.
func Initialize(ctx context.Context, server Transport) (greeting Greeting, err error) {
	result, err := server.Request(ctx, string(mcp.MethodInitialize), jsontext.Value(
		`{"protocolVersion":"`+handshakeVersion+`","capabilities":{},"clientInfo":`+clientInfo+`}`))
	if err != nil {
		return greeting, err
	}
	if err := greeting.read(result); err != nil {
		return greeting, err
	}
	if overHTTP, ok := server.(*streamable); ok {
		overHTTP.version = greeting.ProtocolVersion
	}
	return greeting, server.Notify(ctx, "notifications/initialized")
}

// ListTools returns each tool's definition, from every page.
func ListTools(ctx context.Context, server Transport) (tools []jsontext.Value, err error) {
	params, size := jsontext.Value("{}"), 0
	for range mostToolPages {
		var page struct {
			Tools      []jsontext.Value `json:"tools"`
			NextCursor string           `json:"nextCursor"`
		}
		result, err := server.Request(ctx, string(mcp.MethodToolsList), params)
		if err != nil {
			return nil, err
		}
		if size += len(result); size > mostListedBytes {
			break
		}
		if err := json.Unmarshal(result, &page); err != nil {
			return nil, fmt.Errorf("the server's list of tools is malformed: %w", err)
		}
		if tools = append(tools, page.Tools...); page.NextCursor == "" {
			return tools, nil
		}
		if params, err = json.Marshal(map[string]string{"cursor": page.NextCursor}); err != nil {
			return nil, err
		}
	}
	return nil, errors.New("the server's list of tools never ends")
}

// CallTool encodes the request afresh, from arguments that the policy saw.
func CallTool(ctx context.Context, server Transport, name string, arguments, meta jsontext.Value) (jsontext.Value, error) {
	params, _ := jsontext.AppendQuote([]byte(`{"name":`), name)
	params = append(append(params, `,"arguments":`...), arguments...)
	if meta != nil {
		params = append(append(params, `,"_meta":`...), meta...)
	}
	return server.Request(ctx, string(mcp.MethodToolsCall), append(params, '}'))
}
