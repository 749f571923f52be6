package rollout

import (
	"net/http"
	"path/filepath"
	"testing"

	h "github.com/regate/regate/test/harness"
)

// twoGroups has ada in both, and in a third that has no list. bob is only in staff.
func twoGroups(folder, groupAllows string) h.Object {
	lists := func(tool, path, host string) h.Object {
		return h.Object{
			"allowedTools": []string{tool}, "allowedPaths": []string{path, "hr/" + path},
			"writablePaths": []string{path + "out/"}, "allowedHosts": []string{host, "x." + host},
		}
	}
	return h.Document(folder, h.Object{
		"groupAllows": groupAllows,
		"policy": h.Object{
			"allowedPaths": []string{"src/", "ops/", "docs/"}, "allowedHosts": []string{"a.test", "b.test", "c.test"},
		},
		"groups": h.Object{
			"staff": h.Object{
				"members": []string{"ada", "bob"}, "policy": lists("codegraph_files", "src/", "a.test"),
			},
			"on-call": h.Object{"members": []string{"ada"}, "policy": lists("codegraph_search", "ops/", "b.test")},
			"chess":   h.Object{"members": []string{"ada"}, "policy": h.Object{"deniedPaths": []string{"key.go"}}},
		},
	})
}

func TestGroupsAddUpForEveryAllowListWithinTheCompanys(t *testing.T) {
	t.Parallel()
	s, code := start(t, h.Config{"autoIndex": true}), "package p\n"
	folder := h.Repo(t, h.Files{
		"src/a.go": code, "src/key.go": code, "ops/b.go": code, "docs/c.go": code, "hr/src/d.go": code,
	})
	stored := s.CLI("governance", "set", "-c", "acme", h.File(t, "a.json", twoGroups(folder, "intersect"))).OK().Stdout
	for _, key := range []string{"allowedTools", "allowedPaths", "writablePaths", "allowedHosts"} {
		h.Contains(t, stored, key+": the lists that hold for ada have nothing in common")
	}
	ada, bob := s.Agent("acme", "ada"), s.Agent("acme", "bob")
	h.Equal(t, "its tools while groups intersect", len(ada.Tools()), 0)

	union := h.File(t, "b.json", twoGroups(folder, "union"))
	diff := s.CLI("governance", "diff", "--fail-on-widen", "--json", union).Fails("widens")
	h.Equal(t, "who gains", diff.Each("changes", "agents"), []string{`["ada"]`})
	gains := diff.At("changes.0.gains")
	h.SameSet(t, "the files", gains.Strings("files"), []string{"src/a.go", "ops/b.go"})
	h.SameSet(t, "the hosts", gains.Strings("hosts"), []string{"a.test", "b.test"})
	h.SameSet(t, "the writes", gains.Strings("writes"), []string{"src/out/", "ops/out/"})
	h.Lacks(t, s.CLI("governance", "set", union).OK().Stdout, "nothing in common")

	h.SameSet(t, "its tools", ada.Tools(), []string{"codegraph_files", "codegraph_search"})
	view := ada.Call("codegraph_files", h.Object{"format": "flat"}).OK()
	h.Contains(t, view.Text(), "src/a.go", "ops/b.go")
	h.Lacks(t, view.Text(), "key.go", "c.go", "d.go")
	h.Lacks(t, bob.Ask("codegraph_files", h.Object{"format": "flat"}), "b.go")
	h.Contains(t, s.CLI("audit", "why", view.Str("decisionId")).OK().Stdout,
		"groups.on-call.policy.allowedPaths, groups.staff.policy.allowedPaths")
	for _, c := range []struct{ tool, key, value, ada, bob string }{
		{"agent_read", "path", filepath.Join(folder, "ops/b.go"), "allow", "deny"},
		{"agent_read", "path", filepath.Join(folder, "docs/c.go"), "deny", "deny"},
		{"agent_read", "path", filepath.Join(folder, "hr/src/d.go"), "deny", "deny"},
		{"agent_write", "path", filepath.Join(folder, "ops/out/x"), "allow", "deny"},
		{"agent_write", "path", filepath.Join(folder, "src/out/x"), "allow", "allow"},
		{"agent_write", "path", filepath.Join(folder, "src/a.go"), "deny", "deny"},
		{"agent_fetch", "url", "https://b.test/", "allow", "deny"},
		{"agent_fetch", "url", "https://c.test/", "deny", "deny"},
		{"agent_fetch", "url", "https://x.a.test/", "deny", "deny"},
	} {
		for agent, wanted := range map[string]string{"ada": c.ada, "bob": c.bob} {
			question := h.Object{
				"companyId": "acme", "agentId": agent, "tool": c.tool, "arguments": h.Object{c.key: c.value},
			}
			h.Equal(t, agent+" "+c.tool+" "+c.value, s.Post("/api/explain", question).OK().Str("decision"), wanted)
		}
	}
	back := h.File(t, "c.json", twoGroups(folder, "intersect"))
	h.Contains(t, s.CLI("governance", "diff", "--fail-on-widen", back).OK().Stdout, "loses tools")
	s.Govern("acme", twoGroups(folder, "unoin")).Refused(http.StatusBadRequest, "invalid_document", "groupAllows")
}

func TestBindWarnsOfAnAgentThatIsLeftNothingAndUnionMendsIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	admin, ada := w.acme(), w.Agent("acme", "ada")
	document := h.Object{"enabled": true, "groups": h.Object{
		"staff": h.Object{"members": []string{"ada", "bob"}}, "on-call": h.Object{"members": []string{"ada"}},
	}}
	admin.Govern("acme", document).OK()
	run(admin, "profile set reads --include connection=crm,risk_level=read")
	run(admin, "profile set fixes --include tool_name=put --exclude tool_name=peek")
	h.Lacks(t, run(admin, "profile bind reads group staff"), "warning")
	const warning = "these profiles leave ada no other server's tool"
	h.Contains(t, run(admin, "profile bind fixes group on-call"), warning, "groupAllows: union")
	h.Contains(t, run(admin, "profile bind reads group staff --json"), warning)
	h.Contains(t, run(admin, "tools lint"), warning)
	h.Contains(t, admin.Post(h.Company("acme", "/governance/lint"), document).OK().Body, warning)
	h.Equal(t, "its tools", len(ada.Tools()), 0)

	files := func() string {
		tools := admin.Get(h.Company("acme", "/tools/document")).Value
		return h.File(t, "data.json", h.Object{"governance": document, "tools": tools})
	}
	before := files()
	document["groupAllows"] = "union"
	h.CLI(t, "governance", "diff", "--fail-on-widen", before, files()).Fails("ada, in")
	h.CLI(t, "governance", "diff", "--fail-on-widen", files(), before).OK()
	admin.Govern("acme", document).OK()
	h.SameSet(t, "its tools, less either group's excludes", ada.Tools(), []string{"crm__look", "crm__put"})
	ada.Call("put", nil).OK()
	h.Lacks(t, run(admin, "tools lint"), warning)
	run(admin, "profile bind reads company")
	h.SameSet(t, "its tools within the company's", ada.Tools(), []string{"crm__look"})
}

func TestDiffSeesWhatOnlyThoseInTwoGroupsOfTheirJWTWouldGain(t *testing.T) {
	t.Parallel()
	folder := h.Repo(t, h.Files{"src/a.go": "\n", "ops/b.go": "\n"})
	file := func(groupAllows string, onCall h.Object) string {
		groups := h.Object{"staff": h.Object{"policy": h.Object{"allowedPaths": []string{"src/"}}}, "on-call": onCall}
		return h.File(t, "a.json", h.Document(folder, h.Object{"groupAllows": groupAllows, "groups": groups}))
	}
	diff := func(before, after string) h.Result {
		return h.CLI(t, "governance", "diff", "--fail-on-widen", before, after)
	}
	ops, both := h.Object{"policy": h.Object{"allowedPaths": []string{"ops/"}}}, "jwt-group:on-call+jwt-group:staff"
	diff(file("intersect", ops), file("union", ops)).Fails(both, "gains paths")
	diff(file("union", h.Object{}), file("union", ops)).Fails(both, "ops/b.go")
	diff(file("intersect", h.Object{}), file("intersect", ops)).OK()
	diff(file("union", ops), file("intersect", ops)).OK()
}

func TestAConnectionsReadToolsAreNoLaterServers(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	admin, ada := w.acme(), w.Agent("acme", "ada")
	const selectors = "--include connection=crm,risk_level=read --include tool_name=put,keeps_approval"
	h.Contains(t, run(admin, "profile set mine "+selectors), "connection=crm,risk_level=read", "put,keeps_approval")
	run(admin, "profile bind mine company")
	admin.Connection("acme", "later", h.NewUpstream(t, h.ToolOf("find", "read")).URL)
	exported := run(admin, "tools export")
	h.Contains(t, exported, "riskLevel: read", "keepsApproval: true")
	h.Contains(t, run(admin, "tools apply "+h.File(t, "tools.yaml", exported)), "Created 0, updated 0")
	h.SameSet(t, "its tools", ada.Tools(), []string{"crm__look", "crm__peek", "crm__put"})
	ada.Call("put", nil).Refused(http.StatusConflict, "approval_required")

	run(admin, "profile set mine --include-all --exclude risk_level=write,connection=crm")
	h.SameSet(t, "its tools under an exclude", ada.Tools(), []string{"crm__look", "crm__peek", "later__find"})

	// A server that the agent cannot see takes no short name from it, and does not show in a refusal.
	admin.Connection("acme", "twin", w.server.URL)
	ada.Call("look", nil).Refused(http.StatusForbidden, "ambiguous_tool")
	run(admin, "profile set mine --include keeps_approval,risk_level=read,connection=crm")
	ada.Call("look", nil).OK()
	h.Lacks(t, ada.Call("put", nil).Refused(http.StatusForbidden, "tool_not_allowed").Body, "twin", "several")
	h.Equal(t, "replayed changes", admin.Post("/api/policy/replay", nil).OK().Int("changed"), 0)

	admin.CLI("profile", "set", "mine", "--include", "risk_level=read,risk_level=write").Fails("name one risk")
	admin.CLI("profile", "set", "mine", "--include", "connection=crm,tool_name=put").Fails("one selector")
	admin.CLI("profile", "set", "mine", "--include", "connection=crm,risk_level=reed").Fails("riskLevel", "reed")
	admin.CLI("profile", "set", "mine", "--include", "connection=crm,risk_level=").Fails("name one risk")
}
