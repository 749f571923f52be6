package admin

import (
	"context"
	"maps"
	"slices"

	"github.com/regate/regate/internal/governance"
	"github.com/regate/regate/internal/identity"
	"github.com/regate/regate/internal/tenants"
)

// Agent is one that a company's document, tokens or JWTs name.
type Agent struct {
	AgentID        string   `json:"agentId"`
	Suspended      bool     `json:"suspended"`
	Groups         []string `json:"groups"`
	ProjectKey     string   `json:"projectKey,omitempty"`
	EffectiveTools []string `json:"effectiveTools"`
	TokenIDs       []string `json:"tokenIds"`
}

// Agents lists every agent that is known by name, in order.
func (s *Service) Agents(ctx context.Context, company string) ([]Agent, error) {
	tenant, err := s.Tenants.Current(ctx, company)
	if err != nil {
		return nil, err
	}
	tokens, err := s.Identities.List(ctx, company, identity.Token)
	if err != nil {
		return nil, err
	}
	signedOn, err := s.Identities.SignedOn(ctx, company)
	if err != nil {
		return nil, err
	}
	tokenIDs := map[string][]string{}
	for id := range signedOn {
		tokenIDs[id] = nil
	}
	for _, id := range tenant.Document.AgentIDs() {
		tokenIDs[id] = nil
	}
	for id := range tenant.Suspended {
		tokenIDs[id] = nil
	}
	for _, token := range tokens {
		if token.Role == identity.Agent {
			tokenIDs[token.AgentID] = append(tokenIDs[token.AgentID], token.ID)
		}
	}
	var agents []Agent
	for id, tokens := range governance.InOrder(tokenIDs) {
		scope, err := tenant.Scope(identity.Actor{AgentID: id, Groups: signedOn[id]})
		if err != nil {
			return nil, err
		}
		agents = append(agents, Agent{id, tenant.Suspended[id], scope.Groups, scope.ProjectKey, slices.Concat(scope.EffectiveTools, scope.Upstream.Tools), tokens})
	}
	return agents, nil
}

// Suspend switches an agent off or on again. It works apart from the document, so also under a bundle.
func (s *Service) Suspend(ctx context.Context, by *identity.Credential, company, agentID string, suspended bool) error {
	if err := (identity.Actor{AgentID: agentID}).Check(); err != nil {
		return err
	}
	_, err := s.Tenants.Change(ctx, company, by.Author(), func(t *tenants.Tenant, edit *tenants.Edit) error {
		if t.Suspended[agentID] == suspended {
			return nil
		}
		all, action := maps.Collect(maps.All(t.Suspended)), "agent.suspended"
		if all[agentID] = true; !suspended {
			delete(all, agentID)
			action = "agent.resumed"
		}
		edit.Put(tenants.SuspensionsKind, all)
		edit.Record(action, agentID, map[string]any{"version": t.Version + 1})
		return nil
	})
	return err
}
