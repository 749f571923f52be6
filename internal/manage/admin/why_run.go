package admin

import (
	"cmp"
	"context"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/call/gateway"
	"github.com/regate/regate/internal/call/runs"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/storage/audit"
)

// RunStart is how a run of `regate run` began.
type RunStart struct {
	DecisionID string    `json:"decisionId"`
	StartedAt  time.Time `json:"startedAt"`
	// StartedBy names the holder of the token, and that token's id.
	StartedBy string `json:"startedBy"`
	Command   string `json:"command"`
	Checkout  string `json:"checkout"`
}

// startOf is nil for an event of no such run, or if the start has been archived.
func (s *Records) startOf(ctx context.Context, event audit.Element) (*RunStart, error) {
	if event.RunID == "" {
		return nil, nil
	}
	starts := audit.Filter{
		CompanyID: event.CompanyID, RunID: event.RunID, Tool: company.AgentRun, DecisionsOnly: true,
	}
	for item, err := range s.log.Scan(ctx, starts) {
		var found struct {
			audit.Heading `json:",inline"`
			Record        gateway.Record `json:"details"`
		}
		if err := cmp.Or(err, json.Unmarshal(item.Body, &found)); err != nil {
			return nil, err
		}
		if found.Record.Door != runs.Door || found.AgentID != event.AgentID { // a caller can claim any run's id
			continue
		}
		start := &RunStart{DecisionID: found.ID, StartedAt: found.CreatedAt}
		var arguments struct {
			Command  string `json:"command"`
			Checkout string `json:"checkout"`
		}
		_ = json.Unmarshal(found.Record.Arguments, &arguments) // a record may have none
		start.Command, start.Checkout = arguments.Command, arguments.Checkout
		starter, err := s.identities.Find(ctx, found.Record.CredentialID)
		start.StartedBy = holderOf(found.Record.CredentialID, starter)
		return start, err
	}
	return nil, nil
}

// holderOf has only the id of a credential that is not stored, such as the operator's.
func holderOf(id string, stored *identity.Credential) string {
	if stored == nil {
		return id
	}
	return stored.Author()
}
