package admin

import (
	"context"

	"github.com/regate/regate/internal/call/approvals"
	"github.com/regate/regate/internal/call/gateway"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/engine"
	"github.com/regate/regate/internal/policy/tenants"
	"github.com/regate/regate/internal/wire/refusal"
)

// ToolProblem says what has become of a request's tool, if the call could no longer run. It asks no policy.
func ToolProblem(t *tenants.Tenant, request *approvals.Request) string {
	switch entry := t.Tools().Entry(request.CatalogEntryID); {
	case entry == nil || entry.Removed:
		return "its tool is gone"
	case entry.Status != company.Active:
		return "its tool is " + entry.Status
	case entry.DefinitionHash != request.DefinitionHash:
		return "its tool has changed, so the agent must ask again"
	}
	return ""
}

// Obstacle says why a request's call would be denied now, whoever approved it.
func (s *Previews) Obstacle(ctx context.Context, t *tenants.Tenant, request *approvals.Request) string {
	if problem := ToolProblem(t, request); problem != "" {
		return problem
	}
	actor, err := s.identities.AsLastSeen(ctx, request.Actor)
	if err != nil {
		return refusal.From(err).Message
	}
	call := gateway.Request{
		Tool: request.Tool, Arguments: request.SignedArguments, Meta: request.SignedMeta, IsChecked: true,
	}
	preview, err := s.gateway.Preview(ctx, t, actor, call)
	switch {
	case err != nil:
		return refusal.From(err).Message
	// The request does not say in which of several checkouts the agent works.
	case preview.Decision.Decision == engine.Deny && preview.ReasonCode != "ambiguous_repository":
		return preview.Message
	}
	return ""
}
