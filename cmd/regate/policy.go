package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/regate/regate/bundles"
	"github.com/regate/regate/examples"
	"github.com/regate/regate/internal/manage/admin"
	"github.com/regate/regate/internal/manage/review"
)

func (a *app) policy() *cobra.Command {
	var example string
	start := bareCommand("init [DIR]", "Start a rules folder with an example and its test",
		"regate policy init rules\nregate policy init --example working-hours rules",
		func(_ context.Context, args []string) error {
			folder := cmp.Or(optional(args, 0), ".")
			written, err := examples.CopyRules(example, folder)
			if err != nil {
				return err
			}
			return a.show(written, func() {
				say("Wrote %s. Run them with `regate policy test %s`.", cell(written), folder)
			})
		})
	start.Flags().StringVar(&example, "example", "argument-deny-list", "one of "+cell(examples.RuleNames()))
	test := a.command("test [DIR...]", "Run each folder's tests with the built-in policy",
		"regate policy test rules", a.testPolicy)
	return group("policy", "Write, test and try out custom rules", start, test, a.replay(), trial())
}

func trial() *cobra.Command {
	serve := func(ctx context.Context, _ []string) error { return bundles.ServeTrial(ctx, os.Stdin, os.Stdout) }
	c := bareCommand(bundles.TrialCommand, "Run unsigned rules for a service's replay", "regate policy trial", serve)
	c.Hidden = true
	return c
}

// readSources also warns of the rules that may never fire.
func (a *app) readSources(folders ...string) (*bundles.Sources, error) {
	sources, err := bundles.ReadSources(folders, a.config.Limits.MaxBundleBytes)
	if err != nil {
		return nil, err
	}
	for _, doubt := range sources.Doubts() {
		fmt.Fprintln(os.Stderr, "warning:", plain(doubt))
	}
	return sources, nil
}

func (a *app) testPolicy(ctx context.Context, folders []string) error {
	if len(folders) == 0 {
		folders = []string{"."}
	}
	sources, err := a.readSources(folders...)
	if err != nil {
		return err
	}
	results, err := sources.Test(ctx)
	if results == nil {
		return err
	}
	return errors.Join(err, a.show(results, func() {
		table(results, "The rules have no tests of their own.", "RESULT\tTEST\tWHERE", testRow)
		if err == nil && len(results) > 0 {
			say("Every test passed.")
		}
	}))
}

// proposal is the flags that name what to replay against.
type proposal struct{ bundle, document, tools string }

func (a *app) replay() *cobra.Command {
	var (
		filter       eventFilter
		files        proposal
		failOnChange bool
	)
	c := a.withCompany(a.command("replay",
		"Run recorded decisions against a proposed bundle or document, and list those that would change",
		"regate policy replay --bundle rules --since 7d\nregate policy replay --company acme --document acme.yaml",
		func(ctx context.Context, _ []string) error {
			request := admin.ReplayRequest{
				CompanyID: a.company,
				AgentID:   filter.agent,
				RunID:     filter.run,
				Tool:      filter.tool,
				Since:     filter.since.Time,
				Until:     filter.until.Time,
			}
			if err := a.propose(ctx, &request, files); err != nil {
				return err
			}
			s, err := a.connect()
			if err != nil {
				return err
			}
			var report review.Report
			stop := meanwhile("Replaying")
			err = s.Post(ctx, "/api/policy/replay", request, &report)
			stop()
			if err != nil {
				return err
			}
			err = a.show(report, func() { printReplay(report) })
			switch {
			case err != nil || !failOnChange:
				return err
			case report.Replayed == 0 && filter.agent+filter.run+filter.tool != "":
				return errors.New("no recorded decision matches --agent, --run or --tool, so nothing was checked")
			case report.Changed+report.CannotTell == 0:
				return nil
			}
			return errors.New("recorded decisions would change, or might")
		}))
	c.Flags().StringVar(&files.bundle, "bundle", "", "a bundle's file, or a rules folder")
	c.Flags().StringVar(&files.document, "document", "", "a governance document's `file`")
	c.Flags().StringVar(&files.tools, "tools", "", "a tools document's `file`")
	c.Flags().BoolVar(&failOnChange, "fail-on-change", false, "fail if any decision would change, or might")
	return filter.addTo(c)
}

func (a *app) propose(ctx context.Context, request *admin.ReplayRequest, files proposal) (err error) {
	if files.document != "" {
		if request.Governance, err = a.readPart(files.document, "governance"); err != nil {
			return err
		}
	}
	if files.tools != "" {
		if request.Tools, err = a.readPart(files.tools, "tools"); err != nil {
			return err
		}
	}
	if a.company+files.document+files.tools != "" {
		s, err := a.session(ctx)
		if err != nil {
			return err
		}
		request.CompanyID = s.company
	}
	if files.bundle == "" {
		return nil
	}
	info, err := os.Stat(files.bundle)
	if err != nil || !info.IsDir() {
		request.Bundle, err = bundles.ReadArchive(files.bundle, a.config.Limits.MaxBundleBytes)
		return err
	}
	sources, err := a.readSources(files.bundle)
	if err != nil {
		return err
	}
	request.Bundle, err = sources.Pack(1, "", "")
	return err
}

func printReplay(report review.Report) {
	say("Replayed %d decisions: %d would change, and of %d the record cannot tell.",
		report.Replayed, report.Changed, report.CannotTell)
	if len(report.Groups) > 0 {
		printShifts(report.Groups)
	}
	if len(report.Observed) > 0 {
		say("\nThe proposed rules that decide nothing would note these calls:\n")
		table(report.Observed, "", "COMPANY\tAGENT\tTOOL\tRULE\tCALLS\tEXAMPLE\tWHY", func(g *review.Group) []any {
			return []any{g.CompanyID, g.AgentID, g.Tool, g.Rule, g.Count, g.DecisionIDs[0], g.Message}
		})
	}
}

func printShifts(groups []*review.Group) {
	say("")
	table(groups, "", "COMPANY\tAGENT\tTOOL\tWAS\tWOULD BE\tCALLS\tEXAMPLE\tWHY", func(g *review.Group) []any {
		if g.ProjectKey != "" {
			g.Message = "it would go to the binding " + g.ProjectKey
		}
		return []any{g.CompanyID, g.AgentID, g.Tool, g.From, g.To, g.Count, g.DecisionIDs[0], g.Message}
	})
}

func testRow(result bundles.TestResult) []any {
	verdict := "FAIL"
	if result.Passed {
		verdict = "PASS"
	}
	return []any{verdict, result.Name, result.Location}
}
