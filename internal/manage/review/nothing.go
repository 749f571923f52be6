package review

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/engine"
	"github.com/regate/regate/internal/policy/pathrules"
	"github.com/regate/regate/internal/policy/tenants"
	"github.com/regate/regate/policies"
)

const (
	shownAgents = 5
	unionAdvice = "; with `groupAllows: union` in the governance document, an agent's groups add up"
)

// LintReach warns of each path that matches no file, and of each set of profiles that leaves agents no tool.
// signedOn has the groups that agents' JWTs name.
func LintReach(
	ctx context.Context, t *tenants.Tenant, signedOn map[string]identity.Groups,
) ([]company.Warning, error) {
	starved, err := starvedByProfiles(ctx, t, signedOn)
	l := &linter{Proposal: Proposal{Tenant: t}}
	return append(l.policyPaths(ctx), starved...), err
}

func starvedByProfiles(
	ctx context.Context, t *tenants.Tenant, signedOn map[string]identity.Groups,
) (warnings []company.Warning, err error) {
	if len(t.Tools().Profiles) < 2 || !offersAnything(t.Tools()) {
		return nil, nil
	}
	d := &differ{before: t, after: t, signedOn: signedOn}
	contexts, places, whom := d.profiledContexts(), map[string]int{}, [][]string{}
	for _, agents := range d.members() {
		for _, where := range contexts {
			where.actor.AgentID, where.actor.Groups = agents.id, agents.groups
			standing, err := t.Standing(where.actor)
			if err != nil || ctx.Err() != nil {
				return nil, cmp.Or(err, ctx.Err())
			}
			ids := slices.Compact(slices.Sorted(slices.Values(standing.Upstream.ProfileIDs)))
			if len(ids) < 2 || len(standing.Stops)+len(standing.Upstream.Tools) > 0 {
				continue
			}
			warning := starving(t, ids, standing.Groups)
			key := encode(warning)
			if _, seen := places[key]; !seen {
				places[key], warnings, whom = len(warnings), append(warnings, warning), append(whom, nil)
			}
			for _, name := range agents.names {
				whom[places[key]] = append(whom[places[key]], describeAgent(name)+where.names[0])
			}
			if where.names[0] == "" { // a further scope gives nothing back
				break
			}
		}
	}
	for i := range warnings {
		warnings[i].Message = fmt.Sprintf("these profiles leave %s no other server's tool, %s",
			Abridge(whom[i], shownAgents), warnings[i].Message)
	}
	return warnings, nil
}

// starving has only the cause as its message.
func starving(t *tenants.Tenant, profileIDs, groups []string) company.Warning {
	var keys []string
	for _, id := range profileIDs {
		keys = append(keys, t.Tools().Profiles[id].ProfileKey)
	}
	slices.Sort(keys)
	cause := "because each scope that has a profile must include a tool, and any exclude wins"
	if countProfiled(t, groups) > 1 && !t.Document.GroupsAddUp() {
		cause += unionAdvice
	}
	return company.Warning{ID: profileIDs[0], Name: strings.Join(keys, ", "), Message: cause, ProfileIDs: profileIDs}
}

func offersAnything(set *company.Toolset) bool {
	return slices.ContainsFunc(set.Listed(), func(entry *company.Entry) bool {
		c := set.Connections[entry.ConnectionID]
		return c != nil && c.Enabled && entry.Status == company.Active
	})
}

// profiledContexts are the one in no project, and then one for each kind of project, routine and issue with a profile.
func (d *differ) profiledContexts() []runContext {
	all := []runContext{{names: []string{""}}}
	for _, kind := range []string{"project", "routine", "issue"} {
		for _, class := range classes(d.bound(kind))[1:] { // the first is Unlisted
			var actor identity.Actor
			fields := map[string]*string{
				"project": &actor.ProjectID, "routine": &actor.RoutineID, "issue": &actor.IssueID,
			}
			*fields[kind] = class[0]
			all = append(all, runContext{actor, []string{fmt.Sprintf(" in the %s %s", kind, Abridge(class, 2))}})
		}
	}
	return all
}

// leftNothing finds the agents whose allow lists, or whose profiles, have nothing in common.
func (l *linter) leftNothing(ctx context.Context) error {
	starved, err := starvedByProfiles(ctx, l.Tenant, nil)
	if err != nil {
		return err
	}
	for _, warning := range starved {
		l.warn("profiles."+warning.Name, "%s", warning.Message)
	}
	d := &differ{before: l.Tenant, after: l.Tenant}
	whom := map[string][]string{}
	for _, class := range classes(d.agentTraits()) {
		standing, err := l.Standing(identity.Actor{AgentID: class[0]})
		if err != nil {
			return err
		}
		keys, err := l.emptiedLists(class[0], standing)
		if err != nil {
			return err
		}
		for _, key := range keys {
			for _, id := range class {
				whom[key] = append(whom[key], describeAgent(id))
			}
		}
	}
	for key, agents := range company.InOrder(whom) {
		advice := unionAdvice
		if l.Document.GroupsAddUp() || len(l.Document.Groups) < 2 {
			advice = ""
		}
		l.warn(key, "the lists that hold for %s have nothing in common, so nothing is allowed%s",
			Abridge(agents, shownAgents), advice)
	}
	return nil
}

// emptiedLists names the keys under which several lists allow something, and together nothing.
func (l *linter) emptiedLists(agentID string, standing *engine.Standing) (keys []string, err error) {
	if len(standing.Stops) > 0 {
		return nil, nil
	}
	if len(standing.AllowedTools) == 0 && !l.isMeantToHaveNoTool(agentID, standing) {
		keys = append(keys, "allowedTools")
	}
	if anyApart(standing.Files.Allow) {
		keys = append(keys, "allowedPaths")
	}
	if anyApart(standing.Files.Writable) {
		keys = append(keys, "writablePaths")
	}
	hosts := policies.HostRules{Allow: standing.Hosts.Allow}
	isEmpty := func(list policies.HostList) bool { return len(list.Patterns) == 0 }
	if len(hosts.Allow) < 2 || slices.ContainsFunc(hosts.Allow, isEmpty) {
		return keys, nil
	}
	reachable, err := policies.Reachable(hosts, samples(hosts))
	if len(reachable) == 0 {
		keys = append(keys, "allowedHosts")
	}
	return keys, err
}

// isMeantToHaveNoTool reports whether one of the agent's scopes has an empty allowedTools.
func (l *linter) isMeantToHaveNoTool(agentID string, standing *engine.Standing) bool {
	all := []*company.ScopePolicy{
		l.Document.Policy, l.Document.Projects[standing.ProjectKey].Policy, l.Document.Agents[agentID].Policy,
	}
	for _, group := range standing.Groups {
		all = append(all, l.Document.Groups[group].Policy)
	}
	return slices.ContainsFunc(all, func(policy *company.ScopePolicy) bool {
		return policy != nil && policy.AllowedTools != nil && len(policy.AllowedTools) == 0
	})
}

// anyApart passes over an empty list, which is meant to allow nothing.
func anyApart(lists []pathrules.List) bool {
	for i, first := range lists {
		for _, second := range lists[i+1:] {
			if len(first.Patterns) > 0 && len(second.Patterns) > 0 && pathrules.Apart(first, second) {
				return true
			}
		}
	}
	return false
}
