package tenants

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/storage/store"
	"github.com/regate/regate/internal/wire/refusal"
)

const mostAuthors = 20

// Stale is the cause of a refusal to overwrite a document that was written after its author read it.
type Stale struct {
	// Read is the document as the author saw it. It is empty if there was none.
	Read, Theirs company.Revision
	// Authors have written it since, the latest first. Of many versions, only the last ones count.
	Authors []string
	// Version is the company's, when this was found.
	Version int64
}

// Subject is what people call the document.
func (s *Stale) Subject() string {
	kind, _, _ := strings.Cut(strings.TrimPrefix(s.Theirs.Kind, company.KindPrefix), "/")
	if kind == company.GovernanceKind {
		return "the document"
	}
	return "the " + kind
}

func (s *Stale) Error() string {
	at := time.UnixMilli(s.Theirs.CreatedAt).UTC().Format(time.RFC3339)
	return fmt.Sprintf("%s changed %s at %s", s.Theirs.Author, s.Subject(), at)
}

// CheckUnchanged refuses if a document of one of these kinds was written after the version base.
func (r *Registry) CheckUnchanged(ctx context.Context, t *Tenant, base int64, kinds ...string) error {
	if base == t.Version {
		return nil
	}
	changed, err := store.ChangedDocuments(ctx, r.db, t.ID, base, t.Version)
	at := slices.IndexFunc(changed, func(d store.Document) bool { return slices.Contains(kinds, d.Kind) })
	if at < 0 {
		return err
	}
	stale := &Stale{Theirs: company.Revision(changed[at]), Version: t.Version}
	read, err := store.History(ctx, r.db, t.ID, stale.Theirs.Kind, base+1, 1)
	if err != nil {
		return err
	}
	if len(read) > 0 {
		stale.Read = company.Revision(read[0])
	}
	since, err := store.History(ctx, r.db, t.ID, stale.Theirs.Kind, t.Version+1, mostAuthors)
	if err != nil {
		return err
	}
	for _, version := range since {
		if version.Version > base && !slices.Contains(stale.Authors, version.Author) {
			stale.Authors = append(stale.Authors, version.Author)
		}
	}
	const message = "If-Match is stale: %v; read it again, and redo your change on it"
	return refusal.New(refusal.PreconditionFailed, message, stale).Because(stale)
}

// Overwritten lists the kinds in which an edit could undo another person's. It leaves out the documents that
// a change only adds its own part to, and those that the service keeps for itself.
func (e *Edit) Overwritten(t *Tenant) (kinds []string) {
	merged := []string{company.SuspensionsKind, company.PinsKind, company.PermitsKind}
	for _, document := range e.documents {
		secretID, isSecret := strings.CutPrefix(document.Kind, company.Secrets.Kind(""))
		secret := t.Toolset.Secrets[secretID]
		isLogin := isSecret && secret != nil && secret.LoginOf != ""
		isCatalog := strings.HasPrefix(document.Kind, company.Catalogs.Kind(""))
		if !isLogin && !isCatalog && !slices.Contains(merged, document.Kind) {
			kinds = append(kinds, document.Kind)
		}
	}
	return kinds
}

// After returns the company as an edit would leave it.
func (t *Tenant) After(e *Edit) (*Tenant, error) {
	var revisions []company.Revision
	for _, document := range e.documents {
		revisions = append(revisions, company.Revision(document))
	}
	stored, err := t.Stored.After(revisions, t.Version)
	return t.With(stored), err
}
