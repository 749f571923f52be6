package main

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/regate/regate/internal/manage/admin"
	"github.com/regate/regate/internal/manage/review"
	"github.com/regate/regate/internal/policy/company"
)

func (a *app) governance() *cobra.Command {
	printVersions := asTable("No document was ever stored.", "VERSION\tWRITTEN\tAUTHOR\tDELETED", versionRow)
	history := a.inCompany("history", "List the document's versions; --json includes each one",
		"regate governance history --company acme", getter("/governance/history?limit=100", printVersions))
	return group("governance", "Read, write and check a company's document",
		a.getGovernance(), a.setGovernance(), a.hide(), a.lint(), a.diff(), history)
}

func (a *app) getGovernance() *cobra.Command {
	var asYAML bool
	c := a.inCompany("get", "Print the document", "regate governance get --company acme --yaml > acme.yaml",
		func(ctx context.Context, s session, _ []string) error {
			var document jsontext.Value
			header, err := s.Do(ctx, http.MethodGet, s.path("/governance"), nil, nil, &document)
			if err != nil {
				return err
			}
			if !a.json {
				fmt.Fprintln(os.Stderr, "ETag:", header.Get("ETag"))
			}
			if asYAML {
				return printYAML(document)
			}
			return printJSON(document)
		})
	c.Flags().BoolVar(&asYAML, "yaml", false, "print YAML")
	return c
}

func (a *app) setGovernance() *cobra.Command {
	var ifMatch string
	c := a.inCompany("set FILE", "Replace the document with a JSON or YAML file, or with stdin for -",
		"regate governance set --company acme acme.yaml",
		func(ctx context.Context, s session, args []string) error {
			data, err := a.readDocument(args[0])
			if err != nil {
				return err
			}
			condition := http.Header{"If-Match": {ifMatch}}
			header, err := s.Do(ctx, http.MethodPut, s.path("/governance"), condition, data, nil)
			if err != nil {
				return err
			}
			var findings []review.Finding
			_ = s.Post(ctx, s.path("/governance/lint"), data, &findings) // it is stored, whatever becomes of the advice
			stored := map[string]any{"companyId": s.company, "etag": header.Get("ETag"), "findings": findings}
			return a.show(stored, func() {
				say("Stored the document of %s. ETag: %s", s.company, header.Get("ETag"))
				printFindings(findings)
			})
		})
	c.Flags().StringVar(&ifMatch, "if-match", "*", "write only if the document still has this `etag`")
	return c
}

func (a *app) parseDocument(name string) (*company.Governance, error) {
	data, err := a.readPart(name, "governance")
	if err != nil {
		return nil, err
	}
	document, err := company.ParseGovernance(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return document, nil
}

func (a *app) lint() *cobra.Command {
	var strictly bool
	c := a.withCompany(a.command("lint FILE",
		"Check a document. With --company, the service also checks its folders and roots",
		"regate governance lint acme.yaml", func(ctx context.Context, args []string) error {
			document, err := a.parseDocument(args[0])
			if err != nil {
				return err
			}
			findings, err := a.findings(ctx, document)
			if err != nil {
				return err
			}
			err = a.show(findings, func() {
				printFindings(findings)
				if len(findings) == 0 {
					say("%s: no problem found", args[0])
				}
			})
			fails := func(f review.Finding) bool { return strictly || f.Severity == review.Error }
			return cmp.Or(err, failIf(slices.ContainsFunc(findings, fails)))
		}))
	c.Flags().BoolVar(&strictly, "strict", false, "fail on a warning too")
	return c
}

func (a *app) findings(ctx context.Context, document *company.Governance) (findings []review.Finding, err error) {
	if a.company == "" {
		return review.LintAlone(ctx, document)
	}
	return post[[]review.Finding](ctx, a, "/governance/lint", document)
}

func printFindings(findings []review.Finding) {
	for _, finding := range findings {
		say("%s: %s: %s", finding.Severity, finding.Field, finding.Message)
	}
}

func versionRow(v admin.Version) []any {
	return []any{v.Version, v.CreatedAt, v.Author, v.Deleted}
}
