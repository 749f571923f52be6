package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/regate/regate/internal/manage/review"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/wire/jsonrpc"
)

const shownNames = 12

func (a *app) diff() *cobra.Command {
	return a.diffCommand("diff FILE [NEWER]",
		"Show who gains and loses what: from the company's document to FILE, or from FILE to NEWER",
		"regate governance diff --company acme --fail-on-widen acme.yaml\n"+
			"regate governance diff old.yaml new.yaml", a.compare)
}

func (a *app) diffCommand(
	use, short, example string, compare func(context.Context, []string) (review.Diff, error),
) *cobra.Command {
	var failOnWiden bool
	c := a.withCompany(a.command(use, short, example,
		func(ctx context.Context, args []string) error {
			diff, err := compare(ctx, args)
			if err != nil {
				return err
			}
			if err := a.show(diff, func() { printDiff(diff) }); err != nil {
				return err
			}
			if failOnWiden && diff.Widens {
				return errors.New("the change widens access")
			}
			return nil
		}))
	c.Flags().BoolVar(&failOnWiden, "fail-on-widen", false, "fail if anyone gains anything")
	return c
}

func (a *app) compare(ctx context.Context, files []string) (diff review.Diff, err error) {
	if len(files) > 1 {
		return a.compareFiles(ctx, files[0], files[1])
	}
	document, err := a.parseDocument(files[0])
	if err != nil {
		return diff, err
	}
	return post[review.Diff](ctx, a, "/governance/diff", document)
}

func (a *app) compareFiles(ctx context.Context, older, newer string) (review.Diff, error) {
	before, err := a.parseCompany(older)
	if err != nil {
		return review.Diff{}, err
	}
	after, err := a.parseCompany(newer)
	if err != nil {
		return review.Diff{}, err
	}
	return review.CompareAlone(ctx, before, after)
}

// parseCompany reads a governance document or, from a bundle's file, both documents.
func (a *app) parseCompany(name string) (documents company.Bundled, err error) {
	whole, err := a.readJSON(name)
	if err != nil {
		return documents, err
	}
	if documents.Governance, err = company.ParseGovernance(partOf(whole, "governance")); err != nil {
		return documents, fmt.Errorf("%s: %w", name, err)
	}
	if tools := jsonrpc.Member(whole, "tools"); tools != nil {
		if documents.Tools, err = company.ParseTools(tools); err != nil {
			return documents, fmt.Errorf("%s: %w", name, err)
		}
	}
	return documents, nil
}

func printDiff(diff review.Diff) {
	for _, line := range diffLines(diff, plain) {
		fmt.Println(strings.Repeat("  ", line.depth) + line.text)
	}
}

// line is one of a report's. A deeper one belongs to the one above it.
type line struct {
	depth int
	text  string
}

// diffLines puts a diff into words. Each name goes through quote, and nothing else comes from users.
func diffLines(diff review.Diff, quote func(string) string) (lines []line) {
	if len(diff.Changes)+len(diff.Objects) == 0 {
		return []line{{0, "Nobody gains or loses anything."}}
	}
	for _, object := range diff.Objects {
		effect := "only narrows"
		if object.Widens {
			effect = "may widen access"
		}
		text := fmt.Sprintf("The %s %s is %s, which %s.", object.Kind, quote(object.Name), object.Change, effect)
		lines = append(lines, line{0, text})
		for _, field := range object.Fields {
			lines = append(lines, line{1, quote(field)})
		}
	}
	for _, change := range diff.Changes {
		agents := describeAll(change.Agents, "any unlisted agent", quote)
		projects := describeAll(change.Projects, "no listed project", quote)
		lines = append(lines, line{0, fmt.Sprintf("%s, in %s:", agents, projects)})
		for _, text := range describeAccess(change.Gains, quote) {
			lines = append(lines, line{1, "+ gains " + text})
		}
		for _, text := range describeAccess(change.Loses, quote) {
			lines = append(lines, line{1, "- loses " + text})
		}
	}
	return lines
}

func describeAll(names []string, unlisted string, quote func(string) string) string {
	described := make([]string, len(names))
	for i, name := range names {
		if described[i] = unlisted; name != review.Unlisted {
			described[i] = quote(name)
		}
	}
	return review.Abridge(described, shownNames)
}

func describeAccess(access review.Access, quote func(string) string) (texts []string) {
	add := func(what string, names ...string) {
		if len(names) > 0 && names[0] != "" {
			texts = append(texts, what+" "+quote(cell(names)))
		}
	}
	add("repository", access.Repository)
	add("tools", access.Tools...)
	if access.AgentTools {
		texts = append(texts, "the client's own tools, through a hook")
	}
	add("hosts", access.Hosts...)
	add("calling without approval", access.Unattended...)
	for _, rule := range access.FreeOf {
		add("calls that are restricted by", rule)
	}
	for _, rule := range access.AllowedBy {
		add("calls that are allowed by", rule)
	}
	add("paths", access.Paths...)
	add("writing", access.Writes...)
	add("other servers' free use of the folders of", access.Unbound...)
	add(fmt.Sprintf("files (%d):", access.FileCount), access.Files...)
	return texts
}
