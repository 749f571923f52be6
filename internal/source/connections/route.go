package connections

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/net/http/httpguts"

	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/engine"
	"github.com/regate/regate/internal/policy/tenants"
	"github.com/regate/regate/internal/source/upstream"
	"github.com/regate/regate/internal/wire/refusal"
)

// Route is a connection as one caller reaches it: with which credentials, and in whose session.
type Route struct {
	upstream.Target
	// MissingSecret names the credential that is not stored, if there is one.
	MissingSecret string

	tenant     *tenants.Tenant
	connection *company.Connection
	refs       []company.CredentialRef
	// account is the login that the route uses, if it uses one.
	account *account
	// caller is the agent that calls, with its run where runs share nothing. The catalog has none.
	caller upstream.Key
}

// Route is the way of an actor's calls to a connection's server.
func (s *Service) Route(t *tenants.Tenant, c *company.Connection, actor identity.Actor) *Route {
	route := *s.credentialed(t, c, actor.AgentID)
	route.caller = agentKey(t, c, actor.AgentID)
	switch c.EffectiveSharing() {
	case company.PerRun:
		route.caller.RunID = actor.RunID
		route.Key = route.caller
	case company.PerAgent:
		route.Key = route.caller
	}
	return s.resolvable(route)
}

// catalogRoute is the way of discovery, which has the connection's own session. No agent uses that, unless the
// whole company does.
func (s *Service) catalogRoute(t *tenants.Tenant, c *company.Connection) *Route {
	route := *s.anyRoute(t, c)
	servesCompany := c.EffectiveSharing() == company.PerCompany && route.AgentID == ""
	route.Key, route.CatalogOnly = route.Own(), route.Stdio && !servesCompany
	return s.resolvable(route)
}

// routeOf is the route that has a key's session.
func (s *Service) routeOf(t *tenants.Tenant, c *company.Connection, key upstream.Key) *Route {
	if key == key.Own() {
		return s.catalogRoute(t, c)
	}
	return s.Route(t, c, identity.Actor{AgentID: key.AgentID, RunID: key.RunID})
}

func (s *Service) resolvable(route Route) *Route {
	route.Resolve = func(ctx context.Context) (upstream.Endpoint, error) { return s.resolve(ctx, &route) }
	return &route
}

// credentialed picks an agent's credentials. Agents that have none of their own share one route.
func (s *Service) credentialed(t *tenants.Tenant, c *company.Connection, agentID string) *Route {
	isOwn := func(ref company.CredentialRef) bool { return ref.AgentID == agentID }
	if !slices.ContainsFunc(c.CredentialRefs, isOwn) && !hasOwnLogin(t, c, agentID) {
		agentID = ""
	}
	key := agentKey(t, c, agentID)
	route, _ := engine.Memo(t, key, func() (*Route, error) { return s.newRoute(t, c, key), nil })
	return route
}

func hasOwnLogin(t *tenants.Tenant, c *company.Connection, agentID string) bool {
	return agentID != "" && c.Transport == company.RemoteHTTP && t.Toolset.Secrets[c.LoginID(agentID)] != nil
}

func (r *Route) usesOAuth() bool { return r.account != nil || r.connection.OAuth != nil }

func (s *Service) newRoute(t *tenants.Tenant, c *company.Connection, key upstream.Key) *Route {
	route := &Route{tenant: t, connection: c}
	route.refs, route.MissingSecret = c.CredentialsOf(key.AgentID)
	var versions []*company.Secret
	use := func(ref company.SecretRef, name string) {
		secret := t.Toolset.Secret(ref)
		if secret == nil {
			route.MissingSecret = name
		}
		versions = append(versions, secret)
	}
	for _, ref := range route.refs {
		use(ref.SecretRef, ref.Key)
	}
	var loggedIn time.Time // not the login's version, or each renewal would end the sessions
	switch shared := t.Toolset.Secrets[c.LoginID("")]; {
	case hasOwnLogin(t, c, key.AgentID):
		route.account, loggedIn = &account{c, key.AgentID}, t.Toolset.Secrets[c.LoginID(key.AgentID)].CreatedAt
		if strings.EqualFold(route.MissingSecret, "Authorization") { // the login takes its place
			route.MissingSecret = ""
		}
	case c.NeedsLogin() && shared == nil:
		route.account = &account{connection: c}
		route.MissingSecret = "its login (" + loginCommand(c, "") + ", with --agent for one agent's own)"
	case c.NeedsLogin():
		route.account, loggedIn = &account{connection: c}, shared.CreatedAt
	case c.OAuth != nil:
		use(c.OAuth.SecretRef, "oauth")
	}
	// This cannot fail, because it was decoded from JSON.
	state, _ := json.Marshal([]any{
		c.TransportConfig, route.refs, c.OAuth, versions, loggedIn, c.EffectiveSharing(),
		s.stored(t, c.TransportConfig.TemplateID),
	}, json.Deterministic(true))
	route.Target = upstream.Target{
		Key: key, Common: key, Stdio: c.Transport == company.LocalStdio,
		Fingerprint: fmt.Sprintf("%x", sha256.Sum256(state)),
	}
	return route
}

// anyRoute is the connection's own route or, if only agents have credentials, the first agent's that is whole.
func (s *Service) anyRoute(t *tenants.Tenant, c *company.Connection) *Route {
	shared := s.credentialed(t, c, "")
	if shared.MissingSecret == "" {
		return shared
	}
	for _, ref := range c.CredentialRefs {
		if own := s.credentialed(t, c, ref.AgentID); own.MissingSecret == "" {
			return own
		}
	}
	for _, login := range t.Toolset.LoginsOf(c) {
		own := s.credentialed(t, c, login.AgentID)
		if own.MissingSecret == "" && !login.Ended && !t.Suspended[login.AgentID] {
			return own
		}
	}
	return shared
}

func missingSecret(name string) error {
	return refusal.New(refusal.MissingSecret,
		"the connection has no secret for %s; store one with `regate secret set`", name)
}

func (s *Service) secret(ctx context.Context, t *tenants.Tenant, ref company.SecretRef, name string) (string, error) {
	secret := t.Toolset.Secret(ref)
	if secret == nil {
		return "", missingSecret(name)
	}
	value, err := s.Vault.Get(ctx, t.ID, secret.ID)
	if err != nil {
		return "", err
	}
	if value == nil {
		return "", missingSecret(name)
	}
	return string(value), nil
}

// resolve puts a route's secrets in place.
func (s *Service) resolve(ctx context.Context, route *Route) (endpoint upstream.Endpoint, err error) {
	c := route.connection
	header, query, env := http.Header{"User-Agent": {"regate"}}, url.Values{}, map[string]string{}
	for _, fixed := range c.TransportConfig.Headers {
		header.Set(fixed.Name, fixed.Value)
	}
	for _, ref := range route.refs {
		secret, err := s.secret(ctx, route.tenant, ref.SecretRef, ref.Key)
		if err != nil {
			return endpoint, err
		}
		switch value := ref.Prefix + secret; ref.Placement {
		case company.InHeader:
			if !httpguts.ValidHeaderFieldValue(secret) {
				return endpoint, fmt.Errorf(
					"the secret for %s holds a line break or a control character, which no header can",
					http.CanonicalHeaderKey(ref.Key))
			}
			header.Set(ref.Key, value)
		case company.InQuery:
			query.Set(ref.Key, value)
		case company.InEnv:
			env[ref.Key] = value
		}
	}
	if route.Stdio {
		return s.program(ctx, route, env)
	}
	address, err := url.Parse(c.TransportConfig.URL)
	if err != nil {
		return endpoint, errors.New("its URL is malformed")
	}
	if len(query) > 0 { // the URL's own query stays as it was written
		address.RawQuery = strings.TrimPrefix(address.RawQuery+"&"+query.Encode(), "&")
	}
	endpoint.URL, endpoint.Header = address.String(), header
	if route.usesOAuth() {
		endpoint.Tokens, err = s.tokenSource(ctx, route)
	}
	return endpoint, err
}
