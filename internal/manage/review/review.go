// Package review shows what a change would do before it is made: lint, diff and replay.
// Each asks the policy itself, so none can disagree with a real call.
package review

import (
	"context"
	"path/filepath"
	"slices"
	"sync"

	"github.com/regate/regate/codegraph"
	"github.com/regate/regate/codegraph/checkout"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/pathrules"
	"github.com/regate/regate/internal/policy/tenants"
	"github.com/regate/regate/internal/source/code"
)

// Proposal is a company as it would be with another document.
type Proposal struct {
	*tenants.Tenant
	// Problems are why the document's new bindings would be refused.
	Problems []tenants.Unbindable
}

// Propose checks the bindings as a write would, so that no folder is read that the author could not bind.
func Propose(current *tenants.Tenant, document *company.Governance, byCompany bool) (Proposal, error) {
	own := current.Unbundled()
	stored := own.Stored
	stored.Governance = document
	proposed, problems, err := own.With(stored).Repin(byCompany)
	return Proposal{proposed, problems}, err
}

// trees lists each checkout's files once.
type trees struct {
	mu    sync.Mutex
	files map[string][]string
}

// of is empty for a checkout that cannot be read.
func (t *trees) of(ctx context.Context, target *codegraph.Target) []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	site := target.Site()
	files, known := t.files[site.Key()]
	if !known {
		_ = site.Walk(ctx, pathrules.Compile(pathrules.Rules{}, nil), func(entry checkout.Entry) {
			if !entry.Ignored {
				files = append(files, entry.Path)
			}
		})
		if t.files == nil {
			t.files = map[string][]string{}
		}
		t.files[site.Key()] = files
	}
	return files
}

// targets returns a view of each repository that a path is bound to, if it may be read.
func targets(t *tenants.Tenant, path string, rules pathrules.Rules) (all []*codegraph.Target) {
	if folder, _, _ := t.Folder(path); folder != "" {
		for _, key := range checkout.Repositories(folder) {
			all = append(all, code.Target(t, folder, key, rules))
		}
	}
	return all
}

func without(all, some []string) []string {
	some = slices.Sorted(slices.Values(some))
	return slices.DeleteFunc(slices.Clone(all), func(item string) bool {
		_, found := slices.BinarySearch(some, item)
		return found
	})
}

func isInside(inner, outer string) bool {
	relative, err := filepath.Rel(outer, inner)
	return err == nil && filepath.IsLocal(relative)
}
