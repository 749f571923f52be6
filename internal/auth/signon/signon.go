// Package signon works with the operator's OpenID provider.
// It turns that provider's JWTs into credentials, and signs people in.
package signon

import (
	"context"
	"crypto/sha256"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/maypok86/otter/v2"
	"github.com/rs/zerolog"

	"github.com/regate/regate/internal/auth/credentials"
	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/host/config"
	"github.com/regate/regate/internal/wire/refusal"
	"github.com/regate/regate/internal/wire/strict"
)

const rememberedTokens = 50_000

// Service asks the provider nothing until a JWT or a person arrives, so regate's own tokens never depend on it.
type Service struct {
	settings   config.OIDC
	audiences  []string
	provider   *provider
	identities *credentials.Service
	hasCompany func(context.Context, string) (bool, error)
	verified   *otter.Cache[presented, *identity.Credential]
}

// use is the door that a JWT came through. One that is good for either is not thereby good for the other.
type use int

const (
	asBearer use = iota
	inConsole
)

type presented struct {
	hash [sha256.Size]byte
	use  use
}

// New returns nil where no provider is configured.
func New(
	settings config.Config,
	identities *credentials.Service,
	hasCompany func(context.Context, string) (bool, error),
	logger zerolog.Logger,
) *Service {
	if settings.OIDC.Issuer == "" {
		return nil
	}
	audiences := []string{settings.PublicURL + "/mcp", settings.PublicURL, settings.PublicURL + "/"}
	if settings.OIDC.Audience != "" {
		audiences = []string{settings.OIDC.Audience}
	}
	return &Service{
		settings:   settings.OIDC,
		audiences:  audiences,
		provider:   newProvider(settings.OIDC.Issuer, logger),
		identities: identities,
		hasCompany: hasCompany,
		verified: otter.Must(&otter.Options[presented, *identity.Credential]{
			MaximumSize:      rememberedTokens,
			ExpiryCalculator: otter.ExpiryCreatingFunc(timeLeft),
		}),
	}
}

func timeLeft(entry otter.Entry[presented, *identity.Credential]) time.Duration {
	return time.Until(entry.Value.ExpiresAt)
}

// IsJWT tells a JWT from one of regate's own tokens, by its shape alone.
func IsJWT(token string) bool {
	return strings.HasPrefix(token, "ey") && strings.Count(token, ".") == 2
}

// Bearer authenticates an access token.
func (s *Service) Bearer(ctx context.Context, token string) (*identity.Credential, error) {
	return s.recall(ctx, token, asBearer)
}

// Person authenticates an ID token that Finish returned.
func (s *Service) Person(ctx context.Context, idToken string) (*identity.Credential, error) {
	return s.recall(ctx, idToken, inConsole)
}

func (s *Service) recall(ctx context.Context, token string, as use) (*identity.Credential, error) {
	key := presented{sha256.Sum256([]byte(token)), as}
	if known, ok := s.verified.GetIfPresent(key); ok {
		return known, known.Usable()
	}
	load := func(ctx context.Context, _ presented) (*identity.Credential, error) {
		return s.accept(context.WithoutCancel(ctx), token, as) // others may be waiting for this one
	}
	return s.verified.Get(ctx, key, otter.LoaderFunc[presented, *identity.Credential](load))
}

func (s *Service) accept(ctx context.Context, token string, as use) (*identity.Credential, error) {
	verified, err := s.verify(ctx, token, as)
	if err != nil {
		return nil, err
	}
	said, err := s.read(ctx, verified, as)
	if err != nil {
		return nil, err
	}
	return s.identities.Accept(ctx, said, verified.IssuedAt, verified.Expiry)
}

func (s *Service) verify(ctx context.Context, token string, as use) (*oidc.IDToken, error) {
	found, err := s.provider.discover(ctx)
	if err != nil {
		return nil, err
	}
	audiences := s.audiences
	if as == inConsole {
		audiences = []string{s.settings.ClientID}
	}
	isAccepted := func(audience string) bool { return slices.Contains(audiences, audience) }
	verified, err := found.verifier.Verify(ctx, token)
	expired, isExpired := errors.AsType[*oidc.TokenExpiredError](err)
	switch {
	case isExpired && expired.Expiry.IsZero():
		const message = "this JWT has no claim \"exp\"; have the provider issue tokens that expire"
		return nil, refusal.New(refusal.Unauthenticated, message)
	case isExpired:
		return nil, identity.Expired(identity.JWT, expired.Expiry)
	case err != nil && strings.Contains(err.Error(), "fetching keys"): // go-oidc gives this no type
		return nil, s.provider.unavailable(err)
	case err != nil:
		const message = "this JWT is not a valid one of %s: %.300v"
		return nil, refusal.New(refusal.Unauthenticated, message, s.settings.Issuer, err)
	case !slices.ContainsFunc(verified.Audience, isAccepted):
		return nil, wrongAudience(verified.Audience, audiences[0], as)
	}
	return verified, nil
}

func wrongAudience(got []string, wanted string, as use) error {
	advice := ""
	if as == asBearer {
		advice = ". In Keycloak, add an audience mapper. Entra ID sends the client id of the API's registration, " +
			"so there the operator sets oidc.audience to that id"
	}
	return refusal.New(refusal.Unauthenticated,
		"this JWT's audience is %s; ask the provider for one whose audience is %q%s",
		strict.Quote(strings.Join(got, " ")), wanted, advice)
}
