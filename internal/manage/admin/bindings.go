package admin

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/regate/regate/codegraph"
	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/tenants"
	"github.com/regate/regate/internal/source/code"
	"github.com/regate/regate/internal/wire/refusal"
	"github.com/regate/regate/internal/wire/strict"
)

// LacksRoot reports whether a folder was refused only because no root holds it.
func LacksRoot(message string) bool { return strings.Contains(message, "allowedProjectRoots") }

// RootsWith adds a root. A first one would shut out the folders that are bound already, so those come with it.
func RootsWith(roots []string, root string, bound []string) (all []string) {
	if len(roots) == 0 {
		roots = bound
	}
	for _, one := range append(slices.Clone(roots), root) {
		if !slices.Contains(all, one) {
			all = append(all, one)
		}
	}
	return all
}

// Bind adds a binding. For the operator, it also adds the folder as a root if it needs one.
func (s *Governance) Bind(ctx context.Context, in Request, key, path string, isDefault bool) error {
	return s.changeDocument(ctx, in, func(document *company.Governance) error {
		if hasKey(document.Projects, key) {
			return taken("the binding", key)
		}
		document.Projects[key] = company.ProjectBinding{Path: path}
		if isDefault {
			document.DefaultProjectKey = &key
		}
		return nil
	})
}

// MakeDefault sends the agents that nothing assigns to a binding.
func (s *Governance) MakeDefault(ctx context.Context, in Request, key string) error {
	return s.changeDocument(ctx, in, func(document *company.Governance) error {
		document.DefaultProjectKey = &key
		return nil
	})
}

// Unbind removes a binding, and each assignment to it.
func (s *Governance) Unbind(ctx context.Context, in Request, key string) error {
	return s.changeDocument(ctx, in, func(document *company.Governance) error {
		if !hasKey(document.Projects, key) {
			return refusal.New(refusal.NotFound, "there is no binding %s", strict.Quote(key))
		}
		delete(document.Projects, key)
		names := func(assigned *string) bool { return assigned != nil && *assigned == key }
		if names(document.DefaultProjectKey) {
			document.DefaultProjectKey = nil
		}
		document.Agents, document.ByProject = maps.Clone(document.Agents), maps.Clone(document.ByProject)
		for _, overrides := range []map[string]company.Override{document.Agents, document.ByProject} {
			for name, override := range overrides {
				if names(override.ProjectKey) {
					override.ProjectKey = nil
					overrides[name] = override
				}
			}
		}
		return nil
	})
}

// changeDocument lets change edit a shallow copy of the document, with bindings of its own.
func (s *Governance) changeDocument(ctx context.Context, in Request, change func(*company.Governance) error) error {
	_, err := s.change(ctx, in, func(t *tenants.Tenant, edit *tenants.Edit) (err error) {
		document := *cmp.Or(t.Document, &company.Governance{Enabled: new(true)})
		document.Projects = maps.Collect(maps.All(document.Projects))
		if err := cmp.Or(mayReplace(t, ""), change(&document), document.Validate()); err != nil {
			return err
		}
		if in.By.Role == identity.Operator {
			if t, err = addLackingRoots(t, edit, &document); err != nil {
				return err
			}
		}
		return putDocument(in, t, edit, &document)
	})
	return err
}

func addLackingRoots(t *tenants.Tenant, edit *tenants.Edit, document *company.Governance) (*tenants.Tenant, error) {
	proposed := t.Stored
	proposed.Governance = document
	_, problems, err := t.With(proposed).Repin(false)
	for _, problem := range problems {
		if LacksRoot(problem.Cause) {
			stored, layer := t.Stored, t.Settings.Operator
			root := tenants.Resolve(problem.Path)
			layer.AllowedProjectRoots = RootsWith(layer.AllowedProjectRoots, root, t.BoundFolders())
			putSettings(t, edit, company.OperatorSettingsKind, layer)
			stored.Settings.Operator = layer
			t = t.With(stored)
		}
	}
	return t, err
}

// checkBindingsKept refuses settings under which a folder that answers now would no longer.
func checkBindingsKept(before, after *tenants.Tenant) error {
	var broken []string
	for _, binding := range after.Bindings() {
		worked, _, beforeErr := before.Folder(binding.Path)
		_, facts, afterErr := after.Folder(binding.Path)
		if err := cmp.Or(beforeErr, afterErr); err != nil {
			return err
		}
		if worked != "" && facts.Problem != "" && slices.Contains(before.Bindings(), binding) {
			broken = append(broken, strict.Quote(cmp.Or(binding.ProjectID, binding.ProjectKey))+" at "+binding.Path)
		}
	}
	if broken == nil {
		return nil
	}
	const message = "allowedProjectRoots: the binding %s would be shut out, so nothing was saved; " +
		"keep a root that holds it, or unbind it first (`regate settings set --force` overrides this)"
	return refusal.New(refusal.Conflict, message, strings.Join(broken, ", "))
}

// Skipped lists the files of a checkout that no agent is served, whatever the rules.
func (s *Repositories) Skipped(ctx context.Context, t *tenants.Tenant, r Repository) ([]codegraph.File, error) {
	rules, err := t.Baseline(r.Binding)
	if err != nil || r.State == PathInvalid {
		return nil, err
	}
	files, err := s.codeGraph.Survey(ctx, code.Target(t, r.folder, r.RepositoryKey, rules), "")
	return slices.DeleteFunc(files, func(file codegraph.File) bool { return file.Skipped == "" }), err
}
