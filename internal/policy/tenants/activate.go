package tenants

import (
	"context"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/storage/store"
	"github.com/regate/regate/internal/wire/refusal"
)

// Activate makes a release serve when tx commits. What a bundled company had stored
// is deleted, so that it cannot come back when the company leaves the bundle.
func (r *Registry) Activate(tx *store.Tx, release *Release, author string) error {
	companies, err := r.affectedBy(tx, release)
	if err != nil {
		return err
	}
	changes := map[string]map[string]any{}
	for _, company := range companies {
		if changes[company], err = r.handOver(tx, company, release); err != nil {
			return err
		}
	}
	for _, company := range companies {
		if err := putAll(tx, company, changes[company], author); err != nil {
			return err
		}
	}
	tx.OnCommit(func() { r.Serve(release) })
	return nil
}

// affectedBy lists the companies in this release or the last that have a stored document, or bundled tools.
func (r *Registry) affectedBy(tx *store.Tx, release *Release) ([]string, error) {
	prefixes := []string{company.GovernanceKind}
	for _, collection := range company.Declared {
		prefixes = append(prefixes, collection.Kind(""))
	}
	affected := map[string]bool{}
	for _, prefix := range prefixes {
		live, err := store.LiveDocuments(context.Background(), tx, prefix)
		if err != nil {
			return nil, err
		}
		for _, document := range live {
			_, isBundled := release.Companies[document.Company]
			_, wasBundled := r.Release().Companies[document.Company]
			if isBundled || wasBundled {
				affected[document.Company] = true
			}
		}
	}
	for companyID, bundled := range release.Companies {
		if bundled.Tools != nil {
			affected[companyID] = true
		}
	}
	for companyID, bundled := range r.Release().Companies {
		if bundled.Tools != nil && bundled.Tools.Catalog != nil {
			affected[companyID] = true
		}
	}
	return slices.Sorted(maps.Keys(affected)), nil
}

// handOver returns what a company must store under a release, by kind. A nil object is deleted.
func (r *Registry) handOver(tx *store.Tx, companyID string, release *Release) (map[string]any, error) {
	ctx := context.Background()
	row, _, err := store.FindCompany(ctx, tx, companyID)
	if err != nil {
		return nil, err
	}
	stored, err := r.storedAt(ctx, tx, companyID, row.Version)
	if err != nil {
		return nil, err
	}
	before := r.Tenant(companyID, stored, r.Release())
	if err := before.CheckLimitsKept(before.Under(release)); err != nil {
		return nil, refusal.New(refusal.InvalidBundle, "companies/%s: %s", companyID, refusal.From(err).Message)
	}
	changes, bundled := before.Tools().Unsettled(&stored.Toolset), release.Companies[companyID]
	if bundled.Tools != nil {
		maps.Copy(changes, stored.Toolset.HandOver(bundled.Tools, companyID))
	}
	if bundled.Governance != nil && stored.Governance != nil {
		changes[company.GovernanceKind] = nil
	}
	return changes, nil
}

func putAll(tx *store.Tx, companyID string, objects map[string]any, author string) (err error) {
	for kind, object := range company.InOrder(objects) {
		var body []byte
		if object != nil {
			if body, err = json.Marshal(object, json.Deterministic(true)); err != nil {
				return err
			}
		}
		if _, err := tx.PutDocument(companyID, kind, body, author); err != nil {
			return err
		}
	}
	return nil
}
