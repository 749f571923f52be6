package admin

import (
	"context"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/engine"
	"github.com/regate/regate/internal/policy/tenants"
)

// SetSettings replaces the caller's own layer, and returns the settings that then hold.
// Without force, it shuts out no folder that is bound.
func (s *Governance) SetSettings(
	ctx context.Context, in Request, layer company.Settings, force bool,
) (engine.Settings, error) {
	if err := layer.Validate(); err != nil {
		return engine.Settings{}, err
	}
	after, err := s.change(ctx, in, func(t *tenants.Tenant, edit *tenants.Edit) error {
		proposed, kind := t.Stored, company.CompanySettingsKind
		if in.By.Role == identity.Operator {
			oldRoots := t.Settings.Operator.AllowedProjectRoots
			layer.AllowedProjectRoots = keepOrResolve(layer.AllowedProjectRoots, oldRoots)
			proposed.Settings.Operator, kind = layer, company.OperatorSettingsKind
		} else {
			proposed.Settings.Company = layer
		}
		isSwitchedOff := layer.Enabled != nil && !*layer.Enabled
		if !force && !isSwitchedOff {
			if err := checkBindingsKept(t, t.With(proposed)); err != nil {
				return err
			}
		}
		putSettings(t, edit, kind, layer)
		return repin(in.By, t.With(proposed), edit)
	})
	if err != nil {
		return engine.Settings{}, err
	}
	return after.EffectiveSettings()
}

func putSettings(t *tenants.Tenant, edit *tenants.Edit, kind string, layer company.Settings) {
	edit.Put(kind, layer)
	edit.Record("settings.updated", "", map[string]any{
		"version": t.Version + 1, "document": kind, "enabled": layer.Enabled, "autoIndex": layer.AutoIndex,
		"roots": len(layer.AllowedProjectRoots), "workspaces": slices.Sorted(maps.Keys(layer.Workspaces)),
	})
}

// keepOrResolve follows the symlinks of new roots only: the company may since have made an old one a symlink.
func keepOrResolve(roots, known []string) []string {
	resolved := tenants.ResolveAll(roots)
	for i, root := range roots {
		if slices.Contains(known, root) {
			resolved[i] = root
		}
	}
	return resolved
}

// MirrorSettings makes the company's layer what Paperclip has, and says why each workspace that it
// left out cannot be bound. One bad folder must not keep a company from being switched off.
func (s *Governance) MirrorSettings(
	ctx context.Context, in Request, layer company.Settings,
) (refused map[string]string, err error) {
	if refused, err = unbindableWorkspaces(in.Company, layer); err != nil {
		return nil, err
	}
	layer.Workspaces = workspacesWithout(layer.Workspaces, refused)
	// The plugin repeats itself, and each write is a version.
	if !reflect.DeepEqual(layer, in.Company.Settings.Company) {
		_, err = s.SetSettings(ctx, in, layer, true)
	}
	return refused, err
}

// unbindableWorkspaces gives the causes by project. It leaves the paths out: the answer is shown on a page.
func unbindableWorkspaces(t *tenants.Tenant, layer company.Settings) (map[string]string, error) {
	refused := map[string]string{}
	for project, path := range layer.Workspaces {
		if !filepath.IsAbs(path) || strings.ContainsRune(path, 0) {
			refused[project] = "must be an absolute path"
		}
	}
	layer.Workspaces = workspacesWithout(layer.Workspaces, refused)
	_, problems, err := underLayer(t, layer).Repin(true)
	for _, problem := range problems {
		if layer.Workspaces[problem.ProjectID] == problem.Path {
			refused[problem.ProjectID] = problem.Cause
		}
	}
	return refused, err
}

// underLayer returns the company with its own settings replaced.
// It leaves out the stored tools, which affect no setting or folder.
func underLayer(t *tenants.Tenant, layer company.Settings) *tenants.Tenant {
	stored := t.Stored
	stored.Settings.Company, stored.Toolset = layer, company.Toolset{}
	return t.With(stored)
}

func workspacesWithout(workspaces, refused map[string]string) map[string]string {
	kept := maps.Collect(maps.All(workspaces))
	maps.DeleteFunc(kept, func(project, _ string) bool { return refused[project] != "" })
	return kept
}
