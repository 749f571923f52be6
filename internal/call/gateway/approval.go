package gateway

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/regate/regate/internal/call/announce"
	"github.com/regate/regate/internal/call/approvals"
	"github.com/regate/regate/internal/policy/engine"
	"github.com/regate/regate/internal/policy/tenants"
	"github.com/regate/regate/internal/storage/audit"
	"github.com/regate/regate/internal/storage/store"
)

func (d *Decision) call() approvals.Call {
	entry := d.facts.Entry
	return approvals.Call{
		Actor: d.facts.Input.Actor, Tool: entry.ListedName, ToolName: entry.ToolName, CatalogEntryID: entry.ID,
		RiskLevel: entry.RiskLevel, DefinitionHash: entry.DefinitionHash, ArgumentsHash: d.facts.Input.ArgumentsHash,
		MetaHash: d.facts.Input.MetaHash,
	}
}

// gatherApproval finds the action request that the call names, or else the open one for this very call.
func (g *Gateway) gatherApproval(ctx context.Context, d *Decision, named string) (err error) {
	input := &d.facts.Input
	input.ArgumentsHash, input.Approval = hashOf(d.verdict.Arguments.Canonical()), &engine.Approval{ID: named}
	call := d.call()
	var request *approvals.Request
	if named != "" {
		request, err = approvals.Find(ctx, g.DB, named)
	} else {
		request, err = approvals.Open(ctx, g.DB, call)
	}
	if err != nil {
		return err
	}
	if request == nil && named == "" {
		if input.Approval.Pending, err = approvals.CountPending(ctx, g.DB, call.CompanyID, call.AgentID); err != nil {
			return err
		}
		rejection, err := approvals.LastRejection(ctx, g.DB, call)
		d.noteRejection(rejection)
		return err
	}
	if request == nil || request.CompanyID != call.CompanyID || request.AgentID != call.AgentID {
		return nil
	}
	input.Approval = &engine.Approval{
		ID:            request.ID,
		Status:        request.StoredStatus,
		ExpiresAt:     request.ExpiresAt,
		SameAgent:     true,
		SameTool:      request.DefinitionHash == call.DefinitionHash,
		SameArguments: request.ArgumentsHash == call.ArgumentsHash,
		OtherProject:  request.ProjectID != call.ProjectID,
		OtherMeta:     request.MetaHash != call.MetaHash,
		Votes:         request.Voters(),
	}
	d.ActionRequestID, d.found = request.ID, request
	d.noteRejection(request.RejectedBefore)
	if request.Status == approvals.Rejected {
		input.Approval.Note = request.Note
	}
	if request.Status == approvals.Approved {
		return g.Approvals.Unseal(ctx, request)
	}
	return nil
}

func (d *Decision) noteRejection(earlier *approvals.Rejection) {
	if earlier != nil {
		approval := d.facts.Input.Approval
		d.rejection, approval.RejectedBefore, approval.Note = earlier, true, earlier.Note
	}
}

// prepareRequest drafts the action request that the commit opens.
func (g *Gateway) prepareRequest(d *Decision, requestedBy string) {
	byPolicy := time.Duration(d.verdict.Terms.ExpiresInSeconds) * time.Second
	expiry, now := cmp.Or(byPolicy, g.Settings.Limits.ApprovalExpiry.Duration()), d.facts.Input.Now
	d.ActionRequestID = audit.NewID()
	d.opens = &approvals.Request{
		ID: d.ActionRequestID, Status: approvals.Pending, Call: d.call(), SignedArguments: d.Arguments,
		SignedMeta: d.facts.Meta,
		Reason:     d.recordedMessage, RequestedBy: requestedBy, CreatedAt: now, ExpiresAt: now.Add(expiry),
		Needs: d.verdict.Terms.Needs, RejectedBefore: d.rejection,
		Owner: d.tenant.Roster[d.facts.Input.Actor.AgentID].Owner,
	}
}

// isRequestOutdated reports whether the policies now need other people than they did when the request was opened.
func (d *Decision) isRequestOutdated() bool {
	if d.Decision != engine.RequireApproval || d.found == nil {
		return false
	}
	isSame := func(a, b engine.Need) bool { return reflect.DeepEqual(a, b) }
	return d.found.Status == approvals.Approved || !slices.EqualFunc(d.found.Needs, d.verdict.Terms.Needs, isSame)
}

// reviseRequest gives a request today's needs. Its votes stay, and count where they still fit.
func (g *Gateway) reviseRequest(ctx context.Context, tx *store.Tx, d *Decision) error {
	request, err := approvals.Find(ctx, tx, d.found.ID)
	if err != nil {
		return err
	} else if !request.IsOpen() || len(request.Votes) != len(d.found.Votes) {
		return audit.ErrStale
	}
	request.Reopen(d.verdict.Terms.Needs)
	request.Reason = d.recordedMessage
	if err := g.Approvals.Save(tx, *request); err != nil {
		return err
	}
	return g.announce(tx, d.tenant, request)
}

func (g *Gateway) announce(tx *store.Tx, t *tenants.Tenant, request *approvals.Request) error {
	if !t.Toolset.HasWebhook() {
		return nil
	}
	return g.Outbox.Add(tx, announce.Request(request))
}

// awaitApproval reports whether the door waits, and a person resolved the request in time.
func (g *Gateway) awaitApproval(ctx context.Context, d *Decision, request *Request) bool {
	wait := g.approvalWait(d, request)
	if wait == 0 {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	defer context.AfterFunc(g.Draining, cancel)()
	return g.Approvals.Await(ctx, d.ActionRequestID)
}

// approvalWait is the policy's if it sets one. The configuration's is for clients whose time limit is not known.
func (g *Gateway) approvalWait(d *Decision, request *Request) time.Duration {
	byPolicy := d.verdict.Terms.WaitSeconds
	wait := time.Duration(*cmp.Or(byPolicy, &g.Settings.ApprovalWaitSeconds)) * time.Second
	switch {
	case !request.Waits:
		return 0
	case request.ClientCall == nil:
		return wait
	case byPolicy == nil:
		return request.ClientCall.Wait
	}
	return min(wait, request.ClientCall.Wait)
}
