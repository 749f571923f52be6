package review

import (
	"fmt"
	"slices"

	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/policy/company"
)

// compareRules adds the rules that stay as they are, and yet begin or cease to bear on an actor,
// because its groups or its binding change.
func (d *differ) compareRules(change *Change, actor identity.Actor, a, b side) error {
	unknown := d.unknownEffects(a, b)
	if slices.Equal(a.scope.Groups, b.scope.Groups) && unknown == nil {
		return nil
	}
	beforeIDs, err := a.PolicyIDsThroughGroups(a.scope, actor)
	if err != nil {
		return err
	}
	afterIDs, err := b.PolicyIDsThroughGroups(b.scope, actor)
	if err != nil {
		return err
	}
	before, after := a.Tools().PoliciesOf(beforeIDs), b.Tools().PoliciesOf(afterIDs)
	if d.mayCall(b) {
		change.Gains.noteRules(before, after, unknown)
	}
	if d.mayCall(a) {
		change.Loses.noteRules(after, before, nil)
	}
	return nil
}

func (d *differ) mayCall(s side) bool {
	if d.lacksCatalog {
		return len(s.scope.Stops) == 0
	}
	return s.scope.AgentTools || len(s.scope.EffectiveTools)+len(s.scope.Upstream.Tools) > 0
}

// noteRules takes the policies that the other side is under, and those that this one is.
func (access *Access) noteRules(other, own []*company.Policy, unknown []string) {
	isIn := func(policies []*company.Policy, policy *company.Policy) bool {
		return slices.ContainsFunc(policies, func(p *company.Policy) bool { return p.ID == policy.ID })
	}
	for _, policy := range other {
		if policy.Binds() && policy.Restricts() && !isIn(own, policy) {
			access.FreeOf = append(access.FreeOf, fmt.Sprintf("the %s %q", policy.PolicyType, policy.Name))
		}
	}
	for _, policy := range own {
		if policy.Binds() && !policy.Restricts() && !isIn(other, policy) {
			access.AllowedBy = append(access.AllowedBy, fmt.Sprintf("the %s %q", policy.PolicyType, policy.Name))
		}
	}
	slices.Sort(access.FreeOf)
	slices.Sort(access.AllowedBy)
	access.FreeOf = append(access.FreeOf, unknown...)
}

// unknownEffects names what could let more through, where nobody can tell without the calls or the service.
func (d *differ) unknownEffects(a, b side) (unknown []string) {
	regrouped, rules := !slices.Equal(a.scope.Groups, b.scope.Groups), a.Release.Program
	if regrouped && rules.CustomReads("actor", "groups") {
		unknown = append(unknown, "perhaps a custom rule, because one reads the groups")
	}
	if a.scope.ProjectKey != b.scope.ProjectKey && rules.CustomReads("projectKey") {
		unknown = append(unknown, "perhaps a custom rule, because one reads the binding")
	}
	if regrouped && d.lacksTools {
		unknown = append(unknown, "perhaps a group's profile or policy, because the files hold no tools document")
	}
	if d.lacksCatalog && !slices.Equal(a.scope.Upstream.ProfileIDs, b.scope.Upstream.ProfileIDs) {
		unknown = append(unknown, "perhaps a profile, because other ones apply and only the service has the catalog")
	}
	if d.lacksCatalog && d.addsProfilesUp(b) {
		unknown = append(unknown, "perhaps a group's profile, because the groups' now add up")
	}
	if d.lacksCatalog && len(a.scope.Stops) > 0 && len(b.scope.Stops) == 0 && len(b.scope.EffectiveTools) == 0 {
		unknown = append(unknown, "a switch that stopped other servers' tools")
	}
	return unknown
}
