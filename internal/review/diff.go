package review

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/errgroup"

	"github.com/regate/regate/codegraph"
	"github.com/regate/regate/internal/governance"
	"github.com/regate/regate/internal/tenants"
)

// Unlisted stands for every agent, or every project, that neither document names.
const Unlisted = ""

const shownFiles = 20

// Diff is who gains and loses what.
type Diff struct {
	Widens  bool     `json:"widens"`
	Changes []Change `json:"changes"`
}

// Change holds for each of its agents in each of its projects.
type Change struct {
	Agents   []string `json:"agents"`
	Projects []string `json:"projects"`
	Widens   bool     `json:"widens"`
	Gains    Access   `json:"gains"`
	Loses    Access   `json:"loses"`
}

// Access is what one side has, and the other lacks.
type Access struct {
	Tools      []string `json:"tools,omitempty"`
	Repository string   `json:"repository,omitempty"`
	// Paths are the patterns under which files open up, whether or not any exists yet.
	Paths     []string `json:"paths,omitempty"`
	Files     []string `json:"files,omitempty"` // the first few
	FileCount int      `json:"fileCount,omitzero"`
}

// IsEmpty reports whether there is no difference this way.
func (a Access) IsEmpty() bool {
	return len(a.Tools)+len(a.Repository)+len(a.Paths)+a.FileCount == 0
}

type differ struct {
	before, after *tenants.Tenant
	trees         trees
	paths         sync.Map // a function that returns the Access, for each pair of views
}

// Compare asks the policy about every agent in every project, under both documents.
func Compare(ctx context.Context, before, after *tenants.Tenant) (Diff, error) {
	d := &differ{before: before, after: after}
	agents, projects := d.agentClasses(), d.projectClasses()
	rows := make([][]Change, len(agents))
	work, ctx := errgroup.WithContext(ctx)
	work.SetLimit(runtime.GOMAXPROCS(0))
	for i, class := range agents {
		work.Go(func() (err error) {
			rows[i], err = d.changesOf(ctx, class, projects)
			return err
		})
	}
	if err := work.Wait(); err != nil {
		return Diff{}, err
	}
	changes := join(slices.Concat(rows...), func(c *Change) *[]string { return &c.Agents })
	return Diff{slices.ContainsFunc(changes, func(c Change) bool { return c.Widens }), changes}, nil
}

func (d *differ) changesOf(ctx context.Context, agents []string, projects [][]string) (changes []Change, err error) {
	for _, class := range projects {
		old, oldErr := d.before.Scope(agents[0], class[0])
		next, nextErr := d.after.Scope(agents[0], class[0])
		if err := cmp.Or(oldErr, nextErr, ctx.Err()); err != nil {
			return nil, err
		}
		a, b := side{d.before, old}, side{d.after, next}
		change := Change{Agents: agents, Projects: class, Gains: d.beyond(ctx, a, b), Loses: d.beyond(ctx, b, a)}
		if change.Widens = !change.Gains.IsEmpty(); change.Widens || !change.Loses.IsEmpty() {
			changes = append(changes, change)
		}
	}
	return join(changes, func(c *Change) *[]string { return &c.Projects }), nil
}

type side struct {
	*tenants.Tenant
	scope *tenants.Scope
}

func (s side) folder() string {
	if len(s.scope.EffectiveTools) == 0 {
		return ""
	}
	return s.Pin(s.scope.Path).Resolved
}

// beyond is what b has and a lacks.
func (d *differ) beyond(ctx context.Context, a, b side) Access {
	tools := without(b.scope.EffectiveTools, a.scope.EffectiveTools)
	switch b.folder() {
	case "":
		return Access{}
	case a.folder():
	default:
		return Access{Tools: tools, Repository: b.scope.ProjectKey}
	}
	from, to := a.Target(a.folder(), "", a.scope.Files), b.Target(b.folder(), "", b.scope.Files)
	entry, _ := d.paths.LoadOrStore([2]string{from.ID(), to.ID()}, sync.OnceValue(func() Access {
		access := Access{Paths: from.Matcher().LoosenedIn(to.Matcher())}
		for _, target := range targets(b.Tenant, b.scope.Path, b.scope.Files) {
			key := strings.TrimPrefix(strings.TrimPrefix(target.Checkout(), b.folder()), "/")
			d.addFiles(ctx, &access, key, a.Target(a.folder(), key, a.scope.Files), target)
		}
		return access
	}))
	compute, _ := entry.(func() Access)
	access := compute()
	access.Tools = tools
	return access
}

func (d *differ) addFiles(ctx context.Context, access *Access, key string, from, to *codegraph.Target) {
	if from.ID() == to.ID() {
		return
	}
	hidden, shown := from.Matcher(), to.Matcher()
	for _, file := range d.trees.of(ctx, to) {
		if hidden.Hides(file) != nil && shown.Hides(file) == nil {
			if access.FileCount++; access.FileCount <= shownFiles {
				access.Files = append(access.Files, path.Join(key, file))
			}
		}
	}
}

// agentClasses groups the agents that both documents treat alike, so that one answers for all.
func (d *differ) agentClasses() [][]string {
	traits := map[string]string{Unlisted: "unlisted"}
	for i, t := range []*tenants.Tenant{d.before, d.after} {
		for id := range t.Suspended {
			traits[id] += "suspended"
		}
		if t.Document == nil {
			continue
		}
		for id, entry := range t.Document.Agents {
			traits[id] += fmt.Sprint(i, encode(entry))
		}
		for name, group := range governance.InOrder(t.Document.Groups) {
			for _, id := range group.Members {
				traits[id] += fmt.Sprintf("%d%q", i, name)
			}
		}
	}
	return classes(traits)
}

func (d *differ) projectClasses() [][]string {
	traits := map[string]string{Unlisted: "unlisted"}
	for i, t := range []*tenants.Tenant{d.before, d.after} {
		for _, binding := range t.Bindings() {
			if binding.ProjectID != "" {
				traits[binding.ProjectID] += binding.Path
			}
		}
		if t.Document != nil {
			for id, entry := range t.Document.ByProject {
				traits[id] += fmt.Sprint(i, encode(entry))
			}
		}
	}
	return classes(traits)
}

func classes(traits map[string]string) [][]string {
	alike := map[string][]string{}
	for id, trait := range governance.InOrder(traits) {
		alike[trait] = append(alike[trait], id)
	}
	return slices.SortedFunc(maps.Values(alike), slices.Compare)
}

// join merges the changes that differ only in one list.
func join(changes []Change, list func(*Change) *[]string) (joined []Change) {
	places := map[string]int{}
	for _, change := range changes {
		names := *list(&change)
		*list(&change) = nil
		key := encode(change)
		if _, seen := places[key]; !seen {
			places[key], joined = len(joined), append(joined, change)
		}
		all := list(&joined[places[key]])
		*all = append(*all, names...)
	}
	for i := range joined {
		slices.Sort(*list(&joined[i]))
	}
	return joined
}

func encode(value any) string {
	encoded, _ := json.Marshal(value, jsontext.AllowInvalidUTF8(true)) // plain data always encodes
	return string(encoded)
}
