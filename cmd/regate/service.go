package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/regate/regate/bundles"
	"github.com/regate/regate/codegraph"
	"github.com/regate/regate/internal/auth/credentials"
	"github.com/regate/regate/internal/call/announce"
	"github.com/regate/regate/internal/call/approvals"
	"github.com/regate/regate/internal/call/gateway"
	"github.com/regate/regate/internal/call/links"
	"github.com/regate/regate/internal/call/rates"
	"github.com/regate/regate/internal/call/runs"
	"github.com/regate/regate/internal/host/config"
	"github.com/regate/regate/internal/manage/admin"
	"github.com/regate/regate/internal/manage/leftovers"
	"github.com/regate/regate/internal/policy/files"
	"github.com/regate/regate/internal/policy/tenants"
	"github.com/regate/regate/internal/source"
	"github.com/regate/regate/internal/source/agent"
	"github.com/regate/regate/internal/source/code"
	"github.com/regate/regate/internal/source/connections"
	"github.com/regate/regate/internal/source/fixtures"
	"github.com/regate/regate/internal/source/mcpserver"
	"github.com/regate/regate/internal/source/sandbox"
	"github.com/regate/regate/internal/storage/audit"
	"github.com/regate/regate/internal/storage/datadir"
	"github.com/regate/regate/internal/storage/store"
	"github.com/regate/regate/server"
	"github.com/regate/regate/server/console"
)

// How long start-up waits for the bundle's source, before serving without it.
const firstPollWait = 2 * time.Second

func (a *app) serve() *cobra.Command {
	return a.withListen(a.command("serve", "Run the service",
		"regate serve --data /srv/regate --listen 127.0.0.1:7465 --config regate.yaml",
		func(ctx context.Context, _ []string) error {
			folder, release, err := datadir.Claim(ctx, a.config.DataDir)
			if err != nil {
				return err
			}
			defer release()
			listener, err := listen(ctx, cmp.Or(a.config.Listen, config.DefaultListen))
			if err != nil {
				return err
			}
			s, err := startService(ctx, a.config, folder, listener, newLogger())
			if err != nil {
				return err
			}
			return s.run(ctx)
		}))
}

func (a *app) withListen(c *cobra.Command) *cobra.Command {
	c.Flags().StringVar(&a.listen, "listen", "", "the `address` to listen on (default "+config.DefaultListen+")")
	return c
}

func listen(ctx context.Context, address string) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --listen HOST:PORT", err)
	}
	return listener, nil
}

// service is a running regate.
type service struct {
	logger zerolog.Logger
	http   *http.Server
	failed chan error
	// drain tells long work that a shutdown has begun; closers then run, last first.
	drain     context.CancelFunc
	drainTime time.Duration
	closers   []func()
	// jobs run in the background until the drain.
	jobs sync.WaitGroup
}

func startService(
	ctx context.Context, settings config.Config, folder datadir.Folder, listener net.Listener, logger zerolog.Logger,
) (*service, error) {
	settings.DataDir = string(folder)
	draining, drain := context.WithCancel(context.WithoutCancel(ctx))
	s := &service{logger: logger, failed: make(chan error, 1), drain: drain}
	s.closers = append(s.closers, func() { _ = listener.Close() })
	if err := s.start(draining, settings, folder, listener); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *service) start(
	draining context.Context, settings config.Config, folder datadir.Folder, listener net.Listener,
) error {
	secure, err := tlsOf(settings, s.logger)
	if err != nil {
		return err
	}
	address, _ := listener.Addr().(*net.TCPAddr)
	url := urlOf(*address, settings)
	options, err := s.assemble(draining, settings, folder, url)
	if err != nil {
		return err
	}
	stopObserving, err := observe(draining, &options)
	if err != nil {
		return err
	}
	s.closers = append(s.closers, stopObserving)
	if err := keepLog(draining, &options, &s.jobs); err != nil {
		return err
	}
	if err := folder.SetAddress(url); err != nil {
		return err
	}
	options.Loopback = address.IP.IsLoopback()
	s.http, listener = newHTTP(options, listener)
	if secure != nil {
		listener = tls.NewListener(listener, secure)
	}
	go func() { s.failed <- s.http.Serve(listener) }()
	s.logger.Info().Str("url", url).Str("dataDir", settings.DataDir).Msg("serving")
	return nil
}

func (s *service) assemble(
	draining context.Context, settings config.Config, folder datadir.Folder, url string,
) (options server.Options, err error) {
	settings.StdioTemplates = fixtures.Templates(settings.StdioTemplates)
	host, err := tenants.NewHost(settings, sandbox.ConfinesFiles())
	if err != nil {
		return options, err
	}
	db, err := store.Open(draining, settings.DataDir, settings.Database)
	if err != nil {
		return options, err
	}
	records := audit.Open(db, s.logger)
	s.closers = append(s.closers, func() { _ = db.Close() }, records.Close)
	vault, err := folder.OpenVault(draining, db)
	if err != nil {
		return options, err
	}
	if db.IsShared() {
		if err := store.Retire(settings.DataDir); err != nil {
			return options, err
		}
	}
	token, err := folder.AgreeOnOperatorToken(draining, db, vault)
	if err != nil {
		return options, err
	}
	registry := tenants.NewRegistry(host, db, records)
	identities := credentials.New(db, records, token)
	keeper, err := bundles.NewKeeper(draining, settings, db, records, registry, s.logger)
	if err != nil {
		return options, err
	}
	graphs, err := codegraph.New(settings, s.logger)
	if err != nil {
		return options, err
	}
	outbox := announce.NewOutbox(db, records, s.logger)
	upstreams := connections.New(settings, db, registry, vault, outbox, s.logger)
	s.jobs.Go(func() { outbox.Run(draining, cmp.Or(settings.PublicURL, url)+console.Prefix, upstreams.Deliver) })
	requests := &approvals.Store{Vault: vault}
	keeper.Poll(draining, &s.jobs, firstPollWait)
	sweeping := rates.Sweep(draining, db)
	s.closers = append(s.closers, graphs.Close, upstreams.Close, func() { <-sweeping })
	s.drainTime = graphs.Longest()
	finder := files.Finder{DataDir: tenants.Resolve(settings.DataDir), Binders: registry.Binders}
	calls := &gateway.Gateway{
		DB: db, Identities: identities, Tenants: registry, Log: records, Approvals: requests,
		Sources: map[string]source.Source{
			tenants.CodeSource:   code.Source{CodeGraph: graphs},
			tenants.AgentSource:  agent.Source{Files: finder},
			tenants.ServerSource: mcpserver.Source{Connections: upstreams, Files: finder},
		},
		Secrets: upstreams, Outbox: outbox, Links: links.Store{DB: db, Vault: vault},
		Settings: settings, Logger: s.logger, Draining: draining,
	}
	sweeper := &leftovers.Sweeper{
		DataDir: settings.DataDir, DB: db, Tenants: registry, CodeGraph: graphs, Upstreams: upstreams,
	}
	sweeper.Start(draining, &s.jobs, s.logger)
	subjects := admin.New(admin.Parts{
		Config: settings, DB: db, Vault: vault, Log: records, Identities: identities, Tenants: registry,
		CodeGraph: graphs, Bundles: keeper, Upstreams: upstreams, Requests: requests, Gateway: calls,
		Leftovers: sweeper,
	})
	return server.Options{
		Subjects: subjects, Gateway: calls,
		Runs:       runs.Service{Gateway: calls, Files: finder, CheckAgent: subjects.Agents.CheckName},
		Identities: identities, Bundles: keeper, Log: records, DB: db, Vault: vault,
		Config: settings, Logger: s.logger, Version: version(), Draining: draining,
	}, nil
}

// run serves until ctx ends, and then finishes the calls in flight and records them.
func (s *service) run(ctx context.Context) (err error) {
	select {
	case <-ctx.Done():
	case err = <-s.failed:
	}
	s.logger.Info().Msg("finishing the calls in flight")
	s.drain()
	patience, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.drainTime)
	defer cancel()
	err = errors.Join(err, s.http.Shutdown(patience))
	s.close()
	s.logger.Info().Msg("stopped")
	return err
}

func (s *service) close() {
	s.drain()
	s.jobs.Wait()
	for _, closer := range slices.Backward(s.closers) {
		closer()
	}
}

func newLogger() zerolog.Logger {
	// net/http's client would print there, unredacted, whatever a server sends after its response.
	log.SetOutput(io.Discard)
	zerolog.TimeFieldFormat = "2006-01-02T15:04:05.000Z07:00"
	if isTerminal(os.Stderr) {
		return zerolog.New(zerolog.ConsoleWriter{Out: os.Stderr, TimeFormat: time.TimeOnly}).With().Timestamp().Logger()
	}
	return zerolog.New(os.Stderr).With().Timestamp().Logger()
}
