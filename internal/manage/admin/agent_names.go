package admin

import (
	"cmp"
	"context"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/policy/tenants"
	"github.com/regate/regate/internal/storage/audit"
	"github.com/regate/regate/internal/wire/refusal"
	"github.com/regate/regate/internal/wire/strict"
)

// How many of a name's latest decisions are searched for a call of its own.
const callsSearched = 20

// CheckName is for a person who acts in an agent's name. A mistyped one would have none of that agent's restrictions.
func (s *Agents) CheckName(ctx context.Context, t *tenants.Tenant, agentID string) error {
	known, err := s.roster(ctx, t)
	if err != nil || slices.Contains(known.ids, agentID) {
		return err
	}
	if hasCalled, err := s.hasCalled(ctx, t.ID, agentID); hasCalled || err != nil {
		return err
	}
	return refusal.New(refusal.NotFound, "the company %s has no agent %s%s; `regate agent add NAME` makes a new one",
		t.ID, strict.Quote(agentID), strict.Suggest(agentID, known.ids))
}

// hasCalled leaves out the calls that a person made in that name, or a typo would vouch for itself.
func (s *Agents) hasCalled(ctx context.Context, companyID, agentID string) (bool, error) {
	events, err := s.log.List(ctx, audit.Filter{CompanyID: companyID, AgentID: agentID, DecisionsOnly: true},
		callsSearched)
	for _, event := range events {
		var record struct {
			CredentialID string `json:"credentialId"`
		}
		decodeErr := json.Unmarshal(event.Details, &record)
		caller, findErr := s.identities.Find(ctx, record.CredentialID)
		if err := cmp.Or(decodeErr, findErr); err != nil || !isPersons(record.CredentialID, caller) {
			return err == nil, err
		}
	}
	return false, err
}

// isPersons takes a credential's id too, because the operator's is not stored.
func isPersons(id string, stored *identity.Credential) bool {
	return id == string(identity.Operator) || stored != nil && stored.Role == identity.Admin
}
