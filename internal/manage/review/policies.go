package review

import (
	"cmp"
	"math"
	"slices"

	"github.com/regate/regate/internal/policy/company"
)

// policyWidens takes a policy before and after, of which one may be nil. One that is off, or only observes, is as none.
func (d *differ) policyWidens(was, now *company.PolicySpec) bool {
	bound, binds := was != nil && was.Binds(), now != nil && now.Binds()
	switch {
	case binds && !now.Restricts():
		return true
	case binds && now.PolicyType == company.Label && d.after.Release.Program.CustomReads("actor", "labels"):
		return true // a custom rule may refuse those who lack the label
	case bound && was.Restricts():
		return !binds || !isStricterVersion(*was, *now)
	}
	return false
}

// isStricterVersion reports whether a restriction differs only in terms that were tightened.
func isStricterVersion(was, now company.PolicySpec) bool {
	old, terms := was.Config, now.Config
	was.Description, was.Priority = now.Description, now.Priority
	if old.Limit != nil && terms.Limit != nil && *terms.Limit <= *old.Limit {
		was.Config.Limit = terms.Limit
	}
	if *cmp.Or(terms.Quorum, new(1)) >= *cmp.Or(old.Quorum, new(1)) {
		was.Config.Quorum = terms.Quorum
	}
	if old.Approvers == nil || terms.Approvers != nil && len(without(terms.Approvers, old.Approvers)) == 0 {
		was.Config.Approvers = terms.Approvers
	}
	lastsLonger := cmp.Or(terms.ExpiresInSeconds, math.MaxInt) > cmp.Or(old.ExpiresInSeconds, math.MaxInt)
	if was.PolicyType == company.Label && lastsLonger {
		was.Config.ExpiresInSeconds = terms.ExpiresInSeconds
	}
	return encode(was) == encode(now)
}

// compareApprovers finds the groups of approvers that more people's sign-on leads to.
func (d *differ) compareApprovers() (changes []ObjectChange) {
	var asked []string
	for _, policy := range d.after.Tools().Policies {
		if policy.Binds() {
			asked = append(asked, policy.Config.Approvers...)
		}
	}
	before, after := cmp.Or(d.before.Document, &company.Governance{}), cmp.Or(d.after.Document, &company.Governance{})
	for name, now := range company.InOrder(after.Groups) {
		was, existed := before.Groups[name]
		isWider := !existed || len(without(now.ProviderIDs, was.ProviderIDs)) > 0
		if isWider && slices.Contains(asked, name) {
			changes = append(changes, ObjectChange{"group of approvers", name, "changed", true, nil})
		}
	}
	return changes
}
