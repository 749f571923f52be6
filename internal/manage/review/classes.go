package review

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/tenants"
)

// agentTraits are equal for the agents that both documents treat alike, so that one answers for all.
func (d *differ) agentTraits() map[string]string {
	traits := d.bound("agent")
	for i, t := range []*tenants.Tenant{d.before, d.after} {
		for id := range t.Suspended {
			traits[id] += "suspended"
		}
		if t.Document == nil {
			continue
		}
		for id, entry := range t.Document.Agents {
			traits[id] += fmt.Sprint(i, encode(entry))
		}
		for name, group := range company.InOrder(t.Document.Groups) {
			for _, id := range group.Members {
				traits[id] += fmt.Sprintf("%d%q", i, name)
			}
		}
	}
	return traits
}

// member is an agent, or several alike, as the policy would be asked about it.
type member struct {
	id     string
	groups identity.Groups
	names  []string
}

func (d *differ) members() (all []member) {
	traits := d.agentTraits()
	for _, class := range classes(traits) {
		all = append(all, member{id: class[0], names: class})
	}
	all = append(all, d.groupMembers()...)
	return slices.Concat(all, d.byProviderID(all), d.groupPairs(), d.signedOnMembers(traits))
}

// signedOnMembers are the agents that have called with a JWT, with the groups that it named.
func (d *differ) signedOnMembers(listed map[string]string) (all []member) {
	traits := map[string]string{}
	for id, groups := range d.signedOn {
		if groups != "" {
			traits[id] = listed[id] + string(groups)
		}
	}
	for _, class := range classes(traits) {
		one := member{id: class[0], groups: d.signedOn[class[0]]}
		for _, id := range class {
			one.names = append(one.names, "jwt:"+id)
		}
		all = append(all, one)
	}
	return all
}

// groupMembers are an unlisted agent for each group that JWTs may fill, because that group's changes must show.
func (d *differ) groupMembers() (all []member) {
	for claim := range company.InOrder(d.openGroups()) {
		all = append(all, member{Unlisted, identity.GroupsOf(claim), []string{"jwt-group:" + claim}})
	}
	return all
}

func (d *differ) projectClasses() [][]string {
	traits := d.bound("project")
	for i, t := range []*tenants.Tenant{d.before, d.after} {
		for _, binding := range t.Bindings() {
			if binding.ProjectID != "" {
				traits[binding.ProjectID] += binding.Path
			}
		}
		if t.Document != nil {
			for id, entry := range t.Document.ByProject {
				traits[id] += fmt.Sprint(i, encode(entry))
			}
		}
	}
	return classes(traits)
}

func classes(traits map[string]string) [][]string {
	alike := map[string][]string{}
	for id, trait := range company.InOrder(traits) {
		alike[trait] = append(alike[trait], id)
	}
	return slices.SortedFunc(maps.Values(alike), slices.Compare)
}

// bound starts each target's traits with the profiles that are bound to it, and the groups' policies that name it.
func (d *differ) bound(targetType string) map[string]string {
	traits := map[string]string{Unlisted: "unlisted"}
	for i, t := range []*tenants.Tenant{d.before, d.after} {
		for _, profile := range company.Oldest(t.Tools().Profiles) {
			for _, binding := range profile.Bindings {
				if binding.TargetType == targetType {
					traits[binding.TargetID] += fmt.Sprint(i, profile.ID)
				}
			}
		}
		for _, policy := range t.Tools().AllPolicies() {
			if selectors := policy.Selectors.ByDimension(); selectors["group"] != nil {
				for _, id := range selectors[targetType+"Id"] {
					traits[id] += fmt.Sprint(i, policy.ID)
				}
			}
		}
	}
	return traits
}

// runContext is a project, a routine and an issue that stand for all those that are treated alike.
type runContext struct {
	actor identity.Actor
	names []string
}

func (d *differ) runContexts() (all []runContext) {
	routines, issues := classes(d.bound("routine")), classes(d.bound("issue"))
	for _, projects := range d.projectClasses() {
		for _, routine := range routines {
			for _, issue := range issues {
				var one runContext
				one.actor = identity.Actor{ProjectID: projects[0], RoutineID: routine[0], IssueID: issue[0]}
				for _, project := range projects {
					name := project + label("routine", routine) + label("issue", issue)
					one.names = append(one.names, strings.TrimSpace(name))
				}
				all = append(all, one)
			}
		}
	}
	return all
}

func label(kind string, ids []string) string {
	if ids[0] == Unlisted {
		return ""
	}
	return " " + kind + ":" + strings.Join(ids, "|")
}

// byProviderID stands for those whose JWT names a group by one of the provider's ids. An id that comes to mean other
// groups is also tried beside each group and each known member, because what it restricted may be granted there.
func (d *differ) byProviderID(known []member) (all []member) {
	before, after := groupsByProviderID(d.before), groupsByProviderID(d.after)
	ids := maps.Clone(before)
	maps.Copy(ids, after)
	for id := range company.InOrder(ids) {
		name := "jwt-group:" + id
		all = append(all, member{id: Unlisted, groups: identity.GroupsOf(id), names: []string{name}})
		if slices.Equal(before[id], after[id]) {
			continue
		}
		for _, other := range known {
			both := member{id: other.id, groups: identity.GroupsOf(append(other.groups.Names(), id)...)}
			for _, own := range other.names {
				if own != Unlisted {
					both.names = append(both.names, own+"+"+name)
				}
			}
			if both.names != nil {
				all = append(all, both)
			}
		}
	}
	return all
}

func groupsByProviderID(t *tenants.Tenant) map[string][]string {
	groups := map[string][]string{}
	if t.Document == nil {
		return groups
	}
	for name, group := range company.InOrder(t.Document.Groups) {
		for _, id := range group.ProviderIDs {
			groups[id] = append(groups[id], name)
		}
	}
	return groups
}
