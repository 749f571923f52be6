package gateway

import (
	"context"
	"maps"

	"github.com/regate/regate/internal/call/approvals"
	"github.com/regate/regate/internal/call/rates"
	"github.com/regate/regate/internal/storage/audit"
	"github.com/regate/regate/internal/storage/store"
)

// commit is the one point of order. Under the company's lock, all that the decision
// rests on must still hold; then a call that will run takes what the decision named.
func (g *Gateway) commit(ctx context.Context, d *Decision, request *Request) error {
	event, err := g.event(ctx, d, request)
	if err != nil {
		return err
	}
	_, step := begin(ctx, "commit")
	err = g.Log.Commit(event, func(tx *store.Tx, company store.Company, notes store.Notes) error {
		if !g.Tenants.IsCurrent(d.tenant, company) {
			return audit.ErrStale
		}
		if err := g.Identities.Recheck(tx, company, request.Caller); err != nil {
			return err
		}
		if err := g.checkLabels(ctx, tx, notes, d, request); err != nil {
			return err
		}
		if err := request.checkWindows(ctx, tx, notes, d); err != nil {
			return err
		}
		switch {
		case d.opens != nil:
			return g.openRequest(ctx, tx, d)
		case request.runs && d.isRequestOutdated():
			return g.reviseRequest(ctx, tx, d)
		case d.Allowed && request.runs:
			return g.consume(ctx, tx, notes, d, request)
		}
		return nil
	})
	g.committed(step, err)
	if err == nil && (!request.runs || !d.Allowed) {
		d.describe(g.Logger.Info()).Msg("decided")
	}
	return err
}

// checkWindows makes a full window a fact of the next decision, if this one did not know of it.
func (r *Request) checkWindows(ctx context.Context, from store.Reader, notes store.Notes, d *Decision) error {
	full, err := rates.Full(ctx, from, notes, d.tenant.ID, d.verdict.Slots)
	if err != nil {
		return err
	}
	for policyID := range full {
		if _, known := r.exhausted[policyID]; !known {
			maps.Copy(full, r.exhausted)
			r.exhausted = full
			return audit.ErrStale
		}
	}
	return nil
}

func (g *Gateway) openRequest(ctx context.Context, tx *store.Tx, d *Decision) error {
	if twin, err := approvals.Open(ctx, tx, d.opens.Call); err != nil {
		return err
	} else if twin != nil {
		return audit.ErrStale
	}
	if err := g.Approvals.Create(tx, d.opens); err != nil {
		return err
	}
	return g.announce(tx, d.tenant, d.opens)
}

// consume checks before it writes, because a stale decision does not undo the transaction that it shares.
func (g *Gateway) consume(ctx context.Context, tx *store.Tx, notes store.Notes, d *Decision, call *Request) error {
	if id := d.verdict.ApprovalID; id != "" {
		request, err := approvals.Find(ctx, tx, id)
		if err != nil {
			return err
		} else if request.Status != approvals.Approved {
			return audit.ErrStale
		}
		request.Status, request.InvocationID = approvals.Executed, d.ID
		if err := g.Approvals.Save(tx, *request); err != nil {
			return err
		}
	}
	if err := g.gainLabels(tx, notes, d, call); err != nil {
		return err
	}
	return rates.Take(tx, notes, d.tenant.ID, d.verdict.Slots)
}
