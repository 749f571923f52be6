package server

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"
	mcpserver "github.com/mark3labs/mcp-go/server"

	"github.com/regate/regate/internal/gateway"
	"github.com/regate/regate/internal/identity"
	"github.com/regate/regate/internal/jsonrpc"
	"github.com/regate/regate/internal/refusal"
)

// mcpDoor answers tools/list and tools/call itself, so that results stay raw and every
// attempt is recorded. mcp-go, which has no tools here, negotiates and answers the rest.
type mcpDoor struct {
	*server
	protocol http.Handler
	inFlight inFlight
}

func newMCPDoor(s *server) *mcpDoor {
	protocol := mcpserver.NewMCPServer("regate", s.Version, mcpserver.WithToolCapabilities(false))
	return &mcpDoor{server: s, protocol: mcpserver.NewStreamableHTTPServer(protocol,
		mcpserver.WithStateLess(true), mcpserver.WithDisableStreaming(true), mcpserver.WithMaxRequestBodyBytes(s.Config.Limits.MaxRequestBytes),
		mcpserver.WithDisableLocalhostProtection(true), // the guard has checked Host and Origin
		mcpserver.WithStreamableHTTPLogger(slog.New(slog.DiscardHandler)))}
}

func (s *server) serveMCP(r *request) (any, error) {
	body, err := r.text(s.Config.Limits.MaxRequestBytes, "maxRequestBytes")
	if err != nil {
		return nil, err
	}
	return written{}, s.mcp.serve(r, body)
}

func (d *mcpDoor) serve(r *request, body []byte) (err error) {
	message, fault := readMessage(r.Request().Header, body)
	if fault == nil && message.Method == string(mcp.MethodToolsCall) {
		return d.call(r, message)
	}
	if r.caller, err = d.Gateway.Identities.Confirm(r.ctx, r.caller); err != nil {
		return err
	}
	switch {
	case fault != nil:
		return writeRaw(r, http.StatusBadRequest, jsonrpc.Message{ID: message.replyID(), Error: fault}.Encode())
	case message.Method == string(mcp.MethodToolsList):
		return d.list(r, message)
	case message.Method == "notifications/cancelled":
		d.inFlight.cancel(r.flightKey(message.params.RequestID))
		fallthrough
	case message.ID == nil || message.Method == "":
		return r.NoContent(http.StatusAccepted)
	}
	r.Request().Body = io.NopCloser(bytes.NewReader(body))
	r.Request().Header.Set("Content-Type", "application/json")
	d.protocol.ServeHTTP(r.Response(), r.Request())
	return nil
}

func (d *mcpDoor) list(r *request, message mcpMessage) error {
	claimed := r.claims(identity.Actor{})
	if err := d.guard.admit(r.caller, claimed); err != nil {
		return err
	}
	tools, err := d.Gateway.Tools(r.ctx, r.caller, claimed)
	if err != nil {
		return err
	}
	result := []byte(`{"tools":[`)
	for i, tool := range tools {
		if i > 0 {
			result = append(result, ',')
		}
		result = append(result, tool...)
	}
	if result = append(result, ']'); message.modern {
		result = append(result, `,"ttlMs":0,"cacheScope":"private"`...) // the next call may have other rules
	}
	return writeRaw(r, http.StatusOK, message.reply(append(result, '}')))
}

func (d *mcpDoor) call(r *request, message mcpMessage) error {
	call, err := r.toGateway("mcp", CallBody{Tool: message.params.Name}, message.params.Arguments)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(r.ctx)
	defer d.inFlight.add(r.flightKey(message.ID), cancel)()

	decision, result, err := d.Gateway.Call(ctx, call)
	if refusal.Is(err, refusal.Unauthenticated) && decision == nil {
		return err
	} else if err != nil {
		result = d.refusalResult(err, decision)
	}
	return writeRaw(r, http.StatusOK, message.reply(result))
}

// refusalResult is a tool result, and not a protocol error, so that the model gets to read it.
func (d *mcpDoor) refusalResult(err error, decision *gateway.Decision) jsontext.Value {
	failure := refusal.From(err)
	text := fmt.Sprintf("%s: %s", failure.Code, failure.Message)
	if decision != nil {
		text += fmt.Sprintf(" (decision %s)", decision.ID)
	} else if failure.Code == refusal.Internal {
		d.Logger.Error().Err(err).Msg("a call failed")
	}
	result, _ := json.Marshal(map[string]any{"isError": true, "content": []map[string]string{{"type": "text", "text": text}}}, jsonrpc.Lenient)
	return result
}
