package console

import (
	"slices"

	"github.com/regate/regate/internal/policy/engine"
	"github.com/regate/regate/internal/storage/audit"
)

const shownMoments = 100

// timeline is a page of a run's events, and their sum.
type timeline struct {
	Moments []moment
	Older   string
	Labels  []*labelStory
	// Tools, Files and Hosts are of the calls that ran.
	Tools, Files, Hosts []string
	Ran, Stopped        int
}

// labelStory is a label, the first call that is known to have set it, and the calls that it then held back.
type labelStory struct {
	engine.Label
	// CameWith means that the agent had it before the page's events.
	CameWith bool
	HeldBack []moment
}

func showRun(v *visit) (any, error) {
	if v.Get("run") == "" {
		return nil, invalid("name a run; Runs lists them")
	}
	page, err := v.events(shownMoments)
	data := &timeline{Older: page.Older}
	for _, e := range slices.Backward(page.Events) {
		data.add(momentOf(e))
	}
	for _, names := range []*[]string{&data.Tools, &data.Files, &data.Hosts} {
		slices.Sort(*names)
		*names = slices.Compact(*names)
	}
	return data, err
}

func (t *timeline) add(m moment) {
	t.Moments = append(t.Moments, m)
	if m.Action == audit.CallAllowed {
		t.Ran++
		t.Tools, t.Files, t.Hosts = append(t.Tools, m.Tool), append(t.Files, m.Files...), append(t.Hosts, m.Hosts...)
	} else if m.wasStopped() {
		t.Stopped++
	}
	for _, label := range m.Holds {
		story := t.tell(labelStory{Label: label, CameWith: true})
		if slices.Contains(m.HeldBy, label) {
			story.HeldBack = append(story.HeldBack, m)
		}
	}
	for _, mark := range m.Sets {
		t.tell(labelStory{Label: engine.Label{
			Name: mark.Label, DecisionID: m.ID, Tool: m.Tool, SetAt: m.CreatedAt, Observed: mark.Observed,
		}})
	}
}

// tell begins a label's story, unless it has one.
func (t *timeline) tell(beginning labelStory) *labelStory {
	for _, story := range t.Labels {
		if story.Name == beginning.Name && story.Observed == beginning.Observed {
			return story
		}
	}
	t.Labels = append(t.Labels, &beginning)
	return &beginning
}
