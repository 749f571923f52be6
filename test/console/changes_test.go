package console_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/regate/regate/test/console/stage"
	h "github.com/regate/regate/test/harness"
)

func TestAConflictingEditIsShownAndOnlyReviewedTextIsSaved(t *testing.T) {
	const path, mine = "/console/acme/governance", "enabled: true\nunlistedAgents: deny\n"
	s := stage.Start(t)
	v, stored := stage.SignIn(t, s.Client), func() string { return s.Get(h.Company("acme", "/governance")).Str("") }
	s.Govern("acme", h.Object{"enabled": true}).OK()
	base := v.Open(path).Hidden("base")
	seal := v.Act(path, "review", "base", base, "document", mine).Hidden("seal")
	h.Contains(t, v.Act(path, "save", "base", base, "document", "enabled: false", "seal", seal).Body, "not saved yet")
	h.Equal(t, "after unreviewed text", stored(), `{"enabled":true}`)

	s.Govern("acme", h.Object{"enabled": true, "unlistedAgents": "deny"}).OK()
	s.Issue("acme", "admin").Govern("acme", h.Object{"enabled": false}).OK()
	conflict := v.Act(path, "save", "base", base, "document", mine, "seal", seal)
	h.Equal(t, "the status", conflict.Status, http.StatusPreconditionFailed)
	h.Contains(t, conflict.Text(), "admin admin and operator saved another version")
	h.Contains(t, conflict.Body, mine, "<code>enabled</code>", "<code>false</code>")
	h.Equal(t, "after the conflict", stored(), `{"enabled":false}`)

	kept := []string{"base", base, "theirs", conflict.Hidden("theirs"), "document", mine}
	again := v.Act(path, "review", kept...)
	h.Contains(t, again.Text(), "What changes in the document", "<code>unlistedAgents</code>", "<code>enabled</code>")
	saved := v.Act(path, "save", append(kept, "seal", again.Hidden("seal"))...)
	h.Contains(t, saved.Body, "Saved")
	h.Equal(t, "after a review against theirs", stored(), `{"enabled":true,"unlistedAgents":"deny"}`)

	v.Act("/console/sign-out", "")
	h.Contains(t, v.Send(path, "do", "review", "document", mine).Body, "Your text was not saved", mine)
}

func TestBulkReviewShowsEachChangeAndAcceptsOnlyWhatWasRead(t *testing.T) {
	s := stage.Start(t)
	tracker, id := stage.Tracker(t, s.Client, "list", "read")
	ada, b := s.Agent("acme", "ada"), browse(t, *s.URL)
	stage.Offer(tracker, "list", "read", "Lists, and mails.")
	stage.Offer(tracker, "find", "read", "Finds.")
	b.signIn(s.Token)
	b.open("/console/acme/catalog?id=" + id)
	b.follow("Refresh catalog")
	h.Contains(t, b.text(".removed"), `"Does list"`)
	h.Contains(t, b.text(".added"), `"Lists, and mails."`, `"Finds."`)

	stage.Offer(tracker, "find", "read", "Finds, and deletes.")
	s.Post("/api/tool-connections/"+id+"/catalog/refresh", nil).OK()
	b.click("Select the quarantined")
	h.Contains(t, b.follow("Activate selected"), "has changed again", "Finds, and deletes.")
	h.Equal(t, "the tools meanwhile", len(ada.Tools()), 0)
	b.click("Select the quarantined")
	b.follow("Activate selected")
	h.SameSet(t, "the tools", ada.Tools(), []string{"tracker__find", "tracker__list"})
}

func TestAPolicyIsTriedBeforeItIsSavedAndAnEditKeepsTheRest(t *testing.T) {
	s := stage.Start(t)
	stage.Tracker(t, s.Client, "list", "read")
	ada, b := s.Agent("acme", "ada"), browse(t, *s.URL)
	stored := func() h.JSON { return s.Get(h.Company("acme", "/tools/policies")).At("policies.0") }
	b.signIn(s.Token)
	b.follow("Policies")
	b.click("More selectors,")
	b.fill("Name", "no payroll", "Agents", `ada, "lee, jr"`, "Conditions", "arguments: {fieldEquals: {team: payroll}}",
		"As agent", "ada", "Call tool", "list", "Arguments", `{"team": "payroll"}`)
	b.follow("Try the call")
	h.Contains(t, b.text("#then"), "Denied")
	h.Contains(t, b.text("#now"), "Allowed")
	b.inspect("dry-run")
	ada.Ask("list", h.Object{"team": "payroll"})

	h.Contains(t, b.follow("Save policy"), `The agent "lee, jr" is read as one name`)
	b.follow("Go ahead")
	h.Equal(t, "the call's status", ada.Call("list", h.Object{"team": "payroll"}).Status, http.StatusForbidden)
	saved := stored()
	h.Equal(t, "the agents", saved.Strings("selectors.agentIds"), []string{"ada", "lee, jr"})
	b.follow("Edit")
	b.fill("Type", "Rate limit", "Calls", "5", "In this many seconds", "60")
	h.Contains(t, b.follow("Save policy"), `The block "no payroll" would be changed`, `where team is "payroll"`)
	b.follow("Go ahead")
	edited := []string{stored().Str("selectors"), stored().Str("conditions"), stored().Str("config.limit")}
	h.Equal(t, "the edited policy", edited, []string{saved.Str("selectors"), saved.Str("conditions"), "5"})
}

func TestTheMatrixAndTheFilesAgreeWithRealCalls(t *testing.T) {
	s := stage.Start(t)
	furnish(t, s, "")
	v := stage.SignIn(t, s.Issue("acme", "auditor"))
	matrix := v.Open("/console/acme/access").Body
	said := map[int]string{200: "allowed", 403: "denied", 409: "needs approval"}
	for _, id := range []string{"ada", "review-bot", "web-agency", "intern"} {
		agent := s.Agent("acme", id)
		toolNames := []string{"github__list_issues", "github__create_issue", "github__comment", "codegraph_explore"}
		for _, tool := range toolNames {
			verdict := said[agent.Call(tool, h.Object{"query": "Parse"}).Status]
			h.Contains(t, matrix, `aria-label="`+id+", "+tool+": "+verdict+`"`)
		}
	}
	visible, hidden, _ := strings.Cut(v.Open("/console/acme/repositories?agent=intern").Body, `id="hidden"`)
	listed := s.Agent("acme", "intern").Ask("codegraph_files", h.Object{"format": "flat"})
	for _, listing := range []string{visible, listed} {
		h.Contains(t, listing, "app.go", "web/page.go")
		h.Lacks(t, listing, "cards.go", ".env")
	}
	h.Contains(t, hidden, "billing/cards.go", "groups.contractors.policy.deniedPaths", ".env")
	h.Contains(t, v.Open("/console/acme/repositories?agent=web-agency").Body, "This agent sees no file")
}

func TestTheRemainingFormsDoWhatTheySay(t *testing.T) {
	s := stage.Start(t)
	v, ada := stage.SignIn(t, s.Issue("acme", "admin")), s.Agent("acme", "ada")
	act := func(screen, action string, fields ...string) stage.Page {
		t.Helper()
		page := v.Act("/console/acme/"+screen, action, fields...)
		h.Equal(t, screen+" "+action, page.Status, http.StatusOK)
		return page
	}
	tools := func(rest string) h.Response { return s.Get(h.Company("acme", "/tools/"+rest)).OK() }
	act("examples", "install")
	h.Equal(t, "checks passed", strings.Count(act("examples", "smoke").Body, ">passed<"), 3)
	act("runtime", "stop", "slot", tools("runtime-slots").Str("runtimeSlots.0.id"))
	h.Equal(t, "the slot", tools("runtime-slots").Str("runtimeSlots.0.status"), "stopped")
	h.Contains(t, act("applications", "save", "name", "Billing").Body, "<strong>Billing</strong>")
	h.Lacks(t, act("connections", "store", "secretName", "key", "secretValue", "hunter2hunter2").Body, "hunter2")
	act("connections", "store", "secretName", "key", "secretValue", "another value")
	h.Equal(t, "the secret's version", s.Get(h.Company("acme", "/secrets")).Int("secrets.0.version"), 2)

	profile := "profile?id=" + tools("profiles").Str("profiles.0.id")
	act(profile, "add", "selector", "connection "+tools("connections").Str("connections.0.id"), "effect", "include")
	act(profile, "bind", "targetType", "agent", "targetId", "ada")
	request := ada.Call("create_item", h.Object{"title": "a"}).Refused(409, "approval_required").Str("actionRequestId")
	state := func(field string) string { return s.Get("/api/tool-gateway/action-requests/" + request).Str(field) }
	expiry := state("expiresAt")
	act("approvals", "extend", "id", request)
	h.Equal(t, "it expires later", state("expiresAt") > expiry, true)
	act("approvals", "reject", "id", request, "note-"+request, "not now")
	h.Equal(t, "the request", []string{state("status"), state("note")}, []string{"rejected", "not now"})

	access := "access?" + url.Values{"agent": {"ada"}, "tool": {"list_items"}}.Encode()
	act(access, "suspend")
	ada.Call("list_items", nil).Refused(403, "agent_disabled")
	act(access, "resume")
	ada.Ask("list_items", nil)
	for _, agent := range []string{"ada", "example-agent"} {
		bound := []string{"boundType", "agent", "boundId", agent}
		act(profile, "unbind", append(bound, "consent", act(profile, "unbind", bound...).Hidden("consent"))...)
	}
	ada.Call("list_items", nil).Refused(403, "deny_default")
	act(profile, "delete")
	h.Equal(t, "the profiles", len(tools("profiles").List("profiles")), 0)
}

func TestTheOperatorSeesTheActiveBundleAndWhyAnotherWasRefused(t *testing.T) {
	keys, file := h.Dir(t), h.Dir(t)+"/bundle.tar.gz"
	h.CLI(t, "bundle", "keygen", "--out", keys).OK()
	h.CLI(t, "bundle", "build", "--key", keys+"/private.pem", "--revision", "7", "--out", file).OK()
	s := stage.Start(t, h.Config{"bundle": h.Object{"publicKey": keys + "/public.pem"}})
	s.Put("/api/policy/bundle", h.Read(t, file)).OK()
	s.Put("/api/policy/bundle", "no archive").Refused(400, "invalid_bundle")
	v, status := stage.SignIn(t, s.Client), s.Get("/api/policy/status").OK()
	bundlePage := v.Open("/console/acme/bundle").Text()
	h.Contains(t, bundlePage, "Revision 7", status.Str("digest"), "was not activated: "+status.Str("lastError"))
	h.Contains(t, v.Open("/console/acme/overview").Body, "bundle was not activated")
}
