package console_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/regate/regate/test/console/stage"
	h "github.com/regate/regate/test/harness"
)

func TestABannerSaysWhatHappenedAndOnlyOnce(t *testing.T) {
	t.Parallel()
	s := plainSite(t)
	b, ada := s.browser, s.Agent("acme", "ada")
	tracker, id := stage.Tracker(t, s.Client, "create_issue", "write")

	b.open("/console/acme/access?agent=ada&tool=create_issue&done=suspend")
	h.Equal(t, "a banner from the address", b.text("#outcome"), "")
	h.Contains(t, b.follow("Suspend"), "The agent is suspended")
	b.follow("Resume")
	b.back()
	h.Lacks(t, b.text("main"), "suspended")

	ask := func(title string) {
		ada.Call("create_issue", h.Object{"title": title}).Refused(409, "approval_required")
		b.open("/console/acme/approvals")
	}
	ask("blocked later")
	block := s.Policy("acme", "freeze", "block", nil)
	b.follow("Approve")
	h.Contains(t, b.text("#outcome.warn"), "would still be refused", "freeze")
	s.Delete(h.Company("acme", "/tools/policies/"+block)).OK()
	ask("quarantined later")
	stage.Offer(tracker, "create_issue", "write", "Opens an issue, and mails it.")
	s.Post("/api/tool-connections/"+id+"/catalog/refresh", nil).OK()
	b.open("/console/acme/approvals")
	h.Contains(t, b.text("#queue"), "It cannot run as things stand: its tool is quarantined")
	h.Lacks(t, b.follow("Approve"), "may run")
	h.Contains(t, b.text("#outcome.warn"), "quarantined")

	b.open("/console/acme/catalog?id=" + id)
	b.follow("Check health")
	h.Contains(t, b.text("#outcome.good"), "its server answers")
	for _, status := range []int{http.StatusUnauthorized, http.StatusInternalServerError} {
		tracker.InterceptWith(func(w http.ResponseWriter, _ h.Received) bool {
			w.WriteHeader(status)
			return true
		})
		b.follow("Check health")
		h.Contains(t, b.text("#outcome.bad"), "does not work", fmt.Sprint(status))
		b.follow("Disable")
		b.follow("Enable")
		h.Contains(t, b.text("#outcome.bad"), "is enabled, but it does not work", fmt.Sprint(status))
	}
	b.inspect("catalog-unwell")
}

func TestARuleThatMatchesNothingIsShownBeforeItIsSaved(t *testing.T) {
	t.Parallel()
	s := plainSite(t)
	b := s.browser
	stage.Tracker(t, s.Client, "list_issues", "read")
	s.Agent("acme", "ada")
	saved := func() int { return len(s.Get(h.Company("acme", "/tools/policies")).List("policies")) }
	b.open("/console/acme/policies")
	for _, mistake := range [][3]string{
		{"list_isues", "", `did you mean "list_issues"`},
		{"list_issues", "*", "not as a pattern"},
		{"list_issues", "Ada", `did you mean "ada"`},
	} {
		b.fill("Name", "stop", "Tools", mistake[0], "Agents", mistake[1])
		h.Lacks(t, b.follow("Save policy"), "It applies")
		h.Contains(t, b.text("#question"), mistake[2])
		h.Equal(t, "the policies", saved(), 0)
	}
	b.inspect("question")
	h.Lacks(t, b.follow("Go ahead"), "It applies")
	h.Contains(t, b.text("#outcome.warn")+b.text("td .finding"), `but no known agent is called "Ada"`, "No known agent")
	b.fill("Name", "stop ada", "Tools", "list_issues", "Agents", "ada")
	h.Contains(t, b.follow("Save policy"), "It applies from the next call")

	b.follow("Profiles")
	b.follow("all")
	b.fill("Effect", "Exclude", "Tool name", "list_issues, comment")
	b.follow("Add entry")
	h.Contains(t, b.text("#question"), `"list_issues, comment" matches no tool`)
}

func TestOverviewAndAuditAgreeAndAFilterFindsARareEvent(t *testing.T) {
	t.Parallel()
	s := stage.Start(t)
	stage.Tracker(t, s.Client, "create_issue", "write")
	ada := s.Agent("acme", "ada")
	denial := ada.Call("rare", nil).Refused(403, "tool_not_allowed").Str("decisionId")
	ada.Call("create_issue", nil).Refused(409, "approval_required")
	request := ada.Call("create_issue", nil).Refused(409, "approval_required").Str("actionRequestId")
	s.Post(requests+request+"/approve", nil).OK()
	s.Outcome(ada.Call("create_issue", nil).OK().Str("decisionId"))
	s.Stop().OK()
	stage.Bury(t, s.DataDir, "acme", 6000)
	s.Restart()
	v := stage.SignIn(t, s.Client)

	var overview string
	h.Eventually(t, "the log is counted", func() bool {
		overview = v.Open("/console/acme/overview").Body
		return !strings.Contains(overview, "Still counting")
	})
	h.Contains(t, overview, "<dt>Calls</dt><dd>2<", "<dt>Denied</dt><dd>1<", "approval</dt><dd>1<", denial)
	minute := s.Outcome(denial).Str("createdAt")[:len("2030-01-31T09:00")]
	for _, filter := range []string{
		"action=tool_gateway.call_denied", "tool=rare", "agent=ada&tool=rare&since=" + minute + "&until=" + minute,
	} {
		page := v.Open(auditPage + "?" + filter).Body
		h.Contains(t, page, denial)
		h.Equal(t, "the events for "+filter, strings.Count(page, "event?id="), 1)
	}
}

func TestExportTakesTheFilterThatIsChosen(t *testing.T) {
	t.Parallel()
	s := plainSite(t)
	b := s.browser
	for _, agent := range []string{"ada", "bob"} {
		s.Agent("acme", agent).Call("nothing", nil).Refused(403, "tool_not_allowed")
	}
	b.open(auditPage)
	b.fill("Agent", "bob", "Event", "Denied")
	evaluate[bool](b, `!addEventListener("submit", (event) => {
		event.preventDefault(); // so that the file comes here, and not to the disk
		const query = new URLSearchParams(new FormData(event.target));
		window.exported = fetch(event.submitter.formAction + "?" + query).then((answer) => answer.text());
	})`)
	b.click("Export CSV")
	rows := strings.Split(strings.TrimSpace(evaluate[string](b, "exported")), "\n")
	h.Equal(t, "the rows", len(rows), 2)
	h.Contains(t, rows[1], "call_denied,bob")
}

func TestThePolicyListSaysWhenEachAppliesAndWhichTrustHasEnded(t *testing.T) {
	t.Parallel()
	s := plainSite(t)
	stage.Tracker(t, s.Client, "deploy", "write")
	ada, b := s.Agent("acme", "ada"), s.browser
	for _, target := range []string{"staging", "production"} {
		arguments := h.Object{"to": target}
		id := ada.Call("deploy", arguments).Refused(409, "approval_required").Str("actionRequestId")
		s.Post(requests+id+"/approve", nil).OK()
		ada.Call("deploy", arguments).OK()
		s.Post(h.Company("acme", "/tools/action-requests/"+id+"/trust-rule"), h.Object{"approvalThreshold": 1}).OK()
	}
	ada.Call("deploy", h.Object{"to": "staging"}).OK()
	weekend := h.Object{"timeWindow": h.Object{"daysOfWeekUtc": []time.Weekday{time.Saturday, time.Sunday}}}
	s.Policy("acme", "weekend", "block", h.Object{"conditions": weekend})
	b.open("/console/acme/policies")
	row := func(n int) string { return b.text(fmt.Sprintf("tbody tr:nth-child(%d)", n)) }
	h.Contains(t, row(1), "only on Saturday, Sunday")
	h.Lacks(t, row(1), "every call")
	h.Contains(t, row(2), `{"to":"staging"}`, "used up", "1 of 1 calls used")
	h.Contains(t, row(3), `{"to":"production"}`, "0 of 1 calls used")
	h.Lacks(t, row(3), "used up")
	b.inspect("policies-trust")
}
