package admin

import (
	"cmp"
	"context"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/go-json-experiment/json"
	"golang.org/x/sync/errgroup"

	"github.com/regate/regate/bundles"
	"github.com/regate/regate/codegraph"
	"github.com/regate/regate/internal/auth/credentials"
	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/call/gateway"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/engine"
	"github.com/regate/regate/internal/policy/tenants"
	"github.com/regate/regate/internal/source/code"
	"github.com/regate/regate/internal/storage/audit"
)

// Previews says what the policy would decide, and records nothing.
type Previews struct {
	companies   *Companies
	agents      *Agents
	connections *Connections
	registry    *tenants.Registry
	gateway     *gateway.Gateway
	identities  *credentials.Service
	codeGraph   *codegraph.Service
	log         *audit.Log
	bundles     *bundles.Keeper
}

// MatrixRow is one agent's decision for each of some tools, in one project.
type MatrixRow struct {
	AgentID   string
	ProjectID string
	// OneOfSeveral means that the agent has more rows, because its tokens name different projects.
	OneOfSeveral bool
	Groups       []string
	Suspended    bool
	Decisions    []engine.Decision
}

// Matrix decides each tool for each agent, in a project. Where none is named, an
// agent has a row for each that its tokens name. Of several checkouts, the one where the agent may do most counts.
// Each is the decision on a call that has no arguments yet.
func (s *Previews) Matrix(
	ctx context.Context, t *tenants.Tenant, projectID string, agents, tools []string,
) ([]MatrixRow, error) {
	seats, err := s.actorsOf(ctx, t, projectID, agents)
	if err != nil {
		return nil, err
	}
	rows := make([]MatrixRow, len(seats))
	var work errgroup.Group
	work.SetLimit(runtime.GOMAXPROCS(0))
	for i, one := range seats {
		rows[i] = MatrixRow{AgentID: one.AgentID, ProjectID: one.ProjectID, OneOfSeveral: one.isOneOfSeveral}
		work.Go(func() error { return s.decideRow(ctx, &rows[i], t, one.Actor, tools) })
	}
	return rows, work.Wait()
}

// seat is an agent in one project.
type seat struct {
	identity.Actor
	isOneOfSeveral bool
}

// actorsOf has each agent in a project or, where none is named, in each that its tokens name.
func (s *Previews) actorsOf(
	ctx context.Context, t *tenants.Tenant, projectID string, agents []string,
) (seats []seat, err error) {
	signedOn, signedOnErr := s.identities.SignedOn(ctx, t.ID)
	projects, projectsErr := s.identities.Projects(ctx, t.ID)
	for _, id := range agents {
		its := projects[id]
		if projectID != "" || its == nil {
			its = []string{projectID}
		}
		for _, project := range its {
			actor := identity.Actor{CompanyID: t.ID, AgentID: id, ProjectID: project, Groups: signedOn[id]}
			seats = append(seats, seat{actor, len(its) > 1})
		}
	}
	return seats, cmp.Or(signedOnErr, projectsErr)
}

func (s *Previews) decideRow(
	ctx context.Context, row *MatrixRow, t *tenants.Tenant, actor identity.Actor, tools []string,
) error {
	standing, err := t.Standing(actor)
	if err != nil {
		return err
	}
	row.Groups, row.Suspended = standing.Groups, t.Suspended[actor.AgentID]
	for _, tool := range tools {
		decision := engine.Deny // what is not even listed cannot be called
		isListed := slices.Contains(standing.EffectiveTools, tool) || slices.Contains(standing.Upstream.Tools, tool)
		if isListed || company.IsAgentTool(tool) {
			all, err := s.choices(ctx, t, actor, tool)
			if err != nil {
				return err
			}
			decision = Widest(all).Decision
		}
		row.Decisions = append(row.Decisions, decision)
	}
	return nil
}

// Choice is a tool's decision in one of the checkouts that an agent can name.
type Choice struct {
	// RepositoryKey and Workdir are empty where there is nothing to choose.
	RepositoryKey, Workdir string
	Decision               engine.Decision
	Message                string
}

// Choices decides a tool in each checkout of the actor's bound folder. There is always one.
func (s *Previews) Choices(
	ctx context.Context, t *tenants.Tenant, actor identity.Actor, tool string,
) ([]Choice, error) {
	actor, err := s.identities.AsLastSeen(ctx, actor)
	if err != nil {
		return nil, err
	}
	return s.choices(ctx, t, actor, tool)
}

func (s *Previews) choices(
	ctx context.Context, t *tenants.Tenant, actor identity.Actor, tool string,
) ([]Choice, error) {
	all := checkoutsOf(t, actor, tool)
	for i, choice := range all {
		preview, err := s.gateway.Preview(ctx, t, actor, gateway.Request{Tool: tool, Workdir: choice.Workdir})
		if err != nil {
			return nil, err
		}
		all[i].Decision, all[i].Message = preview.Decision.Decision, preview.Message
	}
	return all, nil
}

// checkoutsOf returns the choices, not yet decided.
func checkoutsOf(t *tenants.Tenant, actor identity.Actor, tool string) (all []Choice) {
	facts, _, _ := code.Gather(t, tenants.Question{Actor: actor, Tool: tool}) // the decision will report a failure
	if facts.Input.Repository == nil || facts.Input.Repository.Candidates == nil {
		return []Choice{{}}
	}
	for _, key := range facts.Input.Repository.Candidates {
		all = append(all, Choice{RepositoryKey: key, Workdir: filepath.Join(t.Pin(facts.Standing.Path).Resolved, key)})
	}
	return all
}

// Widest is the first of the choices that lets the agent do most.
func Widest(choices []Choice) Choice {
	order := []engine.Decision{engine.RequireApproval, engine.Allow}
	return slices.MaxFunc(choices, func(a, b Choice) int {
		return slices.Index(order, a.Decision) - slices.Index(order, b.Decision)
	})
}

// InItsProject gives an actor without a project the one that all of its agent's tokens name, if there is one.
func (s *Previews) InItsProject(ctx context.Context, actor identity.Actor) (identity.Actor, error) {
	if actor.ProjectID != "" {
		return actor, nil
	}
	projects, err := s.identities.Projects(ctx, actor.CompanyID)
	if its := projects[actor.AgentID]; len(its) == 1 {
		actor.ProjectID = its[0]
	}
	return actor, err
}

// Visibility is the files that an agent's calls can reach, as its view divides them.
type Visibility struct {
	ProjectKey, ProjectID string
	Visible               []string
	Hidden                []codegraph.File
	// Refusal says why no repository answers the agent. Then there are no files.
	Refusal string
}

// Visibility lists the repository that an actor's calls go to. The key picks one of several in the bound folder.
// Without it each of those is listed, under its key.
func (s *Previews) Visibility(
	ctx context.Context, t *tenants.Tenant, actor identity.Actor, repositoryKey string,
) (*Visibility, error) {
	actor, err := s.identities.AsLastSeen(ctx, actor)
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
	facts, target, err := code.Gather(t, question)
	if err != nil || len(facts.Standing.EffectiveTools) == 0 {
		return &Visibility{Refusal: t.Judge(facts, err).Message}, nil
	}
	visibility := &Visibility{ProjectKey: facts.Standing.ProjectKey, ProjectID: actor.ProjectID}
	if target != nil {
		return visibility, s.addFiles(ctx, visibility, target, "")
	}
	visibility.Refusal = t.Judge(facts, nil).Message
	for _, choice := range checkoutsOf(t, actor, "") {
		if choice.Workdir == "" {
			continue
		}
		_, one, err := code.Gather(t, tenants.Question{Actor: actor, Workdir: choice.Workdir})
		if err != nil {
			return nil, err
		}
		if one == nil {
			continue
		}
		visibility.Refusal = ""
		if err := s.addFiles(ctx, visibility, one, choice.RepositoryKey); err != nil {
			return nil, err
		}
	}
	return visibility, nil
}

func (s *Previews) addFiles(ctx context.Context, visibility *Visibility, target *codegraph.Target, key string) error {
	files, err := s.codeGraph.Survey(ctx, target, "")
	for _, file := range files {
		file.Path = filepath.Join(key, file.Path)
		if file.IsServed() {
			visibility.Visible = append(visibility.Visible, file.Path)
		} else if !file.Ignored {
			visibility.Hidden = append(visibility.Hidden, file)
		}
	}
	return err
}

// Effective is what the profiles give one actor.
type Effective struct {
	identity.Actor `json:",inline"`
	ProfileIDs     []string `json:"profileIds"`
	// AllowedToolNames are the servers' own names, and ListedToolNames the same tools as the agent sees them.
	AllowedToolNames []string `json:"allowedToolNames"`
	ListedToolNames  []string `json:"listedToolNames"`
	WithoutApproval  []string `json:"withoutApproval"`
	CodeGraphTools   []string `json:"codegraphTools"`
	// PromptsAndResources has the listed names of the other entries that it can see.
	PromptsAndResources []string `json:"promptsAndResources"`
}

// Effective asks the policy what an actor can see.
func (s *Previews) Effective(ctx context.Context, t *tenants.Tenant, actor identity.Actor) (Effective, error) {
	actor, err := s.identities.AsLastSeen(ctx, actor)
	if err != nil {
		return Effective{}, err
	}
	standing, err := t.Standing(actor)
	if err != nil {
		return Effective{}, err
	}
	effective := Effective{
		Actor: actor, ProfileIDs: standing.Upstream.ProfileIDs, CodeGraphTools: standing.EffectiveTools,
	}
	for _, name := range standing.Upstream.Tools {
		entry := t.Listed(name)
		if !entry.IsTool() {
			effective.PromptsAndResources = append(effective.PromptsAndResources, name)
			continue
		}
		effective.ListedToolNames = append(effective.ListedToolNames, name)
		effective.AllowedToolNames = append(effective.AllowedToolNames, entry.ToolName)
	}
	isOther := func(name string) bool { return !t.Listed(name).IsTool() }
	effective.WithoutApproval = slices.DeleteFunc(slices.Clone(standing.Upstream.Unattended), isOther)
	return effective, nil
}
