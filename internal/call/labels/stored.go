package labels

import (
	"context"
	"time"

	"github.com/regate/regate/internal/storage/store"
)

// Cleared is the audit log's action for an admin's lifting of labels. Its details are a Clearing.
const Cleared = "agent.labels_cleared"

// Clearing is what an admin lifted from an agent and its sessions.
type Clearing struct {
	By string `json:"by"`
	// Label is empty where all were lifted.
	Label   string `json:"label,omitempty"`
	Cleared []Held `json:"cleared"`
}

type row struct {
	Held
	observed, setAt, expiresAt int64
}

func rows(where string) store.Query[row] {
	return store.Query[row]{
		SQL: "SELECT company, agent_id, session_id, label, observed, decision_id, tool, set_at, expires_at " +
			"FROM labels WHERE company = $1 AND " + where,
		Columns: func(r *row) []any {
			return []any{
				&r.CompanyID, &r.AgentID, &r.SessionID, &r.Name, &r.observed, &r.DecisionID, &r.Tool,
				&r.setAt, &r.expiresAt,
			}
		},
	}
}

var (
	ofHolder  = rows("agent_id = $2 AND (session_id = '' OR session_id = $3)")
	ofCompany = rows(`$2 IN ('', agent_id) AND (session_id = '' OR
		EXISTS (SELECT 1 FROM credentials WHERE id = session_id AND revoked_at = 0))
		ORDER BY agent_id, session_id, label, observed`)
)

func setOf(found []row, err error) (set Set, _ error) {
	for _, r := range found {
		r.Observed, r.SetAt = r.observed != 0, time.Unix(0, r.setAt).UTC()
		if r.expiresAt != 0 {
			r.ExpiresAt = time.Unix(0, r.expiresAt).UTC()
		}
		set = append(set, r.Held)
	}
	return set, err
}

type (
	agentKey string
	// setsBySession has what was read for an agent, under "", and for each of its sessions.
	setsBySession map[string]Set
)

// Of returns a holder's labels. Some may have expired.
func Of(ctx context.Context, from store.Reader, notes store.Notes, holder Holder) (Set, error) {
	known := store.Note[setsBySession](notes, agentKey(holder.AgentID))
	if set, found := known[holder.SessionID]; found {
		return set, nil
	}
	set, err := setOf(ofHolder.All(ctx, from, holder.CompanyID, holder.AgentID, holder.SessionID))
	if err == nil {
		known[holder.SessionID] = set
	}
	return set, err
}

// List returns the labels that hold now, on a company's agents and on their sessions, or on one agent and its own.
func List(ctx context.Context, from store.Reader, company, agentID string) (Set, error) {
	set, err := setOf(ofCompany.All(ctx, from, company, agentID))
	return set.At(time.Now()), err
}

// Gain stores a call's labels. The set must be from Of, in the same transaction.
func Gain(tx *store.Tx, notes store.Notes, set Set, call Call) (Set, error) {
	next, changed := set.After(call)
	for _, held := range changed {
		delete(notes, agentKey(call.AgentID)) // its sessions hold an agent's labels too
		if err := save(tx, held); err != nil {
			return nil, err
		}
	}
	if call.SessionID == "" || len(changed) == 0 {
		return next, nil
	}
	// An agent has a row for each label at most, but those of its ended sessions would pile up.
	const sweep = "DELETE FROM labels WHERE company = $1 AND agent_id = $2 AND expires_at > 0 AND expires_at <= $3"
	return next, tx.Exec(sweep, call.CompanyID, call.AgentID, call.At.UnixNano())
}

func save(tx *store.Tx, held Held) error {
	var expiresAt int64
	if !held.ExpiresAt.IsZero() {
		expiresAt = held.ExpiresAt.UnixNano()
	}
	const upsert = `INSERT INTO labels
		(company, agent_id, session_id, label, observed, decision_id, tool, set_at, expires_at)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT (company, agent_id, session_id, label, observed)
		DO UPDATE SET decision_id = $6, tool = $7, set_at = $8, expires_at = $9`
	return tx.Exec(upsert, held.CompanyID, held.AgentID, held.SessionID, held.Name, flag(held.Observed),
		held.DecisionID, held.Tool, held.SetAt.UnixNano(), expiresAt)
}

// Clear lifts one label, or with "" all, from an agent and its sessions.
func Clear(tx *store.Tx, company, agentID, label string) error {
	return tx.Exec("DELETE FROM labels WHERE company = $1 AND agent_id = $2 AND $3 IN ('', label)",
		company, agentID, label)
}
