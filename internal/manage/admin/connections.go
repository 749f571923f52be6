package admin

import (
	"cmp"
	"context"
	"reflect"
	"slices"

	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/tenants"
	"github.com/regate/regate/internal/source/connections"
	"github.com/regate/regate/internal/storage/secrets"
)

// Connections is a company's MCP servers, with their applications, catalogs and secrets.
type Connections struct {
	editor
	upstreams *connections.Service
	vault     secrets.Vault
}

// Connection is one with its health, and the size of its catalog.
type Connection struct {
	company.Connection  `json:",inline"`
	connections.Health  `json:",inline"`
	ToolCount           int  `json:"toolCount"`
	QuarantinedCount    int  `json:"quarantinedCount"`
	InstructionsPending bool `json:"instructionsPending,omitzero"`
}

func (s *Connections) describe(set *company.Toolset, all ...*company.Connection) []Connection {
	described, places := make([]Connection, len(all)), map[string]*Connection{}
	for i, c := range all {
		health := healthWithSecrets(set, c, s.upstreams.Health(c))
		described[i], places[c.ID] = Connection{Connection: *c, Health: health}, &described[i]
		described[i].Sharing = c.EffectiveSharing()
		described[i].InstructionsPending = set.Catalogs[c.ID] != nil && set.Catalogs[c.ID].PendingInstructions != ""
	}
	for _, entry := range set.Entries {
		if c := places[entry.ConnectionID]; c != nil && !entry.Removed {
			if entry.IsTool() {
				c.ToolCount++
			}
			if entry.Status == company.Quarantined {
				c.QuarantinedCount++
			}
		}
	}
	return described
}

// List leaves out those that are archived.
func (s *Connections) List(set *company.Toolset) []Connection {
	isArchived := func(c *company.Connection) bool { return c.Status == company.Archived }
	return s.describe(set, slices.DeleteFunc(company.Oldest(set.Connections), isArchived)...)
}

// Get returns a connection, archived or not.
func (s *Connections) Get(_ context.Context, in Request, id string) (Connection, error) {
	c := in.Company.Tools().Connections[id]
	if c == nil {
		return Connection{}, connections.NoSuchConnection(id)
	}
	return s.describe(in.Company.Tools(), c)[0], nil
}

// latest is Get after a change, which the request's company does not have.
func (s *Connections) latest(ctx context.Context, in Request, id string) (_ Connection, err error) {
	if in.Company, err = s.registry.Current(ctx, in.Company.ID); err != nil {
		return Connection{}, err
	}
	return s.Get(ctx, in, id)
}

func unarchived(t *tenants.Tenant, id string) (*company.Connection, error) {
	c := t.Tools().Connections[id]
	if c == nil || c.Status == company.Archived {
		return nil, connections.NoSuchConnection(id)
	}
	return c, nil
}

// Save creates a connection or, given an id, changes one. Enabling it reviews its first catalog.
func (s *Connections) Save(ctx context.Context, in Request, id string, patch Patch) (Connection, error) {
	var old *company.Connection
	var savedID string
	change := func(t *tenants.Tenant, edit *tenants.Edit) (err error) {
		if id == "" {
			old = &company.Connection{Meta: company.NewMeta(t.ID)}
		} else if old, err = unarchived(t, id); err != nil {
			return err
		}
		saved := &company.Connection{Meta: old.Touched(), Key: old.Key, Promised: old.Promised}
		if saved.ConnectionSpec, err = patchedConnection(old.ConnectionSpec, patch); err != nil {
			return err
		}
		savedID = saved.ID
		if t.ToolsAreBundled() {
			return suspendConnection(in.By, t, edit, old, saved)
		}
		return s.storeConnection(t, edit, old, saved)
	}
	after, err := s.change(ctx, in, change)
	if err != nil {
		return Connection{}, err
	}
	s.reconnect(ctx, in.By, after, old, after.Tools().Connections[savedID])
	return s.latest(ctx, in, savedID)
}

func (s *Connections) storeConnection(
	t *tenants.Tenant, edit *tenants.Edit, old, saved *company.Connection,
) (err error) {
	isNew, verb := old.Key == "", "updated"
	if isNew {
		verb, saved.Key = "created", t.Tools().FreeKey(saved.Name)
		saved.ApplicationID = cmp.Or(saved.ApplicationID, t.Tools().RestrictedApplication(saved))
	}
	if !isNew && !saved.Enabled {
		err = checkStopped(t.Tools(), old, saved)
	} else {
		err = s.checkConnection(t, saved, true)
	}
	if err != nil {
		return err
	}
	save(edit, company.Connections, verb, saved.ID, saved)
	noteEnabled(edit, t.Tools(), saved)
	s.dropLapsedLogins(t, edit, old, saved)
	return nil
}

// suspendConnection is all that can be done to a bundled connection: switch it off, and undo that.
func suspendConnection(
	by *identity.Credential, t *tenants.Tenant, edit *tenants.Edit, old, wanted *company.Connection,
) error {
	switched := old.ConnectionSpec
	switched.Enabled, switched.Status = wanted.Enabled, wanted.Status
	isOff := !wanted.Enabled && wanted.Status != company.Archived
	isOnInBundle := wanted.Enabled && t.Release.Companies[t.ID].Tools.Connections[old.Key].Enabled
	onlySwitches := reflect.DeepEqual(PatchOf(switched), PatchOf(wanted.ConnectionSpec))
	if old.Key == "" || !onlySwitches || !isOff && !isOnInBundle {
		return readOnly(t)
	}
	details := map[string]any{"id": old.ID, "connection": old.Key}
	if isOff {
		edit.Put(company.Suspensions.Kind(old.ID), company.Suspension{By: by.Author()})
		edit.Record("tool_connection.suspended", "", details)
		return nil
	}
	for _, id := range t.Tools().SuspensionsOf(old) {
		edit.Delete(company.Suspensions.Kind(id))
	}
	edit.Record("tool_connection.resumed", "", details)
	return nil
}

// patchedConnection lets enabled and status each follow the other.
func patchedConnection(old company.ConnectionSpec, patch Patch) (company.ConnectionSpec, error) {
	next, err := patched(old, patch)
	switch setsEnabled, setsStatus := hasKey(patch, "enabled"), hasKey(patch, "status"); {
	case setsEnabled == setsStatus:
	case setsStatus:
		next.Enabled = next.Status == company.Active
	case next.Enabled:
		next.Status = company.Active
	case old.Enabled:
		next.Status = company.Disabled
	}
	return next, err
}

func (s *Connections) checkConnection(t *tenants.Tenant, c *company.Connection, mustRun bool) error {
	var found company.Problems
	c.Check(&found, t.Tools())
	if len(found) > 0 || !mustRun {
		return found.Refusal()
	}
	return s.upstreams.CheckStdio(t, &c.ConnectionSpec)
}

// checkStopped passes over what was wrong before, which must not keep a connection from being switched off.
func checkStopped(set *company.Toolset, old, c *company.Connection) error {
	var found, had company.Problems
	before, err := patched(old.ConnectionSpec, nil) // a copy, because Check fills in defaults
	before.Check(&had, set)
	c.Check(&found, set)
	found = slices.DeleteFunc(found, func(problem string) bool { return slices.Contains(had, problem) })
	return cmp.Or(err, found.Refusal())
}

func noteEnabled(edit *tenants.Edit, set *company.Toolset, c *company.Connection) {
	if catalog := set.Catalogs[c.ID]; c.Enabled && catalog != nil && !catalog.Reviewed {
		reviewed := *catalog
		reviewed.Reviewed = true
		edit.Put(company.Catalogs.Kind(c.ID), reviewed)
	}
}

// reconnect brings a connection's sessions and catalog in line with a change that is stored.
func (s *Connections) reconnect(
	ctx context.Context, by *identity.Credential, t *tenants.Tenant, old, now *company.Connection,
) {
	moved := !sameServer(old, now) || old.EffectiveSharing() != now.EffectiveSharing()
	if moved || old.Enabled && !now.Enabled || now.Status == company.Archived {
		s.upstreams.Disconnect(now)
	}
	if now.Enabled && (moved || t.Tools().Catalogs[now.ID] == nil) {
		// The connection's health reports a failure, and the timer tries again.
		_, _ = s.upstreams.Refresh(ctx, t.ID, now.ID, by.Author())
	}
}

func sameServer(a, b *company.Connection) bool {
	return a.TransportConfig.URL == b.TransportConfig.URL &&
		a.TransportConfig.TemplateID == b.TransportConfig.TemplateID
}

// Archive ends a connection for good. Its history stays. The operator's also takes back the command that it ran.
func (s *Connections) Archive(ctx context.Context, in Request, id string) (Connection, error) {
	archived, err := s.Save(ctx, in, id, Patch{"status": []byte(`"` + company.Archived + `"`)})
	if err != nil || in.By.Role != identity.Operator {
		return archived, err
	}
	_, err = s.change(ctx, in, func(t *tenants.Tenant, edit *tenants.Edit) error {
		dropUnusedTemplate(edit, t.Tools(), &archived.Connection)
		return nil
	})
	return archived, err
}

// CheckHealth asks the server. That it is unwell is an answer, and no error.
func (s *Connections) CheckHealth(ctx context.Context, in Request, id string) (Connection, error) {
	c, err := unarchived(in.Company, id)
	if err != nil {
		return Connection{}, err
	}
	_, _ = s.upstreams.Check(ctx, in.Company, c)
	return s.Get(ctx, in, id)
}

// SaveApplication creates an application or, given an id, changes one.
func (s *Connections) SaveApplication(
	ctx context.Context, in Request, id string, patch Patch,
) (saved *company.Application, err error) {
	_, err = s.declare(ctx, in, func(t *tenants.Tenant, edit *tenants.Edit) (err error) {
		old, verb := t.Tools().Applications[id], "updated"
		if id == "" {
			old, verb = &company.Application{Meta: company.NewMeta(t.ID)}, "created"
		} else if old == nil {
			return noSuch(company.Applications, id)
		}
		saved = &company.Application{Meta: old.Touched()}
		if saved.ApplicationSpec, err = patched(old.ApplicationSpec, patch); err != nil {
			return err
		}
		hasSameName := func(a *company.Application) bool { return a.Name == saved.Name && a != old }
		if company.Find(t.Tools().Applications, hasSameName) != nil || saved.Name == company.CodeGraph {
			return taken("the application", saved.Name)
		}
		var found company.Problems
		found.Name("name", saved.Name)
		save(edit, company.Applications, verb, saved.ID, saved)
		return found.Refusal()
	})
	return saved, err
}
