package admin

import (
	"context"
	"maps"
	"time"

	"github.com/regate/regate/internal/engine"
	"github.com/regate/regate/internal/governance"
	"github.com/regate/regate/internal/identity"
	"github.com/regate/regate/internal/review"
	"github.com/regate/regate/internal/tenants"
	"github.com/regate/regate/internal/toolset"
)

// ReplayLatest is Replay of a governance document over the company's last so many events.
func (s *Service) ReplayLatest(ctx context.Context, by *identity.Credential, company string, document *governance.Document, events int) (*review.Report, error) {
	_, proposal, err := s.propose(ctx, by, company, document)
	if err != nil {
		return nil, err
	}
	latest, err := s.Log.Latest(ctx, company, events)
	if err != nil {
		return nil, err
	}
	replay := &review.Replay{Log: s.Log, Tenants: s.Tenants, Release: s.Bundles.Release, Document: &proposal}
	return replay.Run(ctx, []string{company}, latest)
}

// TryPolicy decides a call as if a policy were saved, as a new one or in the place of id. It knows of no approval or used-up limit.
func (s *Service) TryPolicy(ctx context.Context, id string, spec toolset.PolicySpec, call tenants.Question) (engine.Verdict, error) {
	current, actor, err := s.asLastSeen(ctx, call.Actor)
	call.Actor = actor
	if err != nil {
		return engine.Verdict{}, err
	}
	own, policy := current.Unbundled(), &toolset.Policy{Meta: toolset.NewMeta(current.ID), PolicySpec: spec}
	var found governance.Problems
	checkPolicy(own, policy, &found)
	if len(found) > 0 {
		return engine.Verdict{}, found.Refusal()
	}
	stored := own.Stored
	stored.Toolset.Policies = maps.Collect(maps.All(stored.Toolset.Policies))
	delete(stored.Toolset.Policies, id)
	stored.Toolset.Policies[policy.ID], call.Now = policy, time.Now().UTC()
	proposed := own.With(stored)
	return proposed.Judge(proposed.Gather(call)), nil
}
