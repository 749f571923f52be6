package admin

import (
	"context"
	"maps"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/regate/regate/bundles"
	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/call/gateway"
	"github.com/regate/regate/internal/manage/review"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/tenants"
	"github.com/regate/regate/internal/storage/audit"
)

func propose(in Request, document *company.Governance) (review.Proposal, error) {
	return review.Propose(in.Company, document, in.By.Role != identity.Operator)
}

// Lint checks a document against this host's folders, and stores nothing.
func (s *Previews) Lint(ctx context.Context, in Request, document *company.Governance) ([]review.Finding, error) {
	proposal, err := propose(in, document)
	if err != nil {
		return nil, err
	}
	return review.Lint(ctx, proposal)
}

// Diff says who would gain and lose what if the document replaced the company's.
func (s *Previews) Diff(ctx context.Context, in Request, document *company.Governance) (review.Diff, error) {
	proposal, err := propose(in, document)
	if err != nil {
		return review.Diff{}, err
	}
	return s.compare(ctx, in.Company, proposal.Tenant)
}

// DiffTools is Diff for a tools document.
func (s *Previews) DiffTools(ctx context.Context, in Request, document *company.Tools) (review.Diff, error) {
	proposed, err := s.connections.proposeTools(in.Company, document)
	if err != nil {
		return review.Diff{}, err
	}
	return s.compare(ctx, in.Company, proposed)
}

func (s *Previews) compare(ctx context.Context, current, proposed *tenants.Tenant) (review.Diff, error) {
	signedOn, err := s.identities.SignedOn(ctx, current.ID)
	if err != nil {
		return review.Diff{}, err
	}
	return review.Compare(ctx, current, proposed, signedOn)
}

// ReplayRequest proposes any of a governance document, a tools document and a bundle, or none.
type ReplayRequest struct {
	// CompanyID may be left out by the operator, for every company, unless a document is proposed.
	CompanyID  string         `json:"companyId,omitempty"`
	Governance jsontext.Value `json:"governance,omitzero"`
	Tools      jsontext.Value `json:"tools,omitzero"`
	Bundle     []byte         `json:"bundle,omitzero"`
	AgentID    string         `json:"agentId,omitempty"`
	RunID      string         `json:"runId,omitempty"`
	Tool       string         `json:"tool,omitempty"`
	Since      time.Time      `json:"since,omitzero"`
	Until      time.Time      `json:"until,omitzero"`
}

// Replay lists the recorded decisions that a proposal would change.
func (s *Previews) Replay(ctx context.Context, by *identity.Credential, request ReplayRequest) (*review.Report, error) {
	companyID, err := by.Company(request.CompanyID)
	companies := []string{companyID}
	if request.CompanyID == "" && request.Governance == nil && request.Tools == nil {
		companies, err = s.companies.list(ctx, by, true)
	}
	if err != nil {
		return nil, err
	}
	replay := &review.Replay{Log: s.log, Tenants: s.registry, Release: s.bundles.Release}
	if request.Bundle != nil {
		replay.Bundle, err = s.bundles.Preview(ctx, request.Bundle, by.Role == identity.Operator)
	}
	switch {
	case err == nil:
		return s.runReplay(ctx, replay, by, companies, request)
	case by.Role == identity.Operator:
		return nil, err
	}
	var report *review.Report
	err = s.bundles.Try(ctx, request.Bundle, companyID, func(ctx context.Context, trial bundles.Trial) (err error) {
		replay.Bundle = trial.Release
		report, err = s.runReplay(ctx, replay, by, companies, request.withDocuments(trial.Documents))
		return err
	})
	return report, err
}

// withDocuments proposes an unsigned bundle's documents as the request's own, so that they are checked as those are.
func (r ReplayRequest) withDocuments(documents company.Bundled) ReplayRequest {
	if r.Governance == nil && documents.Governance != nil {
		r.Governance, _ = json.Marshal(documents.Governance) // it was decoded from JSON
	}
	if r.Tools == nil && documents.Tools != nil {
		r.Tools, _ = json.Marshal(documents.Tools)
	}
	return r
}

func (s *Previews) runReplay(
	ctx context.Context, replay *review.Replay, by *identity.Credential, companies []string, request ReplayRequest,
) (*review.Report, error) {
	if request.Governance != nil || request.Tools != nil {
		if err := s.addDocuments(ctx, replay, by, companies[0], request); err != nil {
			return nil, err
		}
	}
	return replay.Run(ctx, companies, audit.Filter{
		AgentID: request.AgentID,
		RunID:   request.RunID,
		Tool:    request.Tool,
		Since:   request.Since,
		Until:   request.Until,
	})
}

// addDocuments gives a replay the request's documents, checked as a write would check them.
func (s *Previews) addDocuments(
	ctx context.Context, replay *review.Replay, by *identity.Credential, companyID string, request ReplayRequest,
) error {
	in, err := s.companies.Open(ctx, by, companyID)
	if err != nil {
		return err
	}
	if request.Governance != nil {
		document, err := company.ParseGovernance(request.Governance)
		if err != nil {
			return err
		}
		proposal, err := propose(in, document)
		if err != nil {
			return err
		}
		replay.Document = &proposal
	}
	if request.Tools == nil {
		return nil
	}
	if replay.Tools, err = company.ParseTools(request.Tools); err != nil {
		return err
	}
	_, err = s.connections.proposeTools(in.Company, replay.Tools)
	return err
}

// ReplayLatest is Replay of a governance document over the company's last so many events.
func (s *Previews) ReplayLatest(
	ctx context.Context, in Request, document *company.Governance, events int,
) (*review.Report, error) {
	proposal, err := propose(in, document)
	if err != nil {
		return nil, err
	}
	latest, err := s.log.Latest(ctx, in.Company.ID, events)
	if err != nil {
		return nil, err
	}
	replay := &review.Replay{Log: s.log, Tenants: s.registry, Release: s.bundles.Release, Document: &proposal}
	return replay.Run(ctx, []string{in.Company.ID}, latest)
}

// TryPolicy explains a call as if a policy were saved, as a new one or in the place of id.
func (s *Previews) TryPolicy(
	ctx context.Context, t *tenants.Tenant, id string, spec company.PolicySpec, call gateway.Request,
) (*gateway.Explanation, error) {
	actor, err := s.identities.AsLastSeen(ctx, call.Claimed)
	if err != nil {
		return nil, err
	}
	own, policy := t.Unbundled(), &company.Policy{Meta: company.NewMeta(t.ID), PolicySpec: spec}
	if old := own.Tools().Policies[id]; old != nil {
		policy.Meta = old.Meta // a rate limit keeps its count
	}
	var found company.Problems
	checkPolicy(own, policy, &found)
	if len(found) > 0 {
		return nil, found.Refusal()
	}
	stored := own.Stored
	stored.Toolset.Policies = maps.Collect(maps.All(stored.Toolset.Policies))
	stored.Toolset.Policies[policy.ID] = policy
	return s.gateway.Preview(ctx, own.With(stored), actor, call)
}

// Recheck is a recorded call, decided under today's rules.
type Recheck struct {
	*gateway.Explanation
	Actor identity.Actor
	// IsPartial means that the record lacks some of the arguments, so a rule on those may decide otherwise.
	IsPartial bool
}

// Recheck explains a recorded call as if the same actor made it again now, with the same arguments.
func (s *Previews) Recheck(ctx context.Context, t *tenants.Tenant, decisionID string) (*Recheck, error) {
	event, err := s.log.Find(ctx, decisionID)
	if err != nil {
		return nil, err
	}
	if event.CompanyID != t.ID || !audit.IsDecision(event.Action) {
		return nil, audit.NoSuchEvent(decisionID)
	}
	var record gateway.Record
	if err := json.Unmarshal(event.Details, &record); err != nil {
		return nil, err
	}
	isPartial := record.Arguments == nil || record.Redactions != nil || record.AlteredArguments != nil ||
		record.ArgumentsProblem != ""
	call := gateway.Request{
		Tool: record.Tool, Arguments: record.ArgumentsToRetry(), Meta: record.Meta, IsChecked: isPartial,
	}
	explanation, err := s.gateway.Preview(ctx, t, record.Input.Actor, call)
	return &Recheck{explanation, record.Input.Actor, isPartial}, err
}
