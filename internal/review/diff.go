package review

import (
	"cmp"
	"context"
	"path"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/errgroup"

	"github.com/regate/regate/codegraph"
	"github.com/regate/regate/internal/tenants"
)

// Unlisted stands for every agent, or every project, that neither document names.
const Unlisted = ""

const shownFiles = 20

// Diff is who gains and loses what.
type Diff struct {
	Widens  bool     `json:"widens"`
	Changes []Change `json:"changes"`
	// Objects are the connections and policies that differ. Whom they bear on depends on each call.
	Objects []ObjectChange `json:"objects"`
}

// Change holds for each of its agents in each of its projects.
type Change struct {
	// Agents also names, as jwt-group:NAME, those whom only a JWT puts in a group.
	Agents []string `json:"agents"`
	// Projects also names routines and issues, as routine:ID and issue:ID, where profiles are bound to them.
	Projects []string `json:"projects"`
	Widens   bool     `json:"widens"`
	Gains    Access   `json:"gains"`
	Loses    Access   `json:"loses"`
}

// Access is what one side has, and the other lacks.
type Access struct {
	Tools []string `json:"tools,omitempty"`
	// Unattended are tools that can be called without approval.
	Unattended []string `json:"withoutApproval,omitempty"`
	Repository string   `json:"repository,omitempty"`
	// Paths are the patterns under which files open up, whether or not any exists yet.
	Paths     []string `json:"paths,omitempty"`
	Files     []string `json:"files,omitempty"` // the first few
	FileCount int      `json:"fileCount,omitzero"`
}

// IsEmpty reports whether there is no difference this way.
func (a Access) IsEmpty() bool {
	return len(a.Tools)+len(a.Unattended)+len(a.Repository)+len(a.Paths)+a.FileCount == 0
}

type differ struct {
	before, after *tenants.Tenant
	trees         trees
	paths         sync.Map // a function that returns the Access, for each pair of views
}

// Compare asks the policy about every agent in every project, under both documents.
func Compare(ctx context.Context, before, after *tenants.Tenant) (Diff, error) {
	d := &differ{before: before, after: after}
	agents, projects := d.members(), d.settings()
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
	objects := compareObjects(before.Tools(), after.Tools())
	widens := slices.ContainsFunc(changes, func(c Change) bool { return c.Widens }) || slices.ContainsFunc(objects, func(o ObjectChange) bool { return o.Widens })
	return Diff{widens, changes, objects}, nil
}

func (d *differ) changesOf(ctx context.Context, agents member, settings []setting) (changes []Change, err error) {
	for _, class := range settings {
		class.actor.AgentID, class.actor.Groups = agents.id, agents.groups
		old, oldErr := d.before.Scope(class.actor)
		next, nextErr := d.after.Scope(class.actor)
		if err := cmp.Or(oldErr, nextErr, ctx.Err()); err != nil {
			return nil, err
		}
		a, b := side{d.before, old}, side{d.after, next}
		change := Change{Agents: agents.names, Projects: class.names, Gains: d.beyond(ctx, a, b), Loses: d.beyond(ctx, b, a)}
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
	had, has := a.scope.Upstream, b.scope.Upstream
	access := d.codeBeyond(ctx, a, b)
	access.Tools = slices.Concat(without(b.scope.EffectiveTools, a.scope.EffectiveTools), without(has.Tools, had.Tools))
	access.Unattended = without(without(has.Unattended, had.Unattended), access.Tools)
	return access
}

func (d *differ) codeBeyond(ctx context.Context, a, b side) Access {
	switch b.folder() {
	case "":
		return Access{}
	case a.folder():
	default:
		return Access{Repository: b.scope.ProjectKey}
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
	return compute()
}

func (d *differ) addFiles(ctx context.Context, access *Access, key string, from, to *codegraph.Target) {
	if from.ID() == to.ID() {
		return
	}
	hidden, shown := from.Matcher(), to.Matcher()
	for _, file := range d.trees.of(ctx, to) {
		if hidden.Hides(file) != nil && shown.Hides(file) == nil {
			access.FileCount++
			if access.FileCount <= shownFiles {
				access.Files = append(access.Files, path.Join(key, file))
			}
		}
	}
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
	encoded, _ := json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true)) // plain data always encodes
	return string(encoded)
}
