package admin

import (
	"cmp"
	"context"
	"time"

	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/manage/review"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/tenants"
	"github.com/regate/regate/internal/storage/audit"
	"github.com/regate/regate/internal/wire/refusal"
	"github.com/regate/regate/internal/wire/strict"
)

// UsageRequest picks the calls that a profile is suggested from. Without times, that is all of the agent's.
type UsageRequest struct {
	AgentID string    `json:"agentId"`
	Since   time.Time `json:"since,omitzero"`
	Until   time.Time `json:"until,omitzero"`
}

// Usage counts an agent's calls that ran.
func (s *Previews) Usage(ctx context.Context, in Request, request UsageRequest) (review.Usage, error) {
	if problem := identity.NameProblem(request.AgentID); problem != "" {
		return review.Usage{}, refusal.New(refusal.InvalidRequest, "agentId %s; name one agent", problem)
	}
	agent, agentErr := s.identities.AsLastSeen(ctx, identity.Actor{CompanyID: in.Company.ID, AgentID: request.AgentID})
	tools, toolsErr := s.log.TallyTools(ctx, audit.Filter{
		CompanyID: in.Company.ID, AgentID: request.AgentID, Action: audit.CallAllowed,
		Since: request.Since, Until: request.Until,
	})
	usage := review.Usage{Agent: agent, Tools: tools}
	archivedUntil, archiveErr := s.log.ArchivedUntil(ctx, in.Company.ID)
	if archivedUntil.After(request.Since) {
		usage.ArchivedUntil = archivedUntil
	}
	return usage, cmp.Or(agentErr, toolsErr, archiveErr)
}

// Narrow stores the profile that a usage suggests, and binds it to the agent.
func (s *Rules) Narrow(ctx context.Context, in Request, usage review.Usage) (suggestion *review.Suggestion, err error) {
	agent := strict.Quote(usage.Agent.AgentID)
	if len(usage.Tools) == 0 {
		return nil, refusal.New(refusal.Conflict, "no call of %s ran in that time, so it would lose every tool; "+
			"check its name and the time, or use `regate agent suspend`", agent)
	}
	_, err = s.declare(ctx, in, func(t *tenants.Tenant, edit *tenants.Edit) (err error) {
		if suggestion, err = review.Suggest(ctx, t, usage); err != nil {
			return err
		}
		reconcile(edit, &Applied{}, company.Profiles, t.Tools().Profiles, suggestion.Profiles)
		return nil
	})
	return suggestion, err
}
