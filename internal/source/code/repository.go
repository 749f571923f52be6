package code

import (
	"slices"
	"strings"

	"github.com/regate/regate/codegraph"
	"github.com/regate/regate/codegraph/checkout"
	"github.com/regate/regate/internal/policy/engine"
	"github.com/regate/regate/internal/policy/files"
	"github.com/regate/regate/internal/policy/pathrules"
	"github.com/regate/regate/internal/policy/tenants"
)

// Locate adds to the facts what the bound folder holds, and returns the view that would answer, if any would.
func Locate(t *tenants.Tenant, q tenants.Question, facts *tenants.Facts) (*codegraph.Target, error) {
	if facts.Source != tenants.CodeSource || facts.Standing.Path == "" {
		return nil, nil
	}
	folder, found, err := t.Folder(facts.Standing.Path)
	facts.Input.Repository = &found
	if folder == "" {
		return nil, err
	}
	bound := boundFolder{t, facts.Standing, folder}
	named := q.Arguments.Text(codegraph.RepositoryArgument)
	if inner, inside := strings.CutPrefix(q.Workdir, folder+"/"); inside && named == "" {
		named, _ = bound.named(inner)
		// A question without arguments is about the tool as such, and must not come to lack the required ones.
		if named != "" && q.Arguments.Given() {
			facts.Input.Arguments = q.Arguments.With(codegraph.RepositoryArgument, &named)
		}
	}
	found = bound.choose(named)
	if key, _, _ := strings.Cut(q.File, "/"); slices.Contains(found.Candidates, key) {
		found = engine.Repository{Key: key, ChosenByFile: true}
	}
	if found.Unknown || found.Candidates != nil {
		return nil, nil
	}
	found.IndexPermitted = t.MayIndex(folder, found.Key)
	target := bound.target(found.Key)
	if found.Problem = Inspect(t, target).Problem; found.Problem != "" {
		return nil, nil
	}
	if len(facts.Tool.Paths) > 0 {
		files.Hold(t, facts, target.Checkout())
	}
	return target, nil
}

// Gather is all the facts of a question, and the view that would answer it, for those who run nothing.
func Gather(t *tenants.Tenant, q tenants.Question) (tenants.Facts, *codegraph.Target, error) {
	facts, err := t.Gather(q)
	if err != nil {
		return facts, nil, err
	}
	target, err := Locate(t, q, &facts)
	return facts, target, err
}

// boundFolder is the folder of an actor's binding, as that actor's file rules show it.
type boundFolder struct {
	tenant *tenants.Tenant
	scope  *engine.Standing
	path   string
}

// choose picks the repository. A denied checkout is not even named.
func (b boundFolder) choose(named string) engine.Repository {
	if named != "" {
		key, ok := b.named(named)
		return engine.Repository{Key: key, Unknown: !ok}
	}
	keys := slices.DeleteFunc(checkout.Repositories(b.path), b.denies)
	switch len(keys) {
	case 0:
		return engine.Repository{}
	case 1:
		return engine.Repository{Key: keys[0]}
	}
	return engine.Repository{Candidates: keys}
}

func (b boundFolder) named(name string) (string, bool) {
	if key, ok := checkout.Named(b.path, name); ok && !b.denies(key) {
		return key, true
	}
	return "", false
}

// denies reports whether the file rules, or the ignore rules around it, hide a whole checkout.
func (b boundFolder) denies(key string) bool {
	if key == "" {
		return false
	}
	target := b.target(key)
	return target.IsDenied() || Inspect(b.tenant, target).HiddenBy != ""
}

// target finds the checkout's place anew on each call, because git may have linked it to another since the last.
func (b boundFolder) target(key string) *codegraph.Target {
	site := checkout.Locate(b.path, key, b.tenant.BoundFolders())
	target, _ := engine.Memo(b.scope, siteKey(site.Key()), func() (*codegraph.Target, error) {
		return codegraph.NewTarget(b.tenant.ID, site, b.scope.Files), nil
	})
	return target
}

type siteKey string

// Target names the view of one repository in a bound folder.
func Target(t *tenants.Tenant, folder, key string, rules pathrules.Rules) *codegraph.Target {
	return codegraph.NewTarget(t.ID, checkout.Locate(folder, key, t.BoundFolders()), rules)
}

// Inspect says what the ignore rules in and around a target's checkout make of it now.
func Inspect(t *tenants.Tenant, target *codegraph.Target) checkout.Findings {
	inspector, _ := engine.Memo(t, siteKey(target.Site().Key()), func() (*checkout.Inspector, error) {
		return checkout.NewInspector(target.Site()), nil
	})
	return inspector.Findings()
}

// Hides reports whether the rules hide a file of the repository that some facts name.
func Hides(t *tenants.Tenant, facts tenants.Facts, file string) bool {
	if facts.Input.Repository == nil {
		return false
	}
	bound := boundFolder{t, facts.Standing, t.Pin(facts.Standing.Path).Resolved}
	return bound.target(facts.Input.Repository.Key).Matcher().Hides(file) != nil
}
