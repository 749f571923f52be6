package runs

import (
	"context"
	"path"
	"slices"

	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/call/gateway"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/pathrules"
	"github.com/regate/regate/internal/policy/tenants"
	"github.com/regate/regate/internal/source"
	"github.com/regate/regate/internal/storage/audit"
	"github.com/regate/regate/internal/storage/store"
	"github.com/regate/regate/internal/wire/refusal"
)

// The actions of a run's own records.
const (
	FilesHeld = "run.files_held"
	Ended     = "run.ended"
)

// MostHeld is how many files one record lists.
const MostHeld = 10_000

// Held is some of what a run's workspace holds, by paths from the checkout.
type Held struct {
	Files []string `json:"files"`
	// Folders are the dependency folders, whose files nobody lists.
	Folders []string `json:"folders,omitempty"`
	// Commit is the checkout's.
	Commit string `json:"commit,omitempty"`
}

// HeldRecord is the details of a FilesHeld event. Its paths are from the binding's top.
type HeldRecord struct {
	ProjectKey string `json:"projectKey"`
	Checkout   string `json:"checkout"`
	Commit     string `json:"commit,omitempty"`
	DecisionID string `json:"decisionId"`
	// Files has the names in each folder. That of a dependency folder ends in a slash.
	Files map[string][]string `json:"files"`
}

// Hold records files before the run's command starts. A refusal comes with its decision.
func (s Service) Hold(
	ctx context.Context, caller *identity.Credential, id string, held Held,
) (*gateway.Decision, error) {
	session, launcher, err := s.launched(ctx, caller, id)
	if err != nil {
		return nil, err
	} else if len(held.Files)+len(held.Folders) > 2*MostHeld {
		return nil, refusal.New(refusal.InvalidRequest, "name at most %d files at a time", MostHeld)
	}
	l, err := s.lookAgain(ctx, session)
	if err != nil {
		return nil, err
	}
	if decision, err := s.admitUnforeseen(ctx, launcher, l, held); err != nil {
		return decision, err
	}
	record := HeldRecord{
		ProjectKey: l.workspace.Binding.ProjectKey, Checkout: l.workspace.Path, Commit: held.Commit,
		DecisionID: session.Run.DecisionID, Files: map[string][]string{},
	}
	for suffix, names := range map[string][]string{"": held.Files, "/": held.Folders} {
		for _, name := range names {
			folder, base := path.Split(path.Join(l.workspace.Path, name))
			record.Files[folder] = append(record.Files[folder], base+suffix)
		}
	}
	return nil, s.record(session, FilesHeld, record)
}

// lookAgain finds a run's checkout as the company now has it.
func (s Service) lookAgain(ctx context.Context, session *identity.Credential) (l located, err error) {
	l.actor = session.Actor
	if l.tenant, err = s.Gateway.Tenants.Current(ctx, session.CompanyID); err != nil {
		return l, err
	}
	if err = l.look(session.Run.Checkout); err == nil && l.workspace == nil {
		err = unbound(session.Run.Checkout, session.CompanyID)
	}
	return l, err
}

// admitUnforeseen decides, as a read, what a policy's paths name and the run's start did not see: a file that appeared
// since, one that git tracks and ignores, or a dependency folder. So no label is missed.
func (s Service) admitUnforeseen(
	ctx context.Context, launcher *identity.Credential, l located, held Held,
) (*gateway.Decision, error) {
	facts, err := l.tenant.Gather(tenants.Question{Actor: l.actor, Tool: company.AgentRead})
	if err != nil {
		return nil, err
	}
	var paths []string
	for _, pattern := range facts.Tool.Paths {
		if slices.Contains(launcher.Run.TouchedPatterns, pattern) {
			continue
		}
		named := pathrules.Rules{Deny: []pathrules.List{{Patterns: []string{pattern}}}}
		matcher := pathrules.Compile(named, &l.workspace.Place)
		if at := slices.IndexFunc(held.Files, func(name string) bool { return matcher.Denies(name) != nil }); at >= 0 {
			paths = append(paths, held.Files[at])
		}
		paths = append(paths, held.Folders...)
	}
	if slices.Sort(paths); paths == nil {
		return nil, nil
	}
	return s.admit(ctx, launcher, l.actor, company.AgentRead, map[string]any{"path": slices.Compact(paths)})
}

// admit is for a call that is done once it is allowed.
func (s Service) admit(
	ctx context.Context, launcher *identity.Credential, actor identity.Actor, tool string, arguments any,
) (*gateway.Decision, error) {
	request, err := call(launcher, actor, tool, arguments)
	if err != nil {
		return nil, err
	}
	decision, grant, err := s.Gateway.Admit(ctx, request)
	if err == nil {
		s.Gateway.Finish(grant, source.Result{}, nil)
	}
	return decision, err
}

func (s Service) record(session *identity.Credential, action string, details any) error {
	event := audit.NewEvent(session.CompanyID, action, details)
	event.AgentID, event.RunID = session.AgentID, session.RunID
	return s.Gateway.Log.Change(session.CompanyID, func(*store.Tx) ([]audit.Event, error) {
		return []audit.Event{event}, nil
	})
}
