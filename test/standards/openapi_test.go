package standards

import (
	"maps"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/regate/regate/internal/manage/admin"
	"github.com/regate/regate/internal/source/agent"
	h "github.com/regate/regate/test/harness"
	"github.com/regate/regate/test/signon/provider"
)

func TestTheDocumentDescribesEveryRoute(t *testing.T) {
	t.Parallel()
	s := h.Start(t, nil)
	paths, ids, guarded := asObject(s.As("").Get("/api/openapi.json").OK().At("paths").Value), map[string]bool{}, 0
	for path, item := range paths {
		for method, value := range asObject(item) {
			operation := h.JSON{Value: value}
			if id := operation.Str("operationId"); id == "" || ids[id] || operation.Str("summary") == "" {
				t.Errorf("%s %s needs an id of its own and a summary, where its route is named", method, path)
			}
			ids[operation.Str("operationId")] = true
			if operation.List("security") != nil {
				guarded++
			} else {
				anonymous := s.As("").Do(strings.ToUpper(method), path, nil)
				h.Equal(t, path+" wants a token", anonymous.Status == http.StatusUnauthorized, false)
			}
		}
	}
	h.Equal(t, "operations that need a token", guarded, len(h.Routes()))
	for _, route := range h.Routes() {
		template := regexp.MustCompile(`:(\w+)`).ReplaceAllString(route.Path, "{$1}")
		operation := h.JSON{Value: asObject(paths[template])[strings.ToLower(route.Method)]}
		h.Equal(t, route.Path+"'s roles", operation.Str("x-roles"), string(h.Encode(route.Who)))
		for _, name := range route.Query {
			h.Contains(t, operation.Str("parameters"), `"in":"query","name":"`+name+`"`)
		}
	}
}

func TestEveryOperationAnswersAsTheDocumentSays(t *testing.T) {
	keys, p := newKeys(t), provider.New(t).Start()
	w := newWorld(t, h.Config{
		"bundle":    h.Object{"publicKey": filepath.Join(keys, "public.pem")},
		"publicUrl": p.PublicURL,
		"oidc":      p.Config()["oidc"],
	})
	inspector := inspect(t, w.Service)
	w.tourSignOn(p)
	tours := []func(*testing.T){
		w.tourGovernance, w.tourCalls, w.tourRules, w.tourApprovals, w.tourRuntime, w.tourConnections, w.tourTokens,
		w.tourCommands, w.tourLog, w.tourHook, w.tourRollout, w.tourEndings,
	}
	for _, tour := range tours {
		tour(t)
	}
	w.Put("/api/policy/bundle", bundleOf(t, keys, `deny contains "no" if input.arguments.no`)).OK()
	w.With("If-None-Match", w.Get("/api/policy/bundle").OK().Header.Get("ETag")).Get("/api/policy/bundle")
	w.read("/api/policy/status", "/healthz", "/readyz", "/metrics", "/api/openapi.json",
		"/.well-known/authzen-configuration")
	w.Govern("acme", h.Object{"enabled": true}).OK()
	w.With("If-Match", "*").Delete(acme("/governance")).OK()
	h.SameSet(t, "operations that never succeeded", slices.Collect(maps.Keys(inspector.unseen)), nil)
}

func acme(rest string) string { return h.Company("acme", rest) }

func (w *world) read(paths ...string) {
	for _, path := range paths {
		w.Get(path).OK()
	}
}

func (w *world) patch(path string, body h.Object) { w.admin.Do(http.MethodPatch, path, body).OK() }

func (w *world) create(path string, body h.Object) string {
	return w.admin.Post(path, body).OK().Str("id")
}

func (w *world) tourGovernance(t *testing.T) {
	folder, bridge := h.Project(t, "acme"), w.Issue("acme", "bridge")
	team := h.Object{"members": []string{"ada"}, "policy": h.Object{"deniedPaths": []string{"nothing"}}}
	w.Bind("acme", folder, h.Object{"groups": h.Object{"team": team}})
	stricter := h.Object{"deniedTools": []string{"codegraph_search"}, "deniedPaths": []string{"*.go", "none"}}
	proposed := h.Document(folder, h.Object{"agents": h.Object{"ada": h.Object{"policy": stricter}}})
	w.Post(acme("/repositories/index"), h.Object{"wait": false}).OK()
	w.Post(acme("/repositories/index"), nil).OK()
	w.agent.Ask("codegraph_search", h.Object{"query": "Parse"})
	w.Post(acme("/governance/lint"), proposed).OK()
	w.Post(acme("/governance/diff"), proposed).OK()
	w.Post("/api/policy/replay", h.Object{"companyId": "acme", "governance": proposed}).OK()
	w.Put(acme("/settings"), h.Object{"autoIndex": true}).OK()
	w.Post(acme("/agents/bob/suspend"), nil).OK()
	bridge.Put(acme("/paperclip/settings"), h.Object{"workspaces": h.Object{"p1": "/etc"}}).OK()
	everyone := h.Object{"agentIds": []string{"ada", "bob"}, "projectIds": []string{"p1"}}
	bridge.Post(acme("/paperclip/overview"), everyone).OK()
	bridge.Post(acme("/paperclip/call"), h.Object{"agentId": "ada", "tool": "codegraph_files"}).OK()
	bridge.Post("/mcp/paperclip", h.Object{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}).OK()
	w.read(acme("/governance"), acme("/governance/history"), acme("/settings"), acme("/settings?layer=operator"),
		acme("/repositories"), acme("/agents"), acme("/agents/bob/known"), acme("/groups/unmatched"), "/api/companies")
	w.Post(acme("/agents/bob/resume"), nil).OK()
	w.Post(acme("/processes/stop"), nil).OK()
	w.Put(acme("/governance"), proposed).Refused(428, "precondition_required")
}

func (w *world) tourCalls(t *testing.T) {
	w.agent.CallMCP("look", nil).OK()
	hello := h.Object{
		"protocolVersion": "2025-11-25",
		"capabilities":    h.Object{},
		"clientInfo":      h.Object{"name": "test", "version": "1"},
	}
	w.agent.MCP("initialize", hello).OK()
	w.agent.Post("/mcp", h.Object{"jsonrpc": "2.0", "method": "notifications/initialized"}).OK()
	w.agent.Post("/mcp", "[]")
	w.agent.Get("/mcp")
	h.Eventually(t, "a stream opens, and ends with its token", w.listenUntilRevoked)
	w.agent.Get("/api/tool-gateway/tools").OK()
	for _, name := range []string{"look", "put", "codegraph_files", "missing"} {
		asked := h.Object{"agentId": "ada", "runId": "run-1", "tool": name, "arguments": h.Object{}}
		w.admin.Post("/api/decision", asked).OK()
		asked["file"], asked["opaTrace"] = ".env", name == "look"
		w.admin.Post("/api/explain", asked).OK()
		dryRun := h.Object{"actor": h.Object{"agentId": "ada"}, "request": h.Object{"toolName": name}}
		w.admin.Post(acme("/tools/policy/test"), dryRun).OK()
		w.admin.Post(evaluation, question(tool(name))).OK()
		w.admin.Post(evaluations, question(h.Object{"evaluations": []any{tool(name), tool("")}})).OK()
	}
	w.admin.Post(evaluations, question()).OK()
}

func (w *world) tourRules(*testing.T) {
	profile := w.admin.Profile("acme", "narrow", "agent", "bob", h.Object{
		"selectorType":  "risk_level",
		"selectorValue": "read",
	})
	target := h.Object{"targetType": "agent", "targetId": "bob"}
	w.patch("/api/tool-profiles/"+profile, h.Object{"name": "Narrow", "description": nil})
	includeLook := h.Object{"selectorType": "tool_name", "selectorValue": "look", "effect": "include"}
	entry := "/api/tool-profile-entries/" + w.create("/api/tool-profiles/"+profile+"/entries", includeLook)
	w.patch(entry, h.Object{"effect": "exclude"})
	w.admin.Post(acme("/tools/profiles/"+profile+"/unbind"), target).OK()
	w.admin.Post(acme("/tools/profiles/"+profile+"/bind"), target).OK()
	slow := h.Object{
		"selectors": h.Object{"toolNames": []string{"gone"}},
		"config":    h.Object{"limit": 9, "windowSeconds": 60},
	}
	policy := acme("/tools/policies/") + w.admin.Policy("acme", "slow", "rate_limit", slow)
	w.patch(policy, h.Object{"priority": 3})
	w.read(acme("/tools/profiles"), acme("/tools/policies"), acme("/tools/lint"),
		acme("/tools/profiles/effective/agents/bob"))
	document := w.Get(acme("/tools/document")).OK().Value
	w.Put(acme("/tools/document"), document).OK()
	w.Post(acme("/tools/document/diff"), h.Object{"connections": h.Object{}}).OK()
	w.admin.Post(acme("/tools/profiles/"+profile+"/unbind"), target).OK()
	for _, path := range []string{entry, policy, "/api/tool-profiles/" + profile} {
		w.admin.Delete(path).OK()
	}
}

func (w *world) tourApprovals(*testing.T) {
	const requests = "/api/tool-gateway/action-requests"
	hold := func(n int) string {
		return w.agent.Call("put", h.Object{"n": n}).Refused(409, "approval_required").Str("actionRequestId")
	}
	w.admin.Post(requests+"/"+hold(1)+"/reject", h.Object{"reason": "No."}).OK()
	request := hold(2)
	w.admin.Post(requests+"/"+request+"/extend", h.Object{"seconds": 7200}).OK()
	w.admin.Post(requests+"/"+request+"/approve", nil).OK()
	w.Outcome(w.agent.Call("put", h.Object{"n": 2}).OK().Str("decisionId"))
	w.read(requests+"?companyId=acme", requests+"/"+request)
	trustRule := w.create(acme("/tools/action-requests/"+request+"/trust-rule"), h.Object{})
	w.admin.Post(acme("/tools/trust-rules/"+trustRule+"/revoke"), nil).OK()
	w.create(acme("/tools/trust-rules"), h.Object{
		"name":       "small",
		"selectors":  h.Object{"toolNames": []string{"put"}},
		"conditions": h.Object{"arguments": h.Object{"fieldEquals": h.Object{"n": 3}}},
	})
	secret := "/api/secrets/" + w.create(acme("/secrets"), h.Object{"name": "hook", "value": "the-first-value-of-it"})
	w.admin.Post(secret+"/rotate", h.Object{"value": "the-second-value-of-it"}).OK()
	w.admin.Put(acme("/tools/webhook"), h.Object{"url": w.server.URL, "secretName": "hook"}).OK()
	w.read(acme("/tools/webhook"), acme("/secrets"))
	w.admin.Delete(acme("/tools/webhook")).OK()
	w.admin.Delete(secret).OK()
}

func (w *world) tourHook(t *testing.T) {
	folder := h.Repo(t, h.Files{"a.go": ""})
	w.Bind("hooked", folder)
	fingerprint, err := agent.Fingerprint(folder)
	h.Check(t, err)
	hook := w.Agent("hooked", "ada")
	hook.Post("/api/hook/admit", h.Object{
		"tool": "agent_shell", "arguments": h.Object{"command": "ls"},
		"clientCallId": "1", "workdir": folder, "fingerprint": fingerprint,
	}).OK()
	hook.Post("/api/hook/finish", h.Object{"clientCallId": "1"}).OK()

	where := h.Object{"workdir": folder, "fingerprint": fingerprint}
	hook.Post("/api/runs/locate", where).OK()
	where["command"] = []string{"true"}
	started := hook.Post("/api/runs", where).OK()
	run := "/api/runs/" + started.Str("runId")
	hook.Post(run+"/files", h.Object{"files": []string{"a.go"}}).OK()
	hook.Post(run+"/return", h.Object{"path": []string{"a.go", ".env"}}).OK()
	hook.Post(run+"/end", h.Object{"status": 0, "changed": 1}).OK()
	hook.Post(run+"/watch", started.At("workspace").Value).OK()
}

func (w *world) tourRollout(*testing.T) {
	mark := h.Object{"selectors": h.Object{"agentId": "cy"}, "config": h.Object{"label": "seen"}}
	w.admin.Policy("acme", "mark", "label", mark)
	w.admin.Policy("acme", "trial", "block", h.Object{"selectors": h.Object{"agentId": "cy"}, "mode": "observe"})
	w.Outcome(w.Agent("acme", "cy").Call("codegraph_files", nil).OK().Str("decisionId"))
	w.read(acme("/labels"), acme("/tools/observations"), acme("/tools/rate-limits"),
		acme("/tools/profiles/suggestion?agentId=cy"))
	w.admin.Post(acme("/tools/profiles/suggestion"), h.Object{"agentId": "cy"}).OK()
	w.admin.Post(acme("/agents/cy/clear"), nil).OK()
}

func (w *world) tourEndings(*testing.T) {
	w.Agent("gone", "ada")
	w.Agent("gone", "bob")
	w.Put(h.Company("gone", "/agents/ada/owner"), h.Object{"owner": "lin"}).OK()
	w.Post(h.Company("gone", "/offboard"), h.Object{"person": "lin", "confirm": true}).OK()
	w.Post(h.Company("gone", "/agents/bob/remove"), nil).OK()
	w.Post(h.Company("gone", "/purge"), h.Object{"confirm": true}).OK()
}

func (w *world) tourRuntime(*testing.T) {
	example := acme("/tools/examples/" + admin.ExampleID)
	w.admin.Post(example+"/install", nil).OK()
	w.admin.Post(example+"/smoke", nil).OK()
	slot := acme("/tools/runtime-slots/" + w.Get(acme("/tools/runtime-slots")).OK().Str("runtimeSlots.0.id"))
	w.admin.Post(slot+"/restart", nil).OK()
	w.admin.Post(slot+"/stop", nil).OK()
	w.read(acme("/tools/examples"), acme("/tools/stdio-templates"), acme("/tools/runtime-health"))
}

func (w *world) tourCommands(t *testing.T) {
	const memory = "@modelcontextprotocol/server-memory"
	version := h.Parse([]byte(h.Read(t, h.NodeModule(t, memory+"/package.json")))).Str("version")
	command := h.Object{"name": "memory", "command": []string{"npx", "-y", memory + "@" + version}}
	w.Post(acme("/tools/commands/preview"), command).OK()
	connection := "/api/tool-connections/" + w.Post(acme("/tools/commands"), command).OK().Str("id")
	w.Post(connection+"/upgrade", h.Object{"version": version}).OK()
	w.Post(connection+"/grants", h.Object{"read": []string{h.Dir(t)}}).OK()
	w.read(connection+"/startup", acme("/tools/document"), acme("/tools/stdio-templates"))
	w.Delete(connection).OK()
}

func (w *world) tourConnections(*testing.T) {
	application := w.create(acme("/tools/applications"), h.Object{"name": "Wiki"})
	w.patch("/api/tool-applications/"+application, h.Object{"description": "Pages"})
	w.server.Change(func() { w.server.Tools[0]["description"], w.server.Instructions = "Changed", "Be brief." })
	w.admin.Post(w.connection+"/catalog/refresh", nil).OK()
	w.admin.Post(w.connection+"/catalog/review", h.Object{"all": true}).OK()
	firstEntry := w.Get(w.connection + "/catalog").OK().Str("catalog.0.id")
	w.patch("/api/tool-catalog-entries/"+firstEntry, h.Object{"riskLevel": "write"})
	w.admin.Post(w.connection+"/health-check", nil).OK()
	w.patch(w.connection, h.Object{"name": "CRM"})
	file := h.Object{"mcpJson": h.Object{"mcpServers": h.Object{"wiki": h.Object{"url": w.server.URL}}}}
	w.admin.Post(acme("/tools/mcp/import-json"), file).OK()
	w.admin.Post(acme("/tools/mcp/import"), file).OK()
	w.read(acme("/tools/applications"), acme("/tools/connections"), w.connection)
	w.admin.Delete("/api/tool-connections/" + w.admin.Connection("acme", "spare", w.server.URL)).OK()
}

func (w *world) tourTokens(*testing.T) {
	_, session := w.Session(h.Object{"companyId": "acme", "agentId": "ada", "ttlSeconds": 60})
	w.admin.Post("/api/tool-gateway/sessions/"+session+"/revoke", nil).OK()
	w.admin.Delete("/api/tokens/" + w.create("/api/tokens", h.Object{"role": "auditor"})).OK()
	w.admin.Post("/api/console/links", nil).OK()
	w.read("/api/identity", "/api/tokens?companyId=acme", "/api/tool-gateway/sessions?companyId=acme")
	w.As("").Get("/api/identity").Refused(401, "unauthenticated")
}

func (w *world) tourSignOn(p *provider.Provider) {
	w.As(p.JWT("ada", h.Object{"sub": "eve"})).Get("/api/identity").OK()
	w.read("/.well-known/oauth-protected-resource", "/.well-known/oauth-protected-resource/mcp")
	connection := "/api/tool-connections/" + w.admin.Connection("acme", "desk", p.NewServer().URL)
	p.LogIn(w.admin, "grace", "desk").OK()
	w.read(acme("/secrets"))
	w.admin.Delete(connection).OK()
}

func (w *world) tourLog(*testing.T) {
	const log = "/api/tool-gateway/audit"
	for _, event := range w.Audit("acme", "tool", "codegraph_search") {
		w.read(log + "/" + event.Str("id") + "/why")
	}
	w.read(log+"?companyId=acme", log+"/reads?companyId=acme", log+"/export?companyId=acme", log+"/verify",
		acme("/tools/runs/run-1/decisions"))
	w.read(log+"/checkpoint", log+"/public-key")
}

func (w *world) listenUntilRevoked() bool {
	session, id := w.Session(h.Object{"companyId": "acme", "agentId": "ada"})
	statuses := h.Together(2, func(i int) int {
		if i == 0 {
			return session.With("Mcp-Session-Id", "one").Get("/mcp").Status
		}
		time.Sleep(time.Second)
		w.Post("/api/tool-gateway/sessions/"+id+"/revoke", nil).OK()
		return w.Post(acme("/agents/eve/suspend"), nil).Status // a change has the stream look at its token at once
	})
	return statuses[0] == http.StatusOK
}
