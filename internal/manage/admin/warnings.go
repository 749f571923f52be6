package admin

import (
	"context"
	"slices"

	"github.com/regate/regate/internal/manage/review"
	"github.com/regate/regate/internal/policy/company"
)

// LintTools lists the rules that match nothing, and the profiles that leave an agent nothing.
func (s *Previews) LintTools(ctx context.Context, in Request) ([]company.Warning, error) {
	signedOn, err := s.identities.SignedOn(ctx, in.Company.ID)
	if err != nil {
		return nil, err
	}
	return review.LintTools(ctx, in.Company, signedOn)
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
