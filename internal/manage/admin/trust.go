package admin

import (
	"context"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/regate/regate/internal/call/approvals"
	"github.com/regate/regate/internal/call/gateway"
	"github.com/regate/regate/internal/call/rates"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/wire/refusal"
)

// Trust is where a trust rule stands.
type Trust struct {
	// Ended says why it approves no more calls, if that is so.
	Ended string
	// Used counts only for a rule that has a threshold.
	Used int
	// Arguments are those of the approval that it was made of, as the log has them. An archive may have taken them.
	Arguments jsontext.Value
}

// TrustOf takes a trust rule of the company.
func (s *Approvals) TrustOf(ctx context.Context, in Request, policy *company.Policy) (trust Trust, err error) {
	rule := policy.Config.TrustRule
	if trust.Used, err = rates.Taken(ctx, s.db, in.Company.ID, policy.ID); err != nil {
		return trust, err
	}
	isTrusted := func(e *company.Entry) bool { return slices.Contains(rule.DefinitionHashes, e.DefinitionHash) }
	switch {
	case !rule.RevokedAt.IsZero():
		trust.Ended = "revoked"
	case rule.ApprovalThreshold > 0 && trust.Used >= rule.ApprovalThreshold:
		trust.Ended = "used up"
	case !rule.ExpiresAt.IsZero() && rule.ExpiresAt.Before(time.Now()):
		trust.Ended = "expired"
	case !slices.ContainsFunc(in.Company.Tools().Listed(), isTrusted):
		trust.Ended = "its tool has changed"
	}
	request, err := approvals.Find(ctx, s.db, rule.SourceActionRequestID)
	if request == nil || err != nil {
		return trust, err
	}
	event, err := s.log.Find(ctx, request.DecisionID)
	if refusal.Is(err, refusal.NotFound) {
		return trust, nil
	} else if err != nil {
		return trust, err
	}
	var record gateway.Record
	err = json.Unmarshal(event.Details, &record)
	trust.Arguments = record.Arguments
	return trust, err
}
