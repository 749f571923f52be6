package connections

import (
	"cmp"
	"context"
	"errors"
	"reflect"

	"github.com/regate/regate/internal/call/announce"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/tenants"
	"github.com/regate/regate/internal/source/supervisor"
	"github.com/regate/regate/internal/source/upstream"
	"github.com/regate/regate/internal/storage/store"
	"github.com/regate/regate/internal/wire/refusal"
	"github.com/regate/regate/internal/wire/strict"
)

const (
	// Who the log says made a change that nobody asked for.
	automatic = "regate"
	// A record names so many quarantined tools at most.
	mostNamed = 50
)

// NoSuchConnection is also the answer for another company's.
func NoSuchConnection(id string) error {
	return refusal.New(refusal.NotFound,
		"there is no connection %s; `regate connection list` shows them", strict.Quote(id))
}

// Check asks a server what it offers, and notes its health. It stores nothing.
func (s *Service) Check(ctx context.Context, t *tenants.Tenant, c *company.Connection) (upstream.Offer, error) {
	route := s.catalogRoute(t, c)
	clean, err := s.cleaner(ctx, route)
	if err != nil {
		return upstream.Offer{}, err
	}
	offer, err := s.askForOffer(ctx, route)
	if err != nil {
		failure := describe(c, err, clean)
		if ctx.Err() == nil && !errors.Is(err, supervisor.ErrStopped) {
			s.state(route.Key).setHealth(healthAfter(failure), failure.Message)
		}
		return upstream.Offer{}, failure
	}
	return s.accept(route, offer, clean), nil
}

func (s *Service) askForOffer(ctx context.Context, route *Route) (none upstream.Offer, _ error) {
	if err := s.CheckStdio(route.tenant, &route.connection.ConnectionSpec); err != nil {
		return none, err
	}
	if route.MissingSecret != "" {
		return none, missingSecret(route.MissingSecret)
	}
	tooSlow := errors.New("it did not answer within limits.callTimeoutMs")
	ctx, cancel := context.WithTimeoutCause(ctx, s.settings.Limits.CallTimeout.Duration(), tooSlow)
	defer cancel()
	return s.pool.Discover(ctx, route.Target)
}

// Refresh brings a connection's catalog level with its server, and returns the company afterwards.
func (s *Service) Refresh(ctx context.Context, companyID, connectionID, author string) (*tenants.Tenant, error) {
	state := s.state(upstream.Key{Company: companyID, ConnectionID: connectionID})
	select { // one at a time, or an older list could be stored over a newer
	case state.refreshing <- struct{}{}:
		defer func() { <-state.refreshing }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	t, err := s.tenants.Current(ctx, companyID)
	if err != nil {
		return nil, err
	}
	c := t.Tools().Connections[connectionID]
	if c == nil || c.Status == company.Archived {
		return nil, NoSuchConnection(connectionID)
	}
	offer, err := s.Check(ctx, t, c)
	if err != nil {
		return nil, err
	}
	instructions, areCurrent := s.currentInstructions(ctx, t, c, offer, author != automatic)
	offered := company.Offer{
		Tools: offer.Tools, Prompts: offer.Prompts, Resources: offer.Resources, Templates: offer.ResourceTemplates,
		ServesResources: offer.Has("resources"), Instructions: instructions, IsPartial: offer.Unlisted != nil,
	}
	return s.tenants.Change(ctx, companyID, author, func(t *tenants.Tenant, edit *tenants.Edit) error {
		if c = t.Tools().Connections[connectionID]; c == nil {
			return NoSuchConnection(connectionID)
		}
		if stored := t.Tools().Catalogs[c.ID]; stored != nil && !areCurrent {
			offered.Instructions = cmp.Or(stored.PendingInstructions, stored.Instructions)
		}
		found, err := t.Tools().Discover(c, offered)
		if err != nil {
			failure := refusal.New(refusal.UpstreamError, "the connection %q failed: %.500v", c.Key, err)
			state.setHealth(Faulty, failure.Message)
			return failure
		}
		keepCatalog(edit, c, t.Tools().Catalogs[c.ID], found)
		if found.Quarantined != nil && t.Toolset.HasWebhook() {
			event := announce.Quarantine(t.ID, c.ID, c.Key, found.Quarantined)
			edit.Also(func(tx *store.Tx) error { return s.outbox.Add(tx, event) })
		}
		return nil
	})
}

func keepCatalog(edit *tenants.Edit, c *company.Connection, before *company.Catalog, found company.Discovery) {
	if reflect.DeepEqual(before, &found.Catalog) && found.Changed == nil {
		return
	}
	edit.Put(company.Catalogs.Kind(c.ID), found.Catalog)
	for _, entry := range found.Changed {
		edit.Put(company.Entries.Kind(entry.ID), entry)
	}
	edit.Record("tool_catalog.refreshed", "", map[string]any{
		"connectionId": c.ID,
		"connection":   c.Key,
		"changedCount": len(found.Changed),
		"quarantined":  found.Quarantined[:min(len(found.Quarantined), mostNamed)],
	})
}
