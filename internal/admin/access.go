package admin

import (
	"context"
	"runtime"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/sync/errgroup"

	"github.com/regate/regate/codegraph"
	"github.com/regate/regate/codegraph/checkout"
	"github.com/regate/regate/internal/engine"
	"github.com/regate/regate/internal/identity"
	"github.com/regate/regate/internal/pathrules"
	"github.com/regate/regate/internal/tenants"
)

// Reach is one agent's decision for each of some tools.
type Reach struct {
	AgentID   string
	Groups    []string
	Suspended bool
	Decisions []string
}

// Matrix decides each tool for each agent, in the company and project of within.
// It leaves out what passes: arguments, approvals, used-up limits and the servers' state.
func (s *Service) Matrix(ctx context.Context, within identity.Actor, agents, tools []string) ([]Reach, error) {
	t, err := s.Tenants.Current(ctx, within.CompanyID)
	if err != nil {
		return nil, err
	}
	signedOn, err := s.Identities.SignedOn(ctx, within.CompanyID)
	if err != nil {
		return nil, err
	}
	rows := make([]Reach, len(agents))
	var work errgroup.Group
	work.SetLimit(runtime.GOMAXPROCS(0))
	for i, id := range agents {
		actor := within
		actor.AgentID, actor.Groups = id, signedOn[id]
		work.Go(func() (err error) {
			rows[i], err = reach(t, actor, tools)
			return err
		})
	}
	return rows, work.Wait()
}

func reach(t *tenants.Tenant, actor identity.Actor, tools []string) (Reach, error) {
	scope, err := t.Scope(actor)
	if err != nil {
		return Reach{}, err
	}
	row := Reach{AgentID: actor.AgentID, Groups: scope.Groups, Suspended: t.Suspended[actor.AgentID]}
	for _, tool := range tools {
		decision := engine.Deny // what is not even listed cannot be called
		if slices.Contains(scope.EffectiveTools, tool) || slices.Contains(scope.Upstream.Tools, tool) {
			decision = t.Judge(t.Gather(tenants.Question{Actor: actor, Tool: tool, Now: time.Now().UTC()})).Decision
		}
		row.Decisions = append(row.Decisions, decision)
	}
	return row, nil
}

// asLastSeen is an actor's company, and the actor as its next call would have it.
func (s *Service) asLastSeen(ctx context.Context, actor identity.Actor) (*tenants.Tenant, identity.Actor, error) {
	t, err := s.Tenants.Current(ctx, actor.CompanyID)
	if err == nil {
		actor, err = s.Identities.AsLastSeen(ctx, actor)
	}
	return t, actor, err
}

// Sight is a repository's files, as one agent's view divides them.
type Sight struct {
	ProjectKey string
	Visible    []string
	Hidden     []HiddenFile
	// Refusal says why no repository answers the agent. Then there are no files.
	Refusal string
}

// HiddenFile is one with the rule that hides it.
type HiddenFile struct {
	Path string
	*pathrules.Hider
}

// Sight lists the repository that an actor's calls go to. The key picks one of several in the bound folder.
func (s *Service) Sight(ctx context.Context, actor identity.Actor, repositoryKey string) (*Sight, error) {
	t, actor, err := s.asLastSeen(ctx, actor)
	if err != nil {
		return nil, err
	}
	question := tenants.Question{Actor: actor}
	if repositoryKey != "" {
		arguments, err := json.Marshal(map[string]string{codegraph.RepositoryArgument: repositoryKey})
		if err != nil {
			return nil, err
		}
		question.Arguments = engine.ParseArguments(arguments)
	}
	facts, err := t.Gather(question)
	if err != nil || facts.Target == nil || len(facts.Scope.EffectiveTools) == 0 {
		return &Sight{Refusal: t.Judge(facts, err).Message}, nil
	}
	sight, matcher := &Sight{ProjectKey: facts.Scope.ProjectKey}, facts.Target.Matcher()
	files, err := checkout.List(ctx, facts.Target.Checkout(), pathrules.Compile(pathrules.Rules{}, nil))
	for _, file := range files {
		if hider := matcher.Hides(file); hider != nil {
			sight.Hidden = append(sight.Hidden, HiddenFile{file, hider})
		} else {
			sight.Visible = append(sight.Visible, file)
		}
	}
	return sight, err
}
