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
	linear, admin := h.NewUpstream(t, h.ToolOf("list_issues", "read"), h.ToolOf("delete_issue", "destructive")), s.Issue("acme", "admin")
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
	h.Equal(t, "its checks", smoke.Each("checks", "name"), []string{"allow_read_tool", "deny_write_tool", "audit_written"})

	secret := admin.Post(h.Company("acme", "/secrets"), h.Object{"name": "linear", "value": "lin-api-value"}).OK().Str("id")
	added := curl("POST", tools("/connections"), `{"applicationId": "`+application+`", "name": "Linear (remote)", "transport": "remote_http",
		"transportConfig": {"url": "`+linear.URL+`", "headers": []}, "enabled": false,
		"credentialRefs": [{"name": "Authorization", "secretId": "`+secret+`", "placement": "header", "key": "Authorization", "prefix": "Bearer "}]}`)
	h.Equal(t, "a new connection", []string{added.Str("status"), added.Str("enabled"), added.Str("healthStatus")}, []string{"draft", "false", "unchecked"})
	connection := "/api/tool-connections/" + added.Str("id")
	h.Equal(t, "its health", curl("POST", connection+"/health-check", "{}").Str("connection.healthStatus"), "ok")
	h.Equal(t, "what it was sent", linear.Got("initialize")[0].Request.Header.Get("Authorization"), "Bearer lin-api-value")
	refreshed := curl("POST", connection+"/catalog/refresh", "{}")
	h.Equal(t, "the catalog", []int{refreshed.Int("discoveredCount"), refreshed.Int("quarantinedCount")}, []int{2, 1})
	h.Equal(t, "enabled", curl("PATCH", connection, `{"enabled": true, "status": "active"}`).Str("status"), "active")
	h.Equal(t, "disabled", curl("PATCH", connection, `{"enabled": false, "status": "disabled"}`).Str("enabled"), "false")

	profile := curl("POST", tools("/profiles"), `{"profileKey": "engineering.read-only", "name": "Engineering read-only", "defaultAction": "deny",
		"entries": [{"selectorType": "risk_level", "selectorValue": "read", "effect": "include"}]}`)
	curl("POST", tools("/profiles/"+profile.Str("id")+"/bind"), `{"targetType": "project", "targetId": "web", "priority": 10}`)
	h.Equal(t, "the effective tools", curl("GET", tools("/profiles/effective/agents/ada"), "").Strings("allowedToolNames"), []string{"get_value", "list_items"})
	dry := curl("POST", tools("/policy/test"), `{"companyId": "acme", "actor": {"actorType": "agent", "actorId": "ada", "agentId": "ada"},
		"request": {"toolName": "create_item", "arguments": {"title": "test"}}}`).At("decision")
	h.Equal(t, "the dry run", []string{dry.Str("decision"), dry.Str("reasonCode"), dry.Str("matchedPolicyIds")}, []string{"deny", "deny_default", "[]"})

	admin.Profile("acme", "all", "company", "")
	agent, _ := admin.Session(h.Object{"companyId": "acme", "agentId": "ada", "runId": "run-1"})
	request := agent.Call("create_item", h.Object{"title": "Approved item"}).Refused(409, "approval_required").Str("actionRequestId")
	approved := curl("POST", requests+request+"/approve", `{"companyId": "acme"}`)
	h.Equal(t, "the approval", []bool{approved.Str("status") == "approved", approved.Str("resolvedAt") != "", approved.Str("resolvedByUserId") != ""}, []bool{true, true, true})
	called := curlAs("X-Paperclip-Tool-Gateway-Token: "+agent.Token, "POST", h.CallRoute,
		`{"tool": "create_item", "parameters": {"title": "Approved item"}, "approvedActionRequestId": "`+request+`"}`)
	h.Contains(t, called.Str("result"), "Approved item")
	rule := curl("POST", tools("/action-requests/"+request+"/trust-rule"), `{"approvalThreshold": 2, "expiresAt": "`+time.Now().Add(time.Hour).UTC().Format(time.RFC3339)+`"}`)
	h.Equal(t, "the trust rule", []string{rule.Str("policyType"), rule.Str("config.trustRule.approvalThreshold")}, []string{"trust_rule", "2"})
	revoked := curl("POST", tools("/trust-rules/"+rule.Str("id")+"/revoke"), `{"reason": "Catalog schema changed."}`)
	h.Equal(t, "revoked", !revoked.Bool("enabled") && revoked.Str("config.trustRule.revokedAt") != "", true)

	h.Contains(t, curl("GET", "/api/tool-gateway/audit?companyId=acme&limit=100", "").String(), `"tool_gateway.approval_requested"`, `"outcome":"success"`)
	h.Equal(t, "the run's timeline", admin.Get(tools("/runs/run-1/decisions")).OK().Each("decisions", "details.decision"), []string{"require_approval", "allow"})
}
