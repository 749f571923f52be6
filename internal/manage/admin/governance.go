package admin

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/tenants"
	"github.com/regate/regate/internal/storage/store"
	"github.com/regate/regate/internal/wire/refusal"
	"github.com/regate/regate/internal/wire/strict"
)

// Governance is a company's governance document and its settings.
type Governance struct {
	editor
	db *store.DB
}

// Tagged is a governance document, and the ETag of its version.
type Tagged struct {
	Document *company.Governance
	ETag     string
}

// GovernanceOf is empty for a company that has no document.
func GovernanceOf(t *tenants.Tenant) Tagged {
	switch {
	case t.Document == nil:
		return Tagged{}
	case t.IsBundled():
		return Tagged{t.Document, fmt.Sprintf(`"bundle-%d"`, t.Release.Revision)}
	}
	return Tagged{t.Document, fmt.Sprintf(`"%d"`, t.Written[company.GovernanceKind].Version)}
}

func noDocument(company string) error {
	return refusal.New(refusal.NotFound,
		"company %s has no governance document; write one with `regate governance set`", strict.Quote(company))
}

// Get returns the document that holds now.
func (s *Governance) Get(in Request) (Tagged, error) {
	if in.Company.Document == nil {
		return Tagged{}, noDocument(in.Company.ID)
	}
	return GovernanceOf(in.Company), nil
}

// Set replaces the document, if ifMatch names its version or is *.
func (s *Governance) Set(
	ctx context.Context, in Request, document *company.Governance, ifMatch string,
) (Tagged, error) {
	after, err := s.change(ctx, in, func(t *tenants.Tenant, edit *tenants.Edit) error {
		if t.Document != nil && ifMatch == "" && !t.IsBundled() {
			return refusal.New(refusal.PreconditionRequired,
				"a governance document exists; send its ETag (%s) in If-Match to replace it, "+
					"or * to overwrite whatever is there", GovernanceOf(t).ETag)
		}
		if err := mayReplace(t, ifMatch); err != nil {
			return err
		}
		return putDocument(in, t, edit, document)
	})
	if err != nil {
		return Tagged{}, err
	}
	return GovernanceOf(after), nil
}

func putDocument(in Request, t *tenants.Tenant, edit *tenants.Edit, document *company.Governance) error {
	proposed := t.Stored
	proposed.Governance = document
	if err := t.CheckLimitsKept(t.With(proposed)); err != nil {
		return err
	}
	edit.Put(company.GovernanceKind, document)
	changed := company.ChangedFields(t.Document, document)
	edit.Record("governance.updated", "", map[string]any{"version": t.Version + 1, "changed": changed})
	return repin(in.By, t.With(proposed), edit)
}

// Delete leaves the company unconfigured. The history stays.
func (s *Governance) Delete(ctx context.Context, in Request, ifMatch string) error {
	_, err := s.change(ctx, in, func(t *tenants.Tenant, edit *tenants.Edit) error {
		if t.Document == nil {
			return noDocument(t.ID)
		}
		if err := mayReplace(t, ifMatch); err != nil {
			return err
		}
		proposed := t.Stored
		proposed.Governance = nil
		edit.Delete(company.GovernanceKind)
		edit.Record("governance.deleted", "", map[string]any{"version": t.Version + 1})
		return t.CheckLimitsKept(t.With(proposed))
	})
	return err
}

func mayReplace(t *tenants.Tenant, ifMatch string) error {
	if t.IsBundled() {
		return refusal.New(refusal.Conflict, "this company's governance comes from policy bundle %d, "+
			"and is read-only here; change it in the bundle's sources", t.Release.Revision)
	}
	current := GovernanceOf(t).ETag
	matches := func(tag string) bool { return tag == "*" || `"`+tag+`"` == current }
	switch written := t.Written[company.GovernanceKind]; {
	case ifMatch == "" || slices.ContainsFunc(Tags(ifMatch), matches):
		return nil
	case current == "":
		return refusal.New(refusal.PreconditionFailed,
			"If-Match is %s, but there is no document; leave the header out to create one", strict.Quote(ifMatch))
	default:
		return refusal.New(refusal.PreconditionFailed,
			"If-Match is stale: %s wrote version %d at %s; get the document again, and redo your change on it",
			written.Author, written.Version, time.UnixMilli(written.CreatedAt).UTC().Format(time.RFC3339))
	}
}

// Version is one entry of a document's history.
type Version struct {
	Version   int64          `json:"version"`
	Author    string         `json:"author"`
	CreatedAt time.Time      `json:"createdAt"`
	Deleted   bool           `json:"deleted,omitzero"`
	Document  jsontext.Value `json:"document,omitzero"`
}

// History lists the stored document's versions, newest first.
func (s *Governance) History(ctx context.Context, companyID string, before int64, limit int) ([]Version, error) {
	documents, err := store.History(ctx, s.db, companyID, company.GovernanceKind, before, limit)
	versions := make([]Version, len(documents))
	for i, d := range documents {
		versions[i] = Version{
			Version:   d.Version,
			Author:    d.Author,
			CreatedAt: time.UnixMilli(d.CreatedAt).UTC(),
			Deleted:   d.Body == "",
		}
		if d.Body != "" {
			versions[i].Document = jsontext.Value(d.Body)
		}
	}
	return versions, err
}

// repin checks the folders that a change would newly bind, and writes where they lead.
func repin(by *identity.Credential, proposed *tenants.Tenant, edit *tenants.Edit) error {
	pinned, problems, err := proposed.Repin(by.Role != identity.Operator)
	if err != nil {
		return err
	}
	if !maps.Equal(pinned.Pins, proposed.Pins) {
		edit.Put(company.PinsKind, pinned.Pins)
	}
	return tenants.Refuse(problems)
}
