package admin

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/regate/regate/internal/auth/credentials"
	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/host/config"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/tenants"
	"github.com/regate/regate/internal/storage/audit"
	"github.com/regate/regate/internal/wire/strict"
)

// Agents is who a company's agents are, and their off switches.
type Agents struct {
	editor
	identities *credentials.Service
	log        *audit.Log
	oidc       config.OIDC
}

// Agent is one that a company's documents, tokens or JWTs name.
type Agent struct {
	AgentID   string `json:"agentId"`
	Suspended bool   `json:"suspended"`
	// Removed is for a name that a restriction or the bundle still has.
	Removed    bool     `json:"removed,omitzero"`
	Owner      string   `json:"owner,omitempty"`
	Groups     []string `json:"groups"`
	ProjectKey string   `json:"projectKey,omitempty"`
	// EffectiveTools are CodeGraph's. Other servers' may be thousands, and are only counted.
	EffectiveTools    []string `json:"effectiveTools"`
	UpstreamToolCount int      `json:"upstreamToolCount"`
	TokenIDs          []string `json:"tokenIds"`
}

// roster is every agent that a document, a suspension, an owner, a profile, a token or a JWT names.
type roster struct {
	ids []string // in order
	// admitted leaves out those that only a suspension or a profile names, which may be mistyped.
	admitted []string
	signedOn map[string]identity.Groups
	tokenIDs map[string][]string
}

func (s *Agents) roster(ctx context.Context, tenant *tenants.Tenant) (roster, error) {
	signedOn, signedOnErr := s.identities.SignedOn(ctx, tenant.ID)
	tokens, tokensErr := s.identities.List(ctx, tenant.ID, identity.Token)
	if err := cmp.Or(signedOnErr, tokensErr); err != nil {
		return roster{}, err
	}
	ids, tokenIDs := tenant.Document.AgentIDs(), map[string][]string{}
	ids = slices.AppendSeq(ids, maps.Keys(signedOn))
	for agentID, entry := range tenant.Roster {
		if entry.Owner != "" {
			ids = append(ids, agentID)
		}
	}
	for _, token := range tokens {
		if token.Role == identity.Agent {
			ids = append(ids, token.AgentID)
			tokenIDs[token.AgentID] = append(tokenIDs[token.AgentID], token.ID)
		}
	}
	admitted := slices.Compact(slices.Sorted(slices.Values(ids)))
	ids = slices.AppendSeq(ids, maps.Keys(tenant.Suspended))
	for _, profile := range tenant.Tools().Profiles {
		for _, binding := range profile.Bindings {
			if binding.TargetType == "agent" {
				ids = append(ids, binding.TargetID)
			}
		}
	}
	slices.Sort(ids)
	return roster{ids: slices.Compact(ids), admitted: admitted, signedOn: signedOn, tokenIDs: tokenIDs}, nil
}

// IDs lists the agents that are known by name, without asking the policy about each.
func (s *Agents) IDs(ctx context.Context, in Request) ([]string, error) {
	known, err := s.roster(ctx, in.Company)
	return known.ids, err
}

// List describes every agent that is known by name, in order.
func (s *Agents) List(ctx context.Context, in Request) ([]Agent, error) {
	known, err := s.roster(ctx, in.Company)
	if err != nil {
		return nil, err
	}
	standings, err := in.Company.Standings(known.ids, known.signedOn)
	if err != nil {
		return nil, err
	}
	agents := make([]Agent, len(known.ids))
	for i, id := range known.ids {
		agents[i] = Agent{
			AgentID: id, Suspended: in.Company.Suspended[id], TokenIDs: known.tokenIDs[id],
			Owner: in.Company.Roster[id].Owner, Removed: in.Company.Roster[id].Removed,
			Groups: standings[i].Groups, ProjectKey: standings[i].ProjectKey,
			EffectiveTools: standings[i].EffectiveTools, UpstreamToolCount: standings[i].Upstream.ToolCount,
		}
	}
	return agents, nil
}

// Suspension is the state of an agent's off switch.
type Suspension struct {
	AgentID   string `json:"agentId"`
	Suspended bool   `json:"suspended"`
	// Warning is set if the name may be mistyped, and the agent that was meant still works.
	Warning string `json:"warning,omitempty"`
}

// Suspend switches an agent off or on again. It works apart from the document, so also under a bundle.
// Switching on a removed name makes a new agent of it, as one that has no token needs.
func (s *Agents) Suspend(ctx context.Context, in Request, agentID string, suspended bool) (Suspension, error) {
	suspension := Suspension{AgentID: agentID, Suspended: suspended}
	if err := (identity.Actor{AgentID: agentID}).Check(); err != nil {
		return suspension, err
	}
	known, err := s.IDs(ctx, in)
	if err != nil {
		return suspension, err
	}
	if !slices.Contains(known, agentID) && !in.Company.Roster[agentID].Removed {
		suspension.Warning = "no document or lasting token names this agent" + strict.Suggest(agentID, known)
	}
	_, err = s.change(ctx, in, func(t *tenants.Tenant, edit *tenants.Edit) error {
		if entry := t.Roster[agentID]; !suspended {
			entry.Removed = false
			putRosterEntry(t, edit, agentID, entry)
		}
		if t.Suspended[agentID] == suspended {
			return nil
		}
		all, action := maps.Collect(maps.All(t.Suspended)), "agent.suspended"
		all[agentID] = true
		if !suspended {
			delete(all, agentID)
			action = "agent.resumed"
		}
		edit.Put(company.SuspensionsKind, all)
		edit.Record(action, agentID, map[string]any{"version": t.Version + 1})
		return nil
	})
	return suspension, err
}
