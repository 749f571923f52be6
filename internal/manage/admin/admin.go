// Package admin is what people do to a company, for the REST API and the console alike.
// Each subject has its own type. The door checks the caller's role and company.
// Every change is recorded with its author.
package admin

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/regate/regate/bundles"
	"github.com/regate/regate/codegraph"
	"github.com/regate/regate/internal/auth/credentials"
	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/call/approvals"
	"github.com/regate/regate/internal/call/gateway"
	"github.com/regate/regate/internal/host/config"
	"github.com/regate/regate/internal/manage/leftovers"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/tenants"
	"github.com/regate/regate/internal/source/connections"
	"github.com/regate/regate/internal/storage/audit"
	"github.com/regate/regate/internal/storage/secrets"
	"github.com/regate/regate/internal/storage/store"
)

// Parts are what the subjects are made of.
type Parts struct {
	Config     config.Config
	DB         *store.DB
	Vault      secrets.Vault
	Log        *audit.Log
	Identities *credentials.Service
	Tenants    *tenants.Registry
	CodeGraph  *codegraph.Service
	Bundles    *bundles.Keeper
	Upstreams  *connections.Service
	Requests   *approvals.Store
	Gateway    *gateway.Gateway
	Leftovers  *leftovers.Sweeper
}

// Subjects are all that can be administered.
type Subjects struct {
	Companies    *Companies
	Governance   *Governance
	Agents       *Agents
	Labels       *Labels
	Repositories *Repositories
	Connections  *Connections
	Rules        *Rules
	Approvals    *Approvals
	Previews     *Previews
	Records      *Records
	Runtime      *Runtime
	Examples     *Examples
	Endings      *Endings
}

// New gives each subject the parts that it needs.
func New(p Parts) (s Subjects) {
	e := editor{p.Tenants}
	s.Companies = &Companies{p.Tenants, p.DB, p.Bundles}
	s.Governance = &Governance{e, p.DB}
	s.Agents = &Agents{e, p.Identities, p.Log, p.Config.OIDC}
	s.Labels = &Labels{s.Agents, p.DB, p.Log}
	s.Repositories = &Repositories{e, p.CodeGraph, p.Log, p.Config}
	s.Connections = &Connections{e, p.Upstreams, p.Vault}
	s.Rules = &Rules{e}
	s.Approvals = &Approvals{e, s.Rules, p.Requests, p.DB, p.Log, p.Identities, p.Upstreams}
	s.Previews = &Previews{
		s.Companies, s.Agents, s.Connections, p.Tenants, p.Gateway, p.Identities, p.CodeGraph, p.Log, p.Bundles,
	}
	s.Records = &Records{p.Tenants, p.DB, p.Log, p.Identities, p.Vault}
	s.Runtime = &Runtime{s.Companies, s.Connections, p.Tenants, p.Upstreams, p.CodeGraph, p.DB, p.Log}
	s.Examples = &Examples{s.Companies, s.Connections, s.Rules, p.Gateway, p.Log}
	s.Endings = &Endings{
		e, s.Companies, s.Agents, s.Connections, p.DB, p.Requests, p.Gateway.Links, p.CodeGraph, p.Leftovers,
	}
	return s
}

// Request is who acts, and on which company.
type Request struct {
	By *identity.Credential
	// Company is as it stood when the request came. A change is made to its latest version instead.
	Company *tenants.Tenant
	// Base, if set, is the company's version that the author read. A change then overwrites nothing newer.
	Base *int64

	rehearsal *Rehearsal
}

func (in Request) at(t *tenants.Tenant) Request {
	in.Company = t
	return in
}

// Companies finds the company that a request is about.
type Companies struct {
	registry *tenants.Registry
	db       *store.DB
	bundles  *bundles.Keeper
}

// Open loads a company that the door has found the caller may see.
func (s *Companies) Open(ctx context.Context, by *identity.Credential, companyID string) (Request, error) {
	t, err := s.registry.Current(ctx, companyID)
	return Request{By: by, Company: t}, err
}

// OpenOwner loads the company that has an object. To anyone but the operator, only their own has any.
func (s *Companies) OpenOwner(
	ctx context.Context, by *identity.Credential, collection company.Collection, id string,
) (Request, error) {
	if by.Role != identity.Operator {
		return s.Open(ctx, by, by.CompanyID)
	}
	if collection == company.Profiles {
		id = cmp.Or(company.ProfileOf(id), id)
	}
	companies, err := s.registry.Holders(ctx, collection.Kind(id))
	if err != nil {
		return Request{}, err
	}
	for _, companyID := range companies {
		in, err := s.Open(ctx, by, companyID)
		if err != nil || hasObject(in.Company.Tools(), id) {
			return in, err
		}
	}
	return Request{}, noSuch(collection, id)
}

func hasObject(set *company.Toolset, id string) bool {
	return set.Applications[id] != nil || set.Connections[id] != nil || set.Profiles[id] != nil ||
		set.Entries[id] != nil || set.Secrets[id] != nil
}

// List names those that the caller can see. A refused call under a mistyped id makes none.
func (s *Companies) List(ctx context.Context, by *identity.Credential) ([]string, error) {
	return s.list(ctx, by, false)
}

// Has reports whether the operator has made a company.
func (s *Companies) Has(ctx context.Context, id string) (bool, error) {
	if err := s.bundles.CatchUp(ctx); err != nil {
		return false, err
	}
	if _, bundled := s.registry.Release().Companies[id]; bundled {
		return true, nil
	}
	made, err := store.IsCompany(ctx, s.db, id)
	return made && id != audit.Instance, err
}

func (s *Companies) list(ctx context.Context, by *identity.Credential, onlyLoggedToo bool) ([]string, error) {
	if by.Role != identity.Operator {
		return []string{by.CompanyID}, nil
	}
	if err := s.bundles.CatchUp(ctx); err != nil {
		return nil, err
	}
	ids, err := store.CompanyIDs(ctx, s.db, onlyLoggedToo)
	ids = slices.DeleteFunc(ids, func(id string) bool { return id == audit.Instance })
	ids = slices.AppendSeq(ids, maps.Keys(s.registry.Release().Companies))
	slices.Sort(ids)
	return slices.Compact(ids), err
}

// AwaitBundle reports whether a bundle is configured and none has come, so that no company can be served.
func (s *Companies) AwaitBundle(ctx context.Context) bool {
	return s.registry.Release().Awaited && s.bundles.Status(ctx).Revision == 0
}
