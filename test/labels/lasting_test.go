package labels

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	h "github.com/regate/regate/test/harness"
)

func TestNoNewTokenSessionOrRunShedsALabel(t *testing.T) {
	w := newWorld(t)
	w.guard(onTool("lookup"))
	own, id := w.ada.Session(h.Object{})
	own.Call("lookup", nil).OK()
	w.ada.Post("/api/tool-gateway/sessions/"+id+"/revoke", nil).OK()

	next, _ := w.ada.Session(h.Object{"runId": "another"})
	admins, _ := w.admin.Session(h.Object{"agentId": "ada", "projectId": "other"})
	for _, as := range []h.Client{w.ada, next, admins, w.Agent("acme", "ada")} {
		w.mayNotSend(as)
	}
	w.ada.Post("/api/tool-gateway/sessions", h.Object{"ownsLabels": true}).Refused(400, "invalid_request")

	bridge := w.Issue("acme", "bridge").With("X-Paperclip-Agent-Id", "bob")
	w.maySend(bridge)
	bridge.With("X-Paperclip-Run-Id", "one").Call("lookup", nil).OK()
	w.mayNotSend(bridge.With("X-Paperclip-Run-Id", "two"))

	w.Bind("globex", h.Project(t, "globex"))
	h.Equal(t, "another company's labels", len(w.Get(h.Company("globex", "/labels")).OK().List("labels")), 0)
}

func TestWhatAnAdminsSessionGainsEndsWithIt(t *testing.T) {
	w := newWorld(t)
	w.guard(onTool("lookup"))
	for _, opener := range []h.Client{w.admin, w.Issue("acme", "bridge")} {
		session, id := opener.Session(h.Object{"agentId": "ada"})
		other, _ := opener.Session(h.Object{"agentId": "ada"})
		session.Call("lookup", nil).OK()
		w.mayNotSend(session)
		h.Equal(t, "its holder", w.admin.Get(h.Company("acme", "/labels")).Each("labels", "sessionId"), []string{id})
		w.maySend(other)
		w.maySend(w.ada)

		opener.Post("/api/tool-gateway/sessions/"+id+"/revoke", nil).OK()
		h.Equal(t, "the labels afterwards", w.labelsOf("ada"), nil)
	}
	w.replaysUnchanged()
}

func TestOnlyAnAdminLiftsALabel(t *testing.T) {
	w := newWorld(t)
	w.guard(onTool("lookup"))
	w.rule("add", "label", "saw-mail", "--label", "mail", "--tool", "inbox")
	session, _ := w.admin.Session(h.Object{"agentId": "ada"})
	bob := w.Agent("acme", "bob")
	for _, as := range []h.Client{session, w.ada, bob} {
		as.Call("lookup", nil).OK()
	}
	w.ada.Call("inbox", nil).OK()

	for _, as := range []h.Client{w.ada, w.Issue("acme", "approver"), w.Issue("acme", "auditor")} {
		as.Post(h.Company("acme", "/agents/ada/clear"), nil).Refused(http.StatusForbidden, "forbidden")
	}
	w.admin.CLI("agent", "suspend", "ada").OK()
	w.admin.CLI("agent", "resume", "ada").OK()
	h.Contains(t, w.rule("remove", "saw-customers"), `no-export: no policy sets the label "customers"`)
	h.Contains(t, w.admin.CLI("agent", "clear", "adda").OK().Stdout, "nothing", `"ada"`)
	h.Contains(t, w.admin.CLI("agent", "clear", "ada", "customer").OK().Stdout, "nothing", "still holds customers")
	w.mayNotSend(w.ada)

	h.Contains(t, w.admin.CLI("agent", "clear", "ada", "customers").OK().Stdout, "It still holds mail.")
	w.maySend(w.ada)
	w.maySend(session)
	w.mayNotSend(bob)
	event := w.Audit("acme", "action", "agent.labels_cleared")[0]
	h.Equal(t, "what was lifted", event.Each("details.cleared", "label"), []string{"customers", "customers"})
	h.Contains(t, event.Str("details.by"), "admin")
}

func TestALabelExpiresCountingFromTheLatestCall(t *testing.T) {
	w := newWorld(t)
	w.guard(onTool("status"))
	w.rule("add", "label", "for-a-day", "--label", "customers", "--tool", "lookup", "--expires", "1d")
	w.rule("add", "label", "briefly", "--label", "customers", "--tool", "inbox", "--expires", "1s")
	held := func() h.JSON { return w.admin.Get(h.Company("acme", "/labels")).OK().At("labels.0") }
	expiry := func() time.Time {
		at, err := time.Parse(time.RFC3339Nano, held().Str("expiresAt"))
		h.Check(t, err)
		return at
	}

	w.ada.Call("inbox", nil).OK()
	h.Eventually(t, "the label has expired", func() bool { return w.ada.Call("send", nil).Status == http.StatusOK })
	h.Equal(t, "the labels", w.labelsOf("ada"), nil)

	setter := w.ada.Call("lookup", nil).OK().Str("decisionId")
	first := expiry()
	w.ada.Call("inbox", nil).OK()
	h.Equal(t, "the expiry after a shorter rule's call", expiry(), first)
	w.ada.Call("lookup", nil).OK()
	h.Equal(t, "another read has moved it", expiry().After(first), true)
	w.ada.Call("status", nil).OK()
	w.ada.Call("lookup", nil).OK()
	h.Equal(t, "the expiry after a lasting rule's call", held().Str("expiresAt"), "")
	w.mayNotSend(w.ada, setter)
}

func TestALabelSurvivesAKillInABurstOfCalls(t *testing.T) {
	w := newWorld(t)
	w.guard(onTool("lookup"))
	bridge := w.Issue("acme", "bridge")
	var agents atomic.Int64
	load := h.StartLoad(t, 16, func() h.Response {
		name := fmt.Sprint("agent-", agents.Add(1))
		return bridge.With("X-Paperclip-Agent-Id", name).TryCall("lookup", h.Object{"reader": name})
	})
	load.Await(60)
	w.Kill()
	reads := load.Stop()
	w.Restart()

	for _, read := range reads {
		if read.Status == http.StatusOK {
			reader := h.Parse([]byte(read.Text())).Str("reader")
			w.mayNotSend(bridge.With("X-Paperclip-Agent-Id", reader), read.Str("decisionId"))
		}
	}
	h.Equal(t, "the mail that went out", len(w.mail.Got("tools/call")), 0)
}

func TestARuleThatCouldMeanLessThanItSaysIsRefused(t *testing.T) {
	w := newWorld(t)
	label := func(name string) h.Object { return h.Object{"config": h.Object{"label": name}} }
	for _, c := range []struct {
		policyType string
		rest       h.Object
		mention    string
	}{
		{"label", h.Object{}, "config.label: is required"},
		{"label", label("Customer Data"), "is not a label"},
		{"block", label("x"), "belong to the type label"},
		{"block", when("labels", "a,b"), "is not a label"},
		{"block", h.Object{"conditions": h.Object{"labels": []string{}}}, "conditions.labels: is empty"},
		{"allow", when("labels", "x"), "conditions.labels: is only for"},
		{"allow", when("paths", "docs/"), "conditions.paths: is only for"},
		{"block", when("paths", "../x"), "holds .."},
		{"block", when("exceptHosts", "https://acme.example"), "is not a host"},
		{"block", h.Object{"mode": "warn"}, "use one of enforce, observe"},
	} {
		c.rest["name"], c.rest["policyType"] = "bad", c.policyType
		w.admin.Post(h.Company("acme", "/tools/policies"), c.rest).Refused(400, "invalid_document", c.mention)
	}
	w.rule("add", "label", "saw-customers", "--label", "customers", "--tool", "lookup")
	h.Contains(t, w.rule("add", "block", "typo", "--holds", "custommers"), "no policy sets", `did you mean "customers"`)
}

func TestLabelRulesLiveInTheToolsDocumentAndDiffSeesThemGo(t *testing.T) {
	w := newWorld(t)
	w.guard(when("paths", "customers/"))
	const route = "/api/companies/acme/tools/document"
	widens := func(change func(policies h.Object)) bool {
		document, _ := w.admin.Get(route).OK().Value.(h.Object)
		policies, _ := document["policies"].(h.Object)
		change(policies)
		return w.admin.Post(route+"/diff", document).OK().Bool("widens")
	}
	setMode := func(mode string) func(h.Object) {
		return func(policies h.Object) {
			policy, _ := policies["no-export"].(h.Object)
			policy["mode"] = mode
		}
	}
	h.Equal(t, "removing the label rule widens", widens(func(all h.Object) { delete(all, "saw-customers") }), true)
	h.Equal(t, "observing widens", widens(setMode("observe")), true)
	h.Equal(t, "saying enforce widens", widens(setMode("enforce")), false)
	w.rule("observe", "no-export")
	h.Equal(t, "enforcing widens", widens(setMode("enforce")), false)

	w.rule("enforce", "no-export")
	w.admin.Put(route, w.admin.Get(route).Body).OK()
	w.hook(w.ada, "agent_read", h.Object{"path": "data/customers/list.go"}).OK()
	w.mayNotSend(w.ada)
}
