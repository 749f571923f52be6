// Package tenants keeps each company as the policy sees it: its documents at
// one version, under one release of the policy.
package tenants

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/regate/regate/internal/audit"
	"github.com/regate/regate/internal/config"
	"github.com/regate/regate/internal/engine"
	"github.com/regate/regate/internal/governance"
	"github.com/regate/regate/internal/store"
)

const (
	rememberedTenants = 20_000
	rememberedScopes  = 20_000
	forgetAfter       = 15 * time.Minute
)

// Release is the built-in policy with one bundle, or with none as revision 0.
type Release struct {
	Revision  int64
	Policy    *engine.Policy
	Companies map[string]Bundled
	// Awaited means that a bundle is configured, and none has come yet.
	Awaited bool
}

// Bundled is what a bundle holds for one company.
type Bundled struct {
	Governance *governance.Document `json:"governance,omitzero"`
}

// Validate checks the documents. It does not look at the disk.
func (b Bundled) Validate() error {
	if b.Governance == nil {
		return errors.New("holds no governance; put the company's document under that key")
	}
	return b.Governance.Validate()
}

// Host is what all tenants have in common. It needs no database.
type Host struct {
	shared *engine.Shared
	scopes *otter.Cache[scopeKey, *Scope]
}

// NewHost takes the instance's part of the policy's data from the configuration.
func NewHost(settings config.Config) (*Host, error) {
	home, _ := os.UserHomeDir()
	shared, err := engine.NewShared(engine.Instance{
		Defaults: settings.Defaults, AutoIndex: settings.AutoIndex, AllowedProjectRoots: ResolveAll(settings.AllowedProjectRoots),
		Home: resolve(home), DataDir: resolve(settings.DataDir),
	})
	return &Host{shared, otter.Must(&otter.Options[scopeKey, *Scope]{
		MaximumSize: rememberedScopes, ExpiryCalculator: otter.ExpiryAccessing[scopeKey, *Scope](forgetAfter),
	})}, err
}

// ResolveAll follows the symlinks in each path, as far as it exists.
func ResolveAll(paths []string) []string {
	if paths == nil {
		return nil
	}
	resolved := make([]string, len(paths))
	for i, path := range paths {
		resolved[i] = resolve(path)
	}
	return resolved
}

func resolve(path string) string {
	if path == "" {
		return ""
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if path = filepath.Clean(path); path == filepath.Dir(path) {
		return path
	}
	return filepath.Join(resolve(filepath.Dir(path)), filepath.Base(path))
}

// Registry loads tenants, remembers them, and changes them.
type Registry struct {
	*Host
	db      *store.DB
	log     *audit.Log
	release atomic.Pointer[Release]
	known   *otter.Cache[string, *Tenant]
	writers sync.Map // a lock for each company
}

// NewRegistry can serve once Start has given it a release.
func NewRegistry(host *Host, db *store.DB, log *audit.Log) *Registry {
	return &Registry{Host: host, db: db, log: log, known: otter.Must(&otter.Options[string, *Tenant]{
		MaximumSize: rememberedTenants, ExpiryCalculator: otter.ExpiryAccessing[string, *Tenant](forgetAfter),
	})}
}

// Start sets the first release.
func (r *Registry) Start(release *Release) { r.release.Store(release) }

// Release is the one that serves.
func (r *Registry) Release() *Release { return r.release.Load() }

// Activate makes a release serve when tx commits. A bundled company's stored
// document is deleted, so that it cannot come back when the company leaves the bundle.
func (r *Registry) Activate(tx *store.Tx, release *Release, author string) error {
	configured, err := store.Column[string](`SELECT company FROM documents latest WHERE kind = $1 AND body <> '' AND
		version = (SELECT max(version) FROM documents WHERE company = latest.company AND kind = $1)`).All(context.Background(), tx, GovernanceKind)
	for _, company := range configured {
		if release.Companies[company].Governance != nil && err == nil {
			_, err = tx.PutDocument(company, GovernanceKind, nil, author)
		}
	}
	tx.OnCommit(func() { r.release.Store(release) })
	return err
}

// Recall answers from memory where it can. The result may be out of date: commit only if it IsCurrent.
func (r *Registry) Recall(ctx context.Context, company string) (*Tenant, error) {
	if known, ok := r.known.GetIfPresent(company); ok && known.Release == r.Release() {
		return known, nil
	}
	return r.Current(ctx, company)
}

// IsCurrent compares a tenant with its company's row, read under the lock.
func (r *Registry) IsCurrent(tenant *Tenant, row store.Company) bool {
	return tenant.Version == row.Version && tenant.Release == r.Release()
}

// Current returns a company as it is now. One that has stored nothing is empty.
func (r *Registry) Current(ctx context.Context, company string) (*Tenant, error) {
	release := r.Release()
	row, _, err := store.FindCompany(ctx, r.db, company)
	if err != nil {
		return nil, err
	}
	var base Stored
	if known, ok := r.known.GetIfPresent(company); ok && known.Version == row.Version && known.Release == release {
		return known, nil
	} else if ok && known.Version <= row.Version {
		base = known.Stored
	}
	stored, err := r.advance(ctx, company, base, row.Version)
	if err != nil {
		return nil, err
	}
	tenant := r.Tenant(company, stored, release)
	r.known.Set(company, tenant)
	return tenant, nil
}

// StoredAt returns a company's documents as they stood at an earlier version.
func (r *Registry) StoredAt(ctx context.Context, company string, version int64) (Stored, error) {
	return r.advance(ctx, company, Stored{}, version)
}

func (r *Registry) advance(ctx context.Context, company string, base Stored, version int64) (Stored, error) {
	if base.Version == version {
		return base, nil
	}
	changed, err := store.ChangedDocuments(ctx, r.db, company, base.Version, version)
	if err != nil {
		return base, err
	}
	return base.with(changed, version)
}
