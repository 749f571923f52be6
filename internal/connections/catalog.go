package connections

import (
	"context"
	"errors"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/regate/regate/internal/refusal"
	"github.com/regate/regate/internal/strict"
	"github.com/regate/regate/internal/tenants"
	"github.com/regate/regate/internal/toolset"
	"github.com/regate/regate/internal/upstream"
)

const (
	// Who the log says made a refresh that nobody asked for.
	automatic = "regate"
	// A server that says list_changed all the time is asked no more often than this.
	refreshPause = 250 * time.Millisecond
	// How often the timer looks whether a new bundle has brought connections.
	bundleCheck   = 500 * time.Millisecond
	mostRefreshes = 64
	mostNamed     = 50
)

// NoSuchConnection is also the answer for another company's.
func NoSuchConnection(id string) error {
	return refusal.New(refusal.NotFound, "there is no connection %s; `regate connection list` shows them", strict.Quote(id))
}

// Check asks a server for its tools, and notes its health. It stores nothing.
func (s *Service) Check(ctx context.Context, t *tenants.Tenant, c *toolset.Connection) (tools []jsontext.Value, instructions string, err error) {
	route := s.anyRoute(t, c)
	clean, err := s.cleaner(ctx, route)
	if err != nil {
		return nil, "", err
	}
	if err = s.CheckStdio(t, &c.ConnectionSpec); err == nil && route.MissingSecret != "" {
		err = missingSecret(route.MissingSecret)
	}
	if err == nil {
		timed, cancel := context.WithTimeoutCause(ctx, s.settings.Limits.CallTimeout.Duration(), errors.New("it did not answer within limits.callTimeoutMs"))
		defer cancel()
		tools, instructions, err = s.supervisor.Discover(timed, route.Target)
	}
	if err != nil {
		failure := describe(c, err, clean)
		if ctx.Err() == nil && !errors.Is(err, upstream.ErrStopped) {
			s.state(route.Key).setHealth(healthAfter(failure), failure.Message)
		}
		return nil, "", failure
	}
	s.state(route.Key).checked()
	for i := range tools {
		tools[i], _ = clean.json(tools[i])
	}
	return tools, clean.text(instructions), nil
}

// Refresh brings a connection's catalog level with its server, and returns the company afterwards.
func (s *Service) Refresh(ctx context.Context, company, connectionID, author string) (*tenants.Tenant, error) {
	state := s.state(upstream.Key{Company: company, ConnectionID: connectionID})
	select { // one at a time, or an older list could be stored over a newer
	case state.refreshing <- struct{}{}:
		defer func() { <-state.refreshing }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	t, err := s.tenants.Current(ctx, company)
	if err != nil {
		return nil, err
	}
	c := t.Tools().Connections[connectionID]
	if c == nil || c.Status == toolset.Archived {
		return nil, NoSuchConnection(connectionID)
	}
	tools, instructions, err := s.Check(ctx, t, c)
	if err != nil {
		return nil, err
	}
	if route := s.anyRoute(t, c); author != automatic && !route.Stdio && t.Tools().Catalogs[c.ID] != nil {
		instructions = s.freshInstructions(ctx, route, instructions)
	}
	var found toolset.Discovery
	t, err = s.tenants.Change(ctx, company, author, func(t *tenants.Tenant, edit *tenants.Edit) (err error) {
		if c = t.Tools().Connections[connectionID]; c == nil {
			return NoSuchConnection(connectionID)
		}
		if found, err = t.Tools().Discover(c, tools, instructions); err != nil {
			failure := refusal.New(refusal.UpstreamError, "the connection %q failed: %.500v", c.Key, err)
			state.setHealth(Faulty, failure.Message)
			return failure
		}
		keepCatalog(edit, c, t.Tools().Catalogs[c.ID], found)
		return nil
	})
	if err == nil && found.Quarantined != nil {
		s.Announce(t, "tool_catalog.quarantined", map[string]any{"connectionId": c.ID, "connection": c.Key, "tools": found.Quarantined})
	}
	return t, err
}

// freshInstructions makes a handshake of its own: a server gives them only then, and the session in use may have state.
func (s *Service) freshInstructions(ctx context.Context, route *Route, otherwise string) string {
	ctx, cancel := context.WithTimeout(ctx, s.settings.Limits.CallTimeout.Duration())
	defer cancel()
	clean, cleanErr := s.cleaner(ctx, route)
	text, err := s.supervisor.Greet(ctx, route.Target)
	if err != nil || cleanErr != nil {
		return otherwise
	}
	return clean.text(text)
}

func keepCatalog(edit *tenants.Edit, c *toolset.Connection, before *toolset.Catalog, found toolset.Discovery) {
	if before != nil && *before == found.Catalog && found.Changed == nil {
		return
	}
	edit.Put(toolset.Catalogs.Kind(c.ID), found.Catalog)
	for _, entry := range found.Changed {
		edit.Put(toolset.Entries.Kind(entry.ID), entry)
	}
	edit.Record("tool_catalog.refreshed", "", map[string]any{
		"connectionId": c.ID, "connection": c.Key, "changedCount": len(found.Changed), "quarantined": found.Quarantined[:min(len(found.Quarantined), mostNamed)],
	})
}

// refreshSoon refreshes in the background. What is asked for meanwhile becomes one more refresh.
func (s *Service) refreshSoon(key upstream.Key) {
	state := s.state(key)
	if s.life.Err() != nil || state.wanted.Add(1) > 1 {
		return
	}
	go func() {
		for served := int32(1); served > 0 && s.life.Err() == nil; served = state.wanted.Add(-served) {
			served = state.wanted.Load()
			if t, err := s.tenants.Current(s.life, key.Company); err == nil && s.isWorthAsking(t, key) {
				_, _ = s.Refresh(s.life, key.Company, key.ConnectionID, automatic) // its health tells of a failure
			}
			time.Sleep(refreshPause)
		}
	}()
}

// isWorthAsking starts no process for a catalog that is known: an admin may have just stopped it, and each new one is asked anyway.
func (s *Service) isWorthAsking(t *tenants.Tenant, key upstream.Key) bool {
	c := t.Tools().Connections[key.ConnectionID]
	if c == nil || !c.Enabled {
		return false
	}
	return t.Tools().Catalogs[c.ID] == nil || !s.anyRoute(t, c).Stdio || s.supervisor.IsLive(key)
}

func (s *Service) refreshOnTimer() {
	timer, bundles := time.NewTicker(s.settings.Limits.CatalogRefresh.Duration()), time.NewTicker(bundleCheck)
	defer timer.Stop()
	defer bundles.Stop()
	for seen := (*tenants.Release)(nil); ; {
		select {
		case <-s.life.Done():
			return
		case <-timer.C:
			s.refreshAll(false)
		case <-bundles.C:
			if release := s.tenants.Release(); release != seen {
				seen = release
				s.refreshAll(true)
			}
		}
	}
}

func (s *Service) refreshAll(onlyNew bool) {
	companies, err := s.tenants.Holders(s.life, toolset.Connections.Kind(""))
	if err != nil && s.life.Err() == nil {
		s.logger.Error().Err(err).Msg("the catalogs could not be refreshed")
	}
	started := 0
	for _, company := range companies {
		t, err := s.tenants.Current(s.life, company)
		if err != nil {
			continue
		}
		for _, c := range t.Tools().Connections {
			route := s.anyRoute(t, c)
			if onlyNew && t.Tools().Catalogs[c.ID] != nil || !s.isWorthAsking(t, route.Key) {
				continue
			}
			s.refreshSoon(route.Key)
			if started++; started%mostRefreshes == 0 {
				time.Sleep(refreshPause)
			}
		}
	}
}
