package review

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/errgroup"

	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/policy/engine"
	"github.com/regate/regate/internal/policy/tenants"
)

// Unlisted stands for every agent, or every project, that neither document names.
const Unlisted = ""

const shownFiles = 20

// Diff is who gains and loses what.
type Diff struct {
	Widens  bool     `json:"widens"`
	Changes []Change `json:"changes"`
	// Objects are the connections, pins and policies that differ. Whom they bear on depends on each call.
	Objects []ObjectChange `json:"objects"`
}

// Change holds for each of its agents in each of its projects.
type Change struct {
	// Agents also names, as jwt-group:NAME, those whom only a JWT puts in a group,
	// and as jwt:ID an agent with the groups of its latest JWT.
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
	// FreeOf are restrictions that only the other side is under, and AllowedBy the grants that only this side has.
	// Which calls they change depends on each call's arguments.
	FreeOf    []string `json:"freeOf,omitempty"`
	AllowedBy []string `json:"allowedBy,omitempty"`
	// AgentTools stands for all of a client's own tools.
	AgentTools bool `json:"agentTools,omitzero"`
	// Hosts are names, *.NAME for the hosts below a name that no rule lists, and * for all the others.
	Hosts      []string `json:"hosts,omitempty"`
	Repository string   `json:"repository,omitempty"`
	// Paths are the patterns under which files open up, whether or not any exists yet.
	Paths []string `json:"paths,omitempty"`
	// Writes are the patterns under which files can be written.
	Writes []string `json:"writes,omitempty"`
	// Unbound are the bindings and remotes that only the other side has. No file rule holds in what is not bound.
	Unbound   []string `json:"unbound,omitempty"`
	Files     []string `json:"files,omitempty"` // the first few
	FileCount int      `json:"fileCount,omitzero"`
}

// IsEmpty reports whether there is no difference this way.
func (a Access) IsEmpty() bool {
	lists := slices.Concat(a.Tools, a.Unattended, a.FreeOf, a.AllowedBy, a.Hosts, a.Paths, a.Writes, a.Unbound)
	return len(lists) == 0 && !a.AgentTools && a.Repository == "" && a.FileCount == 0
}

type differ struct {
	before, after *tenants.Tenant
	signedOn      map[string]identity.Groups
	// lacksCatalog and lacksTools say what is unknown where there is no service.
	lacksCatalog, lacksTools bool

	trees trees
	files sync.Map // a function that returns the Access, for each pair of views
}

// Compare asks the policy about every agent in every project, under both documents.
// signedOn has the groups that agents' JWTs name.
func Compare(ctx context.Context, before, after *tenants.Tenant, signedOn map[string]identity.Groups) (Diff, error) {
	return (&differ{before: before, after: after, signedOn: signedOn}).compare(ctx)
}

func (d *differ) compare(ctx context.Context) (Diff, error) {
	objects := d.compareObjects()
	d.before, d.after = asPinned(d.before), asPinned(d.after)
	agents, projects := d.members(), d.runContexts()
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
	widens := slices.ContainsFunc(changes, func(c Change) bool { return c.Widens }) ||
		slices.ContainsFunc(objects, func(o ObjectChange) bool { return o.Widens })
	return Diff{widens, changes, objects}, nil
}

func (d *differ) changesOf(ctx context.Context, agents member, contexts []runContext) (changes []Change, err error) {
	for _, class := range contexts {
		class.actor.AgentID, class.actor.Groups = agents.id, agents.groups
		old, oldErr := d.before.Standing(class.actor)
		next, nextErr := d.after.Standing(class.actor)
		if err := cmp.Or(oldErr, nextErr, ctx.Err()); err != nil {
			return nil, err
		}
		a, b := side{d.before, old}, side{d.after, next}
		change := Change{Agents: agents.names, Projects: class.names}
		change.Gains, change.Loses = d.beyond(ctx, a, b), d.beyond(ctx, b, a)
		if err := d.compareRules(&change, class.actor, a, b); err != nil {
			return nil, err
		}
		if err := compareHosts(&change, a, b); err != nil {
			return nil, err
		}
		if change.Widens = !change.Gains.IsEmpty(); change.Widens || !change.Loses.IsEmpty() {
			changes = append(changes, change)
		}
	}
	return join(changes, func(c *Change) *[]string { return &c.Projects }), nil
}

type side struct {
	*tenants.Tenant
	scope *engine.Standing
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
	if len(has.Tools) > 0 || b.scope.AgentTools || d.lacksCatalog && d.mayCall(b) {
		access.addOtherRoads(a, b)
	}
	access.Tools = slices.Concat(without(b.scope.EffectiveTools, a.scope.EffectiveTools), without(has.Tools, had.Tools))
	access.Unattended = without(without(has.Unattended, had.Unattended), access.Tools)
	access.AgentTools = b.scope.AgentTools && !a.scope.AgentTools
	return access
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
	// Plain data always encodes.
	encoded, _ := json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	return string(encoded)
}
