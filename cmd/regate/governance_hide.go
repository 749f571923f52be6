package main

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/regate/regate/internal/manage/review"
	"github.com/regate/regate/internal/policy/company"
)

func (a *app) hide() *cobra.Command {
	return a.inCompany("hide PATTERN...", "Hide files from all of a company's agents, by adding to policy.deniedPaths",
		"regate governance hide billing/", func(ctx context.Context, s session, patterns []string) error {
			var document company.Governance
			header, err := s.Do(ctx, http.MethodGet, s.path("/governance"), nil, nil, &document)
			if err != nil {
				return err
			}
			document.Policy = cmp.Or(document.Policy, &company.ScopePolicy{})
			for _, pattern := range patterns {
				if !slices.Contains(document.Policy.DeniedPaths, pattern) {
					document.Policy.DeniedPaths = append(document.Policy.DeniedPaths, pattern)
				}
			}
			condition := http.Header{"If-Match": header["Etag"]}
			if _, err := s.Do(ctx, http.MethodPut, s.path("/governance"), condition, document, nil); err != nil {
				return err
			}
			var findings []review.Finding
			_ = s.Post(ctx, s.path("/governance/lint"), document, &findings) // it is stored, whatever the advice
			return a.show(map[string]any{"deniedPaths": document.Policy.DeniedPaths, "findings": findings}, func() {
				say("Hidden from every agent of %s: %s", s.company, strings.Join(document.Policy.DeniedPaths, ", "))
				printFindings(findings)
			})
		})
}
