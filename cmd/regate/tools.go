package main

import (
	"cmp"
	"context"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/regate/regate/internal/manage/admin"
	"github.com/regate/regate/internal/manage/review"
	"github.com/regate/regate/internal/policy/company"
)

func (a *app) tools() *cobra.Command {
	var withCatalog bool
	export := a.inCompany("export", "Print the connections, profiles, bindings and policies as one document",
		"regate tools export --company acme > tools.yaml\n"+
			"regate tools export --company acme --catalog > rules/companies/acme/tools/data.yaml",
		func(ctx context.Context, s session, _ []string) error {
			var document jsontext.Value
			route := s.path("/tools/document")
			if withCatalog {
				route += "?catalog=true"
			}
			if err := s.Get(ctx, route, &document); err != nil {
				return err
			}
			if a.json {
				return printJSON(document)
			}
			return printYAML(document)
		})
	export.Flags().BoolVar(&withCatalog, "catalog", false, "pin each catalog: its definitions, statuses and risks")
	apply := a.inCompany("apply FILE", "Make the company's set-up that of a document. What it leaves out is removed",
		"regate tools apply --company acme tools.yaml",
		func(ctx context.Context, s session, args []string) error {
			data, err := a.readPart(args[0], "tools")
			if err != nil {
				return err
			}
			return act(ctx, s, http.MethodPut, s.path("/tools/document"), data, func(applied admin.Applied) {
				say("Created %d, updated %d and removed %d.", applied.Created, applied.Updated, applied.Removed)
				s.printWarnings(ctx, "")
			})
		})
	diff := a.diffCommand("diff FILE", "Show who would gain and lose what if a document were applied",
		"regate tools diff --company acme --fail-on-widen tools.yaml",
		func(ctx context.Context, args []string) (diff review.Diff, err error) {
			data, err := a.readPart(args[0], "tools")
			if err != nil {
				return diff, err
			}
			return post[review.Diff](ctx, a, "/tools/document/diff", data)
		})
	warningRow := func(warning company.Warning) []any { return []any{warning.Name, warning.Message} }
	lint := a.inCompany("lint",
		"List the rules that match nothing, the agents that are left nothing, and what no schema checks",
		"regate tools lint --company acme",
		allWarnings.lister(asTable("Nothing to warn of.", "NAME\tWARNING", warningRow)))
	return group("tools", "Keep a company's connections, profiles and policies as code",
		export, apply, diff, lint, a.example())
}

func (a *app) example() *cobra.Command {
	return a.inCompany("example", "Install the bundled to-do server with a read-only profile, and check that it works",
		"regate tools example --company acme",
		func(ctx context.Context, s session, _ []string) error {
			if err := s.Post(ctx, s.path("/tools/examples/%s/install", admin.ExampleID), nil, nil); err != nil {
				return err
			}
			var smoke admin.Smoke
			if err := s.Post(ctx, s.path("/tools/examples/%s/smoke", admin.ExampleID), nil, &smoke); err != nil {
				return err
			}
			err := a.show(smoke, func() {
				row := func(check admin.SmokeCheck) []any { return []any{check.Name, check.OK, check.Message} }
				table(smoke.Checks, "", "CHECK\tOK\tDETAIL", row)
			})
			return cmp.Or(err, failIf(!smoke.OK))
		})
}
