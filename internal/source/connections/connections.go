// Package connections runs a company's connections: it puts their secrets in place,
// calls them, keeps their catalogs current, and knows their health.
package connections

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/rs/zerolog"

	"github.com/regate/regate/internal/call/announce"
	"github.com/regate/regate/internal/host/config"
	"github.com/regate/regate/internal/host/egress"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/tenants"
	"github.com/regate/regate/internal/source/packages"
	"github.com/regate/regate/internal/source/upstream"
	"github.com/regate/regate/internal/storage/secrets"
	"github.com/regate/regate/internal/storage/store"
	"github.com/regate/regate/internal/wire/jsonrpc"
	"github.com/regate/regate/internal/wire/refusal"
)

// Service is every company's connections.
type Service struct {
	Vault secrets.Vault
	// Templates are the configuration's. A company may have stored ones too.
	Templates map[string]config.Template
	Packages  *packages.Store

	settings config.Config
	dataDir  string // absolute, with its links resolved
	db       *store.DB
	tenants  *tenants.Registry
	outbox   *announce.Outbox
	logger   zerolog.Logger
	client   *http.Client
	pool     *upstream.Pool

	states sync.Map // a *state for each company and connection
	tokens sync.Map // a *tokenSource for each route's Common key

	life context.Context
	end  context.CancelFunc
	work sync.WaitGroup
}

// New starts the timer that refreshes catalogs.
func New(
	settings config.Config, db *store.DB, registry *tenants.Registry, vault secrets.Vault,
	outbox *announce.Outbox, logger zerolog.Logger,
) *Service {
	s := &Service{
		Vault: vault, Templates: settings.StdioTemplates,
		settings: settings, db: db, tenants: registry, outbox: outbox, logger: logger,
		client: upstream.NewClient(settings.Dialer()),
	}
	s.dataDir = realPath(settings.DataDir)
	s.Packages = &packages.Store{
		Folder: filepath.Join(s.dataDir, "packages"), Scratch: s.scratchRoot(), Settings: settings,
	}
	s.life, s.end = context.WithCancel(context.Background())
	s.pool = upstream.NewPool(settings, upstream.Events{ListChanged: s.refreshSoon, Failed: s.failed})
	_ = os.RemoveAll(s.scratchRoot()) // what a killed service left is of no use, and harms nothing if it stays
	s.work.Go(s.refreshOnTimer)
	return s
}

// Close ends every session. Call it once no call is in flight.
func (s *Service) Close() {
	s.end()
	s.pool.Close()
	s.work.Wait()
}

// A server's errors with these codes are about what regate adds to a call. An agent's client would take them for
// errors in its own request.
var ownFaults = []int{mcp.HEADER_MISMATCH, mcp.UNSUPPORTED_PROTOCOL_VERSION}

// Call sends a call, and returns its result with the secrets out, and which kinds those were.
func (s *Service) Call(
	ctx context.Context, route *Route, call upstream.Call,
) (result jsonrpc.Result, redacted []string, err error) {
	if err := s.checkAgentID(route); err != nil {
		return result, nil, err
	}
	clean, err := s.cleaner(ctx, route)
	if err != nil {
		return result, nil, err
	}
	clean.sent.note(call.Params)
	timed, limit := s.startTimeLimit(ctx, route.connection)
	defer limit.stop()
	if report := call.Progress; report != nil {
		call.Progress = func(params jsontext.Value) {
			limit.extend()
			params, _ = clean.json(params)
			report(params)
		}
	}
	call.Caller, call.PauseTime, call.Client = route.caller.AgentID, limit.pause, clean.client(call.Client)
	answer, err := s.pool.Call(timed, route.Target, call)
	lostSession := answer.NewSession && s.hadSession(route)
	rejected, isRejected := errors.AsType[*jsonrpc.Error](err)
	if isRejected && slices.Contains(ownFaults, rejected.Code) {
		s.refreshSoon(route.Key) // the tool may name other headers by now
		err = fmt.Errorf("it refused the headers or the revision that regate sent, which is no fault of the call; "+
			"its catalog is being read again. It said: %s", rejected.Message)
	} else if isRejected {
		rejected = &jsonrpc.Error{Code: rejected.Code, Message: clean.text(rejected.Message), Data: rejected.Data}
		if lostSession {
			rejected.Message = lostSessionNote(route) + " The server said: " + rejected.Message
		}
		rejected.Data, redacted = clean.json(rejected.Data)
		failure := refusal.New(refusal.UpstreamError, "the server refused the call: %.2000v", rejected)
		return result, redacted, failure.Because(rejected)
	}
	if err != nil {
		failure := s.callFailure(timed, route, call.Name(), err, clean)
		if _, unknown := errors.AsType[upstream.UnknownOutcomeError](err); unknown {
			failure = failure.OfWrite()
		}
		return result, nil, failure
	}
	s.state(route.Key).setHealth(Healthy, "")
	result = answer.Result
	result.Body, redacted = clean.json(result.Body)
	if lostSession {
		result.Body = jsonrpc.WithNote(result.Body, lostSessionNote(route))
	}
	return result, redacted, nil
}

// callFailure explains a call that got no answer, and notes it in the connection's health if the server is to blame.
func (s *Service) callFailure(ctx context.Context, route *Route, tool string, err error, clean cleaner) *refusal.Error {
	limit, isOverdue := errors.AsType[timeoutError](context.Cause(ctx))
	switch {
	case errors.Is(err, jsonrpc.ErrIncomplete):
		return refusal.New(refusal.UpstreamError, "%v", err)
	case isOverdue && errors.Is(err, upstream.ErrCrowded):
		return refusal.New(refusal.Timeout, "%s ran, but its result waited behind this company's other large ones "+
			"(limits.maxBytesInFlight) until %s; ask for fewer at once, and read each as it comes", tool, limit)
	case isOverdue:
		return refusal.New(refusal.Timeout, "%s ran past %s; the server was told to stop", tool, limit)
	case ctx.Err() != nil:
		return refusal.New(refusal.Cancelled, "the caller cancelled the call")
	}
	failure := describe(route.connection, err, clean)
	if failure.Code == refusal.UpstreamUnavailable {
		s.state(route.Key).setHealth(Degraded, failure.Message)
	}
	return failure
}

// describe says what is wrong with a server, and gives no host path, URL or secret away.
func describe(c *company.Connection, err error, clean cleaner) *refusal.Error {
	if known, ok := errors.AsType[*refusal.Error](err); ok {
		return known
	}
	cause := err.Error()
	errno, isErrno := errors.AsType[syscall.Errno](err)
	_, noHost := errors.AsType[*net.DNSError](err)
	request, isRequest := errors.AsType[*url.Error](err)
	stdio := c.Transport == company.LocalStdio
	switch {
	case errors.Is(err, jsonrpc.ErrTooLarge):
		return refusal.New(refusal.TooLarge, "the connection %q failed: %s", c.Key, clean.message(cause))
	case errors.Is(err, egress.ErrForbiddenAddress):
		cause = egress.ErrForbiddenAddress.Error()
	case stdio && errors.Is(err, os.ErrNotExist):
		cause = "its program is missing on this host; the operator should check the template " +
			c.TransportConfig.TemplateID
	case stdio && errors.Is(err, os.ErrPermission):
		cause = "its program may not be run; the operator should add it, and its interpreter, to the template's read"
	case stdio && errors.Is(err, upstream.ErrClosed):
		cause = "its process ended; the operator's log has its output"
	case noHost:
		cause = "its host's name does not resolve"
		if errors.Is(err, egress.ErrNotResolvedHere) {
			cause += "; " + egress.ErrNotResolvedHere.Error()
		}
	case isErrno:
		cause = errno.Error()
	case isRequest:
		cause = request.Err.Error()
	}
	failure := refusal.New(refusal.UpstreamUnavailable, "the connection %q failed: %.500s", c.Key, clean.message(cause))
	return failure.After(time.Second)
}
