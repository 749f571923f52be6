package admin

import (
	"context"
	"slices"
	"time"

	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/call/approvals"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/engine"
	"github.com/regate/regate/internal/policy/tenants"
	"github.com/regate/regate/internal/storage/store"
	"github.com/regate/regate/internal/wire/refusal"
	"github.com/regate/regate/internal/wire/strict"
)

// Approve adds a person's vote. Once those are enough, the call may run once, until the request expires.
func (s *Approvals) Approve(
	ctx context.Context, by *identity.Credential, id string, resolution Resolution,
) (*approvals.Request, error) {
	vote := func(t *tenants.Tenant, r *approvals.Request) error {
		count, err := s.cast(ctx, Request{By: by, Company: t}, r)
		if err != nil {
			return err
		}
		if count.Refusal != nil {
			return refusal.New(refusal.Code(count.Refusal.ReasonCode), "%s", count.Refusal.Message)
		}
		r.Needs, r.Votes = count.Needs, append(r.Votes, approvals.Vote{
			Voter: engine.Voter{Names: by.Person(), Groups: count.Groups},
			By:    by.Author(), At: time.Now().UTC(), Note: resolution.Reason,
			CredentialID: by.ID, ExpiresAt: by.LastsUntil(),
		})
		if lapsing := r.FirstToLapse(r.ExpiresAt); lapsing != nil {
			r.ExpiresAt = lapsing.ExpiresAt
		}
		if !count.IsEnough {
			return nil
		}
		return setStatus(r, approvals.Approved, by, resolution.Reason)
	}
	return s.resolve(ctx, by, id, resolution, "tool_gateway.approval_granted", vote)
}

// RevokeToken ends a token, and takes back its approvals of the calls that have not run.
func (s *Approvals) RevokeToken(
	ctx context.Context, by *identity.Credential, companyID, id string,
) (*identity.Credential, error) {
	token, err := s.identities.Revocable(ctx, by, companyID, identity.Token, id)
	if err != nil {
		return nil, err
	}
	t, err := s.registry.Current(ctx, token.CompanyID)
	if err != nil {
		return nil, err
	}
	return token, s.identities.RevokeWith(by, token, func(tx *store.Tx) error {
		return withdrawVotes(tx, s.requests, t, approvals.Departed{CredentialIDs: []string{id}})
	})
}

// withdrawVotes makes each open request that had a vote of the departed pending, with the votes that are left.
func withdrawVotes(tx *store.Tx, requests *approvals.Store, t *tenants.Tenant, departed approvals.Departed) error {
	open, err := approvals.AllOpen(context.Background(), tx, t.ID)
	if err != nil {
		return err
	}
	for _, r := range open {
		if !r.HasVoteOf(departed) {
			continue
		}
		r.Votes = slices.DeleteFunc(r.Votes, departed.Cast)
		// If the policy fails, the old tally stands in. Every vote and every call counts again.
		needs, err := t.Recount(r.Needs, r.Voters())
		if err != nil {
			needs = r.Needs
		}
		r.Reopen(needs)
		if err := requests.Save(tx, *r); err != nil {
			return err
		}
	}
	return nil
}

// WhyNot says why a person's approval of a pending request would be refused, or "" if it would count.
func (s *Approvals) WhyNot(ctx context.Context, in Request, r *approvals.Request) (string, error) {
	count, err := s.cast(ctx, in, r)
	if err != nil || count.Refusal == nil {
		return "", err
	}
	return count.Refusal.Message, nil
}

// cast gathers the facts of a person's approval, and asks the policy. It changes nothing.
func (s *Approvals) cast(ctx context.Context, in Request, r *approvals.Request) (engine.Count, error) {
	caller, err := s.identities.Holder(ctx, r.RequestedBy)
	if err != nil {
		return engine.Count{}, err
	}
	by, t := in.By, in.Company
	return t.Cast(engine.Ballot{
		Needs: r.Needs, Votes: r.Voters(), Voter: by.Person(), Caller: caller, Agent: identity.Spelling(r.AgentID),
		Owners: identity.PersonNamed(r.Owner, t.Roster[r.AgentID].Owner),
	}, by.Groups)
}

// checkPromotion refuses a trust rule that the policy would pass over, and one for a person's own call.
func (s *Approvals) checkPromotion(ctx context.Context, in Request, r *approvals.Request) error {
	count, err := s.cast(ctx, in, r)
	switch {
	case err != nil:
		return err
	case count.IsInterested:
		return refusal.New(refusal.Forbidden, "%s", count.Refusal.Message)
	case len(r.Needs) > 0:
		return refusal.New(refusal.Conflict, "the policy %s has approvers or a quorum, which no trust rule "+
			"stands in for; change the policy if this call should run without them", strict.Quote(r.Needs[0].Policy))
	}
	return nil
}

// promotedFrom returns the trust rule that was made of a request and is neither revoked nor expired, or nil.
func promotedFrom(t *tenants.Tenant, requestID string) *company.Policy {
	return company.Find(t.Tools().TrustRules, func(p *company.Policy) bool {
		rule := p.Config.TrustRule
		inForce := rule.RevokedAt.IsZero() && (rule.ExpiresAt.IsZero() || rule.ExpiresAt.After(time.Now()))
		return requestID != "" && rule.SourceActionRequestID == requestID && inForce
	})
}

// checkSameTerms keeps a second promotion from seeming to set other bounds. A repeated --for ends a little later.
func checkSameTerms(existing *company.Policy, wanted *company.TrustRule) error {
	rule := existing.Config.TrustRule
	endsAlike := rule.ExpiresAt.Sub(wanted.ExpiresAt).Abs() < time.Minute
	if rule.ApprovalThreshold == wanted.ApprovalThreshold && endsAlike {
		return nil
	}
	return refusal.New(refusal.Conflict, "the action request is the trust rule %s already, with other terms; "+
		"revoke that first", strict.Quote(existing.Name))
}
