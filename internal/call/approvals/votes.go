package approvals

import (
	"context"
	"slices"
	"time"

	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/policy/engine"
	"github.com/regate/regate/internal/storage/store"
)

// Vote is one person's approval.
type Vote struct {
	engine.Voter `json:",inline"`
	By           string    `json:"by"`
	At           time.Time `json:"at"`
	Note         string    `json:"note,omitempty"`
	CredentialID string    `json:"credentialId"`
	// ExpiresAt is that of the token which cast it. The request lasts no longer.
	ExpiresAt time.Time `json:"expiresAt,omitzero"`
}

// Departed are those whose word counts no more: a person, some credentials, or both.
type Departed struct {
	Person        identity.Person
	CredentialIDs []string
}

// Cast reports whether a vote is theirs.
func (d Departed) Cast(vote Vote) bool {
	return vote.Names.Is(d.Person) || slices.Contains(d.CredentialIDs, vote.CredentialID)
}

// Rejection is the latest of an earlier request for the same call.
type Rejection struct {
	ActionRequestID string    `json:"actionRequestId"`
	By              string    `json:"by"`
	At              time.Time `json:"at"`
	Note            string    `json:"note,omitempty"`
	// Count is how often the call has been rejected.
	Count int `json:"count"`
}

// Voters are the votes as the policy sees them.
func (r *Request) Voters() []engine.Voter {
	voters := make([]engine.Voter, len(r.Votes))
	for i, vote := range r.Votes {
		voters[i] = vote.Voter
	}
	return voters
}

// HasVoteOf reports whether one of them has approved. A request of data format 2 has only its resolver.
func (r *Request) HasVoteOf(d Departed) bool {
	resolver := Vote{CredentialID: r.ResolvedByUserID}
	resolver.Names = identity.PersonOfAuthor(r.ResolvedBy)
	return slices.ContainsFunc(r.Votes, d.Cast) || d.Cast(resolver)
}

// FirstToLapse returns a vote whose token expires before a time, the earliest of several.
func (r *Request) FirstToLapse(before time.Time) (first *Vote) {
	for _, vote := range r.Votes {
		if !vote.ExpiresAt.IsZero() && vote.ExpiresAt.Before(before) {
			first, before = &vote, vote.ExpiresAt
		}
	}
	return first
}

// IsOpen reports whether a request is pending, or approved and not used.
func (r *Request) IsOpen() bool { return r.Status == Pending || r.Status == Approved }

// Reopen takes back a request's approval, and keeps its votes.
func (r *Request) Reopen(needs []engine.Need) {
	r.Status, r.Needs = Pending, needs
	r.ResolvedAt, r.ResolvedByUserID, r.ResolvedBy, r.Note = time.Time{}, "", "", ""
}

// LastRejection returns nil for a call that was never rejected. The project and the _meta make no difference.
func LastRejection(ctx context.Context, from store.Reader, call Call) (*Rejection, error) {
	const rejected = "company = $1 AND call_hash = $2 AND status = 'rejected' ORDER BY id DESC LIMIT 1"
	last, err := first(find(ctx, from, rejected, call.CompanyID, call.hash()))
	if last == nil {
		return nil, err
	}
	rejection := &Rejection{
		ActionRequestID: last.ID, By: last.ResolvedBy, At: last.ResolvedAt, Note: last.Note, Count: 1,
	}
	if last.RejectedBefore != nil {
		rejection.Count += last.RejectedBefore.Count
	}
	return rejection, nil
}

// AllOpen returns a company's open requests, oldest first and without their arguments.
func AllOpen(ctx context.Context, from store.Reader, company string) ([]*Request, error) {
	const open = "company = $1 AND status IN ('pending', 'approved') AND expires_at > $2 ORDER BY id"
	return find(ctx, from, open, company, time.Now().UnixMilli())
}

// Disown keeps an agent's requests from being matched to the calls of the next one with its name.
func Disown(tx *store.Tx, company, agentID string) error {
	return tx.Exec("UPDATE action_requests SET call_hash = '' WHERE company = $1 AND agent_id = $2", company, agentID)
}
