// Package server is regate's doors over HTTP: REST, MCP and the console. It translates, and never decides.
package server

import (
	"context"
	"net/http"
	"sync"

	"github.com/labstack/echo/v4"
	"github.com/labstack/echo/v4/middleware"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/rs/zerolog"
	"go.opentelemetry.io/otel/trace"

	"github.com/regate/regate/bundles"
	"github.com/regate/regate/internal/auth/credentials"
	"github.com/regate/regate/internal/call/gateway"
	"github.com/regate/regate/internal/call/runs"
	"github.com/regate/regate/internal/host/config"
	"github.com/regate/regate/internal/manage/admin"
	"github.com/regate/regate/internal/storage/audit"
	"github.com/regate/regate/internal/storage/secrets"
	"github.com/regate/regate/internal/storage/store"
	"github.com/regate/regate/internal/wire/refusal"
	"github.com/regate/regate/server/console"
)

// Options are what the doors lead to.
type Options struct {
	admin.Subjects
	Gateway    *gateway.Gateway
	Runs       runs.Service
	Identities *credentials.Service
	Bundles    *bundles.Keeper
	Log        *audit.Log
	DB         *store.DB
	Vault      secrets.Vault
	Metrics    prometheus.Gatherer
	Config     config.Config
	Logger     zerolog.Logger
	Version    string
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
		Subjects:     s.Subjects,
		Gateway:      s.Gateway,
		Identities:   s.Identities,
		Bundles:      s.Bundles,
		Log:          s.Log,
		DB:           s.DB,
		Vault:        s.Vault,
		Limits:       s.Config.Limits,
		Logger:       s.Logger,
		Draining:     s.Draining,
		PublicURL:    s.Config.PublicURL,
		SignOn:       s.guard.signOn,
		CheckOrigin:  s.guard.checkOrigin,
		Authenticate: s.guard.authenticate,
		StatusOf:     statusOf,
	})
	e := echo.New()
	e.HTTPErrorHandler = s.fail
	e.Pre(tidyMCPPath)
	e.Use(middleware.RecoverWithConfig(middleware.RecoverConfig{LogErrorFunc: s.logPanic}))
	e.GET("/", echo.WrapHandler(s.console))
	e.Match([]string{get, post}, console.Prefix+"*", echo.WrapHandler(s.console))
	for _, route := range s.routes() {
		e.Add(route.Method, route.Path, s.serve(s.traced(route)))
	}
	return e
}

func (s *server) logPanic(_ echo.Context, err error, stack []byte) error {
	s.Logger.Error().Err(err).Bytes("stack", stack).Msg("panic")
	return err
}

// serviceRoutes are those about the process itself.
func (s *server) serviceRoutes() []Route {
	alive := on(get, "/healthz", nil, answering(func(*request) (string, error) { return "ok", nil }))
	ready := on(get, "/readyz", nil, answering(s.readiness))
	alive.probe, ready.probe = true, true
	document := sync.OnceValue(s.openAPI)
	return []Route{
		alive.named("getHealth", "Tell that the process is alive").under("status"),
		ready.named("getReadiness", "Tell whether calls can be served").under("status"),
		on(get, "/metrics", operate, writing(media("text/plain"), s.metrics)).
			named("getMetrics", "Scrape Prometheus metrics"),
		on(get, "/api/openapi.json", nil, answering(func(*request) (object, error) { return document(), nil })).
			named("getOpenAPI", "Read this document"),
	}
}

func (s *server) readiness(r *request) (string, error) {
	switch {
	case s.Draining.Err() != nil:
		return "", refusal.New(refusal.Unavailable, "regate is shutting down")
	case !s.Log.Healthy():
		return "", refusal.New(refusal.AuditUnavailable, "the audit log cannot be written")
	case s.Companies.AwaitBundle(r.ctx):
		return "", refusal.New(refusal.PolicyUnavailable, "no policy bundle has been activated yet")
	}
	return "ready", s.Vault.CheckKey(r.ctx)
}

func (s *server) metrics(r *request) error {
	options := promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError}
	promhttp.HandlerFor(s.Metrics, options).ServeHTTP(r.Response(), r.Request())
	return nil
}
