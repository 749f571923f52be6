package labels

import (
	"maps"
	"net/http"
	"testing"
	"time"

	h "github.com/regate/regate/test/harness"
)

// shiftsOf counts a replay's changes by agent, tool and the two reason codes.
func shiftsOf(report h.Response) map[string]int {
	shifts := map[string]int{}
	for _, group := range report.OK().List("groups") {
		shifts[shift(group.Str("agentId"), group.Str("tool"), group.Str("from"), group.Str("to"))] = group.Int("count")
	}
	return shifts
}

func shift(agent, tool, from, to string) string {
	return agent + " " + tool + ": " + from + " to " + to
}

// replayWith proposes today's tools document with more policies, or other ones under the same names.
func (w *world) replayWith(more h.Object, filter h.Object) map[string]int {
	w.t.Helper()
	document, _ := w.admin.Get(h.Company("acme", "/tools/document")).OK().Value.(h.Object)
	policies, _ := document["policies"].(h.Object)
	maps.Copy(policies, more)
	request := h.Object{"tools": document}
	maps.Copy(request, filter)
	return shiftsOf(w.admin.Post("/api/policy/replay", request))
}

var blockExport = h.Object{
	"policyType": "block", "selectors": h.Object{"toolName": "send"},
	"conditions": h.Object{"labels": []string{"customers"}},
}

func TestReplayOfAPartOfTheLogKnowsWhatCameBefore(t *testing.T) {
	w := newWorld(t)
	limit := func(most int) h.Object {
		return h.Object{
			"policyType": "rate_limit", "selectors": h.Object{"toolName": "status"},
			"config": h.Object{"limit": most, "windowSeconds": 3600},
		}
	}
	w.rule("add", "label", "saw-customers", "--label", "customers", "--tool", "lookup")
	w.admin.Policy("acme", "cap", "rate_limit", limit(2))
	bob := w.Agent("acme", "bob")
	w.ada.Call("lookup", nil).OK()
	w.maySend(w.ada)
	bob.Call("status", nil).OK()
	bob.Call("status", nil).OK()
	since := h.Object{"since": time.Now().UTC()}
	w.maySend(w.ada)
	for range 3 {
		w.ada.Call("status", nil).Refused(http.StatusTooManyRequests, "rate_limited")
	}

	proposal := h.Object{"no-export": blockExport, "cap": limit(3)}
	blocked := shift("ada", "mail__send", "allowed", "deny_policy_block")
	freed := shift("ada", "crm__status", "rate_limited", "allowed")
	h.Equal(t, "since a time", w.replayWith(proposal, since), map[string]int{blocked: 1, freed: 1})
	h.Equal(t, "of one tool", w.replayWith(proposal, h.Object{"tool": "send"}), map[string]int{blocked: 2})
	h.Equal(t, "of one agent", w.replayWith(proposal, h.Object{"agentId": "ada"}), map[string]int{blocked: 2, freed: 1})
}

func TestReplayTriesANewPathRuleOnViewsAndFiles(t *testing.T) {
	w := newWorld(t)
	bob, cy := w.Agent("acme", "bob"), w.Agent("acme", "cy")
	w.ada.Ask("codegraph_search", h.Object{"query": "Parse"})
	w.hook(bob, "agent_search", h.Object{"path": "data"}).OK()
	w.hook(cy, "agent_search", h.Object{"path": "src"}).OK()
	for _, as := range []h.Client{w.ada, bob, cy} {
		w.maySend(as)
	}
	byPath := when("paths", "customers/")
	byPath["policyType"], byPath["config"] = "label", h.Object{"label": "customers"}
	h.Equal(t, "the changes", w.replayWith(h.Object{"saw": byPath, "no-export": blockExport}, nil), map[string]int{
		shift("ada", "mail__send", "allowed", "deny_policy_block"): 1,
		shift("bob", "mail__send", "allowed", "deny_policy_block"): 1,
	})
}
