package gateway

import (
	"context"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/policy/tenants"
	"github.com/regate/regate/internal/storage/audit"
)

// A report is looked for among an agent's latest calls, then among more of them, and then given up.
var searchSteps = []int{4, 500}

// ClientCall is a call of a client's own tool, which the client runs once it is admitted.
type ClientCall struct {
	// ID is the same in the client's report of how the call ended.
	ID string
	// Wait is the longest that the client can wait for an approval.
	Wait time.Duration
}

// AdmitForClient is Admit for a request that has a Client. Nothing of the call is kept in memory,
// because its report may go to another replica, or never come.
func (g *Gateway) AdmitForClient(ctx context.Context, request Request) (*Decision, error) {
	decision, grant, err := g.Admit(ctx, request)
	if err != nil {
		return decision, err
	}
	grant.step.End()
	return decision, nil
}

// FinishForClient records how a client says that an admitted call ended.
// It returns that decision's id, or "" if the agent has no such call that still lacks its outcome.
func (g *Gateway) FinishForClient(
	ctx context.Context, caller *identity.Credential, clientCallID string, failed bool,
) (string, error) {
	admitted, err := g.unfinished(ctx, caller.Actor, clientCallID)
	if admitted == nil {
		return "", err
	}
	return admitted.ID, g.finishAdmitted(admitted, failed)
}

// FinishAdmitted records how a call that AdmitForClient allowed has ended.
func (g *Gateway) FinishAdmitted(ctx context.Context, decisionID string, failed bool) error {
	admitted, err := g.Log.Find(ctx, decisionID)
	if err != nil {
		return err
	}
	return g.finishAdmitted(&admitted, failed)
}

func (g *Gateway) finishAdmitted(admitted *audit.Element, failed bool) error {
	duration := time.Since(admitted.CreatedAt)
	outcome := Outcome{Outcome: "success", DurationMs: float64(duration.Microseconds()) / 1000}
	if failed {
		outcome.Outcome = "failure"
	}
	heading := audit.Heading{
		ID: admitted.ID, CompanyID: admitted.CompanyID, CreatedAt: time.Now().UTC(), Action: audit.Finished,
	}
	if err := g.Log.Once(audit.Event{Heading: heading, Details: &outcome}); err != nil {
		return err
	}
	g.Metrics.Called(tenants.AgentSource, outcome.Outcome, false, duration)
	return nil
}

func (g *Gateway) unfinished(ctx context.Context, actor identity.Actor, clientCallID string) (*audit.Element, error) {
	filter := audit.Filter{CompanyID: actor.CompanyID, AgentID: actor.AgentID, Action: audit.CallAllowed}
	for _, count := range searchSteps {
		page, err := g.Log.Page(ctx, filter, 0, count)
		if err != nil {
			return nil, err
		}
		for _, event := range page.Events {
			var call struct {
				ClientCallID string   `json:"clientCallId"`
				DurationMs   *float64 `json:"durationMs"` // only an outcome has one
			}
			if err := json.Unmarshal(event.Details, &call); err != nil {
				return nil, err
			}
			if call.ClientCallID == clientCallID && call.DurationMs == nil {
				return &event, nil
			}
		}
	}
	return nil, nil
}
