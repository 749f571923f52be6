package console

import (
	"cmp"
	"slices"
	"strings"

	"github.com/regate/regate/codegraph"
	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/manage/admin"
	"github.com/regate/regate/internal/policy/company"
)

const shownFiles = 100

var repositoryActions = actions{
	"bind": change(administer, func(v *visit) error {
		return v.Governance.Bind(v.ctx, v.in, v.Get("key"), v.Get("path"), v.Get("default") == "yes")
	}, "The folder is bound.").askingIf(anyoneMoves),
	"default": change(administer, func(v *visit) error {
		return v.Governance.MakeDefault(v.ctx, v.in, v.Get("binding"))
	}, "Agents that nothing assigns now use this binding.").askingIf(anyoneMoves),
	"unbind": change(administer, func(v *visit) error {
		return v.Governance.Unbind(v.ctx, v.in, v.Get("binding"))
	}, "The folder is unbound.").askingIf(always),
	"roots": change(administer, saveRoots, "The roots are saved."),
	// A build gets no banner. Its row says how it goes, and keeps up with it.
	"index":   change(administer, func(v *visit) error { return v.index(false) }, ""),
	"rebuild": change(administer, func(v *visit) error { return v.index(true) }, ""),
}

// ownSettings are the layer that the visitor writes.
func (v *visit) ownSettings() company.Settings {
	if v.Caller.Role == identity.Operator {
		return v.in.Company.Settings.Operator
	}
	return v.in.Company.Settings.Company
}

func saveRoots(v *visit) error {
	layer := v.ownSettings()
	layer.AllowedProjectRoots = nil
	for line := range strings.Lines(v.Get("roots")) {
		if root := strings.TrimSpace(line); root != "" {
			layer.AllowedProjectRoots = append(layer.AllowedProjectRoots, root)
		}
	}
	return discard(v.Governance.SetSettings(v.ctx, v.in, layer, false))
}

func (v *visit) index(rebuild bool) error {
	return discard(v.Repositories.Index(v.ctx, v.in, admin.IndexRequest{
		ProjectKey:    v.Get("binding"),
		ProjectID:     v.Get("workspace"),
		RepositoryKey: new(v.r.Form.Get("checkout")),
		Rebuild:       rebuild,
		Wait:          new(false),
	}))
}

type repositories struct {
	Repositories paged[admin.Repository]
	Default      string
	Indexing     bool
	Checkouts    []option
	// Roots are those that hold, and OwnRoots those of the visitor's layer.
	Roots, OwnRoots []string
	// Chosen is the checkout whose Skipped files are listed.
	Chosen  *admin.Repository
	Skipped paged[codegraph.File]

	Visibility *admin.Visibility
	Visible    paged[string]
	Hidden     paged[codegraph.File]
}

// Place tells a checkout from the others in an address.
func (repositories) Place(r admin.Repository) string {
	return strings.Join([]string{r.ProjectKey, r.ProjectID, r.RepositoryKey}, "/")
}

func showRepositories(v *visit) (any, error) {
	t := v.in.Company
	all, err := v.Repositories.List(t)
	settings, settingsErr := t.EffectiveSettings()
	if err := cmp.Or(err, settingsErr); err != nil {
		return nil, err
	}
	data := repositories{
		Repositories: pageOf(v, "page", all, 50),
		Indexing:     slices.ContainsFunc(all, func(r admin.Repository) bool { return r.State == codegraph.Indexing }),
		Roots:        settings.AllowedProjectRoots, OwnRoots: v.ownSettings().AllowedProjectRoots,
	}
	if t.Document != nil && t.Document.DefaultProjectKey != nil {
		data.Default = *t.Document.DefaultProjectKey
	}
	for _, r := range all {
		if r.RepositoryKey != "" {
			data.Checkouts = append(data.Checkouts, option{Value: r.RepositoryKey})
		}
		if data.Place(r) == v.Get("skipped") {
			data.Chosen = &r
		}
	}
	if err := cmp.Or(data.listSkipped(v), data.listFiles(v)); err != nil {
		v.fail(err)
	}
	return data, nil
}

func (data *repositories) listSkipped(v *visit) error {
	if data.Chosen == nil {
		return nil
	}
	files, err := v.Repositories.Skipped(v.ctx, v.in.Company, *data.Chosen)
	data.Skipped = pageOf(v, "skips", files, shownFiles)
	return err
}

func (data *repositories) listFiles(v *visit) error {
	if v.Get("agent") == "" {
		return nil
	}
	actor, err := v.actor()
	if err != nil {
		return err
	}
	visibility, err := v.Previews.Visibility(v.ctx, v.in.Company, actor, v.Get("repository"))
	if err != nil {
		return err
	}
	pathOf := func(f codegraph.File) string { return f.Path }
	data.Visibility = visibility
	data.Visible = pageOf(v, "visible", matching(visibility.Visible, v.Get("files"), itself), shownFiles)
	data.Hidden = pageOf(v, "hidden", matching(visibility.Hidden, v.Get("files"), pathOf), shownFiles)
	return nil
}
