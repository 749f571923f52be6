package console_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/regate/regate/test/console/stage"
	h "github.com/regate/regate/test/harness"
)

const editor = "Document"

func (b *browser) await(selector, text string) {
	b.t.Helper()
	h.Eventually(b.t, selector+" shows "+text, func() bool { return strings.Contains(b.text(selector), text) })
}

func TestANewcomerGoesFromTheLinkToADenialItsFixAndAnApproval(t *testing.T) {
	s, tracker := stage.Start(t), h.NewUpstream(t)
	stage.Offer(tracker, "create_issue", "write", "Opens an issue.")
	folder := h.Repo(t, h.Files{"app.go": h.Code("app"), "billing/cards.go": h.Code("cards")})
	b := browse(t, *s.URL)

	b.arrive(chromedp.Navigate(strings.TrimSpace(s.CLI("console").OK().Stdout)))
	b.fill("Company id", "acme")
	h.Contains(t, b.follow("Open"), "No repository is bound yet")
	b.inspect("new-overview")

	b.follow("Bind a repository")
	b.fill("Name", "shop", "Absolute path", folder+"/typo")
	h.Contains(t, b.follow("Bind"), "does not exist")
	h.Equal(t, "the name after a mistake", b.value("Name"), "shop")
	b.fill("Absolute path", folder)
	h.Contains(t, b.follow("Bind"), "not indexed")
	b.follow("Index now")
	b.await("#bindings", "ready")

	b.follow("Tokens")
	b.fill("Agent", "ada")
	b.follow("Issue token")
	pasted := h.Parse([]byte(b.text("#client-0"))).At("mcpServers.regate")
	base := strings.TrimSuffix(pasted.Str("url"), "/mcp")
	h.Equal(t, "what a committed file would hold", pasted.Str("headers.Authorization"), "Bearer ${REGATE_TOKEN}")
	h.Lacks(t, evaluate[string](b, `[...document.querySelectorAll(".client")].map((e) => e.textContent).join()`),
		b.text("#issued"))
	ada := h.Connect(t, base, b.text("#issued"))
	h.Contains(t, ada.CallMCP("codegraph_search", h.Object{"query": "Parse"}).Text(), "app.go")
	issued := s.Get("/api/tokens?companyId=acme").OK().Body
	b.arrive(chromedp.Reload())
	h.Equal(t, "the tokens after a reload", s.Get("/api/tokens?companyId=acme").OK().Body, issued)

	b.follow("Governance")
	original := b.value(editor)
	narrowed := original + "agents:\n  ada:\n    policy:\n      deniedTool: [codegraph_search]\n"
	b.fill(editor, narrowed)
	b.await("#findings", `did you mean "deniedTools"`)
	h.Contains(t, b.text("#findings"), "Line 9", "deniedTool: [codegraph_search]")
	b.inspect("new-governance-error")
	b.fill(editor, strings.Replace(narrowed, "deniedTool:", "deniedTools:", 1))
	review := b.follow("Review changes")
	h.Contains(t, review, "Agents: ada", "Loses", "codegraph_search", "1 of the latest 1", "allowed → tool_denied")
	b.inspect("new-governance-review")
	h.Contains(t, b.follow("Save"), "Saved")

	b.follow("Audit")
	b.follow("Live tail")
	ada.Call("codegraph_search", h.Object{"query": "Parse"}).Refused(403, "tool_denied")
	b.await("#events", "tool_denied")
	b.follow("Overview")
	b.follow("Why")
	h.Contains(t, b.text(".decided"), "agents.ada.policy.deniedTools", "This rule decided", "By operator")
	b.follow("Access")
	b.follow("ada, codegraph_search: denied")
	h.Contains(t, b.text(".decided"), "Agent", "agents.ada.policy.deniedTools")

	b.follow("Governance")
	b.follow("Restore")
	h.Equal(t, "the restored text", b.value(editor), original)
	h.Contains(t, b.follow("Review changes"), "widens access", "Gains", "tool_denied → allowed")
	b.follow("Save")
	h.Contains(t, ada.Ask("codegraph_search", h.Object{"query": "Parse"}), "app.go")

	b.follow("Connections")
	b.fill("Name", "tracker", "URL", tracker.URL)
	b.follow("Add connection")
	h.Contains(t, b.follow("Enable"), "create_issue", "Opens an issue.")
	b.follow("Profiles")
	b.fill("Name", "tracking")
	b.follow("Create profile")
	b.fill("Which tools", "The connection tracker")
	b.follow("Add entry")
	b.fill("Bind to", "An agent", "Its name", "ada")
	b.follow("Bind")

	issue := h.Object{"title": "Fix the\u202e login\u200b"}
	b.follow("Approvals")
	ada.Call("tracker__create_issue", issue).Refused(409, "approval_required")
	b.await("#queue", `"title": "Fix theU+202E loginU+200B"`)
	b.look("light", phone)
	b.inspect("new-approval-phone")
	b.fill("Note", "as agreed")
	h.Contains(t, b.follow("Approve"), "The call may run once")
	h.Equal(t, "the approved call", ada.Ask("tracker__create_issue", issue), string(h.Encode(issue)))
	ada.Call("tracker__create_issue", issue).Refused(409, "approval_required")

	h.Contains(t, b.follow("Executed"), "operator: as agreed")
	b.click("Trust this exact call")
	h.Contains(t, b.follow("Promote to a trust rule"), "A trust rule now")
	h.Equal(t, "the trusted call", ada.Ask("tracker__create_issue", issue), string(h.Encode(issue)))
}

func TestAnApproverNeedsOnlyTheKeyboard(t *testing.T) {
	s := stage.Start(t)
	stage.Tracker(t, s.Client, "create_issue", "write")
	ada := s.Agent("acme", "ada")
	ada.Call("create_issue", nil).Refused(409, "approval_required")
	b := browse(t, *s.URL)

	h.Equal(t, "before signing in", b.open("/console/acme/approvals"), http.StatusUnauthorized)
	b.inspect("sign-in")
	b.arrive(chromedp.KeyEvent(kb.Tab + s.Issue("acme", "approver").Token + kb.Enter))
	h.Equal(t, "the menu", strings.Fields(b.text("nav a")), []string{"Approvals", "1"})
	// The skip link, the five statuses and the note. Enter in the note approves nothing.
	run(b, chromedp.KeyEvent(kb.Tab+kb.Enter+strings.Repeat(kb.Tab, 6)+"fine"+kb.Enter+kb.Tab))
	h.Equal(t, "what has the focus", b.text(":focus"), "Approve")
	ada.Call("create_issue", nil).Refused(409, "approval_required")
	b.arrive(chromedp.KeyEvent(kb.Enter))
	h.Equal(t, "the approved call", ada.Ask("create_issue", nil), "{}")
}
