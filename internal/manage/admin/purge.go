package admin

import (
	"cmp"
	"context"
	"os"
	"path/filepath"

	"github.com/regate/regate/internal/auth/credentials"
	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/call/approvals"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/tenants"
	"github.com/regate/regate/internal/storage/audit"
	"github.com/regate/regate/internal/storage/store"
	"github.com/regate/regate/internal/wire/refusal"
)

// Purge deletes all that a company has stored, but for its log.
func (s *Endings) Purge(ctx context.Context, in Request, c Confirmation) (Ending, error) {
	if exists, err := s.companies.Has(ctx, in.Company.ID); err != nil || !exists {
		return Ending{}, cmp.Or(err, identity.NoSuchCompany(in.Company.ID))
	}
	return s.carryOut(ctx, in, c, func(t *tenants.Tenant, edit *tenants.Edit, e *Ending) error {
		if t.IsBundled() || t.ToolsAreBundled() {
			return refusal.New(refusal.Conflict, "this company is in policy bundle %d, which would go on serving it; "+
				"activate a bundle without it first", t.Release.Revision)
		}
		if err := s.listAccess(ctx, t, e); err != nil {
			return err
		}
		listDocuments(t, e)
		if err := s.listFiles(t, e); err != nil {
			return err
		}
		counts := map[string]int{}
		for _, thing := range e.Ends {
			counts[thing.Kind]++
		}
		edit.Put(company.PurgeKind, company.Purge{ID: audit.NewID(), Packages: s.connections.upstreams.PackagesOf(t)})
		edit.Record("company.purged", "", map[string]any{"version": t.Version + 1, "ended": counts})
		edit.Also(func(tx *store.Tx) error {
			return cmp.Or(s.db.Purge(tx, t.ID), credentials.NoteRevocation(tx, t.ID))
		})
		return nil
	})
}

func (s *Endings) listAccess(ctx context.Context, t *tenants.Tenant, e *Ending) error {
	for _, kind := range []identity.Kind{identity.Token, identity.Session, identity.JWT} {
		working, err := s.agents.identities.List(ctx, t.ID, kind)
		if err != nil {
			return err
		}
		e.endCredentials(working)
	}
	open, err := approvals.AllOpen(ctx, s.db, t.ID)
	for _, r := range open {
		e.end("action request", r.ID, r.Status+", for "+r.Tool)
	}
	return err
}

func listDocuments(t *tenants.Tenant, e *Ending) {
	set := t.Tools()
	for _, secret := range company.Oldest(set.Secrets) {
		e.end("secret", secret.Name, "")
	}
	for _, c := range company.Oldest(set.Connections) {
		e.end("connection", c.Key, "with its catalog")
	}
	for _, profile := range company.Oldest(set.Profiles) {
		e.end("profile", profile.ProfileKey, "")
	}
	for _, policy := range set.AllPolicies() {
		e.end("policy", policy.Name, policy.PolicyType)
	}
	e.end("documents", t.ID, "governance, settings, the webhook, past requests, and the history of all")
}

func (s *Endings) listFiles(t *tenants.Tenant, e *Ending) error {
	homes, err := s.connections.upstreams.CountHomes(t, "")
	e.endCount("views", t.ID, s.graphs.CountViews(t.ID))
	e.endCount("server homes", t.ID, homes)
	e.endCount(workspacesKind, t.ID, len(s.leftovers.Workspaces(t.ID, "")))
	e.keep("audit log", t.ID, "with the arguments that its records hold")
	e.keep("copies", t.ID, "in earlier bundles and in backups")
	if _, missing := os.Stat(filepath.Join(s.leftovers.DataDir, store.FileName)); s.db.IsShared() && missing == nil {
		e.keep("file", store.FileName, "it is from before the move to PostgreSQL; delete it from the data folder")
	}
	return err
}
