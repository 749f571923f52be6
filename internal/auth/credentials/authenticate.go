// Package credentials issues, stores and checks tokens and sessions, and notes the JWTs that were accepted.
package credentials

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/maypok86/otter/v2"

	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/storage/audit"
	"github.com/regate/regate/internal/storage/store"
	"github.com/regate/regate/internal/wire/refusal"
)

// TokenPrefix lets scanners, and our own redaction, recognise a token.
const TokenPrefix = "regate_"

const (
	rememberedCredentials = 50_000
	forgetAfter           = 2 * time.Minute
)

// Service authenticates, issues and revokes credentials.
type Service struct {
	db       *store.DB
	log      *audit.Log
	operator *identity.Credential
	known    *otter.Cache[string, *identity.Credential]
}

// New returns a service that knows the operator by operatorToken.
func New(db *store.DB, log *audit.Log, operatorToken string) *Service {
	s := &Service{
		db:  db,
		log: log,
		operator: &identity.Credential{
			ID:   string(identity.Operator),
			Kind: identity.Token,
			Role: identity.Operator,
			Hash: hash(operatorToken),
		},
		known: otter.Must(&otter.Options[string, *identity.Credential]{
			MaximumSize:      rememberedCredentials,
			ExpiryCalculator: otter.ExpiryAccessing[string, *identity.Credential](forgetAfter),
		}),
	}
	db.OnFailover(s.known.InvalidateAll)
	return s
}

// NewSecret returns a fresh token.
func NewSecret() string { return TokenPrefix + rand.Text() + rand.Text() }

// Tokens are long and random, so a fast hash is enough.
func hash(token string) string {
	sum := sha256.Sum256([]byte(token))
	return hex.EncodeToString(sum[:])
}

// Recall authenticates from memory where it can. The result may since have
// been revoked: either Recheck it in a commit, or Confirm it.
func (s *Service) Recall(ctx context.Context, token string) (*identity.Credential, error) {
	if token == "" {
		const message = "a token is required; send it as `Authorization: Bearer TOKEN`"
		return nil, refusal.New(refusal.Unauthenticated, message)
	}
	hashed := hash(token)
	if subtle.ConstantTimeCompare([]byte(hashed), []byte(s.operator.Hash)) == 1 {
		return s.operator, nil
	}
	if known, ok := s.known.GetIfPresent(hashed); ok {
		return known, known.Usable()
	}
	return s.load(ctx, s.db, hashed)
}

// Confirm reads a credential again.
func (s *Service) Confirm(ctx context.Context, credential *identity.Credential) (*identity.Credential, error) {
	return s.confirm(ctx, s.db, credential)
}

// CheckInCommit is Confirm for a change that must not land after its author's credential has ended.
func (s *Service) CheckInCommit(tx *store.Tx, credential *identity.Credential) error {
	_, err := s.confirm(context.Background(), tx, credential)
	return err
}

func (s *Service) confirm(
	ctx context.Context, from store.Reader, credential *identity.Credential,
) (*identity.Credential, error) {
	switch {
	case credential.Role == identity.Operator:
		return credential, credential.Usable()
	case credential.Kind == identity.JWT:
		return credential, s.confirmJWT(ctx, from, credential)
	}
	return s.load(ctx, from, credential.Hash)
}

// Recheck is Confirm inside a call's commit. It reads only if the company has revoked something since.
func (s *Service) Recheck(tx *store.Tx, company store.Company, credential *identity.Credential) error {
	if s.isUnrevoked(credential, company) {
		return nil
	}
	err := s.CheckInCommit(tx, credential)
	if refusal.Is(err, refusal.Unauthenticated) {
		return audit.ErrStale
	}
	return err
}

func (s *Service) isUnrevoked(c *identity.Credential, company store.Company) bool {
	if c.Role == identity.Operator {
		return true
	}
	if c.Kind != identity.JWT {
		return c.Epoch == company.Epoch && c.RevokedAt.IsZero()
	}
	stored, isKnown := s.known.GetIfPresent(c.ID)
	return isKnown && stored.Epoch == company.Epoch && checkSignedSince(c, stored) == nil
}

func (s *Service) load(ctx context.Context, from store.Reader, hashed string) (*identity.Credential, error) {
	found, err := find(ctx, from, "hash = $1", hashed)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		const message = "this token is not known here; check that it was copied whole, or ask an admin for one"
		return nil, refusal.New(refusal.Unauthenticated, message)
	}
	s.known.Set(hashed, found[0])
	return found[0], found[0].Usable()
}

func find(ctx context.Context, from store.Reader, where string, args ...any) ([]*identity.Credential, error) {
	type row struct {
		body           []byte
		hash           string
		revoked, epoch int64
	}
	rows, err := store.Query[row]{
		SQL: "SELECT body, hash, revoked_at, (SELECT epoch FROM companies WHERE companies.id = company) " +
			"FROM credentials WHERE " + where,
		Columns: func(r *row) []any { return []any{&r.body, &r.hash, &r.revoked, &r.epoch} },
	}.All(ctx, from, args...)
	credentials := make([]*identity.Credential, len(rows))
	for i, r := range rows {
		credentials[i] = &identity.Credential{Epoch: r.epoch, Hash: r.hash}
		if err := json.Unmarshal(r.body, credentials[i]); err != nil {
			return nil, err
		}
		if r.revoked != 0 {
			credentials[i].RevokedAt = time.UnixMilli(r.revoked).UTC()
		}
	}
	return credentials, err
}
