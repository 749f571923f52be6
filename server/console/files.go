package console

import (
	"cmp"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/regate/regate/internal/manage/admin"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/tenants"
	"github.com/regate/regate/internal/wire/refusal"
	"github.com/regate/regate/internal/wire/strict"
)

type fileTree struct {
	*admin.Tree
	Bindings []tenants.Binding
	Binding  tenants.Binding
	// Path is "" for the top. Trail has each folder that leads to it, and then itself.
	Path  string
	Trail []option

	Page      paged[fs.DirEntry]
	Rows      []treeRow
	IsCounted bool
	Audiences paged[admin.Audience]
	Uses      paged[*fileUse]
	// Policies are the names of those that may still stop a call for the files that it touches.
	Policies []string
}

type treeRow struct {
	Name, Path       string
	IsFolder, IsLink bool
	Readers, Writers int
}

// fileUse is what one agent did by one road. Its Read is the latest.
type fileUse struct {
	admin.Read
	Paths []string
}

func showFiles(v *visit) (any, error) {
	t := v.in.Company
	data := &fileTree{Bindings: t.Bindings(), Path: path.Clean("/" + v.r.Form.Get("path"))[1:]}
	at := slices.IndexFunc(data.Bindings, func(b tenants.Binding) bool {
		return v.Get("binding") == "" || b.ProjectKey == v.Get("binding") && b.ProjectID == v.Get("workspace")
	})
	if at < 0 && v.Get("binding") != "" {
		return nil, refusal.New(refusal.NotFound, "there is no binding %s", strict.Quote(v.Get("binding")))
	} else if at < 0 {
		return data, nil
	}
	data.Binding = data.Bindings[at]
	for rest := data.Path; rest != "" && rest != "."; rest = path.Dir(rest) {
		data.Trail = slices.Insert(data.Trail, 0, option{rest, path.Base(rest)})
	}
	for _, policy := range t.Tools().AllPolicies() {
		isInForce := *policy.Enabled && !policy.Observes() && policy.PolicyType != company.Label
		if isInForce && len(policy.Conditions.Paths) > 0 {
			data.Policies = append(data.Policies, policy.Name)
		}
	}
	if err := data.judge(v); err != nil {
		v.fail(err)
		data.Tree = nil
		return data, nil
	}
	return data, data.findUses(v)
}

func (data *fileTree) judge(v *visit) error {
	agents, err := v.agents()
	if err != nil {
		return err
	}
	agents = matching(slices.Clone(agents), v.Get("agents"), itself)
	if data.Tree, err = v.Previews.Tree(v.ctx, v.in.Company, data.Binding, cmp.Or(data.Path, "."), agents); err != nil {
		return err
	}
	data.Page = pageOf(v, "page", data.Entries, 25)
	data.IsCounted = data.CanCount(len(data.Page.Items))
	for _, entry := range data.Page.Items {
		row := treeRow{
			Name: entry.Name(), Path: path.Join(data.Path, entry.Name()),
			IsFolder: entry.IsDir(), IsLink: entry.Type() == fs.ModeSymlink,
		}
		if data.IsCounted {
			if row.Readers, row.Writers, err = data.Count(entry.Name()); err != nil {
				return err
			}
		}
		data.Rows = append(data.Rows, row)
	}
	audiences, err := data.Tree.Audiences()
	data.Audiences = pageOf(v, "audiences", audiences, 20)
	return err
}

func (data *fileTree) findUses(v *visit) error {
	filter, err := v.stretch()
	if err != nil {
		return err
	}
	reads, err := v.Records.Reads(v.ctx, filter, data.Path)
	var uses []*fileUse
	byRoad := map[admin.Reading]*fileUse{}
	for _, read := range reads {
		if read.ProjectKey != data.Binding.ProjectKey {
			continue
		}
		key := admin.Reading{AgentID: read.AgentID, Road: read.Road, Access: read.Access}
		if byRoad[key] == nil {
			byRoad[key] = &fileUse{}
			uses = append(uses, byRoad[key])
		}
		use := byRoad[key]
		if read.LastAt.After(use.LastAt) {
			use.Read = *read
		}
		use.Paths = append(use.Paths, strings.TrimPrefix(read.RepositoryKey+"/"+read.File, "/"))
	}
	uses = matching(uses, v.Get("agents"), func(use *fileUse) string { return use.AgentID })
	slices.SortStableFunc(uses, func(a, b *fileUse) int { return b.LastAt.Compare(a.LastAt) })
	data.Uses = pageOf(v, "uses", uses, 20)
	return err
}

// At is the address of another place in the binding, whose lists start at their first page.
func (v *visit) At(place string) string {
	return v.With("path", place, "page", "", "audiences", "", "uses", "")
}
