// Package server is regate's doors over HTTP: REST, MCP and the console. It translates, and never decides.
package server

import (
	"context"
	"errors"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/labstack/echo/v4"
	"github.com/labstack/echo/v4/middleware"
	"github.com/rs/zerolog"
	"go.opentelemetry.io/otel/trace"

	"github.com/regate/regate/internal/admin"
	"github.com/regate/regate/internal/config"
	"github.com/regate/regate/internal/engine"
	"github.com/regate/regate/internal/gateway"
	"github.com/regate/regate/internal/identity"
	"github.com/regate/regate/internal/jsonrpc"
	"github.com/regate/regate/internal/refusal"
	"github.com/regate/regate/internal/strict"
	"github.com/regate/regate/server/console"
)

// Options are what the doors lead to.
type Options struct {
	Gateway *gateway.Gateway
	Admin   *admin.Service
	Config  config.Config
	Logger  zerolog.Logger
	Version string
	// Tracer is nil unless traces are sent somewhere.
	Tracer trace.Tracer
	// Loopback means that only this host can connect.
	Loopback bool
	// Draining ends when the service begins to shut down.
	Draining context.Context
}

type server struct {
	Options
	guard   *guard
	mcp     *mcpDoor
	console *console.Console
}

// New returns the handler of every route.
func New(options Options) http.Handler {
	s := &server{Options: options, guard: newGuard(options)}
	s.mcp = newMCPDoor(s)
	s.console = console.New(console.Options{
		Admin: s.Admin, Limits: s.Config.Limits, Logger: s.Logger, Draining: s.Draining, CheckOrigin: s.guard.checkOrigin, StatusOf: statusOf,
		Authenticate: func(r *http.Request, token string) (*identity.Credential, error) {
			return s.guard.identify(r.Context(), r, token, false)
		},
	})
	e := echo.New()
	e.HTTPErrorHandler = s.fail
	e.Use(middleware.RecoverWithConfig(middleware.RecoverConfig{LogErrorFunc: func(_ echo.Context, err error, stack []byte) error {
		s.Logger.Error().Err(err).Bytes("stack", stack).Msg("panic")
		return err
	}}))
	e.GET("/healthz", func(c echo.Context) error { return write(c, http.StatusOK, map[string]string{"status": "ok"}) })
	e.GET("/readyz", s.ready)
	e.GET("/", echo.WrapHandler(s.console))
	e.Match([]string{get, post}, console.Prefix+"*", echo.WrapHandler(s.console))
	s.publishSignOn(e)
	s.publishStandards(e)
	for _, route := range s.routes() {
		s.mount(e, route)
	}
	return e
}

func (s *server) ready(c echo.Context) error {
	switch {
	case s.Draining.Err() != nil:
		return refusal.New(refusal.Unavailable, "regate is shutting down")
	case !s.Gateway.Log.Healthy():
		return refusal.New(refusal.AuditUnavailable, "the audit log cannot be written")
	case s.Gateway.Tenants.Release().Awaited && s.Admin.Bundles.Status(c.Request().Context()).Revision == 0:
		return refusal.New(refusal.PolicyUnavailable, "no policy bundle has been activated yet")
	}
	if err := s.Admin.Approvals.Vault.CheckKey(c.Request().Context()); err != nil {
		return err
	}
	return write(c, http.StatusOK, map[string]string{"status": "ready"})
}

func (s *server) consoleLink(r *request) (any, error) { return s.console.NewLink(tokenOf(r.Request())) }

var statuses = map[refusal.Code]int{
	refusal.Unauthenticated: http.StatusUnauthorized, refusal.Forbidden: http.StatusForbidden, refusal.RateLimited: http.StatusTooManyRequests,
	refusal.InvalidRequest: http.StatusBadRequest, refusal.InvalidArguments: http.StatusBadRequest, refusal.InvalidDocument: http.StatusBadRequest,
	refusal.InvalidBundle: http.StatusBadRequest, refusal.PathInvalid: http.StatusBadRequest, refusal.TooLarge: http.StatusRequestEntityTooLarge,
	refusal.NotFound: http.StatusNotFound, refusal.MethodNotAllowed: http.StatusMethodNotAllowed, refusal.Conflict: http.StatusConflict,
	refusal.PreconditionRequired: http.StatusPreconditionRequired, refusal.PreconditionFailed: http.StatusPreconditionFailed,
	refusal.QuotaExceeded: http.StatusInsufficientStorage, refusal.Timeout: http.StatusGatewayTimeout,
	refusal.ApprovalExpired: http.StatusConflict, refusal.MissingSecret: http.StatusConflict, refusal.StdioNotAllowed: http.StatusForbidden,
	refusal.UpstreamError: http.StatusBadGateway, refusal.UpstreamUnavailable: http.StatusBadGateway,
	refusal.IndexFailed: http.StatusBadGateway, refusal.Cancelled: 499, refusal.Internal: http.StatusInternalServerError,
}

var denialStatuses = map[string]int{
	engine.Deny: http.StatusForbidden, engine.RequireApproval: http.StatusConflict,
	engine.RateLimited: http.StatusTooManyRequests, engine.DeferRuntime: http.StatusServiceUnavailable,
}

func statusOf(err error) int {
	code := refusal.From(err).Code
	if denial, ok := errors.AsType[gateway.Denial](err); ok && code != refusal.InvalidArguments {
		return denialStatuses[denial.Decision]
	}
	if status, ok := statuses[code]; ok {
		return status
	}
	return http.StatusServiceUnavailable
}

// failure is the body of every error.
type failure struct {
	*refusal.Error  `json:",inline"`
	DecisionID      string `json:"decisionId,omitempty"`
	ActionRequestID string `json:"actionRequestId,omitempty"`
}

func (s *server) fail(err error, c echo.Context) { s.refuse(c, err, nil) }

func (s *server) refuse(c echo.Context, err error, decision *gateway.Decision) {
	request, header := c.Request(), c.Response().Header()
	switch {
	case errors.Is(err, echo.ErrNotFound):
		err = refusal.New(refusal.NotFound, "there is no route %s", strict.Quote(request.URL.Path))
	case errors.Is(err, echo.ErrMethodNotAllowed):
		err = refusal.New(refusal.MethodNotAllowed, "this route takes %s, not %.20s", header.Get(echo.HeaderAllow), request.Method)
	case request.Context().Err() != nil && !refusal.Is(err, refusal.InvalidRequest): // a body that came too slowly ends the context too
		err = refusal.New(refusal.Cancelled, "the caller closed the connection")
	}
	body := failure{Error: refusal.From(err)}
	if decision != nil {
		body.DecisionID, body.ActionRequestID = decision.ID, decision.ActionRequestID
	}
	if body.Code == refusal.Internal {
		s.Logger.Error().Err(err).Str("route", c.Path()).Msg("a request failed")
	}
	if c.Response().Committed {
		panic(http.ErrAbortHandler) // so that half an answer cannot pass for a whole one
	}
	if body.RetryAfter > 0 {
		header.Set(echo.HeaderRetryAfter, strconv.Itoa(int(math.Ceil(float64(body.RetryAfter)/float64(time.Second)))))
	}
	if body.Code == refusal.Unauthenticated {
		header.Set(echo.HeaderWWWAuthenticate, s.challenge(request))
	}
	_ = write(c, statusOf(err), body) // the caller has left
}

func write(c echo.Context, status int, body any) error {
	encoded, err := json.Marshal(body, jsonrpc.Lenient, json.Deterministic(true), jsontext.PreserveRawStrings(true))
	if err != nil {
		return err
	}
	return writeRaw(c, status, append(encoded, '\n'))
}

func writeRaw(c echo.Context, status int, body []byte) error {
	header := c.Response().Header()
	header[echo.HeaderContentType] = []string{echo.MIMEApplicationJSON}
	header[echo.HeaderContentLength] = []string{strconv.Itoa(len(body))}
	header[echo.HeaderCacheControl] = []string{"no-store"}
	c.Response().WriteHeader(status)
	_, _ = c.Response().Write(body) // fails only if the caller has left
	return nil
}
