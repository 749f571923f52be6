package console_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/animation"
	"github.com/chromedp/chromedp"

	"github.com/regate/regate/server/console"
	"github.com/regate/regate/test/console/stage"
	h "github.com/regate/regate/test/harness"
)

// use is how a person uses one form, on objects that were made for it.
type use struct {
	query string
	// unfold is clicked first. fill has labels and values in turn, and tick is a checkbox.
	unfold string
	fill   []string
	tick   string
	// buttons are pressed in turn, and the last one acts.
	buttons []string
	// event is what the log gains by that, if anything.
	event string
	// rival is what another admin does while the form is open. clash is what the page then says, if they collide.
	rival func()
	clash string
	// isEdit means that the form holds what is stored, so that its draft has to remember what that was.
	isEdit bool
}

const conflict, password = "saved another version", "hunter2hunter2"

func TestEveryFormKeepsItsDraftActsOnceAndUndoesNobodysEdit(t *testing.T) {
	t.Parallel()
	coverForms(t, plainSite(t))
}

func coverForms(t *testing.T, s *site) {
	var names []string
	for _, form := range console.Forms() {
		names = append(names, form.Screen+"/"+form.Action)
	}
	h.SameSet(t, "the forms that have a use", slices.Collect(maps.Keys(uses)), names)
	forms := console.Forms()
	slices.SortFunc(forms, func(a, b console.Form) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	for i, form := range forms {
		t.Run(form.Screen+"_"+form.Action, func(t *testing.T) {
			own := *s
			own.browser = &browser{t, s.browser.ctx, s.browser.base}
			fresh := func(round string) formTrial {
				w := newWorld(t, &own, fmt.Sprint(round, i))
				return formTrial{w, form, uses[form.Screen+"/"+form.Action](w)}
			}
			fresh("a").withDraftAndRival()
			if form.Changes {
				fresh("b").withDoubleClick()
			}
		})
	}
}

type formTrial struct {
	*world
	console.Form
	use
}

func (f formTrial) begin() {
	b := f.browser
	evaluate[chromedp.Void](b, `sessionStorage.clear()`)
	h.Equal(f.t, "the page", b.open("/console/acme/"+f.Screen+"?"+f.query), 200)
	if f.unfold != "" {
		b.click(f.unfold)
	}
	b.fill(f.fill...)
	if f.tick != "" {
		b.click(f.tick)
	}
}

// isKept checks the draft. What may hold a secret is never kept, so it is typed again.
func (f formTrial) isKept(when string) {
	f.t.Helper()
	for pair := range slices.Chunk(f.fill, 2) {
		if evaluate[bool](f.browser, findField+`.matches("[type=password], [data-secret]")`, pair[0]) {
			h.Lacks(f.t, evaluate[string](f.browser, `JSON.stringify(sessionStorage)`), password)
			f.browser.fill(pair...)
		}
		h.Contains(f.t, when+": "+f.browser.value(pair[0]), pair[1])
	}
	if f.tick != "" {
		h.Equal(f.t, when+", the tick", evaluate[bool](f.browser, findControl+".checked", f.tick), true)
	}
}

func (f formTrial) events() int {
	if f.event == "" {
		return 0
	}
	return len(f.Audit("acme", "action", f.event))
}

func (f formTrial) actedOnce(when string, before int) {
	f.t.Helper()
	if f.event != "" {
		h.Equal(f.t, "the events "+when, f.events(), before+1)
	}
}

func (f formTrial) withDraftAndRival() {
	b, hasDraft := f.browser, f.fill != nil || f.tick != ""
	f.begin()
	if hasDraft {
		b.arrive(chromedp.Reload())
		f.isKept("after a reload")
		b.follow("Audit")
	}
	if f.clash == "" || f.isEdit { // any other form would be drawn anew, and have nothing left to collide with
		f.rival()
	}
	if hasDraft {
		b.back()
		f.isKept("after Back")
	}
	if f.clash != "" && !f.isEdit {
		f.rival()
	}
	before := f.events()
	var page string
	for _, button := range f.buttons {
		if page = b.follow(button); b.text("[role=alert]") != "" {
			break
		}
	}
	if f.clash == "" {
		h.Equal(f.t, "the refusal", b.text("[role=alert]"), "")
		f.actedOnce("beside the rival's", before)
		return
	}
	h.Contains(f.t, page, f.clash)
	h.Equal(f.t, "the events after a clash", f.events(), before)
	if f.isEdit {
		b.arrive(chromedp.Reload())
		f.isKept("after a clash and a reload")
	}
}

func (f formTrial) withDoubleClick() {
	b, last := f.browser, len(f.buttons)-1
	f.begin()
	before := f.events()
	for _, button := range f.buttons[:last] {
		b.follow(button)
	}
	f.doubleClick(f.buttons[last])
	h.Equal(f.t, "the refusal, and the draft", b.text("[role=alert], .draft"), "")
	f.actedOnce("after a double click", before)
	b.arrive(chromedp.Reload())
	h.Equal(f.t, "the banner after a reload", b.text("#outcome, #issued"), "")
	b.back()
	h.Equal(f.t, "the banner and the draft after Back", b.text("#outcome, #issued, .draft"), "")
	f.actedOnce("after a reload and Back", before)
}

func TestASecondTapApprovesNothingUnread(t *testing.T) {
	t.Parallel()
	tapTwice(t, plainSite(t))
}

func tapTwice(t *testing.T, s *site) {
	stage.Tracker(t, s.Client, "create_issue", "write")
	ada, b := s.Agent("acme", "ada"), s.browser
	ask := func(title string) {
		ada.Call("create_issue", h.Object{"title": title}).Refused(409, "approval_required")
	}
	ask("first")
	b.look("light", phone)
	b.open("/console/acme/approvals")
	b.fill("Note", "being typed")
	ask("second")
	b.await("#queue", `"second"`)
	h.Contains(t, b.text("#queue article:first-of-type"), `"first"`)
	h.Equal(t, "the note", b.value("Note"), "being typed")

	// The page's clock stands still, so the second tap comes as early on a slow host.
	_, err := chromedp.Call(b.ctx, animation.SetPlaybackRate, animation.SetPlaybackRateParams{PlaybackRate: 0})
	h.Check(t, err)
	h.Contains(t, b.follow("Approve"), "You approved ada's call of tracker__create_issue")
	next := evaluate[[]float64](b, `((button) => {
		button.scrollIntoView();
		button.addEventListener("click", () => (window.wasTapped = true));
		for (const animation of button.getAnimations()) animation.currentTime = 500;
		const box = button.getBoundingClientRect();
		return [box.x + box.width / 2, box.y + box.height / 2];
	})(`+findControl+`)`, "Approve")
	run(b, chromedp.MouseClickXY(next[0], next[1]))
	h.Equal(t, "the next request was tapped", evaluate[bool](b, `window.wasTapped === true`), false)
	h.Equal(t, "the approvals", len(s.Audit("acme", "action", "tool_gateway.approval_granted")), 1)
	b.follow("Approve")
	h.Equal(t, "the approvals once it is read", len(s.Audit("acme", "action", "tool_gateway.approval_granted")), 2)
}

func TestADraftOutlastsAConflictAndTheReviewShowsEveryField(t *testing.T) {
	t.Parallel()
	draftThroughConflict(t, plainSite(t))
}

func draftThroughConflict(t *testing.T, s *site) {
	b, agents := s.browser, h.Object{}
	s.Govern("acme", h.Object{"enabled": true}).OK()
	b.open("/console/acme/governance")
	const mine = "enabled: true\nunlistedAgents: deny\n"
	b.fill(editor, mine)
	b.follow("Access")
	for i := range 60 {
		agents[fmt.Sprintf("agent-%02d", i)] = h.Object{"enabled": false}
	}
	s.Govern("acme", h.Object{"enabled": true, "agents": agents}).OK()
	b.back()
	h.Contains(t, b.follow("Review changes"), conflict, "agents.agent-00.enabled", "agents.agent-59.enabled")
	b.inspect("conflict")

	b.follow("Access")
	h.Contains(t, b.follow("Governance"), "Your unsaved draft is back")
	b.inspect("draft")
	h.Contains(t, b.follow("Review changes"), conflict)
	b.follow("Review changes")
	h.Contains(t, b.text("#review .fields"), "agents.agent-59.enabled", "unlistedAgents")
	h.Contains(t, b.follow("Save"), "Saved")
	h.Equal(t, "the document", s.Get(h.Company("acme", "/governance")).Str("unlistedAgents"), "deny")

	b.fill(editor, "enabled: false")
	b.arrive(chromedp.Reload())
	b.follow("Discard it")
	h.Equal(t, "the editor once its draft is discarded", b.value(editor), mine)
}
