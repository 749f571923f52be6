package credentials

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/storage/audit"
	"github.com/regate/regate/internal/storage/store"
	"github.com/regate/regate/internal/wire/refusal"
)

// Accept makes a credential of a verified JWT's claims. All JWTs with the same claims share its id,
// under which it is stored and logged once, so that a record can name it as it names a token.
func (s *Service) Accept(
	ctx context.Context, claimed identity.Credential, issuedAt, expiresAt time.Time,
) (*identity.Credential, error) {
	c, company := &claimed, cmp.Or(claimed.CompanyID, audit.Instance)
	claims := fmt.Sprintf("%q", []any{c.IssuedBy, c.Subject, c.Name, c.Role, c.CompanyID, c.AgentID, c.Groups})
	c.ID = "jwt-" + hash(claims)[:32]
	c.Kind, c.CreatedAt = identity.JWT, time.Now().UTC()
	c.SignedAt = issuedAt
	err := s.log.Change(company, func(tx *store.Tx) ([]audit.Event, error) {
		if err := noteGroups(c, tx); err != nil {
			return nil, err
		}
		if known, err := find(context.WithoutCancel(ctx), tx, "id = $1", c.ID); err != nil {
			return nil, err
		} else if len(known) > 0 {
			return nil, checkSignedSince(c, known[0])
		}
		// No token hashes to an id, so the row lets nobody in.
		if err := insert(c, tx, company, c.ID); err != nil {
			return nil, err
		}
		event := audit.NewEvent(company, "jwt.accepted", map[string]any{"by": c.Author(), string(identity.JWT): c})
		event.AgentID = c.AgentID
		return []audit.Event{event}, nil
	})
	c.ExpiresAt = expiresAt.UTC()
	return c, err
}

// checkSignedSince refuses a JWT from before its holder was off-boarded. A later one is up to the provider.
func checkSignedSince(c, stored *identity.Credential) error {
	if stored.RevokedAt.IsZero() || c.SignedAt.After(stored.RevokedAt) {
		return nil
	}
	return refusal.New(refusal.Unauthenticated, "this JWT %s at %s; sign in again",
		identity.WasRevoked, stored.RevokedAt.Format(time.RFC3339))
}

// confirmJWT reads the row that a JWT's claims are stored under. A purge deletes that.
func (s *Service) confirmJWT(ctx context.Context, from store.Reader, c *identity.Credential) error {
	found, err := find(ctx, from, "id = $1", c.ID)
	if err != nil {
		return err
	}
	if len(found) == 0 {
		return refusal.New(refusal.Unauthenticated, "this JWT %s with its company; sign in again", identity.WasRevoked)
	}
	s.known.Set(c.ID, found[0])
	return cmp.Or(c.Usable(), checkSignedSince(c, found[0]))
}

// Holder returns the person who holds or held a credential.
func (s *Service) Holder(ctx context.Context, credentialID string) (identity.Person, error) {
	if credentialID == s.operator.ID {
		return s.operator.Person(), nil
	}
	c, err := s.Find(ctx, credentialID)
	if c == nil {
		return nil, err
	}
	return c.Person(), nil
}

// Approvers returns the credentials that may approve a company's calls: the operator's, the tokens that work, and
// those of the people who have signed on.
func (s *Service) Approvers(ctx context.Context, company string) ([]*identity.Credential, error) {
	tokens, tokensErr := s.List(ctx, company, identity.Token)
	signedOn, signedOnErr := s.List(ctx, company, identity.JWT)
	mayNot := func(c *identity.Credential) bool { return !slices.Contains(identity.Approve, c.Role) }
	people := slices.DeleteFunc(slices.Concat(tokens, signedOn), mayNot)
	return append(people, s.operator), cmp.Or(tokensErr, signedOnErr)
}
