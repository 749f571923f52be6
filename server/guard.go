package server

import (
	"cmp"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/maypok86/otter/v2"
	"golang.org/x/time/rate"

	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/auth/signon"
	"github.com/regate/regate/internal/wire/client"
	"github.com/regate/regate/internal/wire/refusal"
)

const (
	sessionHeader = client.SessionHeader
	keptLimiters  = 100_000
)

// guard is what every request passes first: its origin, its token and its rate.
type guard struct {
	Options
	requests, failures *limiters
	signOn             *signon.Service // nil without a provider
}

func newGuard(options Options) *guard {
	limits := options.Config.Limits
	return &guard{
		Options:  options,
		requests: newLimiters(limits.RequestsPerSecond, time.Second),
		failures: newLimiters(limits.FailedLoginsPerMinute, time.Minute),
		signOn:   signon.New(options.Config, options.Identities, options.Companies.Has, options.Logger),
	}
}

func tokenOf(r *http.Request) string {
	scheme, bearer, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		bearer = ""
	}
	return strings.TrimSpace(cmp.Or(r.Header.Get(sessionHeader), bearer))
}

// recall may answer from memory, so it is only for a request whose commit will check the credential again.
func (g *guard) recall(r *http.Request, token string) (*identity.Credential, error) {
	recall := g.Identities.Recall
	if g.signOn != nil && signon.IsJWT(token) {
		recall = g.signOn.Bearer
	}
	caller, err := recall(r.Context(), token)
	return caller, g.limitFailures(r, err)
}

// authenticate refuses a token from the moment that it is revoked.
func (g *guard) authenticate(r *http.Request, token string) (*identity.Credential, error) {
	caller, err := g.recall(r, token)
	if err != nil {
		return nil, err
	}
	caller, err = g.Identities.Confirm(r.Context(), caller)
	return caller, g.limitFailures(r, err)
}

// limitFailures holds back only the logins that fail: on one host every agent has the same address.
func (g *guard) limitFailures(r *http.Request, err error) error {
	if !refusal.Is(err, refusal.Unauthenticated) {
		return err
	}
	if address, _, _ := net.SplitHostPort(r.RemoteAddr); g.failures.allow(limitKey{name: address}) {
		return err
	}
	const message = "too many failed logins from this address (limits.failedLoginsPerMinute); %v"
	return refusal.New(refusal.RateLimited, message, err).After(time.Minute)
}

// admit counts a request against the agent that it is made for.
func (g *guard) admit(caller *identity.Credential, claimed identity.Actor) error {
	actor, err := caller.ActAs(claimed)
	if err != nil {
		return err
	}
	if !g.requests.allow(limitKey{actor.CompanyID, actor.AgentID}) {
		const message = "this agent passed limits.requestsPerSecond (%d); slow down"
		return refusal.New(refusal.RateLimited, message, g.Config.Limits.RequestsPerSecond).After(time.Second)
	}
	return nil
}

type limitKey struct{ company, name string }

type limiters struct {
	count  int
	period time.Duration
	each   *otter.Cache[limitKey, *rate.Limiter]
}

func newLimiters(count int, period time.Duration) *limiters {
	return &limiters{count, period, otter.Must(&otter.Options[limitKey, *rate.Limiter]{
		MaximumSize: keptLimiters,
		// A limiter that was idle for a period is full again, so it can be forgotten.
		ExpiryCalculator: otter.ExpiryAccessing[limitKey, *rate.Limiter](period),
	})}
}

func (l *limiters) allow(key limitKey) bool {
	limiter, known := l.each.GetIfPresent(key)
	if !known {
		limiter, _ = l.each.SetIfAbsent(key, rate.NewLimiter(rate.Limit(float64(l.count)/l.period.Seconds()), l.count))
	}
	return limiter.Allow()
}
