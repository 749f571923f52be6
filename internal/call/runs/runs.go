// Package runs is the service's side of `regate run`. The command confines the run, and asks here about its start,
// its connections and the return of its work. Each of those is a call of a tool of the connection agent.
package runs

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"

	"al.essio.dev/pkg/shellescape"
	"github.com/go-json-experiment/json"

	"github.com/regate/regate/codegraph/checkout"
	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/call/gateway"
	"github.com/regate/regate/internal/policy/engine"
	"github.com/regate/regate/internal/policy/files"
	"github.com/regate/regate/internal/policy/tenants"
	"github.com/regate/regate/internal/source/agent"
	"github.com/regate/regate/internal/wire/refusal"
	"github.com/regate/regate/internal/wire/strict"
)

const (
	// Door names runs in records and metrics.
	Door = "run"
	// Path is where their routes start.
	Path = "/api/runs"
	// Worktrees is the folder of a checkout that regate suggests for them.
	Worktrees = ".worktrees"
)

// Service starts, watches and ends runs. It keeps nothing in memory: a run is its session and its records.
type Service struct {
	Gateway *gateway.Gateway
	Files   files.Finder
	// CheckAgent refuses a name that the company does not know.
	CheckAgent func(ctx context.Context, t *tenants.Tenant, agentID string) error
}

// Where says in which folder a run is to work, and as whom.
type Where struct {
	CompanyID string `json:"companyId,omitempty"`
	AgentID   string `json:"agentId,omitempty"`
	Workdir   string `json:"workdir"`
	// Fingerprint is that of Workdir, as the command sees it.
	Fingerprint string `json:"fingerprint"`
}

// Place is the agent and the checkout that a Where comes to.
type Place struct {
	CompanyID string `json:"companyId"`
	AgentID   string `json:"agentId"`
	Checkout  string `json:"checkout"`
}

// located is a Place with what it rests on.
type located struct {
	actor     identity.Actor
	tenant    *tenants.Tenant
	standing  *engine.Standing
	workspace *files.Workspace
}

// Locate decides nothing, so that an earlier run's work can be found before the next one starts.
func (s Service) Locate(ctx context.Context, caller *identity.Credential, where Where) (Place, error) {
	l, err := s.locate(ctx, caller, where)
	if err != nil {
		return Place{}, err
	}
	return Place{l.actor.CompanyID, l.actor.AgentID, l.workspace.Checkout}, nil
}

func (s Service) locate(ctx context.Context, caller *identity.Credential, where Where) (l located, err error) {
	if err := checkLauncher(caller, where.AgentID); err != nil {
		return l, err
	}
	if own, err := agent.Fingerprint(where.Workdir); err != nil || own != where.Fingerprint {
		return l, refusal.New(refusal.InvalidRequest, "the service does not see the folder %s; "+
			"a run needs the service on the same host, with the same files", strict.Quote(where.Workdir))
	}
	companyID, err := caller.Company(where.CompanyID)
	if err != nil {
		return l, err
	}
	if l.tenant, err = s.Gateway.Tenants.Current(ctx, companyID); err != nil {
		return l, err
	}
	workdir := tenants.Resolve(where.Workdir)
	binding, isBound := files.BindingOf(l.tenant, &engine.Standing{}, workdir)
	if !isBound {
		return l, cmp.Or(strayWorktree(l.tenant, workdir), unbound(where.Workdir, companyID))
	}
	claimed := identity.Actor{CompanyID: companyID, AgentID: cmp.Or(where.AgentID, caller.AgentID)}
	if claimed.AgentID == "" {
		if claimed.AgentID, err = namesake(l.tenant, binding); err != nil {
			return l, err
		}
	}
	if l.actor, err = caller.ActAs(claimed); err != nil {
		return l, err
	}
	if caller.Role != identity.Agent && where.AgentID != "" {
		if err := s.CheckAgent(ctx, l.tenant, where.AgentID); err != nil {
			return l, err
		}
	}
	if err = l.look(workdir); err == nil && l.workspace == nil {
		err = unbound(where.Workdir, companyID)
	}
	return l, err
}

func (l *located) look(folder string) (err error) {
	if l.standing, err = l.tenant.Standing(l.actor); err != nil {
		return err
	}
	l.workspace, err = files.WorkspaceAt(l.tenant, l.standing, folder)
	return err
}

// checkLauncher keeps a run from doing what only the command outside it may.
func checkLauncher(caller *identity.Credential, agentID string) error {
	switch {
	case caller.Kind == identity.Session:
		return refusal.New(refusal.Forbidden, "a session cannot start or end a run; use the agent's lasting token")
	case caller.Role == identity.Agent && cmp.Or(agentID, caller.AgentID) != caller.AgentID:
		return refusal.New(refusal.Forbidden, "this token is that of the agent %s, and not of %s",
			strict.Quote(caller.AgentID), strict.Quote(agentID))
	}
	return nil
}

func unbound(workdir, companyID string) error {
	return refusal.New("no_project_bound", "%s is not in a checkout that is bound to the company %s; "+
		"start the run in one that is, or bind this one with `regate up`", strict.Quote(workdir), companyID)
}

// strayWorktree is the refusal for a worktree that has left its checkout's binding, and nil for any other folder.
func strayWorktree(t *tenants.Tenant, workdir string) error {
	root := checkout.Root(workdir)
	main := checkout.MainCheckout(root)
	if _, isBound := files.BindingOf(t, &engine.Standing{}, main); root == "" || main == "" || !isBound {
		return nil
	}
	inside := filepath.Join(main, Worktrees, filepath.Base(root))
	return refusal.New("no_project_bound", "the worktree %s is outside the bound folder %s, whose rules a run needs; "+
		"move it inside with `mkdir -p %s && %s`", strict.Quote(root), strict.Quote(main),
		shellescape.Quote(filepath.Dir(inside)),
		shellescape.QuoteCommand([]string{"git", "worktree", "move", root, inside}))
}

// namesake is the agent that `regate up` made for a binding.
func namesake(t *tenants.Tenant, binding tenants.Binding) (string, error) {
	if t.Document == nil || !slices.Contains(t.Document.AgentIDs(), binding.ProjectKey) {
		return "", refusal.New(refusal.InvalidRequest, "name the agent with --agent, or use its token")
	}
	return binding.ProjectKey, nil
}

// launched returns a run's session, and its launcher's credential as one that acts in that run.
// The session may have ended: its work can still come back.
func (s Service) launched(
	ctx context.Context, caller *identity.Credential, id string,
) (session, launcher *identity.Credential, err error) {
	if session, err = s.Gateway.Identities.Find(ctx, id); err != nil {
		return nil, nil, err
	}
	if session == nil || session.Run == nil || !caller.Sees(session.CompanyID) {
		return nil, nil, refusal.New(refusal.NotFound, "there is no run %s", strict.Quote(id))
	}
	inRun := *caller
	inRun.Run = session.Run
	if caller.Role == identity.Agent {
		inRun.Actor = session.Actor
	}
	return session, &inRun, checkLauncher(caller, session.AgentID)
}

// call prepares one of a run's calls, which waits for no approval.
func call(caller *identity.Credential, actor identity.Actor, tool string, arguments any) (gateway.Request, error) {
	encoded, err := json.Marshal(arguments, json.Deterministic(true))
	actor.Groups = "" // only an agent's own token brings those
	return gateway.Request{
		Door: Door, Caller: caller, Claimed: actor, Tool: tool, Arguments: encoded, ClientCall: &gateway.ClientCall{},
	}, err
}
