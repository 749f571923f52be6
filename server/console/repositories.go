package console

import (
	"cmp"
	"maps"
	"slices"

	"github.com/regate/regate/codegraph"
	"github.com/regate/regate/internal/manage/admin"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/wire/refusal"
	"github.com/regate/regate/internal/wire/strict"
)

const shownFiles, suggestedAgents = 100, 200

// A build gets no banner. Its row says how it goes, and keeps up with it.
var repositoryActions = actions{
	"bind":    change(administer, bindRepository, "The folder is bound.").askingIf(anyoneMoves),
	"index":   change(administer, func(v *visit) error { return v.index(false) }, ""),
	"rebuild": change(administer, func(v *visit) error { return v.index(true) }, ""),
}

func bindRepository(v *visit) error {
	current := admin.GovernanceOf(v.in.Company)
	key := v.Get("key")
	document := *cmp.Or(current.Document, &company.Governance{Enabled: new(true)})
	if _, taken := document.Projects[key]; taken {
		const message = "the name %s is bound already; choose another, or change that binding in Governance"
		return refusal.New(refusal.Conflict, message, strict.Quote(key))
	}
	document.Projects = maps.Collect(maps.All(document.Projects)) // a copy that is never nil
	document.Projects[key] = company.ProjectBinding{Path: v.Get("path")}
	if v.Get("default") == "yes" {
		document.DefaultProjectKey = &key
	}
	if err := document.Validate(); err != nil {
		return err
	}
	return discard(v.Governance.Set(v.ctx, v.in, &document, current.ETag))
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
	Indexing     bool
	Agents       []option
	Visibility   *admin.Visibility
	Visible      paged[string]
	Hidden       paged[codegraph.File]
}

func showRepositories(v *visit) (any, error) {
	all, err := v.Repositories.List(v.in.Company)
	agents, agentsErr := v.agentOptions()
	data := repositories{
		Repositories: pageOf(v, "page", all, 50), Agents: agents,
		Indexing: slices.ContainsFunc(all, func(r admin.Repository) bool { return r.State == codegraph.Indexing }),
	}
	if err := cmp.Or(err, agentsErr); err != nil || v.Get("agent") == "" {
		return data, err
	}
	actor, err := v.actor()
	if err != nil {
		v.fail(err)
		return data, nil
	}
	if data.Visibility, err = v.Previews.Visibility(v.ctx, v.in.Company, actor, v.Get("repository")); err != nil {
		v.fail(err)
		return data, nil
	}
	data.Visible = pageOf(v, "visible", matching(data.Visibility.Visible, v.Get("files"), itself), shownFiles)
	pathOf := func(f codegraph.File) string { return f.Path }
	data.Hidden = pageOf(v, "hidden", matching(data.Visibility.Hidden, v.Get("files"), pathOf), shownFiles)
	return data, nil
}

func (v *visit) agentOptions() (options []option, err error) {
	ids, err := v.Agents.IDs(v.ctx, v.in)
	for _, id := range atMost(suggestedAgents, ids) {
		options = append(options, option{Value: id})
	}
	return options, err
}
