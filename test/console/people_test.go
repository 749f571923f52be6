package console_test

import (
	"testing"

	"github.com/regate/regate/test/console/stage"
	h "github.com/regate/regate/test/harness"
)

func (b *browser) issue(fields ...string) (token string) {
	b.t.Helper()
	b.open(tokensPage)
	b.fill(fields...)
	b.follow("Issue token")
	return b.text("#issued")
}

func TestApprovalsShowAQuorumsProgressAndWhoseVoteWouldNotCount(t *testing.T) {
	t.Parallel()
	s := plainSite(t)
	b, tokens := s.browser, map[string]string{}
	stage.Tracker(t, s.Client, "deploy", "write")
	for name, groups := range map[string]string{"lin": "on-call", "kim": "on-call", "pat": "on-call", "sam": "sales"} {
		tokens[name] = b.issue("Role", "Approver", "Name", name, "Approver groups", groups)
	}
	h.Contains(t, b.text("table"), "in on-call", "in sales")
	b.follow("Policies")
	b.fill("Name", "prod", "Type", "Require approval", "Groups that may", "on-call", "People who", "2")
	h.Contains(t, b.follow("Save policy"), "By 2 of on-call")
	ada := s.As(b.issue("Agent", "ada", "Owner", "pat"))
	ada.Call("deploy", nil).Refused(409, "approval_required")
	as := func(name string) string {
		b.follow("Sign out")
		b.signIn(tokens[name])
		return b.text("main")
	}
	for _, name := range []string{"sam", "pat"} {
		h.Contains(t, as(name), `2 of on-call, for the policy "prod"`, "2 missing", "would not count")
		h.Equal(t, name+"'s buttons", b.text("main .primary"), "")
	}
	as("lin")
	h.Contains(t, b.follow("Approve"), "waits for more", "1 missing", "approver lin", "would not count")
	b.look("light", phone)
	b.inspect("quorum-phone")
	ada.Call("deploy", nil).Refused(409, "approval_required")
	as("kim")
	h.Contains(t, b.follow("Approve"), "may run once")
	ada.Call("deploy", nil).OK()
}

func TestOffBoardingShowsWhatEndsAndThenEndsIt(t *testing.T) {
	t.Parallel()
	s := plainSite(t)
	b := s.browser
	stage.Tracker(t, s.Client, "look", "read")
	lin := s.As(b.issue("Role", "Auditor", "Name", "lin"))
	ada, bob := s.As(b.issue("Agent", "ada")), s.As(b.issue("Agent", "bob", "Owner", "kim"))
	b.follow("Agents")
	b.follow("ada")
	b.fill("Owner", "lin")
	h.Contains(t, b.follow("Save owner"), "The owner is saved")
	h.Contains(t, b.follow("Agents"), "lin", "kim")
	b.fill("Person who leaves", "nobody")
	h.Contains(t, b.follow("Review off-boarding"), "has no token, sign-on or agent")
	b.fill("Person who leaves", "lin")
	b.follow("Review off-boarding")
	h.Contains(t, b.text("#ending"), "Agent ada", "Token lin")
	h.Lacks(t, b.text("#ending"), "bob")
	ada.Ask("look", nil)

	h.Contains(t, b.follow("Off-board them"), "is off-boarded")
	h.Equal(t, "the agents that are left", b.text("td:first-child"), "bob")
	ada.Call("look", nil).Refused(401, "unauthenticated")
	lin.Get("/api/identity").Refused(401, "unauthenticated")
	bob.Ask("look", nil)
}
