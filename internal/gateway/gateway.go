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

	"github.com/regate/regate/codegraph"
	"github.com/regate/regate/internal/audit"
	"github.com/regate/regate/internal/identity"
	"github.com/regate/regate/internal/refusal"
	"github.com/regate/regate/internal/store"
	"github.com/regate/regate/internal/tenants"
)

// A decision is made again if its company changes before the commit, this often at most.
const mostDecisions = 100

// Gateway decides, records and runs calls.
type Gateway struct {
	Identities *identity.Service
	Tenants    *tenants.Registry
	Log        *audit.Log
	CodeGraph  *codegraph.Service
	Logger     zerolog.Logger
}

// Request is a call as a door received it.
type Request struct {
	Door   string
	Caller *identity.Credential
	// Claimed counts only where the caller may act for others.
	Claimed   identity.Actor
	Tool      string
	Arguments jsontext.Value // nil in an explanation that is about no particular call
	Workdir   string
}

// Call runs one tool call. Nothing executes until its decision is on disk.
// The decision comes back with every error that arose after it was recorded.
func (g *Gateway) Call(ctx context.Context, request Request) (*Decision, jsontext.Value, error) {
	decision, err := g.decideDurably(ctx, request, true)
	if err != nil {
		return nil, nil, err
	}
	if !decision.Allowed {
		return decision, nil, decision.refusal()
	}
	started := time.Now()
	result, err := g.execute(ctx, decision.grant) // only a decision can make a grant
	g.recordOutcome(decision, result, err, time.Since(started))
	return decision, result.body, err
}

// Decide records a decision, and runs nothing.
func (g *Gateway) Decide(ctx context.Context, request Request) (*Decision, error) {
	return g.decideDurably(ctx, request, false)
}

// decideDurably returns a decision that was still right when it reached the disk.
func (g *Gateway) decideDurably(ctx context.Context, request Request, toRun bool) (*Decision, error) {
	actor, err := request.Caller.ActAs(request.Claimed)
	if err != nil {
		return nil, err
	}
	tenant, err := g.Tenants.Recall(ctx, actor.CompanyID)
	for attempt := 0; err == nil && attempt < mostDecisions; attempt++ {
		decision := g.decide(tenant, request.question(actor))
		if err = g.commit(decision, request, toRun); !errors.Is(err, audit.ErrStale) {
			return decision, err
		}
		if request.Caller, err = g.Identities.Confirm(ctx, request.Caller); err == nil {
			tenant, err = g.Tenants.Current(ctx, actor.CompanyID)
		}
	}
	if err != nil {
		return nil, err
	}
	return nil, refusal.New(refusal.Unavailable, "the company's documents keep changing; try again").After(time.Second)
}

// commit is the one point of order: under the company's lock, all that the decision rests on must still hold.
func (g *Gateway) commit(decision *Decision, request Request, toRun bool) error {
	event, err := g.event(decision, request, toRun)
	if err != nil {
		return err
	}
	err = g.Log.Commit(event, func(tx *store.Tx, company store.Company) error {
		if !g.Tenants.IsCurrent(decision.tenant, company) {
			return audit.ErrStale
		}
		return g.Identities.Recheck(tx, company, request.Caller)
	})
	if err == nil && (!toRun || !decision.Allowed) {
		decision.describe(g.Logger.Info()).Msg("decided")
	}
	return err
}
