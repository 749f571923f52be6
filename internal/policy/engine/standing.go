package engine

import (
	"context"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/go-json-experiment/json"
	"github.com/maypok86/otter/v2"
	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"

	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/pathrules"
	"github.com/regate/regate/policies"
)

// Standing is what an actor may do, whatever the call. It depends only on
// the data and the actor less its run, so it can be remembered.
type Standing struct {
	Access `json:",inline"`
	// Path is the bound folder as written. It is empty for an actor who is shut out.
	Path     string             `json:"path"`
	Groups   []string           `json:"groups"`
	Files    pathrules.Rules    `json:"files"`
	Upstream Upstream           `json:"upstream"`
	Hosts    policies.HostRules `json:"hosts"`
	// AgentTools says whether it may use its client's own tools.
	AgentTools bool `json:"agentTools"`
	// Refusals shut the actor out of CodeGraph altogether.
	Refusals []Step `json:"refusals"`
	// Stops are the switches among them, which stop other servers' tools too.
	Stops []Step `json:"stops"`

	Memos `json:"-"`

	term *ast.Term
	// ownTools counts the listed tools that it does not share with an earlier standing.
	ownTools int
}

// This many listed tools take as much memory as the rest of a standing.
const toolsPerStanding = 50

func (s *Standing) weight() int { return 1 + s.ownTools/toolsPerStanding }

// Upstream is what the profiles give of other servers' tools, prompts and resources, by their listed names, in order.
type Upstream struct {
	Tools []string `json:"tools"`
	// Unattended are those that need no approval unless a policy asks for it.
	Unattended []string `json:"unattended"`
	ProfileIDs []string `json:"profileIds"`
	// ToolCount leaves out the prompts and the resources.
	ToolCount int `json:"-"`
}

// Has reports whether the profiles give a catalog entry, by its listed name.
func (u Upstream) Has(listedName string) bool {
	_, found := slices.BinarySearch(u.Tools, listedName)
	return found
}

// ShutOutBy is the reason that any call would be refused with, or "".
func (s *Standing) ShutOutBy() string {
	if len(s.Refusals) == 0 {
		return ""
	}
	return s.Refusals[0].ReasonCode
}

// Access is the part of a standing that callers are shown.
type Access struct {
	ProjectKey     string   `json:"projectKey,omitempty"`
	AppliedScopes  []string `json:"appliedScopes"`
	AllowedTools   []string `json:"allowedTools"`
	DeniedTools    []string `json:"deniedTools"`
	EffectiveTools []string `json:"effectiveTools"`
}

// The keys by which answers are remembered. A test holds the rules to reading no more than these.
type (
	givenKey struct {
		evaluator uint64
		profiles  string
	}
	actorKey struct {
		evaluator uint64
		actor     identity.Actor
	}
	toolKey struct {
		actorKey
		tool Tool
	}
	rulingKey struct {
		toolKey
		// situation is the findings and the situationFacts, in JSON.
		situation string
	}
)

func (k toolKey) input() ast.Object {
	input := ast.NewObject(item("actor", actorValue(k.actor)))
	if k.tool.Name != "" {
		input.Insert(ast.InternedTerm("tool"), ast.NewTerm(toolValue(k.tool)))
	}
	return input
}

func (e *Evaluator) keyOf(actor identity.Actor) actorKey {
	actor.CompanyID, actor.RunID = e.company, ""
	return actorKey{e.serial, actor}
}

// Standing evaluates the scope algebra for an actor, once.
func (e *Evaluator) Standing(actor identity.Actor) (*Standing, error) {
	key := e.keyOf(actor)
	if standing, ok := e.host.standings.GetIfPresent(key); ok {
		return standing, nil
	}
	input, known := ast.NewObject(item("actor", actorValue(key.actor))), topdown.NewVirtualCache()
	tools, isShared, err := e.given(input, known)
	if err != nil {
		return nil, err
	}
	known.Put(givenRef, tools.term)
	term, err := e.eval(standingRule, input, known)
	if err != nil {
		return nil, err
	}
	standing, upstream := &Standing{term: term}, term.Get(ast.InternedTerm("upstream"))
	listed, _ := upstream.Get(ast.InternedTerm("tools")).Value.(ast.Set)
	if listed.Len() > 0 { // an actor who is switched off has none, whatever the profiles give
		standing.Upstream = tools.Upstream
	}
	if !isShared {
		standing.ownTools = listed.Len()
	}
	all, _ := term.Value.(ast.Object)
	if err := decode(all.Diff(ast.NewObject(item("upstream", ast.Null{}))), standing); err != nil {
		return nil, err
	}
	if err := json.Unmarshal(jsonOf(upstream, "profileIds"), &standing.Upstream.ProfileIDs); err != nil {
		return nil, err
	}
	e.host.standings.Set(key, standing)
	return standing, nil
}

// Standings is Standing for each of many agents, on every core. groups has what their JWTs say.
func (e *Evaluator) Standings(agentIDs []string, groups map[string]identity.Groups) ([]*Standing, error) {
	standings := make([]*Standing, len(agentIDs))
	var work errgroup.Group
	work.SetLimit(runtime.GOMAXPROCS(0))
	for i, id := range agentIDs {
		work.Go(func() (err error) {
			standings[i], err = e.Standing(identity.Actor{AgentID: id, Groups: groups[id]})
			return err
		})
	}
	return standings, work.Wait()
}

// given is what some profiles give. It grows with the catalog, and most of a company's agents have the same.
type given struct {
	Upstream
	term *ast.Term
}

func (e *Evaluator) given(input ast.Value, known topdown.VirtualCache) (tools *given, isShared bool, err error) {
	bound, err := e.eval(boundRule, input, known)
	if err != nil {
		return nil, false, err
	}
	key := givenKey{e.serial, string(appendJSON(nil, bound.Value))}
	isShared = true // if another actor's evaluation is under way, this one waits for that
	load := func(context.Context, givenKey) (tools *given, err error) {
		tools, isShared = &given{}, false
		if tools.term, err = e.eval(givenRule, input, known); err != nil {
			return nil, err
		}
		err = decode(tools.term.Value, &tools.Upstream)
		for _, name := range tools.Tools {
			if company.IsToolName(name) {
				tools.ToolCount++
			}
		}
		return tools, err
	}
	tools, err = e.host.given.Get(context.Background(), key, otter.LoaderFunc[givenKey, *given](load))
	return tools, isShared, err
}

// known spares an evaluation the scope algebra.
func (s *Standing) known() topdown.VirtualCache {
	known := topdown.NewVirtualCache()
	known.Put(standingRef, s.term)
	return known
}

// ToolStanding is what an actor may do with one tool, whatever the call. It is remembered too.
type ToolStanding struct {
	// Source is CodeGraph where no tool is named, and empty for a tool that does not exist.
	Source  string
	Granted bool
	// Fields are those that its policies have conditions on.
	Fields []string
	// Paths are the patterns in their conditions.
	Paths []string

	key          toolKey
	hasObservers bool
	actor        *Standing
	term         *ast.Term
}

// ToolStanding finds what stands between an actor and a tool. The standing must be that actor's.
func (e *Evaluator) ToolStanding(standing *Standing, actor identity.Actor, tool Tool) (*ToolStanding, error) {
	key := toolKey{e.keyOf(actor), tool}
	if found, ok := e.host.tools.GetIfPresent(key); ok {
		return found, nil
	}
	term, err := e.eval(toolRule, key.input(), standing.known())
	if err != nil {
		return nil, err
	}
	found := &ToolStanding{
		Source: textOf(term, "source"), Granted: string(jsonOf(term, "granted")) == "true",
		key: key, actor: standing, term: term,
	}
	if err := json.Unmarshal(jsonOf(term, "fields"), &found.Fields); err != nil {
		return nil, err
	}
	if err := json.Unmarshal(jsonOf(term, "paths"), &found.Paths); err != nil {
		return nil, err
	}
	found.hasObservers = string(jsonOf(term, "observers")) != "[]"
	e.host.tools.Set(key, found)
	return found, nil
}

// IsBlocked reports whether a policy blocks the tool whatever its arguments.
func (s *ToolStanding) IsBlocked() bool { return string(jsonOf(s.term, "blocked")) == "true" }

// PolicyIDs lists the policies whose selectors pick this actor and tool.
func (s *ToolStanding) PolicyIDs() (ids []string) {
	_ = json.Unmarshal(jsonOf(s.term, "policyIds"), &ids) // the policy always gives a list
	return ids
}

// PolicyIDsThroughGroups lists the policies that bear on an actor because it is in some group.
func (e *Evaluator) PolicyIDsThroughGroups(standing *Standing, actor identity.Actor) (ids []string, err error) {
	term, err := e.eval(groupsRule, toolKey{actorKey: e.keyOf(actor)}.input(), standing.known())
	if err != nil {
		return nil, err
	}
	err = decode(term.Value, &ids)
	return ids, err
}
