// Package gateway is the one path that every call takes:
//
//	authenticate -> gather facts -> decide -> commit -> execute -> bound the result -> record the outcome
package gateway

import (
	"context"
	"errors"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/rs/zerolog"

	"github.com/regate/regate/internal/auth/credentials"
	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/call/announce"
	"github.com/regate/regate/internal/call/approvals"
	"github.com/regate/regate/internal/call/labels"
	"github.com/regate/regate/internal/call/links"
	"github.com/regate/regate/internal/call/redact"
	"github.com/regate/regate/internal/host/config"
	"github.com/regate/regate/internal/host/telemetry"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/engine"
	"github.com/regate/regate/internal/policy/tenants"
	"github.com/regate/regate/internal/source"
	"github.com/regate/regate/internal/storage/audit"
	"github.com/regate/regate/internal/storage/store"
	"github.com/regate/regate/internal/wire/refusal"
)

// A decision is made again if its company changes before the commit, this often at most.
const mostDecisions = 100

// Gateway decides, records and runs calls.
type Gateway struct {
	DB         store.Reader
	Identities *credentials.Service
	Tenants    *tenants.Registry
	Log        *audit.Log
	// Sources has each kind of tool, by the name that tenants.Facts gives it.
	Sources   map[string]source.Source
	Secrets   Secrets
	Outbox    *announce.Outbox
	Approvals *approvals.Store
	Links     links.Store
	Settings  config.Config
	Logger    zerolog.Logger
	Metrics   *telemetry.Metrics
	// Draining ends when the service begins to shut down.
	Draining context.Context

	recentLabels labels.Recent
}

// Secrets gives what must be redacted from a company's results and records.
type Secrets interface {
	Secrets(context.Context, *tenants.Tenant) (redact.Secrets, error)
}

// Request is a call as a door received it.
type Request struct {
	Door   string
	Caller *identity.Credential
	// Claimed counts only where the caller may act for others.
	Claimed identity.Actor
	// Kind, if set, is what Tool must name. For a resource, Tool is then its URI.
	Kind      company.Kind
	Tool      string
	Arguments jsontext.Value // nil in an explanation that is about no particular call
	Workdir   string
	Meta      jsontext.Value
	// ApprovalID names the action request that the call is a retry of.
	ApprovalID string
	// IsChecked is as in tenants.Question, and only for a preview.
	IsChecked bool
	// Waits means that the call is held for a while if it needs approval.
	Waits bool
	// ClientCall is set for a call of a client's own tool.
	ClientCall *ClientCall
	source.Delivery

	// file is as in tenants.Question.
	file string
	// runs is false where only a decision is wanted, which then takes no slot and no approval.
	runs bool
	// exhausted has the windows that an earlier commit found full.
	exhausted map[string]int64
	// labels are the caller's, once they have been read from the database.
	labels *labels.Set
}

// Call runs one tool call. Nothing executes until its decision is on disk.
// The decision comes back with every error that arose after it was recorded.
func (g *Gateway) Call(ctx context.Context, request Request) (*Decision, jsontext.Value, error) {
	decision, grant, err := g.Admit(ctx, request)
	if err != nil {
		return decision, nil, err
	}
	result, err := grant.run(ctx)
	g.Finish(grant, result, err)
	g.noteLinks(decision, result.Body)
	return decision, result.Body, err
}

// Admit decides a call and commits that. A grant means that the call may run, and must be passed to Finish.
// A refusal comes with its decision, if one was recorded.
func (g *Gateway) Admit(ctx context.Context, request Request) (*Decision, *Grant, error) {
	request.runs = true
	decision, err := g.Decide(ctx, request)
	if err != nil {
		return nil, nil, err
	}
	if decision.Decision == engine.RequireApproval && g.awaitApproval(ctx, decision, &request) {
		if decision, err = g.decideAfterWaiting(ctx, request, decision.ActionRequestID); err != nil {
			return nil, nil, err
		}
	}
	if !decision.Allowed {
		return decision, nil, decision.refusal()
	}
	return decision, newGrant(ctx, decision, &request), nil
}

// decideAfterWaiting checks the caller's token again, because it may have been revoked meanwhile.
func (g *Gateway) decideAfterWaiting(ctx context.Context, request Request, approvalID string) (*Decision, error) {
	caller, err := g.Identities.Confirm(ctx, request.Caller)
	if err != nil {
		return nil, err
	}
	request.Caller, request.ApprovalID = caller, approvalID
	return g.Decide(ctx, request)
}

// Decide runs nothing. It returns a decision that was still right when it reached the disk.
func (g *Gateway) Decide(ctx context.Context, request Request) (decision *Decision, err error) {
	ctx, step := begin(ctx, "decide")
	defer func() { g.decided(step, request.Door, decision, err) }()
	actor, err := request.Caller.ActAs(request.Claimed)
	if err != nil {
		return nil, err
	}
	tenant, err := g.Tenants.Recall(ctx, actor.CompanyID)
	if err != nil {
		return nil, err
	}
	for range mostDecisions {
		decision = g.decide(ctx, tenant, actor, &request)
		if err := g.commit(ctx, decision, &request); !errors.Is(err, audit.ErrStale) {
			return decision, err
		}
		if request.Caller, err = g.Identities.Confirm(ctx, request.Caller); err != nil {
			return nil, err
		}
		if tenant, err = g.Tenants.Current(ctx, actor.CompanyID); err != nil {
			return nil, err
		}
	}
	return nil, refusal.New(refusal.Unavailable, "the company's documents keep changing; try again").After(time.Second)
}
