package upstreams

import (
	"os/exec"
	"testing"
	"time"

	h "github.com/regate/regate/test/harness"
)

// These are the requests of Paperclip's operator guide for MCP access governance, in its order.
func TestTheOlderGatewaysCurlCommandsWork(t *testing.T) {
	s := start(t)
	linear := h.NewUpstream(t, h.ToolOf("list_issues", "read"), h.ToolOf("delete_issue", "destructive"))
	admin := s.Issue("acme", "admin")
	curlAs := func(header, method, path, body string) h.JSON {
		t.Helper()
		args := []string{"-fsS", "--noproxy", "*", "-X", method, "-H", header, *s.URL + path}
		if body != "" {
			args = append(args, "-H", "Content-Type: application/json", "-d", body)
		}
		output, err := exec.CommandContext(t.Context(), "curl", args...).CombinedOutput()
		if err != nil {
			t.Fatalf("curl %s %s: %v: %s", method, path, err, output)
		}
		return h.Parse(output)
	}
	curl := func(method, path, body string) h.JSON {
		t.Helper()
		return curlAs("Authorization: Bearer "+admin.Token, method, path, body)
	}

	application := curl("POST", tools("/examples/safe-read-only-todo-kv/install"), "{}").Str("application.id")
	smoke := curl("POST", tools("/examples/safe-read-only-todo-kv/smoke"), "{}")
	h.Equal(t, "the smoke check", smoke.Bool("ok"), true)
	checks := smoke.Each("checks", "name")
	h.Equal(t, "its checks", checks, []string{"allow_read_tool", "deny_write_tool", "audit_written"})

	apiKey := h.Object{"name": "linear", "value": "lin-api-value"}
	secret := admin.Post(h.Company("acme", "/secrets"), apiKey).OK().Str("id")
	added := curl("POST", tools("/connections"), `{"applicationId": "`+application+`",
		"name": "Linear (remote)", "transport": "remote_http",
		"transportConfig": {"url": "`+linear.URL+`", "headers": []}, "enabled": false,
		"credentialRefs": [{"name": "Authorization", "secretId": "`+secret+`",
			"placement": "header", "key": "Authorization", "prefix": "Bearer "}]}`)
	state := []string{added.Str("status"), added.Str("enabled"), added.Str("healthStatus")}
	h.Equal(t, "a new connection", state, []string{"draft", "false", "unchecked"})
	connection := "/api/tool-connections/" + added.Str("id")
	h.Equal(t, "its health", curl("POST", connection+"/health-check", "{}").Str("connection.healthStatus"), "ok")
	sent := linear.Got("initialize")[0].Request.Header.Get("Authorization")
	h.Equal(t, "what it was sent", sent, "Bearer lin-api-value")
	refreshed := curl("POST", connection+"/catalog/refresh", "{}")
	h.Equal(t, "the catalog", []int{refreshed.Int("discoveredCount"), refreshed.Int("quarantinedCount")}, []int{2, 1})
	h.Equal(t, "enabled", curl("PATCH", connection, `{"enabled": true, "status": "active"}`).Str("status"), "active")
	disabled := curl("PATCH", connection, `{"enabled": false, "status": "disabled"}`)
	h.Equal(t, "disabled", disabled.Str("enabled"), "false")

	profile := curl("POST", tools("/profiles"), `{"profileKey": "engineering.read-only",
		"name": "Engineering read-only", "defaultAction": "deny",
		"entries": [{"selectorType": "risk_level", "selectorValue": "read", "effect": "include"}]}`)
	binding := `{"targetType": "project", "targetId": "web", "priority": 10}`
	curl("POST", tools("/profiles/"+profile.Str("id")+"/bind"), binding)
	effective := curl("GET", tools("/profiles/effective/agents/example-agent"), "")
	h.Equal(t, "the effective tools", effective.Strings("allowedToolNames"), []string{"get_value", "list_items"})
	dry := curl("POST", tools("/policy/test"), `{"companyId": "acme",
		"actor": {"actorType": "agent", "actorId": "ada", "agentId": "ada"},
		"request": {"toolName": "create_item", "arguments": {"title": "test"}}}`).At("decision")
	verdict := []string{dry.Str("decision"), dry.Str("reasonCode"), dry.Str("matchedPolicyIds")}
	h.Equal(t, "the dry run", verdict, []string{"deny", "deny_default", "[]"})

	admin.Profile("acme", "all", "company", "")
	agent, _ := admin.Session(h.Object{"companyId": "acme", "agentId": "ada", "runId": "run-1"})
	held := agent.Call("create_item", h.Object{"title": "Approved item"}).Refused(409, "approval_required")
	request := held.Str("actionRequestId")
	approved := curl("POST", requests+request+"/approve", `{"companyId": "acme"}`)
	resolved := []bool{
		approved.Str("status") == "approved", approved.Str("resolvedAt") != "",
		approved.Str("resolvedByUserId") != "",
	}
	h.Equal(t, "the approval", resolved, []bool{true, true, true})
	called := curlAs("X-Paperclip-Tool-Gateway-Token: "+agent.Token, "POST", h.CallRoute,
		`{"tool": "create_item", "parameters": {"title": "Approved item"}, "approvedActionRequestId": "`+request+`"}`)
	h.Contains(t, called.Str("result"), "Approved item")
	inAnHour := time.Now().Add(time.Hour).UTC().Format(time.RFC3339)
	promotion := `{"approvalThreshold": 2, "expiresAt": "` + inAnHour + `"}`
	rule := curl("POST", tools("/action-requests/"+request+"/trust-rule"), promotion)
	typeAndThreshold := []string{rule.Str("policyType"), rule.Str("config.trustRule.approvalThreshold")}
	h.Equal(t, "the trust rule", typeAndThreshold, []string{"trust_rule", "2"})
	revoked := curl("POST", tools("/trust-rules/"+rule.Str("id")+"/revoke"), `{"reason": "Catalog schema changed."}`)
	h.Equal(t, "revoked", !revoked.Bool("enabled") && revoked.Str("config.trustRule.revokedAt") != "", true)

	records := curl("GET", "/api/tool-gateway/audit?companyId=acme&limit=100", "").String()
	h.Contains(t, records, `"tool_gateway.approval_requested"`, `"outcome":"success"`)
	timeline := admin.Get(tools("/runs/run-1/decisions")).OK()
	h.Equal(t, "the run's timeline", timeline.Each("decisions", "details.decision"),
		[]string{"require_approval", "allow"})
}
