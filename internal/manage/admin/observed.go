package admin

import (
	"context"
	"slices"

	"github.com/regate/regate/internal/manage/review"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/storage/audit"
	"github.com/regate/regate/internal/wire/refusal"
	"github.com/regate/regate/internal/wire/strict"
)

// Observed sums up what observing policies and the custom set warn would have done to the calls that the filter picks.
// A rule's name or id, or a warning's reasonCode, keeps only that.
func (s *Records) Observed(
	ctx context.Context, in Request, filter audit.Filter, rule string,
) (*review.Observed, error) {
	set := in.Company.Tools()
	filter.CompanyID = in.Company.ID
	sum, err := review.SumObserved(ctx, s.log, set, filter)
	if err != nil || rule == "" {
		return sum, err
	}
	var names []string
	sum.Rules = slices.DeleteFunc(sum.Rules, func(r *review.ObservedRule) bool {
		names = append(names, r.Name)
		return r.Name != rule && r.PolicyID != rule
	})
	isNamed := func(p *company.Policy) bool { return p.Name == rule || p.ID == rule }
	switch {
	case len(sum.Rules) > 0:
		return sum, nil
	case company.Find(set.Policies, isNamed) != nil:
		return nil, refusal.New(refusal.NotFound, "the policy %s is not observing, and observed none of these calls; "+
			"`regate policy replay` shows what a change of it would do", strict.Quote(rule))
	}
	return nil, refusal.New(refusal.NotFound, "no observing policy is named %s, and no warning of these calls%s",
		strict.Quote(rule), strict.Suggest(rule, names))
}
