package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/regate/regate/internal/manage/review"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/engine"
	"github.com/regate/regate/internal/policy/tenants"
	"github.com/regate/regate/internal/wire/strict"
)

// Rehearsal is a company before and after a change that was not stored.
type Rehearsal struct{ Before, After *tenants.Tenant }

var errRehearsed = errors.New("the change was only rehearsed")

// Rehearse runs an operation up to its first change, with all of that one's checks, and stores nothing.
func Rehearse(in Request, operation func(Request) error) (Rehearsal, error) {
	in.rehearsal = &Rehearsal{Before: in.Company, After: in.Company}
	err := operation(in)
	if errors.Is(err, errRehearsed) {
		err = nil
	}
	return *in.rehearsal, err
}

func (r *Rehearsal) note(t *tenants.Tenant, edit *tenants.Edit) error {
	after, err := t.After(edit)
	if err != nil {
		return err
	}
	r.Before, r.After = t, after
	return errRehearsed
}

// DiffOf says who would gain and lose by a rehearsed change.
func (s *Previews) DiffOf(ctx context.Context, r Rehearsal) (review.Diff, error) {
	return s.compare(ctx, r.Before, r.After)
}

// Doubts lists what a rehearsed change would add that matches nothing today.
func (s *Agents) Doubts(ctx context.Context, r Rehearsal) (doubts []string, err error) {
	known, err := s.roster(ctx, r.Before)
	if err != nil {
		return nil, err
	}
	old, oldErr := review.LintTools(ctx, r.Before, known.signedOn)
	now, nowErr := review.LintTools(ctx, r.After, known.signedOn)
	if err := cmp.Or(oldErr, nowErr); err != nil {
		return nil, err
	}
	old = append(old, unknownNames(r.Before.Tools(), known.ids)...)
	for _, warning := range append(now, unknownNames(r.After.Tools(), known.ids)...) {
		isSame := func(w company.Warning) bool { return w.ID == warning.ID && w.Message == warning.Message }
		if !slices.ContainsFunc(old, isSame) {
			doubts = append(doubts, warning.Message)
		}
	}
	return doubts, nil
}

// Warnings is the lint of the profiles and the policies, and each name in them that none of some agents has.
func Warnings(t *tenants.Tenant, agents []string) []company.Warning {
	type key struct{}
	linted, _ := engine.Memo(t, key{}, func() ([]company.Warning, error) { return t.Tools().Warnings(), nil })
	return slices.Concat(linted, unknownNames(t.Tools(), agents))
}

func unknownNames(set *company.Toolset, agents []string) (warnings []company.Warning) {
	check := func(id, name, kind, value string) {
		if doubt := doubtOfName(kind, value, agents); doubt != "" {
			warnings = append(warnings, company.Warning{ID: id, Name: name, Message: doubt})
		}
	}
	for _, policy := range set.AllPolicies() {
		for dimension, values := range company.InOrder(policy.Selectors.ByDimension()) {
			for _, value := range values {
				check(policy.ID, policy.Name, strings.TrimSuffix(dimension, "Id"), value)
			}
		}
	}
	for _, profile := range company.Oldest(set.Profiles) {
		for _, binding := range profile.Bindings {
			check(profile.ID, profile.ProfileKey, binding.TargetType, binding.TargetID)
		}
	}
	return warnings
}

// doubtOfName is empty for a name that may well be right. The agents are sorted.
func doubtOfName(kind, name string, agents []string) string {
	_, isAgent := slices.BinarySearch(agents, name)
	switch {
	case !slices.Contains([]string{"agent", "project", "routine", "issue"}, kind), kind == "agent" && isAgent:
		return ""
	case strings.Contains(name, "*"):
		return fmt.Sprintf("the %s %s is read as a name, not as a pattern; only tools have patterns",
			kind, strict.Quote(name))
	case kind == "agent":
		return fmt.Sprintf("no known agent is called %s%s", strict.Quote(name), strict.Suggest(name, agents))
	}
	return ""
}
