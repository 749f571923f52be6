// Package approvals keeps action requests: calls that wait for a person.
package approvals

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/engine"
	"github.com/regate/regate/internal/storage/secrets"
	"github.com/regate/regate/internal/storage/store"
	"github.com/regate/regate/internal/wire/refusal"
	"github.com/regate/regate/internal/wire/strict"
)

// A request's statuses. Expired is never stored: a pending or approved one becomes it with time.
const (
	Pending  = "pending"
	Approved = "approved"
	Rejected = "rejected"
	Executed = "executed"
	Expired  = "expired"
)

// Another replica's approval wakes nobody here, so those who wait also look this often.
const lookEvery = 500 * time.Millisecond

// Call is what an approval is for: one agent in one project, one tool definition, the whole arguments and the _meta.
type Call struct {
	identity.Actor `json:",inline"`
	Tool           string       `json:"tool"`
	ToolName       string       `json:"toolName"`
	CatalogEntryID string       `json:"catalogEntryId"`
	RiskLevel      company.Risk `json:"riskLevel"`
	DefinitionHash string       `json:"definitionHash"`
	ArgumentsHash  string       `json:"argumentsHash"`
	MetaHash       string       `json:"metaHash,omitempty"`
}

// hash finds a call's requests. Those of another project or another _meta have it too.
func (c Call) hash() string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q", c.AgentID, c.DefinitionHash, c.ArgumentsHash)))
}

// Request is an action request.
type Request struct {
	ID     string `json:"id"`
	Status string `json:"status"`
	// StoredStatus is for the policy, which judges for itself whether the request has expired.
	StoredStatus string `json:"-"`
	Call         `json:",inline"`
	// SignedArguments are shown as they will run. They are stored sealed to this request and its Call.
	SignedArguments jsontext.Value `json:"signedArguments,omitzero"`
	SignedMeta      jsontext.Value `json:"signedMeta,omitzero"`
	Reason          string         `json:"reason"`
	DecisionID      string         `json:"decisionId"`
	// RequestedBy is the credential that made the call, which may not approve it.
	RequestedBy      string    `json:"requestedByCredentialId"`
	CreatedAt        time.Time `json:"createdAt"`
	ExpiresAt        time.Time `json:"expiresAt"`
	ResolvedAt       time.Time `json:"resolvedAt,omitzero"`
	ResolvedByUserID string    `json:"resolvedByUserId,omitempty"`
	ResolvedBy       string    `json:"resolvedBy,omitempty"`
	Note             string    `json:"note,omitempty"`
	// Needs are those of the policies that ask for more than any one person.
	Needs []engine.Need `json:"needs,omitempty"`
	Votes []Vote        `json:"votes,omitempty"`
	// Owner was the agent's when it made the call.
	Owner          string     `json:"owner,omitempty"`
	RejectedBefore *Rejection `json:"rejectedBefore,omitzero"`
	// InvocationID is the decision under which it ran.
	InvocationID string `json:"invocationId,omitempty"`
}

func (r *Request) sealedAs() string { return "request/" + r.ID + "/" + r.hash() }

func (r *Request) metaSealedAs() string { return r.sealedAs() + "/" + r.MetaHash }

// Store reads and writes requests.
type Store struct {
	Vault secrets.Vault

	mu      sync.Mutex
	changed chan struct{}
}

// NoSuchRequest is also the answer for another company's.
func NoSuchRequest(id string) error {
	return refusal.New(refusal.NotFound,
		"there is no action request %s; `regate approval list` shows them", strict.Quote(id))
}

func find(ctx context.Context, from store.Reader, where string, args ...any) ([]*Request, error) {
	bodies, err := store.Column[[]byte]("SELECT body FROM action_requests WHERE "+where).All(ctx, from, args...)
	requests := make([]*Request, len(bodies))
	for i, body := range bodies {
		if err := json.Unmarshal(body, &requests[i]); err != nil {
			return nil, err
		}
		r := requests[i]
		r.StoredStatus = r.Status
		if r.IsOpen() && !time.Now().Before(r.ExpiresAt) {
			r.Status = Expired
		}
	}
	return requests, err
}

func first(requests []*Request, err error) (*Request, error) {
	if len(requests) == 0 {
		return nil, err
	}
	return requests[0], nil
}

// Find returns a request of whichever company, or nil.
func Find(ctx context.Context, from store.Reader, id string) (*Request, error) {
	return first(find(ctx, from, "id = $1", id))
}

// Open returns the request for this very call that is pending or approved, or nil.
func Open(ctx context.Context, from store.Reader, call Call) (*Request, error) {
	const open = `company = $1 AND call_hash = $2 AND expires_at > $3 AND status IN ('pending', 'approved')
		ORDER BY status`
	requests, err := find(ctx, from, open, call.CompanyID, call.hash(), time.Now().UnixMilli())
	requests = slices.DeleteFunc(requests, func(r *Request) bool {
		return r.ProjectID != call.ProjectID || r.MetaHash != call.MetaHash
	})
	return first(requests, err)
}

// CountPending counts a company's pending requests, or one agent's.
func CountPending(ctx context.Context, from store.Reader, company, agentID string) (int, error) {
	const query = "SELECT count(*) FROM action_requests " +
		"WHERE company = $1 AND status = 'pending' AND expires_at > $2 AND $3 IN ('', agent_id)"
	count, _, err := store.Column[int](query).First(ctx, from, company, time.Now().UnixMilli(), agentID)
	return count, err
}

// List returns a company's requests before an id, newest first, with their arguments. An empty status is any.
func (s *Store) List(ctx context.Context, company, status, before string, limit int) ([]*Request, error) {
	where, args := "company = $1 AND ($2 = '' OR id < $2)", []any{company, before}
	now := time.Now().UnixMilli()
	switch status {
	case "":
	case Expired:
		where += " AND status IN ('pending', 'approved') AND expires_at <= $3"
		args = append(args, now)
	case Pending, Approved:
		where += " AND status = $3 AND expires_at > $4"
		args = append(args, status, now)
	case Rejected, Executed:
		where += " AND status = $3"
		args = append(args, status)
	default:
		return nil, refusal.New(refusal.InvalidRequest,
			"status is %s; use pending, approved, rejected, executed or expired", strict.Quote(status))
	}
	requests, err := find(ctx, s.Vault.DB, fmt.Sprintf("%s ORDER BY id DESC LIMIT %d", where, limit), args...)
	if err != nil {
		return nil, err
	}
	for _, request := range requests {
		if err := s.Unseal(ctx, request); err != nil {
			return requests, err
		}
	}
	return requests, nil
}

// Unseal fills in the arguments and the _meta.
// It fails if the stored request no longer is the one that they were sealed to.
func (s *Store) Unseal(ctx context.Context, r *Request) (err error) {
	r.SignedArguments, err = s.unseal(ctx, r, r.sealedAs())
	if err != nil || r.MetaHash == "" {
		return err
	}
	r.SignedMeta, err = s.unseal(ctx, r, r.metaSealedAs())
	return err
}

func (s *Store) unseal(ctx context.Context, r *Request, name string) (jsontext.Value, error) {
	value, err := s.Vault.Get(ctx, r.CompanyID, name)
	if err == nil && value == nil {
		return nil, fmt.Errorf("action request %s does not match its signed arguments", r.ID)
	}
	return value, err
}

// Create stores a new request.
func (s *Store) Create(tx *store.Tx, r *Request) error {
	if err := s.Vault.Put(tx, r.CompanyID, r.sealedAs(), r.SignedArguments); err != nil {
		return err
	}
	if r.SignedMeta != nil {
		if err := s.Vault.Put(tx, r.CompanyID, r.metaSealedAs(), r.SignedMeta); err != nil {
			return err
		}
	}
	return s.Save(tx, *r)
}

// Save writes a request, and wakes those who wait once that is durable.
func (s *Store) Save(tx *store.Tx, r Request) error {
	r.SignedArguments, r.SignedMeta = nil, nil
	body, err := json.Marshal(r)
	if err != nil {
		return err
	}
	tx.OnCommit(s.announce)
	const upsert = `INSERT INTO action_requests (id, company, agent_id, call_hash, status, expires_at, body) ` +
		`VALUES ($1, $2, $3, $4, $5, $6, $7)
		ON CONFLICT (id) DO UPDATE SET status = $5, expires_at = $6, body = $7`
	return tx.Exec(upsert, r.ID, r.CompanyID, r.AgentID, r.hash(), r.Status, r.ExpiresAt.UnixMilli(), string(body))
}

// nextChange is closed when a request is next saved.
func (s *Store) nextChange() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.changed == nil {
		s.changed = make(chan struct{})
	}
	return s.changed
}

func (s *Store) announce() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.changed != nil {
		close(s.changed)
		s.changed = nil
	}
}

// Await reports whether a request ceased to be pending before ctx ended.
func (s *Store) Await(ctx context.Context, id string) bool {
	for {
		changed := s.nextChange()
		if request, err := Find(ctx, s.Vault.DB, id); err == nil && (request == nil || request.Status != Pending) {
			return true
		}
		select {
		case <-changed:
		case <-time.After(lookEvery):
		case <-ctx.Done():
			return false
		}
	}
}
