package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/regate/regate/internal/manage/premerge"
	"github.com/regate/regate/internal/manage/review"
)

func (a *app) check() *cobra.Command {
	var (
		base                     string
		strictly, allowsWidening bool
	)
	c := a.command("check DIR",
		"Validate, test and lint a bundle's sources for a pull request, with no service and no key",
		"regate check rules\nregate check --base ../main/rules rules > comment.md",
		func(ctx context.Context, args []string) error {
			request := premerge.Request{Folder: args[0], Base: base, MaxBytes: a.config.Limits.MaxBundleBytes}
			report := premerge.Run(ctx, request)
			faults := faultsOf(report, strictly, allowsWidening)
			err := a.show(report, func() { fmt.Print(asComment(report, faults)) })
			return cmp.Or(err, failIf(faults != nil))
		})
	c.Args = cobra.MatchAll(c.Args, func(c *cobra.Command, _ []string) error {
		if base == "" && c.Flags().Changed("base") { // as from a variable that is not set
			return errors.New("--base is empty; give a folder, or leave the flag out")
		}
		return nil
	})
	c.Flags().StringVar(&base, "base", "", "the `folder` before the change; fail if anyone gains anything")
	c.Flags().BoolVar(&strictly, "strict", false, "fail on a warning too")
	c.Flags().BoolVar(&allowsWidening, "allow-widening", false, "report a gain, and do not fail for it")
	return c
}

// faultsOf lists the reasons for which the check fails.
func faultsOf(report *premerge.Report, strictly, allowsWidening bool) (faults []string) {
	add := func(holds bool, fault string) {
		if holds {
			faults = append(faults, fault)
		}
	}
	add(report.Problem != "", "the sources cannot be used")
	add(len(report.FailedTests()) > 0, "a test fails")
	add(report.Count(review.Error) > 0, "a document has an error")
	add(strictly && report.Count(review.Warning) > 0, "lint warns")
	add(report.Widens && !allowsWidening, "the change may widen access")
	return faults
}

// asComment is Markdown that reads well in a terminal too.
func asComment(report *premerge.Report, faults []string) string {
	var out comment
	switch {
	case faults != nil:
		out.heading("## regate check failed: " + strings.Join(faults, ", and "))
	case report.Widens:
		out.heading("## regate check passed, and the change may widen access")
	case report.Compared:
		out.heading("## regate check passed: nobody gains anything")
	default:
		out.heading("## regate check passed")
	}
	for text := range strings.Lines(report.Problem) {
		out.items(line{0, codeSpan(strings.TrimSpace(text))})
	}
	failed := report.FailedTests()
	if report.Problem == "" || report.Tests != nil {
		out.items(line{0, fmt.Sprintf("Tests of the rules: %d passed, %d failed.",
			len(report.Tests)-len(failed), len(failed))})
	}
	for _, test := range failed {
		out.items(line{1, codeSpan(test.Name) + " in " + codeSpan(test.Location) + ": " + codeSpan(test.Error)})
	}
	for _, doubt := range report.Doubts {
		out.items(line{0, "**warning** " + codeSpan(doubt)})
	}
	if report.Rules != nil {
		out.heading("### Custom rules")
		out.items(diffLines(review.Diff{Objects: report.Rules}, codeSpan)...)
	}
	for _, widens := range []bool{true, false} { // a long comment is cut at its end
		for _, one := range report.Companies {
			if lines := companyLines(one); one.Diff.Widens == widens && lines != nil {
				out.heading("### Company " + codeSpan(one.ID))
				out.items(lines...)
			}
		}
	}
	return out.String()
}

func companyLines(one premerge.Company) (lines []line) {
	if len(one.Diff.Changes)+len(one.Diff.Objects) > 0 {
		lines = diffLines(one.Diff, codeSpan)
	}
	for _, finding := range one.Findings {
		text := fmt.Sprintf("**%s** %s: %s", finding.Severity, codeSpan(finding.Field), codeSpan(finding.Message))
		lines = append(lines, line{0, text})
	}
	if one.Unpinned != nil {
		lines = append(lines, line{0, fmt.Sprintf("No catalog is pinned for %s. So no tool's name is checked, "+
			"and any change of a profile counts as a gain.", codeSpan(cell(one.Unpinned)))})
	}
	return lines
}
