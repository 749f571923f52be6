package review

import (
	"context"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/regate/regate/internal/call/labels"
	"github.com/regate/regate/internal/policy/tenants"
	"github.com/regate/regate/internal/storage/audit"
	"github.com/regate/regate/internal/wire/refusal"
)

// remembers reports whether a call's decision can depend on the calls before it, today or under the proposal.
func (p pair) remembers() bool {
	return p.today.UsesLabels() || p.proposed.UsesLabels() || p.longestWindow() > 0
}

func (p pair) longestWindow() time.Duration {
	return max(longestWindow(p.today), longestWindow(p.proposed))
}

// simulation replays one company in the log's order. It decides every call, and counts those that were asked about.
type simulation struct {
	*Replay
	company  pair
	memories map[*tenants.Tenant]*memory
	asked    audit.Filter
	// after is the seq of the event that asked.After names.
	after int64
}

func (r *Replay) inOrder(ctx context.Context, company pair, asked audit.Filter) error {
	s := &simulation{Replay: r, company: company, asked: asked, memories: map[*tenants.Tenant]*memory{
		company.today: newMemory(company.today), company.proposed: newMemory(company.proposed),
	}}
	all := audit.Filter{CompanyID: asked.CompanyID, Since: asked.Since, Until: asked.Until, Before: asked.Before}
	if asked.After != "" {
		last, err := r.Log.Find(ctx, asked.After)
		if err != nil {
			return err
		}
		s.after, all.Since = last.Seq, last.CreatedAt.Add(-time.Minute) // times are not quite in the log's order
	}
	if !all.Since.IsZero() { // the calls just before fill the windows
		all.Since = all.Since.Add(-company.longestWindow())
	}
	for event, err := range r.Log.Forward(ctx, all, true) {
		switch {
		case err != nil:
		case event.Action == labels.Cleared:
			err = s.clear(event.Body)
		case audit.IsDecision(event.Action):
			err = s.decide(event.Item)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *simulation) clear(body []byte) error {
	var event struct {
		audit.Heading `json:",inline"`
		Details       labels.Clearing `json:"details"`
	}
	if err := json.Unmarshal(body, &event); err != nil {
		return err
	}
	for _, m := range s.memories {
		m.clear(event.AgentID, event.Details.Label)
	}
	return nil
}

func (s *simulation) decide(item audit.Item) error {
	var event Decision
	if err := json.Unmarshal(item.Body, &event); err != nil {
		return err
	}
	if event.Record.ReasonCode == string(refusal.PolicyUnavailable) {
		return nil
	}
	hasBegun := item.Seq > s.after && !event.CreatedAt.Before(s.asked.Since)
	for _, m := range s.memories {
		if hasBegun && m.began.IsZero() {
			m.began = event.Record.Input.Now
		}
	}
	call := recordedCall{Record: event.Record, altered: alteredArguments(event.Record), replayID: s.id}
	call.memories = s.memories
	outcome, _ := OutcomeOf(item) // one that cannot be read names no file
	found := call.compare(s.company, outcome.FilesServed)
	if event.Action != audit.Decided {
		for _, m := range s.memories {
			m.run(call, event)
		}
	}
	if hasBegun && s.asked.IsAbout(event.Heading) {
		s.count(found, event.Heading)
	}
	return nil
}
