package gateway

import (
	"context"
	"slices"
	"time"

	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/call/labels"
	"github.com/regate/regate/internal/policy/engine"
	"github.com/regate/regate/internal/policy/files"
	"github.com/regate/regate/internal/storage/audit"
	"github.com/regate/regate/internal/storage/store"
	"github.com/regate/regate/internal/wire/refusal"
)

func (r *Request) holder(actor identity.Actor) labels.Holder {
	holder := labels.Holder{CompanyID: actor.CompanyID, AgentID: actor.AgentID}
	if r.Caller != nil && r.Caller.OwnsLabels {
		holder.SessionID = r.Caller.ID
	}
	return holder
}

func (r *Request) readLabels(ctx context.Context, from store.Reader, notes store.Notes, actor identity.Actor) error {
	set, err := labels.Of(ctx, from, notes, r.holder(actor))
	r.labels = &set
	return err
}

func (g *Gateway) gatherLabels(d *Decision, request *Request) {
	input := &d.facts.Input
	switch {
	case !d.tenant.UsesLabels():
	case request.labels != nil:
		input.Labels = request.labels.Facts(input.Now)
	default:
		input.Labels = g.recentLabels.Guess(request.holder(input.Actor)).Facts(input.Now)
	}
}

// checkLabels makes the stored labels a fact of the next decision, if this one saw others.
func (g *Gateway) checkLabels(
	ctx context.Context, tx *store.Tx, notes store.Notes, d *Decision, request *Request,
) error {
	if !d.tenant.UsesLabels() {
		return nil
	}
	input := &d.facts.Input
	if err := request.readLabels(ctx, tx, notes, input.Actor); err != nil {
		return err
	}
	isSame := func(a, b engine.Label) bool {
		return a.Name == b.Name && a.DecisionID == b.DecisionID && a.Observed == b.Observed
	}
	if slices.EqualFunc(request.labels.Facts(input.Now), input.Labels, isSame) {
		return nil
	}
	g.recentLabels.Note(request.holder(input.Actor), *request.labels)
	return audit.ErrStale
}

// gainLabels follows checkLabels, in the commit of a call that will run.
func (g *Gateway) gainLabels(tx *store.Tx, notes store.Notes, d *Decision, request *Request) error {
	if len(d.verdict.Marks) == 0 {
		return nil
	}
	input := &d.facts.Input
	call := labels.Call{
		Holder: request.holder(input.Actor), DecisionID: d.ID, Tool: recordedName(input.Tool), At: input.Now,
		Marks: d.verdict.Marks,
	}
	if call.SessionID != "" {
		call.SessionEnds = request.Caller.ExpiresAt
	}
	next, err := labels.Gain(tx, notes, *request.labels, call)
	tx.OnCommit(func() { g.recentLabels.Note(call.Holder, next) })
	return err
}

// checkStillHeld withholds the result of a call whose checkout gained a file while it ran, if the decision would have
// been another for that. The result could hold the file, and its label is not on disk.
func (d *Decision) checkStillHeld() error {
	if d.facts.Input.Checkout == nil {
		return nil
	}
	now := d.facts
	files.MatchPatterns(d.tenant, &now)
	if slices.Equal(now.Input.TouchedPatterns, d.facts.Input.TouchedPatterns) {
		return nil
	}
	verdict := d.tenant.Judge(now, nil)
	isNew := func(mark engine.Mark) bool { return !mark.Observed && !slices.Contains(d.verdict.Marks, mark) }
	if verdict.Decision == engine.Allow && !slices.ContainsFunc(verdict.Marks, isNew) {
		return nil
	}
	return refusal.New(refusal.Unavailable,
		"files that a policy names appeared while the call ran; try again").After(time.Second)
}
