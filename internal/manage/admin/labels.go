package admin

import (
	"context"
	"slices"

	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/call/labels"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/storage/audit"
	"github.com/regate/regate/internal/storage/store"
	"github.com/regate/regate/internal/wire/refusal"
	"github.com/regate/regate/internal/wire/strict"
)

// Labels is what agents' calls have marked them with.
type Labels struct {
	agents *Agents
	db     *store.DB
	log    *audit.Log
}

// List returns the labels of a company's agents and of their sessions. An agent's id picks one.
func (s *Labels) List(ctx context.Context, in Request, agentID string) (labels.Set, error) {
	return labels.List(ctx, s.db, in.Company.ID, agentID)
}

// ClearRequest names one label, or none for all.
type ClearRequest struct {
	Label string `json:"label,omitempty"`
}

// Cleared is what was lifted.
type Cleared struct {
	AgentID string     `json:"agentId"`
	Cleared labels.Set `json:"cleared"`
	// Kept are the labels that the agent and its sessions still have.
	Kept labels.Set `json:"kept"`
	// Warning is set if nothing was lifted, and a name may be mistyped.
	Warning string `json:"warning,omitempty"`
}

// Clear lifts labels from an agent and its sessions. It works apart from the documents, so also under a bundle.
func (s *Labels) Clear(ctx context.Context, in Request, agentID string, request ClearRequest) (Cleared, error) {
	answer, label := Cleared{AgentID: agentID}, request.Label
	if err := (identity.Actor{AgentID: agentID}).Check(); err != nil {
		return answer, err
	}
	if problem := company.LabelProblem(label); label != "" && problem != "" {
		return answer, refusal.New(refusal.InvalidRequest, "label %s %s", strict.Quote(label), problem)
	}
	err := s.log.Change(in.Company.ID, func(tx *store.Tx) ([]audit.Event, error) {
		all, err := labels.List(ctx, tx, in.Company.ID, agentID)
		if err != nil {
			return nil, err
		}
		for _, held := range all {
			if label == "" || held.Name == label {
				answer.Cleared = append(answer.Cleared, held)
			} else {
				answer.Kept = append(answer.Kept, held)
			}
		}
		// It is recorded even if nothing was held, because a replay may find that something would have been.
		details := labels.Clearing{By: in.By.Author(), Label: label, Cleared: answer.Cleared}
		event := audit.NewEvent(in.Company.ID, labels.Cleared, details)
		event.AgentID = agentID
		return []audit.Event{event}, labels.Clear(tx, in.Company.ID, agentID, label)
	})
	if err != nil || len(answer.Cleared)+len(answer.Kept) > 0 {
		return answer, err
	}
	known, err := s.agents.IDs(ctx, in)
	if !slices.Contains(known, agentID) {
		answer.Warning = "no document or lasting token names this agent" + strict.Suggest(agentID, known)
	}
	return answer, err
}
