package runs

import (
	"context"
	"path/filepath"

	"al.essio.dev/pkg/shellescape"

	"github.com/regate/regate/internal/auth/credentials"
	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/call/gateway"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/files"
	"github.com/regate/regate/internal/policy/tenants"
	"github.com/regate/regate/internal/source/agent"
	"github.com/regate/regate/internal/storage/audit"
	"github.com/regate/regate/internal/storage/datadir"
)

// Request asks for a run.
type Request struct {
	Where   `json:",inline"`
	Command []string `json:"command"`
	Client  string   `json:"client,omitempty"`
	Read    []string `json:"read,omitempty"`
	Forward []int    `json:"forward,omitempty"`
	// Programs are the host's folders of programs, which the run gets unless one holds what no run may see.
	Programs []string `json:"programs,omitempty"`
	// Workspace is the fingerprint of the folder that will hold the copy.
	Workspace string `json:"workspace,omitempty"`
}

// Started is a run that may begin.
type Started struct {
	ID        string          `json:"runId"`
	Token     string          `json:"token"`
	Workspace files.Workspace `json:"workspace"`
	Programs  []string        `json:"programs"`
	// PrivateNetworks are the service's allowedUpstreamNetworks.
	PrivateNetworks []string `json:"privateNetworks"`
	// AllowedHosts are the patterns in the agent's allow lists.
	AllowedHosts []string `json:"allowedHosts"`
}

// Start decides a run, and opens its session. A refusal comes with its decision.
func (s Service) Start(
	ctx context.Context, caller *identity.Credential, request Request,
) (*Started, *gateway.Decision, error) {
	l, err := s.locate(ctx, caller, request.Where)
	if err != nil {
		return nil, nil, err
	}
	started := &Started{
		ID: audit.NewID(), Workspace: *l.workspace, PrivateNetworks: s.Gateway.Settings.AllowedUpstreamNetworks,
	}
	for _, list := range l.standing.Hosts.Allow {
		started.AllowedHosts = append(started.AllowedHosts, list.Patterns...)
	}
	if started.Programs, err = s.neutral(ctx, request.Programs); err != nil {
		return nil, nil, err
	}
	launcher := *caller
	launcher.RunID, l.actor.RunID = started.ID, started.ID
	asked, err := call(&launcher, l.actor, company.AgentRun, struct {
		Command  string   `json:"command"`
		Checkout string   `json:"checkout"`
		Client   string   `json:"client,omitempty"`
		Read     []string `json:"read,omitempty"`
		Forward  []int    `json:"forward,omitempty"`
	}{shellescape.QuoteCommand(request.Command), l.workspace.Checkout, request.Client, request.Read, request.Forward})
	if err != nil {
		return nil, nil, err
	}
	decision, err := s.Gateway.AdmitForClient(ctx, asked)
	if err != nil {
		return nil, decision, err
	}
	run := &identity.Run{
		Checkout: l.workspace.Checkout, Client: request.Client,
		HasWorkspaceHere: s.hasWorkspace(l, request.Workspace),
		DecisionID:       decision.ID, TouchedPatterns: decision.TouchedPatterns(),
	}
	if l.workspace.Rules.HasOwn() {
		run.RemoteHosts = files.RemoteHosts(l.workspace.Binding, l.workspace.Checkout)
	}
	session, err := s.Gateway.Identities.OpenSession(caller, credentials.SessionRequest{
		Actor: asked.Claimed, TTLSeconds: new(int(identity.LongestRun.Seconds())), Run: run,
	})
	started.Token = session.Secret
	return started, nil, err
}

func (s Service) neutral(ctx context.Context, paths []string) (kept []string, err error) {
	for _, path := range paths {
		if isNeutral, err := s.Files.IsNeutral(ctx, tenants.Resolve(path)); err != nil {
			return nil, err
		} else if isNeutral {
			kept = append(kept, path)
		}
	}
	return kept, nil
}

// hasWorkspace takes no path from the caller, who could otherwise have CodeGraph read any folder.
func (s Service) hasWorkspace(l located, fingerprint string) bool {
	folder := datadir.Workspace(l.actor.CompanyID, l.actor.AgentID, l.workspace.Checkout)
	own, err := agent.Fingerprint(filepath.Join(s.Files.DataDir, folder))
	return err == nil && own == fingerprint
}
