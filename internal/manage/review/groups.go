package review

import (
	"fmt"
	"maps"
	"slices"

	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/engine"
	"github.com/regate/regate/internal/policy/tenants"
)

// groupPairs stand for those whom a JWT puts in two groups. Where groups add up, such an agent can gain by a change
// through which the members of just one gain nothing, such as a group's first allow list.
func (d *differ) groupPairs() (all []member) {
	was, is := d.before.Document.GroupsAddUp(), d.after.Document.GroupsAddUp()
	if !was && !is {
		return nil
	}
	before, after, open := groupAllowances(d.before), groupAllowances(d.after), d.openGroups()
	for _, named := range groupsByProviderID(d.after) {
		for _, name := range named {
			open[name] = true
		}
	}
	either := maps.Clone(before)
	maps.Copy(either, after)
	names := slices.Sorted(maps.Keys(either))
	differs := func(name string) bool { return was != is || before[name] != after[name] }
	for i, first := range names {
		for _, second := range names[i+1:] {
			if (open[first] || open[second]) && (differs(first) || differs(second)) {
				name := fmt.Sprintf("jwt-group:%s+jwt-group:%s", first, second)
				all = append(all, member{Unlisted, identity.GroupsOf(first, second), []string{name}})
			}
		}
	}
	return all
}

// openGroups are those that JWTs may fill.
func (d *differ) openGroups() map[string]bool {
	open := map[string]bool{}
	for _, t := range []*tenants.Tenant{d.before, d.after} {
		if t.Document == nil {
			continue
		}
		for name, group := range t.Document.Groups {
			if len(group.Members) == 0 || len(d.signedOn) > 0 {
				open[name] = true
			}
		}
	}
	return open
}

// groupAllowances describes the policy and the profiles of each group that has any.
func groupAllowances(t *tenants.Tenant) map[string]string {
	allowances := groupProfiles(t)
	if t.Document == nil {
		return allowances
	}
	for name, group := range t.Document.Groups {
		if group.Policy != nil {
			allowances[name] += encode(group.Policy)
		}
	}
	return allowances
}

// groupProfiles describes the profiles of each group that has any.
func groupProfiles(t *tenants.Tenant) map[string]string {
	profiles := map[string]string{}
	for _, profile := range company.Oldest(t.Tools().Profiles) {
		for _, binding := range profile.Bindings {
			if binding.TargetType == "group" {
				profiles[binding.TargetID] += encode([]any{profile.DefaultAction, profile.OnlyNarrows, profile.Entries})
			}
		}
	}
	return profiles
}

// addsProfilesUp reports whether groups begin to add up, for an actor who may be in several that have profiles.
func (d *differ) addsProfilesUp(s side) bool {
	if d.before.Document.GroupsAddUp() || !d.after.Document.GroupsAddUp() {
		return false
	}
	return len(s.scope.Groups) > 1 && (d.lacksTools || countProfiled(s.Tenant, s.scope.Groups) > 1)
}

// countProfiled counts those of some groups that have a profile.
func countProfiled(t *tenants.Tenant, groups []string) int {
	type key struct{}
	profiles, _ := engine.Memo(t, key{}, func() (map[string]string, error) { return groupProfiles(t), nil })
	return len(slices.DeleteFunc(slices.Clone(groups), func(group string) bool { return profiles[group] == "" }))
}
