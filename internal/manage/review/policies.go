package review

import (
	"cmp"
	"math"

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
