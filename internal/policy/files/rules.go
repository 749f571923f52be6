package files

import (
	"os"
	"slices"
	"strings"

	"github.com/regate/regate/codegraph/checkout"
	"github.com/regate/regate/internal/host/config"
	"github.com/regate/regate/internal/policy/engine"
	"github.com/regate/regate/internal/policy/pathrules"
	"github.com/regate/regate/internal/policy/tenants"
)

// siteRules are an actor's file rules, as they hold in one checkout.
type siteRules struct {
	top string
	// names is read without the built-in secret patterns.
	read, names, write *pathrules.Matcher
	hasOwn             bool
}

// rulesAt finds the nearest checkout above a place, because a worktree is also judged as its main checkout.
func (j *judge) rulesAt(binding tenants.Binding, place string) (*siteRules, error) {
	bound, key := j.folderOf(binding), ""
	if root := checkout.Root(place); root != bound && config.Holds(bound, root) {
		key = root[len(bound)+1:]
	}
	site := checkout.Locate(bound, key, j.tenant.BoundFolders())
	if j.instead != nil {
		matcher := pathrules.Compile(*j.instead, &site.Place)
		return &siteRules{top: site.Folder, read: matcher, names: matcher}, nil
	}
	type memoKey struct{ binding, site string }
	return engine.Memo(j.standing, memoKey{binding.Field(), site.Key()}, func() (*siteRules, error) {
		rules, err := RulesIn(j.tenant, j.standing, binding)
		return &siteRules{
			top: site.Folder, hasOwn: rules.HasOwn(),
			read:  pathrules.Compile(rules, &site.Place),
			names: pathrules.Compile(rules.Own(), &site.Place),
			write: pathrules.Compile(rules.ForWrites(), &site.Place),
		}, err
	})
}

// BindingOf prefers the actor's own binding, so that a file is judged as CodeGraph does, and then the innermost.
func BindingOf(t *tenants.Tenant, standing *engine.Standing, place string) (found tenants.Binding, isBound bool) {
	longest := 0
	for _, binding := range t.Bindings() {
		switch folder := t.Pin(binding.Path).Resolved; {
		case !config.Holds(folder, place):
		case isOwn(standing, binding):
			return binding, true
		case len(folder) > longest:
			found, longest = binding, len(folder)
		}
	}
	return found, longest > 0
}

func isOwn(standing *engine.Standing, binding tenants.Binding) bool {
	return binding.ProjectKey == standing.ProjectKey && binding.Path == standing.Path
}

// RulesIn adds a binding's policy to the actor's rules, which have only that of the binding that it is sent to.
func RulesIn(t *tenants.Tenant, standing *engine.Standing, binding tenants.Binding) (pathrules.Rules, error) {
	rules := standing.Files
	if isOwn(standing, binding) || t.Document == nil || t.Document.Projects[binding.ProjectKey].Policy == nil {
		return rules, nil
	}
	baseline, err := t.Baseline(binding)
	with := func(own, more []pathrules.List) []pathrules.List {
		isBroader := func(list pathrules.List) bool { return list.Scope != "project_binding" }
		return slices.Concat(own, slices.DeleteFunc(more, isBroader))
	}
	rules.Allow, rules.Deny = with(rules.Allow, baseline.Allow), with(rules.Deny, baseline.Deny)
	rules.Writable = with(rules.Writable, baseline.Writable)
	return rules, err
}

// nameOf is a place's path in the checkout, which itself is "".
func (r *siteRules) nameOf(place string) string { return strings.TrimPrefix(place[len(r.top):], "/") }

// hindersWriting returns the list that does not cover a file, or all of a folder.
func (r *siteRules) hindersWriting(name string) *pathrules.Hider {
	if name == "" { // no pattern names the top, so it is judged by a file that only a wildcard could list
		name = pathrules.AnyName
	}
	return r.write.Hides(name)
}

// A repository's history and its index could hold any of its files.
func isHistory(name string) bool {
	return strings.EqualFold(name, ".git") || strings.EqualFold(name, ".codegraph")
}

func isInHistory(path string) bool { return slices.ContainsFunc(strings.Split(path, "/"), isHistory) }

func whatIsAt(place string) string {
	info, err := os.Lstat(place)
	switch {
	case err != nil:
		return ""
	case info.IsDir():
		return engine.FoundFolder
	}
	return engine.FoundFile
}
