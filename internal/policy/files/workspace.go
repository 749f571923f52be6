package files

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/regate/regate/codegraph/checkout"
	"github.com/regate/regate/internal/host/config"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/engine"
	"github.com/regate/regate/internal/policy/hosts"
	"github.com/regate/regate/internal/policy/pathrules"
	"github.com/regate/regate/internal/policy/tenants"
)

// Workspace is what a run may copy of a checkout.
type Workspace struct {
	Checkout string          `json:"checkout"`
	Rules    pathrules.Rules `json:"rules"`
	Place    pathrules.Place `json:"place"`
	// Binding is the one whose rules those are, and Path leads from its top to the checkout.
	Binding tenants.Binding `json:"binding"`
	Path    string          `json:"path"`
}

// WorkspaceAt describes the checkout that holds a folder, which has no links. It is nil outside the company's
// bindings, and between the checkouts of a binding that has several.
func WorkspaceAt(t *tenants.Tenant, standing *engine.Standing, folder string) (*Workspace, error) {
	binding, isBound := BindingOf(t, standing, folder)
	if !isBound {
		return nil, nil
	}
	bound, _, err := t.Folder(binding.Path)
	if bound == "" {
		return nil, err
	}
	w := &Workspace{Checkout: bound, Binding: binding}
	if root := checkout.Root(folder); root != bound && config.Holds(bound, root) {
		w.Checkout, w.Path = root, root[len(bound)+1:]
	} else if checkout.Repositories(bound)[0] != "" {
		return nil, nil
	}
	w.Place = checkout.Locate(bound, w.Path, t.BoundFolders()).Place
	if w.Rules, err = RulesIn(t, standing, binding); err != nil {
		return nil, err
	}
	w.leaveOutInnerBindings(t, standing)
	return w, nil
}

// leaveOutInnerBindings hides each folder in the checkout that another binding's rules would judge.
func (w *Workspace) leaveOutInnerBindings(t *tenants.Tenant, standing *engine.Standing) {
	for _, inner := range t.Bindings() {
		folder := t.Pin(inner.Path).Resolved
		judging, _ := BindingOf(t, standing, folder)
		if folder != w.Checkout && config.Holds(w.Checkout, folder) && judging != w.Binding {
			pattern := "/" + pathrules.Literal(filepath.Join(w.Path, folder[len(w.Checkout)+1:]))
			left := pathrules.List{Scope: "project_binding", Rule: inner.Field(), Patterns: []string{pattern}}
			w.Rules.Deny = append(slices.Clip(w.Rules.Deny), left)
		}
	}
}

// RemoteHosts are those from which a checkout in a binding could be cloned.
func RemoteHosts(binding tenants.Binding, folder string) (found []string) {
	if binding.Remote != "" {
		found = append(found, "github.com")
	}
	for _, written := range checkout.RemoteHosts(folder) {
		if host, err := hosts.Plain(written); err == nil {
			found = append(found, host)
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}

// Matcher judges the checkout's files.
func (w *Workspace) Matcher() *pathrules.Matcher { return pathrules.Compile(w.Rules, &w.Place) }

// TouchInWorkspace is Touch for a run, which has a copy of one checkout and nothing else of a binding. The copy's
// links and folders are its own, and hold no hidden file, so a path is judged by its name.
func (f Finder) TouchInWorkspace(t *tenants.Tenant, facts *tenants.Facts, top, workdir string, all []Mention) error {
	j := &judge{Finder: f, tenant: t, standing: facts.Standing}
	for _, mention := range all {
		place := filepath.Clean(mention.Path)
		if !filepath.IsAbs(place) && !mention.IsGuess {
			place = filepath.Join(workdir, place)
		}
		binding, isBound := BindingOf(t, facts.Standing, place)
		if !isBound || !config.Holds(top, place) || len(facts.Input.Files) > mostTouched {
			continue
		}
		file, err := j.inWorkspace(binding, place, mention.Access)
		if err != nil {
			return err
		}
		facts.Input.Files = append(facts.Input.Files, file)
	}
	refuseTooMany(facts)
	return nil
}

func (j *judge) inWorkspace(binding tenants.Binding, place string, access company.FileAccess) (engine.File, error) {
	if access == company.WriteFiles { // which will be a write to the checkout itself
		return j.inBinding(binding, place, access)
	}
	file, err := j.inBinding(binding, place, company.ListFolder)
	file.Access, file.Obstacle = access, isClear
	return file, err
}

// IsNeutral reports whether a place neither lies in a binding or the data folder, nor holds one.
func (f Finder) IsNeutral(ctx context.Context, place string) (bool, error) {
	binders, err := f.Binders(ctx)
	isBound := binders.OthersAbove(place, "") || binders.OthersBelow(place, "")
	return err == nil && !isBound && !config.Holds(f.DataDir, place) && !config.Holds(place, f.DataDir), err
}
