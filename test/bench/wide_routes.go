package main

import (
	"github.com/regate/regate/internal/manage/admin"
	h "github.com/regate/regate/test/harness"
)

const requests = "/api/tool-gateway/action-requests"

func (t *tour) routes() {
	t.callRoutes()
	t.governanceRoutes()
	t.ruleRoutes()
	t.approvalRoutes()
	t.connectionRoutes()
	t.tokenRoutes()
	t.hookAndRunRoutes()
	t.rolloutRoutes()
	t.endingRoutes()
}

func (t *tour) get(paths ...string) {
	for _, path := range paths {
		t.do("GET", path, nil)
	}
}

func (t *tour) post(path string, body any) h.Response { return t.do("POST", path, body) }

func (t *tour) callRoutes() {
	const log = "/api/tool-gateway/audit"
	asked := h.Object{"companyId": "acme", "agentId": "agent-7", "tool": "server-0__tool_0", "arguments": h.Object{}}
	t.post("/api/explain", asked)
	decision := t.post("/api/decision", asked).Str("decisionId")
	t.post(acme("/tools/policy/test"), h.Object{
		"actor":   h.Object{"agentId": "agent-7"},
		"request": h.Object{"toolName": "server-0__tool_0"},
	})
	question := h.Object{
		"subject": h.Object{"type": "agent", "id": "agent-7", "properties": h.Object{"companyId": "acme"}},
		"action":  h.Object{"name": "tools/call"}, "resource": h.Object{"type": "tool", "id": "server-0__tool_0"},
	}
	t.post("/access/v1/evaluation", question)
	t.post("/access/v1/evaluations", question)
	t.as(t.agent, "POST", h.CallRoute, h.CallBody("server-0__tool_0", nil))
	t.as(t.agent, "GET", "/api/tool-gateway/tools", nil)
	t.as(t.agent, "POST", "/mcp", h.Object{"jsonrpc": "2.0", "id": 1, "method": "tools/list"})
	t.get(log+"?companyId=acme", log+"/"+decision+"/why", log+"/reads?companyId=acme",
		log+"/export?companyId=acme", log+"/verify", log+"/checkpoint",
		log+"/public-key", acme("/tools/runs/run-agent-7/decisions"), "/metrics", "/api/policy/status")
}

func (t *tour) governanceRoutes() {
	document, bridge := t.do("GET", acme("/governance"), nil).Value, t.Issue("acme", "bridge")
	t.post(acme("/governance/lint"), document)
	t.post(acme("/governance/diff"), h.Document(t.folder))
	t.post("/api/policy/replay", h.Object{"companyId": "acme", "governance": h.Document(t.folder)})
	t.do("PUT", acme("/governance"), document)
	t.do("DELETE", h.Company(companyID(t.round), "/governance"), nil)
	t.do("PUT", acme("/settings"), h.Object{"autoIndex": true})
	t.post(acme("/repositories/index"), nil)
	t.get(acme("/agents/agent-1/known"))
	t.post(acme("/agents/agent-1/suspend"), nil)
	t.post(acme("/agents/agent-1/resume"), nil)
	t.as(bridge, "PUT", acme("/paperclip/settings"), h.Object{})
	t.as(bridge, "POST", acme("/paperclip/overview"), h.Object{"agentIds": []string{"agent-1", "agent-2"}})
	t.as(bridge, "POST", acme("/paperclip/call"), h.Object{"agentId": "agent-7", "tool": "codegraph_files"})
	t.as(bridge, "POST", "/mcp/paperclip", h.Object{"jsonrpc": "2.0", "id": 1, "method": "tools/list"})
	t.get(acme("/governance/history"), acme("/settings"), acme("/repositories"), acme("/agents"), "/api/companies")
	t.get(acme("/groups/unmatched"))
	t.post(h.Company(companyID(9), "/processes/stop"), nil)
}

func (t *tour) ruleRoutes() {
	target := h.Object{"targetType": "agent", "targetId": "agent-1"}
	profile := t.post(acme("/tools/profiles"), h.Object{"profileKey": "narrow"}).Str("id")
	t.do("PATCH", "/api/tool-profiles/"+profile, h.Object{"name": "Narrow"})
	selector := h.Object{"selectorType": "risk_level", "selectorValue": "read"}
	entry := "/api/tool-profile-entries/" + t.post("/api/tool-profiles/"+profile+"/entries", selector).Str("id")
	t.do("PATCH", entry, h.Object{"effect": "exclude"})
	t.post(acme("/tools/profiles/"+profile+"/bind"), target)
	t.post(acme("/tools/profiles/"+profile+"/unbind"), target)
	block := h.Object{"name": "gone", "policyType": "block", "selectors": h.Object{"toolName": "gone"}}
	policy := acme("/tools/policies/") + t.post(acme("/tools/policies"), block).Str("id")
	t.do("PATCH", policy, h.Object{"priority": 3})
	t.get(acme("/tools/profiles"), acme("/tools/policies"), acme("/tools/lint"),
		acme("/tools/profiles/effective/agents/agent-1"))
	t.do("PUT", acme("/tools/document"), t.do("GET", acme("/tools/document"), nil).Value)
	t.post(acme("/tools/document/diff"), h.Object{"connections": h.Object{}})
	for _, path := range []string{entry, policy, "/api/tool-profiles/" + profile} {
		t.do("DELETE", path, nil)
	}
}

// hold opens an action request.
func (t *tour) hold(title string) string {
	held := t.agent.Call("server-0__tool_1", h.Object{"title": t.fresh(title)})
	return held.Refused(409, "approval_required").Str("actionRequestId")
}

func (t *tour) approvalRoutes() {
	t.post(requests+"/"+t.hold("rejected")+"/reject", nil)
	request := t.hold("approved")
	t.post(requests+"/"+request+"/extend", h.Object{"seconds": 7200})
	t.post(requests+"/"+request+"/approve", nil)
	t.get(requests+"?companyId=acme", requests+"/"+request)
	rule := t.post(acme("/tools/action-requests/"+request+"/trust-rule"), nil).Str("id")
	t.post(acme("/tools/trust-rules/"+rule+"/revoke"), nil)
	t.post(acme("/tools/trust-rules"), h.Object{
		"name":       t.fresh("small"),
		"selectors":  h.Object{"toolName": "tool_1"},
		"conditions": h.Object{"arguments": h.Object{"fieldEquals": h.Object{"n": 3}}},
	})
	hook := h.Object{"name": "hook", "value": "the-first-value-of-it"}
	secret := "/api/secrets/" + t.post(acme("/secrets"), hook).Str("id")
	t.post(secret+"/rotate", h.Object{"value": "the-second-value-of-it"})
	t.do("PUT", acme("/tools/webhook"), h.Object{"url": t.upstream.URL, "secretName": "hook"})
	t.get(acme("/tools/webhook"), acme("/secrets"))
	t.do("DELETE", acme("/tools/webhook"), nil)
	t.do("DELETE", secret, nil)
}

func (t *tour) connectionRoutes() {
	application := t.post(acme("/tools/applications"), h.Object{"name": t.fresh("wiki")}).Str("id")
	t.do("PATCH", "/api/tool-applications/"+application, h.Object{"description": "Pages"})
	connection := "/api/tool-connections/" + t.post(acme("/tools/connections"), h.Object{
		"name":            t.fresh("crm"),
		"transport":       "remote_http",
		"transportConfig": h.Object{"url": t.upstream.URL},
		"enabled":         true,
	}).Str("id")
	t.post(connection+"/catalog/refresh", nil)
	t.post(connection+"/catalog/review", h.Object{"all": true})
	entry := t.do("GET", connection+"/catalog", nil).Str("catalog.0.id")
	t.do("PATCH", "/api/tool-catalog-entries/"+entry, h.Object{"riskLevel": "write"})
	t.post(connection+"/health-check", nil)
	t.do("PATCH", connection, h.Object{"enabled": false})
	t.get(acme("/tools/applications"), acme("/tools/connections"), connection)
	t.do("DELETE", connection, nil)
	servers := h.Object{t.fresh("notes"): h.Object{"url": t.upstream.URL + "?" + t.fresh("notes")}}
	file := h.Object{"mcpJson": h.Object{"mcpServers": servers}}
	t.post(acme("/tools/mcp/import-json"), file)
	t.post(acme("/tools/mcp/import"), file)

	example := h.Company(companyID(9), "/tools/examples/"+admin.ExampleID)
	t.post(example+"/install", nil)
	t.post(example+"/smoke", nil)
	slots := h.Company(companyID(9), "/tools/runtime-slots")
	slot := slots + "/" + t.do("GET", slots, nil).Str("runtimeSlots.0.id")
	t.post(slot+"/restart", nil)
	t.post(slot+"/stop", nil)
	t.get(acme("/tools/examples"), acme("/tools/stdio-templates"), acme("/tools/runtime-health"))
}

func (t *tour) tokenRoutes() {
	session := t.post("/api/tool-gateway/sessions", h.Object{"companyId": "acme", "agentId": "agent-1"})
	t.post("/api/tool-gateway/sessions/"+session.Str("sessionId")+"/revoke", nil)
	token := t.post("/api/tokens", h.Object{"companyId": "acme", "role": "auditor"}).Str("id")
	t.do("DELETE", "/api/tokens/"+token, nil)
	t.post("/api/console/links", nil)
	t.get("/api/identity", "/api/tokens?companyId=acme", "/api/tool-gateway/sessions?companyId=acme")
}
