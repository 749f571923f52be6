// Package premerge is all that can be said of a bundle's sources with no service and no key.
package premerge

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/regate/regate/bundles"
	"github.com/regate/regate/internal/manage/review"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/engine"
)

// Request names the folders. Without a Base, nothing is compared.
type Request struct {
	Folder, Base string
	MaxBytes     int64
}

// Report is whole unless it has a Problem.
type Report struct {
	// Problem is why the sources could not be built, or compared.
	Problem  string               `json:"problem,omitempty"`
	Tests    []bundles.TestResult `json:"tests"`
	Compared bool                 `json:"compared"`
	Widens   bool                 `json:"widens"`
	// Rules are the custom rules that differ. They hold for every company.
	Rules []review.ObjectChange `json:"rules"`
	// Doubts are lint's warnings of the custom rules.
	Doubts    []string  `json:"doubts"`
	Companies []Company `json:"companies"`
}

// Company is what was found in one company's documents.
type Company struct {
	ID       string           `json:"id"`
	Findings []review.Finding `json:"findings"`
	// Unpinned are the enabled connections whose tools are unknown here.
	Unpinned []string    `json:"unpinned"`
	Diff     review.Diff `json:"diff"`
}

// FailedTests lists those that did not pass.
func (r *Report) FailedTests() []bundles.TestResult {
	return slices.DeleteFunc(slices.Clone(r.Tests), func(test bundles.TestResult) bool { return test.Passed })
}

// Count is how many findings have a severity.
func (r *Report) Count(severity string) (count int) {
	if severity == review.Warning {
		count = len(r.Doubts)
	}
	for _, one := range r.Companies {
		for _, finding := range one.Findings {
			if finding.Severity == severity {
				count++
			}
		}
	}
	return count
}

// Run validates, tests and lints the sources, and compares them with the base.
func Run(ctx context.Context, request Request) *Report {
	report := &Report{}
	if err := report.fill(ctx, request); err != nil {
		report.Problem = err.Error()
	}
	return report
}

func (r *Report) fill(ctx context.Context, request Request) error {
	sources, err := bundles.ReadSources([]string{request.Folder}, request.MaxBytes)
	if err != nil {
		return err
	}
	r.Doubts = sources.Doubts()
	results, err := sources.Test(ctx)
	if results == nil { // otherwise the results say what failed
		return err
	}
	r.Tests = results
	if err := r.lint(ctx, sources.Content); err != nil || request.Base == "" {
		return err
	}
	base, err := bundles.ReadSources([]string{request.Base}, request.MaxBytes)
	if errors.Is(err, bundles.ErrNoSources) { // the change adds the first ones
		base, err = &bundles.Sources{Content: &bundles.Content{}}, nil
	}
	if err != nil {
		return fmt.Errorf("the base cannot be compared: %w", err)
	}
	return r.compare(ctx, base.Content, sources.Content)
}

func (r *Report) lint(ctx context.Context, content *bundles.Content) error {
	alone, err := review.Alone(ctx, content.Rules)
	if err != nil {
		return err
	}
	for id, documents := range company.InOrder(content.Companies) {
		one := Company{ID: id}
		if one.Findings, one.Unpinned, err = alone.Lint(ctx, id, documents); err != nil {
			return fmt.Errorf("companies/%s: %w", id, err)
		}
		r.Companies = append(r.Companies, one)
	}
	return nil
}

func (r *Report) compare(ctx context.Context, base, proposed *bundles.Content) error {
	if err := r.compareRules(base.Rules, proposed.Rules); err != nil {
		return err
	}
	alone, err := review.Alone(ctx, base.Rules) // those are the rules that an agent could escape
	if err != nil {
		return err
	}
	for _, id := range slices.Sorted(maps.Keys(base.Companies)) {
		if _, stays := proposed.Companies[id]; !stays {
			r.Companies = append(r.Companies, Company{ID: id})
		}
	}
	for i := range r.Companies {
		one := &r.Companies[i]
		before, after := base.Companies[one.ID], proposed.Companies[one.ID]
		if reflect.DeepEqual(before, after) {
			continue
		}
		if one.Diff, err = alone.Compare(ctx, one.ID, before, after); err != nil {
			return fmt.Errorf("companies/%s: %w", one.ID, err)
		}
		one.noteDocument("governance", before.Governance != nil, after.Governance != nil)
		one.noteDocument("tools", before.Tools != nil, after.Tools != nil)
		r.Widens = r.Widens || one.Diff.Widens
	}
	r.Compared = true
	return nil
}

// noteDocument is for one that enters or leaves the bundle. What the service has in its place is unknown here.
func (c *Company) noteDocument(name string, was, is bool) {
	if was != is {
		change := review.ObjectChange{Kind: "document", Name: name, Change: verb(is, was), Widens: true}
		c.Diff.Objects, c.Diff.Widens = slices.Insert(c.Diff.Objects, 0, change), true
	}
}

func (r *Report) compareRules(before, after engine.Modules) error {
	changes, err := engine.CompareRules(before, after)
	for _, change := range changes {
		r.Widens = r.Widens || change.MayWiden
		r.Rules = append(r.Rules, review.ObjectChange{
			Kind: "custom rule", Name: change.Name, Change: verb(change.Added, change.Removed), Widens: change.MayWiden,
		})
	}
	return err
}

func verb(added, removed bool) string {
	switch {
	case added && removed:
		return "changed"
	case added:
		return "added"
	}
	return "removed"
}
