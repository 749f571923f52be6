package server

import (
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/regate/regate/internal/admin"
	"github.com/regate/regate/internal/governance"
	"github.com/regate/regate/internal/identity"
	"github.com/regate/regate/policies"
)

// bridgeRoutes are those that exist for the Paperclip plugin.
func (s *server) bridgeRoutes() []Route {
	bridge := identity.Permission{identity.Bridge}
	return []Route{
		committing(on(post, "/mcp/paperclip", bridge, s.servePaperclipMCP)),
		committing(on(post, company+"/paperclip/call", bridge, s.callForPlugin)),
		on(put, company+"/paperclip/settings", bridge, taking(s.mirrorSettings)),
		on(post, company+"/paperclip/overview", bridge, taking(s.overview)),
		on(post, company+"/processes/stop", administer, s.stopProcesses),
	}
}

// servePaperclipMCP is /mcp, except that a list for no agent is the whole catalog:
// Paperclip reads a connection's tools once for the company, and checks its health that way.
func (s *server) servePaperclipMCP(r *request) (any, error) {
	body, err := r.text(s.Config.Limits.MaxRequestBytes, "maxRequestBytes")
	if err != nil {
		return nil, err
	}
	if r.claims(identity.Actor{}).AgentID == "" {
		if message, fault := readMessage(r.Request().Header, body); fault == nil && message.Method == string(mcp.MethodToolsList) {
			return written{}, s.listCatalog(r, message)
		}
	}
	return written{}, s.mcp.serve(r, body)
}

func (s *server) listCatalog(r *request, message mcpMessage) error {
	caller, err := s.Gateway.Identities.Confirm(r.ctx, r.caller)
	if err != nil {
		return err
	}
	if _, err := caller.Company(r.claims(identity.Actor{}).CompanyID); err != nil {
		return err
	}
	type definition struct {
		Name          string `json:"name"`
		policies.Tool `json:",inline"`
		Annotations   map[string]bool `json:"annotations"`
	}
	readOnly := map[string]bool{"readOnlyHint": true, "destructiveHint": false, "idempotentHint": true, "openWorldHint": false}
	var tools []definition
	for _, name := range policies.ToolNames {
		tools = append(tools, definition{name, policies.Tools[name], readOnly})
	}
	result, err := json.Marshal(map[string]any{"tools": tools}, json.Deterministic(true))
	if err != nil {
		return err
	}
	return send(r, http.StatusOK, message.reply(result))
}

// pluginAnswer adds the alias that the plugin's tools report.
type pluginAnswer struct {
	CallAnswer `json:",inline"`
	ProjectKey string `json:"projectKey,omitempty"`
}

func (s *server) callForPlugin(r *request) (any, error) {
	call, err := r.readCall("plugin", "parameters")
	if err != nil {
		return nil, err
	}
	decision, result, err := s.Gateway.Call(r.ctx, call)
	if err != nil {
		s.refuse(r, err, decision)
		return written{}, nil
	}
	answer := pluginAnswer{CallAnswer: CallAnswer{InvocationID: decision.ID, DecisionID: decision.ID, Status: "completed", Tool: call.Tool, Result: result}}
	if decision.Access != nil {
		answer.ProjectKey = decision.ProjectKey
	}
	return answer, nil
}

func (s *server) mirrorSettings(r *request, layer governance.Settings) (any, error) {
	refused, err := s.Admin.MirrorSettings(r.ctx, r.caller, r.company, layer)
	return map[string]any{"refusedWorkspaces": refused}, err
}

func (s *server) overview(r *request, of admin.OverviewRequest) (any, error) {
	return s.Admin.Overview(r.ctx, s.Config, r.company, of)
}

func (s *server) stopProcesses(r *request) (any, error) {
	stopped, err := s.Admin.StopProcesses(r.caller, r.company)
	return map[string]int{"stopped": stopped}, err
}
