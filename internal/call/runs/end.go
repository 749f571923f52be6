package runs

import (
	"context"
	"errors"
	"path"
	"slices"

	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/call/gateway"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/engine"
	"github.com/regate/regate/internal/wire/refusal"
)

// MostReturned is how many paths one decision covers.
const MostReturned = 1000

// Work is some of the paths that a run changed, from its checkout's top.
type Work struct {
	Paths []string `json:"path"`
	// Links are the checkout's links that lead to one of those, each with its target.
	Links map[string]string `json:"links,omitempty"`
}

// Judged has the reason for each path that is held back. The others may be written.
type Judged struct {
	Refused map[string]string `json:"refused"`
}

// Return decides which of a run's changes may reach the checkout. What the file rules refuse is recorded as one call,
// and the rest as another. A refusal that time or a person can mend comes back as such, with its decision.
func (s Service) Return(
	ctx context.Context, caller *identity.Credential, id string, work Work,
) (Judged, *gateway.Decision, error) {
	judged := Judged{Refused: map[string]string{}}
	session, launcher, err := s.launched(ctx, caller, id)
	if err != nil {
		return judged, nil, err
	}
	isOdd := func(name string) bool { return path.Clean("/" + name)[1:] != name || name == "" }
	if len(work.Paths) > MostReturned || slices.ContainsFunc(work.Paths, isOdd) {
		return judged, nil, refusal.New(refusal.InvalidRequest, "give at most %d plain paths", MostReturned)
	}
	for len(work.Paths) > 0 {
		decision, err := s.admit(ctx, launcher, session.Actor, company.AgentReturn, work)
		if denial, isDenial := errors.AsType[gateway.Denial](err); !isDenial || !isFinal(denial) {
			return judged, decision, err
		}
		refused, err := decision.RefusedPaths()
		if err != nil {
			return judged, nil, err
		}
		isNamed := slices.ContainsFunc(work.Paths, func(name string) bool { return refused[name] != "" })
		work.Paths = slices.DeleteFunc(work.Paths, func(name string) bool {
			if !isNamed {
				refused[name] = decision.Message
			}
			if refused[name] != "" {
				judged.Refused[name] = refused[name]
			}
			return refused[name] != ""
		})
	}
	return judged, nil, nil
}

func isFinal(denial gateway.Denial) bool {
	mayPass := []refusal.Code{refusal.PolicyError, refusal.PolicyUnavailable}
	return denial.Decision == engine.Deny && !slices.Contains(mayPass, denial.Refusal.Code)
}

// Summary is the details of an Ended event.
type Summary struct {
	// Status is the command's exit status. It is absent if nobody saw the command end.
	Status *int `json:"status,omitzero"`
	// Reason says why the run was ended, or did not start.
	Reason   string   `json:"reason,omitempty"`
	Changed  int      `json:"changed"`
	Deleted  int      `json:"deleted"`
	Branches []string `json:"branches,omitempty"`
	// HeldBack has the reason for each path that did not come back, up to MostReturned of them.
	HeldBack map[string]string `json:"heldBack,omitempty"`
}

// End closes a run's session, and records what became of the run.
func (s Service) End(ctx context.Context, caller *identity.Credential, id string, summary Summary) error {
	session, _, err := s.launched(ctx, caller, id)
	if err != nil {
		return err
	}
	if err := errors.Join(s.closeSession(ctx, session), s.record(session, Ended, summary)); err != nil {
		return err
	}
	failed := summary.Status == nil || *summary.Status != 0
	return s.Gateway.FinishAdmitted(ctx, session.Run.DecisionID, failed)
}
