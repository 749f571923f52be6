package gateway

import (
	"context"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/regate/regate/internal/policy/tenants"
	"github.com/regate/regate/internal/storage/audit"
)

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

// CompanyID is the company in which the call was decided.
func (d *Decision) CompanyID() string { return d.tenant.ID }

// TouchedPatterns are those of the policies' paths that the call was found to touch.
func (d *Decision) TouchedPatterns() []string { return d.facts.Input.TouchedPatterns }

// RefusedPaths has the reason for each path that a run's return is refused for.
func (d *Decision) RefusedPaths() (map[string]string, error) {
	var steps []struct {
		Path    string `json:"path"`
		Message string `json:"message"`
	}
	err := json.Unmarshal(d.verdict.Trace, &steps)
	refused := map[string]string{}
	for _, step := range steps {
		if step.Path != "" && refused[step.Path] == "" {
			refused[step.Path] = step.Message
		}
	}
	return refused, err
}
