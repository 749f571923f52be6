package review

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/engine"
	"github.com/regate/regate/internal/policy/tenants"
	"github.com/regate/regate/internal/wire/strict"
)

// LackingApprovers warns of each group of approvers that none of some people is in, and of each quorum that they
// cannot reach. It finds out by having them all approve.
func LackingApprovers(t *tenants.Tenant, people []*identity.Credential) (warnings []company.Warning, err error) {
	needs := map[string]engine.Need{}
	for _, policy := range t.Tools().Policies {
		for _, need := range needsOf(policy) {
			needs[need.Policy] = need
		}
	}
	missing, err := missingAfterAll(t, needs, people)
	var groups []string
	for _, person := range people {
		groups = append(groups, person.Groups.Names()...)
	}
	groups = slices.Compact(slices.Sorted(slices.Values(groups)))
	for _, policy := range company.Oldest(t.Tools().Policies) {
		for _, need := range needsOf(policy) {
			if lacks := missing[need.Policy]; lacks > 0 {
				warning := company.Warning{ID: policy.ID, Name: policy.Name, Message: describeLack(need, lacks, groups)}
				warnings = append(warnings, warning)
			}
		}
	}
	return warnings, err
}

// needsOf has one for each of a policy's groups, and one for a quorum. Equal needs have the same name.
func needsOf(policy *company.Policy) (needs []engine.Need) {
	if !*policy.Enabled {
		return nil
	}
	add := func(quorum int, approvers ...string) {
		name := encode([]any{quorum, approvers})
		needs = append(needs, engine.Need{Policy: name, Approvers: approvers, Quorum: quorum})
	}
	for _, group := range policy.Config.Approvers {
		add(1, group)
	}
	if quorum := *cmp.Or(policy.Config.Quorum, new(1)); quorum > 1 {
		add(quorum, policy.Config.Approvers...)
	}
	return needs
}

func missingAfterAll(
	t *tenants.Tenant, needs map[string]engine.Need, people []*identity.Credential,
) (map[string]int, error) {
	var ballot engine.Ballot
	missing := map[string]int{}
	for name, need := range needs {
		ballot.Needs, missing[name] = append(ballot.Needs, need), need.Quorum
	}
	for isEnough := len(needs) == 0; !isEnough && len(people) > 0; people = people[1:] {
		ballot.Voter = people[0].Person()
		count, err := t.Cast(ballot, people[0].Groups)
		if err != nil {
			return nil, err
		} else if count.Refusal != nil {
			continue
		}
		ballot.Votes = append(ballot.Votes, engine.Voter{Names: ballot.Voter, Groups: count.Groups})
		for _, need := range count.Needs {
			missing[need.Policy] = need.Missing
		}
		isEnough = count.IsEnough
	}
	return missing, nil
}

func describeLack(need engine.Need, missing int, groups []string) string {
	if need.Quorum == 1 {
		group := need.Approvers[0]
		return fmt.Sprintf("no approver's token or sign-on is in the group %s%s",
			strict.Quote(group), strict.Suggest(group, groups))
	}
	whom := "people"
	if len(need.Approvers) > 0 {
		whom += " of " + strings.Join(need.Approvers, " or ")
	}
	return fmt.Sprintf("it needs %d %s, and only %d can approve", need.Quorum, whom, need.Quorum-missing)
}
