package admin

import (
	"cmp"
	"context"
	"slices"

	"github.com/regate/regate/internal/manage/review"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/engine"
	"github.com/regate/regate/internal/policy/tenants"
)

// LintTools lists the rules that match nothing or lack approvers, and the profiles that leave an agent nothing.
func (s *Previews) LintTools(ctx context.Context, in Request) ([]company.Warning, error) {
	return s.agents.lint(ctx, in.Company)
}

func (s *Agents) lint(ctx context.Context, t *tenants.Tenant) ([]company.Warning, error) {
	signedOn, err := s.identities.SignedOn(ctx, t.ID)
	if err != nil {
		return nil, err
	}
	quick, quickErr := s.Warnings(ctx, t)
	slow, slowErr := review.LintReach(ctx, t, signedOn)
	return append(quick, slow...), cmp.Or(quickErr, slowErr)
}

// Warnings is the part of lint that is quick enough for every page: it reads no checkout, and asks about no agent.
func (s *Agents) Warnings(ctx context.Context, t *tenants.Tenant) ([]company.Warning, error) {
	known, knownErr := s.roster(ctx, t)
	people, peopleErr := s.identities.Approvers(ctx, t.ID)
	if err := cmp.Or(knownErr, peopleErr); err != nil {
		return nil, err
	}
	type key struct{}
	linted, _ := engine.Memo(t, key{}, func() ([]company.Warning, error) { return t.Tools().Warnings(), nil })
	strangers := map[string]bool{}
	names := review.DoubtfulNames(t.Tools(), known.admitted, func(agentID string) bool {
		if _, wasAsked := strangers[agentID]; !wasAsked && len(strangers) < mostStrangers {
			hasWorked, err := s.hasWorked(ctx, t.ID, agentID)
			strangers[agentID] = err == nil && !hasWorked
		}
		return strangers[agentID]
	})
	lacking, err := review.LackingApprovers(t, people)
	return slices.Concat(linted, names, lacking), err
}

// Each name that no document or token has costs a look into the log, so only so many are checked.
const mostStrangers = 200

func newWarnings(old, now []company.Warning) []company.Warning {
	return slices.DeleteFunc(now, func(warning company.Warning) bool {
		isSame := func(w company.Warning) bool { return w.ID == warning.ID && w.Message == warning.Message }
		return slices.ContainsFunc(old, isSame)
	})
}

// WarnedProfile is a profile with what lint says of it.
type WarnedProfile struct {
	company.Profile `json:",inline"`
	Warnings        []company.Warning `json:"warnings,omitempty"`
}

// WithWarnings is for a profile that has just been stored, so a failure only costs the warnings.
func (s *Previews) WithWarnings(ctx context.Context, profile *company.Profile) WarnedProfile {
	warned := WarnedProfile{Profile: *profile}
	if t, err := s.registry.Current(ctx, profile.CompanyID); err == nil {
		all, _ := s.LintTools(ctx, Request{Company: t})
		warned.Warnings = slices.DeleteFunc(all, func(w company.Warning) bool { return !w.IsAbout(profile.ID) })
	}
	return warned
}
