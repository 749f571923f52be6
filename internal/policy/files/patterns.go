package files

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/regate/regate/codegraph/checkout"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/engine"
	"github.com/regate/regate/internal/policy/pathrules"
	"github.com/regate/regate/internal/policy/tenants"
)

// Hold adds the fact that a call holds all the files of a checkout that the actor may read, as a view does.
// The folder is absolute, and has no links. Outside the company's bindings no pattern holds, so nothing is added.
func Hold(t *tenants.Tenant, facts *tenants.Facts, folder string) {
	if binding, isBound := BindingOf(t, facts.Standing, folder); isBound {
		path, _ := filepath.Rel(t.Pin(binding.Path).Resolved, folder) // both are absolute
		facts.Input.Checkout = &engine.Checkout{Binding: binding.ProjectKey, Path: path}
	}
}

// MatchPatterns adds which of the path patterns in the tool's policies match a file that the call touches.
// Where it cannot look, they all do.
func MatchPatterns(t *tenants.Tenant, facts *tenants.Facts) {
	facts.Input.TouchedPatterns = nil
	if facts.Tool == nil || len(facts.Tool.Paths) == 0 {
		return
	}
	s := &search{tenant: t, standing: facts.Standing, unmatched: slices.Clone(facts.Tool.Paths)}
	if held := facts.Input.Checkout; held != nil {
		for _, binding := range s.bindingsNamed(held.Binding) {
			s.inCheckout(binding, held.Path, facts.CheckoutState)
		}
	}
	for _, file := range facts.Input.Files {
		for _, binding := range s.bindingsNamed(file.Binding) {
			s.atFile(binding, file)
		}
	}
	for _, pattern := range facts.Tool.Paths {
		if !slices.Contains(s.unmatched, pattern) {
			facts.Input.TouchedPatterns = append(facts.Input.TouchedPatterns, pattern)
		}
	}
}

// search strikes off each pattern that it finds a file for. A pattern means what it does in deniedPaths.
type search struct {
	tenant    *tenants.Tenant
	standing  *engine.Standing
	unmatched []string
}

// bindingsNamed has several only for the key that all workspaces share.
func (s *search) bindingsNamed(key string) []tenants.Binding {
	return slices.DeleteFunc(s.tenant.Bindings(), func(b tenants.Binding) bool { return b.ProjectKey != key })
}

func (s *search) rules() pathrules.Rules {
	return pathrules.Rules{Deny: []pathrules.List{{Patterns: s.unmatched}}}
}

func (s *search) strike(by *pathrules.Hider) {
	s.unmatched = slices.DeleteFunc(slices.Clone(s.unmatched), func(p string) bool { return p == by.Pattern })
}

func (s *search) atFile(binding tenants.Binding, file engine.File) {
	if file.AnyFile || isInHistory(file.Path) { // another branch or an earlier commit could hold any file
		s.unmatched = nil
	}
	place := filepath.Join(s.tenant.Pin(binding.Path).Resolved, file.Path)
	for len(s.unmatched) > 0 {
		found, err := s.firstAt(binding, place, file.Access)
		switch {
		case err != nil || found.Unchecked:
			s.unmatched = nil
		case found.HoldsHiddenBy == nil:
			return
		default:
			s.strike(found.HoldsHiddenBy)
		}
	}
}

// firstAt looks at a place as if the patterns hid what they match.
func (s *search) firstAt(binding tenants.Binding, place string, access company.FileAccess) (engine.Obstacle, error) {
	j := &judge{Finder: Finder{Binders: noBinders}, tenant: s.tenant, standing: s.standing, instead: new(s.rules())}
	rules, err := j.rulesAt(binding, place)
	if err != nil {
		return isClear, err
	}
	by := rules.read.Denies(rules.nameOf(place))
	if by != nil || access == company.ListFolder || whatIsAt(place) != engine.FoundFolder {
		return engine.Obstacle{HoldsHiddenBy: by}, nil
	}
	return walk{j, binding, access, map[string]bool{}}.below(rules, place)
}

// finding is what a checkout lacked when it was in some state.
type finding struct {
	state     string
	unmatched []string
}

func (s *search) inCheckout(binding tenants.Binding, path string, stateOf func() string) {
	bound := s.tenant.Pin(binding.Path).Resolved
	if isOthers := binding.ProjectKey == s.standing.ProjectKey && !isOwn(s.standing, binding); isOthers {
		return
	}
	if path == "." {
		path = ""
	}
	site := checkout.Locate(bound, path, s.tenant.BoundFolders())
	type key struct{ binding, site, patterns string }
	last, _ := engine.Memo(s.standing, key{binding.Field(), site.Key(), strings.Join(s.unmatched, "\n")},
		func() (*atomic.Pointer[finding], error) { return new(atomic.Pointer[finding]), nil })
	var state string
	if stateOf != nil {
		state = stateOf()
	}
	if known := last.Load(); known != nil && state != "" && known.state == state {
		s.unmatched = known.unmatched
		return
	}
	if err := s.walkCheckout(binding, site); err != nil {
		s.unmatched = nil
		return
	}
	last.Store(&finding{state, s.unmatched})
}

func (s *search) walkCheckout(binding tenants.Binding, site checkout.Site) error {
	readable, err := RulesIn(s.tenant, s.standing, binding)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	sought := pathrules.Compile(s.rules(), &site.Place)
	err = site.Walk(ctx, pathrules.Compile(readable, &site.Place), func(entry checkout.Entry) {
		for by := sought.Denies(entry.Path); by != nil && !entry.Ignored; by = sought.Denies(entry.Path) {
			s.strike(by)
			sought = pathrules.Compile(s.rules(), &site.Place)
		}
		if len(s.unmatched) == 0 {
			stop()
		}
	})
	if len(s.unmatched) == 0 {
		return nil
	}
	return err
}
