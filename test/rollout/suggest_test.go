package rollout

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	h "github.com/regate/regate/test/harness"
)

const suggestion = "/tools/profiles/suggestion"

var serverTools = []string{"crm__look", "crm__peek", "crm__put", "crm__post", "wiki__look", "wiki__put"}

func randomProfiles(t *rapid.T) h.Object {
	everything := profile("company", "")
	everything["defaultAction"] = "allow"
	profiles := h.Object{"everything": everything}
	entries := []h.Object{
		entry("include", "connection", "crm"), entry("include", "risk_level", "write"),
		entry("include", "tool_name", "*"), entry("include", "tool_name", "put"),
		entry("include", "risk_level", "read"), entry("exclude", "tool_name", "peek"),
	}
	draw := func() h.Object { return h.Pick(t, "entry", entries) }
	everything["entries"] = []h.Object{draw()}
	for i := range rapid.IntRange(0, 3).Draw(t, "profiles") {
		target := h.Pick(t, "target", [][2]string{{"agent", "ada"}, {"group", "staff"}, {"agent", "bob"}})
		one := profile(target[0], target[1], draw(), draw(), draw())
		if target[1] == "bob" { // two agents share it
			one["bindings"] = []h.Object{{"targetType": "agent", "targetId": "ada"}, one["bindings"].([]h.Object)[0]}
		}
		profiles[fmt.Sprint("p", i)] = one
	}
	return profiles
}

func TestASuggestedProfileAllowsExactlyTheToolsThatWereUsed(t *testing.T) {
	w, companies, seen := newWorld(t), 0, map[string]bool{}
	h.Property(t, 12, func(t *rapid.T) {
		companies++
		s, id := w.In(t), fmt.Sprint("c", companies)
		s.Govern(id, h.Object{"enabled": true, "groups": h.Object{"staff": h.Object{"members": []string{"ada"}}}}).OK()
		connections := h.Object{"crm": w.connection(), "wiki": w.connection()}
		document := h.Object{"connections": connections, "profiles": randomProfiles(t)}
		s.Put(h.Company(id, "/tools/document"), document).OK()
		ada, bob, approver := s.Agent(id, "ada"), s.Agent(id, "bob"), s.Issue(id, "approver")
		decisions := func(agent string) map[string]string {
			all := map[string]string{}
			for _, tool := range serverTools {
				all[tool] = decide(s, id, agent, tool)
			}
			return all
		}
		had, bobHad, wanted := ada.Tools(), decisions("bob"), decisions("ada")

		var used []string
		for _, tool := range rapid.SliceOfN(rapid.SampledFrom(serverTools), 2, 6).Draw(t, "calls") {
			answer := ada.Call(tool, nil)
			if request := answer.Str("actionRequestId"); request != "" && !h.Chance(t, "nobody approves", 4) {
				approver.Post("/api/tool-gateway/action-requests/"+request+"/approve", h.Object{}).OK()
				answer, seen["an approved call"] = ada.Call(tool, nil), true
			}
			if answer.Status == http.StatusOK && !slices.Contains(used, tool) {
				used = append(used, tool)
			}
			bob.Call(h.Pick(t, "another's call", serverTools), nil)
		}
		suggested := s.Get(h.Company(id, suggestion+"?agentId=ada")).OK()
		h.SameSet(t, "used and unused", append(suggested.Each("used", "tool"), suggested.Strings("unused")...), had)
		h.SameSet(t, "the tools after a mere suggestion", ada.Tools(), had)
		applied := s.Post(h.Company(id, suggestion), h.Object{"agentId": "ada"})
		if used == nil {
			applied.Refused(http.StatusConflict, "conflict", "would lose every tool")
			return
		}
		h.Equal(t, "the diff that was shown", applied.OK().Str("diff"), suggested.Str("diff"))
		h.SameSet(t, "the tools afterwards", ada.Tools(), used)
		for _, tool := range serverTools {
			if !slices.Contains(used, tool) {
				wanted[tool] = "deny"
			}
		}
		h.Equal(t, "its decisions, with the approvals that it needed", decisions("ada"), wanted)
		h.Equal(t, "another agent's decisions", decisions("bob"), bobHad)

		// Once nothing else gives it tools, the suggestion gives none.
		stored, _ := s.Get(h.Company(id, "/tools/document")).OK().Value.(h.Object)
		stored["profiles"] = h.Object{"used-by-ada": applied.At("profile").Value}
		s.Put(h.Company(id, "/tools/document"), stored).OK()
		h.Equal(t, "its tools under the suggestion alone", len(ada.Tools()), 0)
	})
	h.Equal(t, "the kinds of case", seen, map[string]bool{"an approved call": true})
}

func TestSuggestNarrowsCodeGraphTooAndGivesNothingBack(t *testing.T) {
	t.Parallel()
	w := newWorld(t, h.Config{"autoIndex": true})
	admin, ada := w.acme(), w.Agent("acme", "ada")
	w.Bind("acme", h.Repo(t, h.Files{"main.go": "package main\n"}))
	run(admin, "profile set all --include connection=crm")
	run(admin, "profile bind all company")
	ada.Call("look", nil).OK()
	since := time.Now().Format(time.RFC3339Nano)
	ada.Call("peek", nil).OK()
	ada.Call("codegraph_files", nil).OK()
	suggest := "profile suggest --agent ada"
	h.Contains(t, run(w.Issue("acme", "auditor"), suggest+" --since "+since),
		"selectorValue: crm/peek", "not used: codegraph_callees", "loses tools", "crm__look", "Nothing was changed")

	run(admin, "catalog disable crm peek")
	run(admin, "agent suspend ada")
	h.Contains(t, run(admin, suggest+" --apply"), "no longer granted: crm__peek", "loses tools", "used-by-ada")
	run(admin, "agent resume ada")
	run(admin, "catalog review crm peek")
	h.SameSet(t, "its tools", ada.Tools(), []string{"crm__look", "codegraph_files"})

	h.Contains(t, run(admin, suggest+" --apply"), "Nobody gains or loses")
	run(admin, suggest+" --apply --since "+since)
	h.SameSet(t, "its tools after a shorter time", ada.Tools(), []string{"codegraph_files"})
	h.Equal(t, "the profiles", len(admin.Get(h.Company("acme", "/tools/profiles")).List("profiles")), 2)
	admin.CLI("profile", "suggest", "--agent", "adda", "--apply").Fails("check its name")
	admin.CLI("profile", "suggest").Fails("--agent")
}

func TestASuggestionGivesNothingOutsideTheScopeThatGaveTheTools(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	admin, ada, bob := w.acme(), w.Agent("acme", "ada"), w.Agent("acme", "bob")
	staff := func(members ...string) {
		w.Govern("acme", h.Object{"enabled": true, "groups": h.Object{"staff": h.Object{"members": members}}}).OK()
	}
	staff("bob")
	admin.Profile("acme", "web", "project", "web")
	admin.Profile("acme", "staff", "group", "staff")
	inProject, _ := admin.Session(h.Object{"companyId": "acme", "agentId": "ada", "projectId": "web"})
	inProject.Call("look", nil).OK()
	bob.Call("look", nil).OK()
	h.Lacks(t, run(admin, "profile suggest --agent ada --apply")+run(admin, "profile suggest --agent bob --apply"), "+")
	h.Contains(t, run(admin, "profile list"), "used-by-bob (only narrows)", "catalog_entry=crm/look")
	h.Equal(t, "its tools in the project", inProject.Tools(), []string{"crm__look"})
	h.Equal(t, "its tools in no project", len(ada.Tools()), 0)
	bob.Call("look", nil).OK()
	staff("cy")
	bob.Call("look", nil).Refused(http.StatusForbidden, "deny_default", "only narrow")

	run(admin, "profile set used-by-bob --include catalog_entry=crm/peek")
	h.Equal(t, "its tools after an edit", len(bob.Tools()), 0)
	run(admin, "profile bind web agent bob")
	h.Equal(t, "its tools beside another profile of its own", bob.Tools(), []string{"crm__peek"})
}

func TestLimitsShowsWhatCallsWillFind(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	admin, ada, bob := w.acme(), w.Agent("acme", "ada"), w.Agent("acme", "bob <b>")
	admin.Profile("acme", "all", "company", "")
	run(admin, "rule add rate_limit each --limit 2 --window 1h --per agent,tool --counter a&b")
	run(admin, "rule add rate_limit shared --limit 10 --window 2h --counter a&b")
	run(admin, "rule add rate_limit idle --limit 5 --window 1h --tool put")
	run(admin, "rule add rate_limit trial --limit 1 --window 2h --counter a&b --observe")
	ada.Call("look", nil).OK()
	ada.Call("look", nil).OK()
	ada.Call("look", nil).Refused(http.StatusTooManyRequests, "rate_limited")
	bob.Call("peek", nil).OK()

	limits := admin.Get(h.Company("acme", "/tools/rate-limits")).OK().List("rateLimits")
	h.Equal(t, "whose", limits[0].Each("counters", "for"),
		[]string{`{"agent":"ada","tool":"crm__look"}`, `{"agent":"bob \u003cb\u003e","tool":"crm__peek"}`})
	h.Equal(t, "what is left to each", limits[0].Each("counters", "left"), []string{"0", "1"})
	h.Equal(t, "a full window says when it has room", limits[0].Int("counters.0.retryAfterSeconds") > 3000, true)
	h.Equal(t, "what is left to all", limits[1].Each("counters", "left"), []string{"7"})
	h.Equal(t, "the counters of one that no call matched", len(limits[2].List("counters")), 0)

	h.Equal(t, "what an observing one has counted", limits[3].Each("counters", "used"), []string{"1"})

	shown := run(admin, "rule limits --agent ada")
	h.Contains(t, shown, "(observing)", "agent ada, tool crm__look", "10 in 2h", "idle")
	h.Lacks(t, shown, "bob")
	w.Connection("globex", "crm", w.server.URL)
	other := w.Issue("globex", "admin")
	run(other, "rule add rate_limit shared --limit 10 --window 2h --counter a&b")
	theirs := other.Get(h.Company("globex", "/tools/rate-limits")).OK()
	h.Equal(t, "another company's counters", len(theirs.List("rateLimits.0.counters")), 0)
}
