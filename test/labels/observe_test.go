package labels

import (
	"net/http"
	"testing"

	"github.com/regate/regate/bundles"
	h "github.com/regate/regate/test/harness"
)

const observations = "/api/companies/acme/tools/observations"

// counts is each rule's effect and calls, by its name.
func (w *world) counts(query string) map[string]string {
	w.t.Helper()
	counts := map[string]string{}
	for _, rule := range w.admin.Get(observations + query).OK().List("rules") {
		counts[rule.Str("name")] = rule.Str("effect") + " " + rule.Str("calls")
	}
	return counts
}

func TestAnObservingRuleIsReportedAndThenEnforced(t *testing.T) {
	w := newWorld(t)
	w.rule("add", "block", "no-vip", "--observe", "--equals", "who=vip")
	w.rule("add", "block", "idle", "--observe", "--tool", "inbox")
	w.rule("add", "block", "no-board", "--equals", "also=board")
	bob, vip := w.Agent("acme", "bob"), h.Object{"who": "vip"}
	for _, as := range []h.Client{w.ada, w.ada, w.ada} {
		as.Call("lookup", vip).OK()
	}
	w.ada.Call("lookup", nil).OK()
	w.ada.Call("lookup", h.Object{"who": "vip", "also": "board"}).Refused(http.StatusForbidden, "deny_policy_block")
	last := bob.Call("status", h.Object{"who": "vip", "note": "\x1b[2J"}).OK().Str("decisionId")

	h.Equal(t, "the rules", w.counts(""), map[string]string{"no-vip": "deny 4", "idle": " 0"})
	h.Equal(t, "one agent's", w.counts("?agentId=bob&rule=no-vip"), map[string]string{"no-vip": "deny 1"})
	h.Equal(t, "the future's", w.counts("?since=2999-01-01T00:00:00Z&rule=no-vip"), map[string]string{"no-vip": " 0"})
	rule := w.Issue("acme", "auditor").Get(observations).OK().At("rules.0")
	h.Equal(t, "the examples", rule.Each("examples", "agentId"), []string{"bob", "ada", "ada"})
	report := w.rule("report", "--since", "7d")
	h.Contains(t, report, "Read 6 decisions", "no-vip (observing) would have blocked 4 of them", "ada (3), bob (1)",
		"crm__lookup (3)", last, `"who":"vip"`, "idle (observing) would have changed 0")
	h.Lacks(t, report, "\x1b")
	w.admin.CLI("rule", "report", "no-vp").Fails(`did you mean "no-vip"`)
	w.admin.CLI("rule", "report", "no-board").Fails("is not observing")
	h.Contains(t, w.admin.CLI("explain", "--agent", "ada", "lookup", "who=vip").OK().Stdout, "no-vip", "would block")
	h.Contains(t, w.rule("list"), "observe")

	w.rule("enforce", "no-vip")
	w.ada.Call("lookup", vip).Refused(http.StatusForbidden, "deny_policy_block", "no-vip")
	h.Contains(t, w.rule("report", "no-vip"), "no-vip (enforcing) would have blocked 4")
	w.replaysUnchanged()
}

func TestAnObservingLimitCountsApart(t *testing.T) {
	w := newWorld(t)
	limit := []string{"--window", "1h", "--counter", "shared"}
	w.rule(append([]string{"add", "rate_limit", "trial", "--observe", "--tool", "lookup", "--limit", "2"}, limit...)...)
	w.rule(append([]string{"add", "rate_limit", "real", "--tool", "status", "--limit", "1"}, limit...)...)
	answers := h.Together(10, func(int) int { return w.ada.TryCall("lookup", nil).Status })
	h.Equal(t, "the answers", answers, []int{200, 200, 200, 200, 200, 200, 200, 200, 200, 200})
	h.Equal(t, "the report", w.counts(""), map[string]string{"trial": "rate_limited 8"})
	limits := w.admin.Get(h.Company("acme", "/tools/rate-limits")).OK().Each("rateLimits", "name")
	h.SameSet(t, "the limits that are shown", limits, []string{"trial", "real"})
	w.ada.Call("status", nil).OK()
	w.ada.Call("status", nil).Refused(http.StatusTooManyRequests, "rate_limited")
}

func TestALabelThatIsOnlyObservedCountsOnlyForRulesThatObserve(t *testing.T) {
	w := newWorld(t)
	w.rule("add", "label", "saw-customers", "--observe", "--label", "customers", "--tool", "lookup")
	w.rule("add", "require_approval", "trial", "--observe", "--holds", "customers", "--tool", "send")
	h.Contains(t, w.rule("add", "block", "real", "--holds", "customers"), "only an observing policy sets")
	w.maySend(w.ada)
	read := w.ada.Call("lookup", nil).OK().Str("decisionId")
	w.maySend(w.ada)
	h.Equal(t, "the report", w.counts(""), map[string]string{"saw-customers": "label 1", "trial": "require_approval 1"})
	h.Contains(t, w.rule("report", "trial"), read)
	h.Contains(t, w.admin.CLI("agent", "labels", "ada").OK().Stdout, "customers (observed)")

	w.rule("enforce", "saw-customers")
	w.maySend(w.ada)
	binding := w.ada.Call("lookup", nil).OK().Str("decisionId")
	w.ada.Call("send", nil).Refused(http.StatusForbidden, "deny_policy_block", binding)
}

func TestAnObservingAllowLetsNothingRun(t *testing.T) {
	w := newWorld(t)
	w.admin.Profile("acme", "unnamed", "agent", "ada")
	w.rule("add", "allow", "trial", "--observe", "--tool", "send")
	w.mayNotSend(w.ada)
	h.Equal(t, "the report", w.counts(""), map[string]string{"trial": "allow 1"})
}

func TestWarnIsRecordedAndNotEvenItsFailureStopsACall(t *testing.T) {
	w := newWorld(t)
	const secret = "correct-horse-battery-staple"
	w.admin.Post(h.Company("acme", "/secrets"), h.Object{"name": "key", "value": secret}).OK()
	w.rule("add", "label", "saw-customers", "--observe", "--label", "customers", "--tool", "lookup")
	w.publish(w.rego(`
warn contains {"reasonCode": "export", "message": sprintf("sends %v", [input.arguments])} if {
	input.tool.name == "send"
	"customers" in input.actor.labels
}

warn contains "a plain text" if input.tool.name == "status"

warn contains "never" if 1 / input.arguments.by > 1

deny contains "labelled" if "customers" in input.actor.labels`))

	w.maySend(w.ada)
	w.ada.Call("lookup", nil).OK()
	sent := w.ada.Call("send", h.Object{"text": secret}).OK()
	w.ada.Call("status", nil).OK()
	w.ada.Call("inbox", h.Object{"by": 0}).OK()

	h.Lacks(t, sent.Body, "sends")
	h.Equal(t, "the warning", w.counts("?rule=export"), map[string]string{"export": "warn 1"})
	report := w.rule("report")
	h.Contains(t, report, "export (custom) warned of 1", "warn (custom) warned of 1", "a plain text",
		"warn (custom) failed on 1", "divide by zero")
	h.Lacks(t, report+w.Get("/api/tool-gateway/audit/export?companyId=acme").OK().Body, secret)
}

func TestAWarnThatWouldDoNothingDoesNotBuild(t *testing.T) {
	t.Parallel()
	for source, mention := range map[string]string{
		"package regate.custom\n\nwarn if input.tool.name\n":                    "warn must be a set",
		"package regate.custom\n\nwarnings contains 1 if input.tool.name\n":     `did you mean "warn"`,
		"package regate.custom.helpers\n\nwarn contains 1 if input.tool.name\n": "only asked in package regate.custom",
	} {
		_, err := bundles.ReadSources([]string{h.Write(t, h.Dir(t), h.Files{"rule.rego": source})}, 1<<20)
		if err == nil {
			t.Fatalf("this builds:\n%s", source)
		}
		h.Contains(t, err.Error(), mention)
	}
}
