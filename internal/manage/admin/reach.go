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

// Shift is whom a policy that is changed or removed stops bearing on, goes on bearing on, and starts to.
type Shift struct{ Freed, Kept, Caught []Reach }

// Shift looks at the agents that are known, and not at the policy's conditions.
func (s *Agents) Shift(ctx context.Context, rehearsal Rehearsal, policyID string) (shift Shift, err error) {
	before, beforeErr := s.restricted(ctx, rehearsal.Before, policyID)
	after, afterErr := s.restricted(ctx, rehearsal.After, policyID)
	for agent, tools := range company.InOrder(before) {
		freed := without(tools, after[agent])
		shift.Freed, shift.Kept = joined(shift.Freed, agent, freed), joined(shift.Kept, agent, without(tools, freed))
	}
	for agent, tools := range company.InOrder(after) {
		shift.Caught = joined(shift.Caught, agent, without(tools, before[agent]))
	}
	return shift, cmp.Or(beforeErr, afterErr)
}

// without takes sorted lists.
func without(tools, others []string) []string {
	return slices.DeleteFunc(slices.Clone(tools), func(tool string) bool {
		_, found := slices.BinarySearch(others, tool)
		return found
	})
}

// joined puts an agent with those who have the same tools.
func joined(all []Reach, agent string, tools []string) []Reach {
	if at := slices.IndexFunc(all, func(r Reach) bool { return slices.Equal(r.Tools, tools) }); at >= 0 {
		all[at].Agents = append(all[at].Agents, agent)
	} else if len(tools) > 0 {
		all = append(all, Reach{[]string{agent}, tools})
	}
	return all
}

// restricted has the tools that a policy picks, by agent. One that is not in force picks none.
func (s *Agents) restricted(ctx context.Context, t *tenants.Tenant, policyID string) (map[string][]string, error) {
	all, policy := map[string][]string{}, t.Tools().Policies[policyID]
	if policy == nil || !policy.Restricts() || !*policy.Enabled || policy.Observes() {
		return all, nil
	}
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
		all[id] = slices.Sorted(slices.Values(tools))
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
