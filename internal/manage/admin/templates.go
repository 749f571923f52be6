package admin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/manage/commands"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/tenants"
	"github.com/regate/regate/internal/source/connections"
	"github.com/regate/regate/internal/source/packages"
	"github.com/regate/regate/internal/wire/refusal"
	"github.com/regate/regate/internal/wire/strict"
)

// Template is a stdio template, without the host's paths.
type Template struct {
	TemplateID    string   `json:"templateId"`
	Network       bool     `json:"network"`
	CredentialEnv []string `json:"credentialEnv"`
	// These are set for a package.
	Version   string `json:"version,omitempty"`
	Integrity string `json:"integrity,omitempty"`
}

// Templates lists those that a company may use.
func (s *Connections) Templates(_ context.Context, in Request) (offered []Template, err error) {
	for _, id := range s.upstreams.TemplateIDs(in.Company) {
		problem, err := in.Company.StdioProblem(id)
		if err != nil {
			return nil, err
		}
		if problem != "" {
			continue
		}
		template := s.upstreams.Template(in.Company, id)
		shown := Template{TemplateID: id, Network: template.Network, CredentialEnv: template.CredentialEnv}
		if stored := in.Company.Tools().Templates[id]; stored != nil && stored.Package != nil {
			shown.Version, shown.Integrity = stored.Package.Version, stored.Package.Integrity
		}
		offered = append(offered, shown)
	}
	return offered, nil
}

// Startup says why a connection's program does not start, with the host's paths. It is empty if it does.
func (s *Connections) Startup(_ context.Context, in Request, id string) (connections.Startup, error) {
	c, err := unarchived(in.Company, id)
	if err != nil {
		return connections.Startup{}, err
	}
	if startup := s.upstreams.Startup(c); startup != nil {
		return *startup, nil
	}
	return connections.Startup{}, nil
}

// UpgradeRequest moves a pin.
type UpgradeRequest struct {
	// Version is as the package manager writes one. Without it, the pin moves to the newest that was asked for.
	Version string `json:"version,omitempty"`
}

// Upgrade pins a connection's package anew. If that version does not start, the old pin stays.
func (s *Connections) Upgrade(
	ctx context.Context, in Request, id string, request UpgradeRequest, progress packages.Progress,
) (Connection, error) {
	c, old, err := storedTemplate(in, id)
	if err != nil {
		return Connection{}, err
	}
	if old.Package == nil {
		return Connection{}, refusal.New(refusal.Conflict,
			"%[1]s runs a program and no package; replace its file, and run `regate catalog refresh %[1]s`", c.Key)
	}
	wanted, err := packages.Moved(*old.Package, request.Version)
	if err != nil {
		return Connection{}, refusal.New(refusal.InvalidRequest, "%s takes no version: %v", c.Key, err)
	}
	next, err := s.install(ctx, *old, wanted, progress)
	if err != nil {
		return Connection{}, err
	}
	progress(fmt.Sprintf("Trying %s %s; the pin was %s", next.Package.Name, next.Package.Version, old.Package.Version))
	if err := s.tryTemplate(ctx, in.Company, c, &next); err != nil {
		return Connection{}, refusal.New(refusal.UpstreamError, "%s stays at %s, because %s does not work: %v",
			c.Key, old.Package.Version, next.Package.Version, err)
	}
	repin := func(template *company.StdioTemplate) { template.Package = next.Package }
	return s.changeTemplate(ctx, in, id, progress, repin)
}

// tryTemplate starts a template that is not stored yet. A connection that lacks a secret can start none.
func (s *Connections) tryTemplate(
	ctx context.Context, t *tenants.Tenant, c *company.Connection, template *company.StdioTemplate,
) error {
	_, err := s.upstreams.Check(ctx, withTemplate(t, c.TransportConfig.TemplateID, template), c)
	if err == nil || refusal.Is(err, refusal.MissingSecret) {
		return nil
	}
	if startup := s.upstreams.Startup(c); startup != nil {
		err = errors.Join(err, errors.New(startup.String()))
	}
	s.upstreams.Disconnect(c)
	return err
}

// GrantRequest lets a connection's program reach more.
type GrantRequest struct {
	company.Grants `json:",inline"`
	// Dir is where relative paths start.
	Dir string `json:"dir,omitempty"`
}

// Grant adds to what a stored template may reach.
func (s *Connections) Grant(ctx context.Context, in Request, id string, request GrantRequest) (Connection, error) {
	grants, err := commands.Locate(request.Grants, request.Dir)
	if err != nil {
		return Connection{}, refusal.New(refusal.InvalidRequest, "%v", err)
	}
	grant := func(template *company.StdioTemplate) { template.Grants = template.And(grants) }
	return s.changeTemplate(ctx, in, id, func(string) {}, grant)
}

func storedTemplate(in Request, id string) (*company.Connection, *company.StdioTemplate, error) {
	if err := in.By.Require(identity.Operate); err != nil {
		return nil, nil, err
	}
	if in.Company.ToolsAreBundled() {
		return nil, nil, readOnly(in.Company)
	}
	c, err := unarchived(in.Company, id)
	if err != nil {
		return nil, nil, err
	}
	template := in.Company.Tools().Templates[c.TransportConfig.TemplateID]
	if template == nil {
		return nil, nil, refusal.New(refusal.Conflict,
			"%s was not added with a command; it has a URL, or a template in the configuration", c.Key)
	}
	return c, template, nil
}

func (s *Connections) changeTemplate(
	ctx context.Context, in Request, id string, progress packages.Progress, change func(*company.StdioTemplate),
) (Connection, error) {
	var c *company.Connection
	after, err := s.change(ctx, in, func(t *tenants.Tenant, edit *tenants.Edit) (err error) {
		var old *company.StdioTemplate
		if c, old, err = storedTemplate(in.at(t), id); err != nil {
			return err
		}
		next, templateID := *old, c.TransportConfig.TemplateID
		change(&next)
		saveTemplate(edit, t.Tools(), templateID, &next)
		return s.checkTemplate(withTemplate(t, templateID, &next), new(*c))
	})
	if err != nil {
		return Connection{}, err
	}
	for _, other := range after.Tools().Connections {
		if other.ID != c.ID && other.Enabled && sameServer(other, c) {
			_, _ = s.restart(ctx, in, other, progress) // its health tells of a failure
		}
	}
	return s.restart(ctx, in, c, progress)
}

func withTemplate(t *tenants.Tenant, id string, template *company.StdioTemplate) *tenants.Tenant {
	stored := t.Stored
	stored.Toolset = stored.Toolset.WithTemplate(id, template)
	return t.With(stored)
}

// checkTemplate is for the operator, who may be told the paths that are wrong.
func (s *Connections) checkTemplate(t *tenants.Tenant, c *company.Connection) error {
	if err := s.upstreams.Template(t, c.TransportConfig.TemplateID).Check(); err != nil {
		return err
	}
	return s.checkConnection(t, c, true)
}

// saveTemplate stores a template, or deletes it if that is nil. The company reads the record, so it has no path.
func saveTemplate(edit *tenants.Edit, set *company.Toolset, id string, template *company.StdioTemplate) {
	if isSame(set.Templates[id], template) {
		return
	}
	details := map[string]any{"id": id}
	if template == nil {
		edit.Delete(company.Templates.Kind(id))
		edit.Record("tool_template.deleted", "", details)
		return
	}
	details["hosts"], details["network"] = template.Hosts, template.Network
	if pin := template.Package; pin != nil {
		details["package"], details["version"], details["integrity"] = pin.Name, pin.Version, pin.Integrity
	}
	edit.Put(company.Templates.Kind(id), template)
	edit.Record("tool_template.saved", "", details)
}

func isSame[Object any](a, b *Object) bool {
	first, _ := json.Marshal(a, json.Deterministic(true)) // both were decoded from JSON
	second, _ := json.Marshal(b, json.Deterministic(true))
	return slices.Equal(first, second)
}

func isRunByAnother(set *company.Toolset, templateID string, c *company.Connection) bool {
	return company.Find(set.Connections, func(other *company.Connection) bool {
		return other.ID != c.ID && other.Status != company.Archived && other.TransportConfig.TemplateID == templateID
	}) != nil
}

func dropUnusedTemplate(edit *tenants.Edit, set *company.Toolset, c *company.Connection) {
	if id := c.TransportConfig.TemplateID; !isRunByAnother(set, id, c) {
		saveTemplate(edit, set, id, nil)
	}
}

// reconcileTemplates writes those that a document changes, which only the operator's may.
func (s *Connections) reconcileTemplates(
	by *identity.Credential, edit *tenants.Edit, applied *Applied, old *company.Toolset, next *tenants.Tenant,
) error {
	now := next.Toolset.Templates
	all := maps.Collect(maps.All(old.Templates))
	maps.Copy(all, now)
	for id := range company.InOrder(all) {
		switch {
		case isSame(old.Templates[id], now[id]):
			continue
		case by.Role != identity.Operator:
			return refusal.New(refusal.Forbidden, "templates.%s: only the operator names a command; "+
				"leave the key templates out, which keeps them as they are", strings.Trim(strict.Quote(id), `"`))
		case now[id] == nil:
			applied.Removed++
		case old.Templates[id] == nil:
			applied.Created++
		default:
			applied.Updated++
		}
		if now[id] != nil {
			if err := s.upstreams.Template(next, id).Check(); err != nil {
				return refusal.New(refusal.InvalidDocument, "templates.%s: %v", id, err)
			}
		}
		saveTemplate(edit, old, id, now[id])
	}
	return nil
}

// Export is the tools document. Its templates hold the host's paths, so only the operator gets those.
func (s *Connections) Export(_ context.Context, in Request) (*company.Tools, error) {
	document := in.Company.Tools().Export()
	if in.By.Role != identity.Operator {
		document.Templates = nil
	}
	return document, nil
}
