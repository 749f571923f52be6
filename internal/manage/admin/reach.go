package admin

import (
	"cmp"
	"context"
	"slices"

	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/tenants"
)

// Reach is some agents, and the tools of theirs that a policy picks.
type Reach struct{ Agents, Tools []string }

// Reach says whom a policy bears on, among the agents that are known. It does not look at the policy's conditions.
func (s *Agents) Reach(ctx context.Context, t *tenants.Tenant, policy *company.Policy) (all []Reach, err error) {
	known, err := s.roster(ctx, t)
	if err != nil {
		return nil, err
	}
	selectors := policy.Selectors.ByDimension()
	first := func(dimension string) string { return cmp.Or(selectors[dimension]...) }
	if selectors["agentId"] != nil {
		known.ids = selectors["agentId"]
	}
	r := reacher{tenant: t, policy: policy, picks: map[string]bool{}}
	for _, entry := range t.Tools().Listed() {
		if entry.ConnectionID == company.Agent {
			r.clientTools = append(r.clientTools, entry.ListedName)
		}
	}
	slices.Sort(r.clientTools)
	for _, id := range known.ids {
		tools, err := r.toolsOf(identity.Actor{
			CompanyID: t.ID, AgentID: id, Groups: known.signedOn[id],
			ProjectID: first("projectId"), RoutineID: first("routineId"), IssueID: first("issueId"),
		})
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		if at := slices.IndexFunc(all, func(r Reach) bool { return slices.Equal(r.Tools, tools) }); at >= 0 {
			all[at].Agents = append(all[at].Agents, id)
		} else if tools != nil {
			all = append(all, Reach{[]string{id}, tools})
		}
	}
	return all, nil
}

// reacher asks about each tool once: a policy picks the same tools for every actor that it picks at all.
type reacher struct {
	tenant      *tenants.Tenant
	policy      *company.Policy
	picks       map[string]bool
	clientTools []string
}

func (r reacher) toolsOf(actor identity.Actor) (picked []string, err error) {
	standing, err := r.tenant.Standing(actor)
	if err != nil {
		return nil, err
	}
	if r.policy.Selectors.ByDimension()["group"] != nil {
		if ids, err := r.tenant.PolicyIDsThroughGroups(standing, actor); !slices.Contains(ids, r.policy.ID) {
			return nil, err
		}
	}
	tools := slices.Concat(standing.EffectiveTools, standing.Upstream.Tools)
	if standing.AgentTools {
		tools = append(tools, r.clientTools...)
	}
	for _, tool := range tools {
		if !hasKey(r.picks, tool) {
			facts, err := r.tenant.Gather(tenants.Question{Actor: actor, Tool: tool, IsChecked: true})
			if err != nil {
				return nil, err
			}
			r.picks[tool] = slices.Contains(facts.Tool.PolicyIDs(), r.policy.ID)
		}
		if r.picks[tool] {
			picked = append(picked, tool)
		}
	}
	return picked, nil
}
