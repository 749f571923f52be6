package store

import (
	"context"
	"time"
)

// Company is the row that orders everything a company does.
type Company struct {
	Version int64 // of its documents
	Epoch   int64 // of its credentials
	Seq     int64 // of its last audit record
	Head    string
	// Revision is the instance's latest bundle, read at the same moment.
	Revision int64
}

const latestRevision = "SELECT coalesce(max(revision), 0) AS revision FROM bundles"

var companyByID = Query[Company]{
	`SELECT coalesce(version, 0), coalesce(epoch, 0), coalesce(seq, 0), coalesce(head, ''), revision
		FROM (` + latestRevision + `) latest LEFT JOIN companies ON id = $1`,
	func(c *Company) []any { return []any{&c.Version, &c.Epoch, &c.Seq, &c.Head, &c.Revision} },
}

// FindCompany returns false, and zeros, for one that has stored nothing.
func FindCompany(ctx context.Context, from Reader, id string) (Company, bool, error) {
	company, _, err := companyByID.First(ctx, from, id)
	return company, company.Version+company.Seq > 0, err
}

// LatestRevision is that of the bundle that any replica activated last, or 0.
func LatestRevision(ctx context.Context, from Reader) (int64, error) {
	revision, _, err := Column[int64](latestRevision).First(ctx, from)
	return revision, err
}

// The note of a purge makes no company.
const hasDocumentOrToken = `(EXISTS (SELECT 1 FROM documents WHERE company = companies.id AND kind <> 'purge')
	OR EXISTS (SELECT 1 FROM credentials WHERE company = companies.id))`

// CompanyIDs lists the companies that have a document or a token, and if asked those that have only a log.
func CompanyIDs(ctx context.Context, from Reader, onlyLoggedToo bool) ([]string, error) {
	ids := Column[string]("SELECT id FROM companies WHERE $1 OR " + hasDocumentOrToken + " ORDER BY id")
	return ids.All(ctx, from, onlyLoggedToo)
}

// IsCompany reports whether one has a document or a token.
func IsCompany(ctx context.Context, from Reader, id string) (bool, error) {
	company := Column[string]("SELECT id FROM companies WHERE id = $1 AND " + hasDocumentOrToken)
	_, found, err := company.First(ctx, from, id)
	return found, err
}

// Document is one version of one of a company's documents. Versions count
// across all of them, so that one number names the company's whole state.
type Document struct {
	Kind      string
	Version   int64
	Body      string // empty where this version deleted the document
	Author    string
	CreatedAt int64 // Unix milliseconds
}

func documents(where string) Query[Document] {
	return Query[Document]{
		"SELECT kind, version, body, author, created_at FROM documents WHERE company = $1 AND " + where,
		func(d *Document) []any { return []any{&d.Kind, &d.Version, &d.Body, &d.Author, &d.CreatedAt} },
	}
}

// DocumentAt returns a document as it stood at a version of the company.
func DocumentAt(ctx context.Context, from Reader, company, kind string, version int64) (Document, error) {
	latest := documents("kind = $2 AND version <= $3 ORDER BY version DESC LIMIT 1")
	document, _, err := latest.First(ctx, from, company, kind, version)
	return document, err
}

// ChangedDocuments returns what was written between two versions of the company, as it stood at the second.
func ChangedDocuments(ctx context.Context, from Reader, company string, after, upTo int64) ([]Document, error) {
	return documents("version IN (SELECT max(version) FROM documents "+
		"WHERE company = $1 AND version > $2 AND version <= $3 GROUP BY kind)").
		All(ctx, from, company, after, upTo)
}

// Address is where a document is.
type Address struct{ Company, Kind string }

// LiveDocuments finds, in every company, the documents whose kinds start so and that are not deleted.
func LiveDocuments(ctx context.Context, from Reader, kindPrefix string) ([]Address, error) {
	return Query[Address]{
		`SELECT company, kind FROM documents WHERE body <> '' AND (company, version) IN
			(SELECT company, max(version) FROM documents WHERE kind >= $1 AND kind < $2 GROUP BY kind, company)`,
		func(a *Address) []any { return []any{&a.Company, &a.Kind} },
	}.All(ctx, from, kindPrefix, kindPrefix+"~")
}

// CompanyBody is one company's document.
type CompanyBody struct{ Company, Body string }

// LiveBodies returns the present version of one kind of document, for each company that has it.
func LiveBodies(ctx context.Context, from Reader, kind string) ([]CompanyBody, error) {
	return Query[CompanyBody]{
		`SELECT company, body FROM documents WHERE body <> '' AND (company, version) IN
			(SELECT company, max(version) FROM documents WHERE kind = $1 GROUP BY kind, company)`,
		func(b *CompanyBody) []any { return []any{&b.Company, &b.Body} },
	}.All(ctx, from, kind)
}

// History lists a document's versions before a given one, newest first.
func History(ctx context.Context, from Reader, company, kind string, before int64, limit int) ([]Document, error) {
	earlier := documents("kind = $2 AND version < $3 ORDER BY version DESC LIMIT $4")
	return earlier.All(ctx, from, company, kind, before, limit)
}

// PutDocument stores the next version of a document, and returns its number.
func (tx *Tx) PutDocument(company, kind string, body []byte, author string) (int64, error) {
	nextVersion := Column[int64](`INSERT INTO companies (id, version) VALUES ($1, 1)
		ON CONFLICT (id) DO UPDATE SET version = companies.version + 1 RETURNING version`)
	version, _, err := nextVersion.First(context.Background(), tx, company)
	if err != nil {
		return 0, err
	}
	return version, tx.Exec(
		"INSERT INTO documents (company, kind, version, body, author, created_at) VALUES ($1, $2, $3, $4, $5, $6)",
		company, kind, version, string(body), author, time.Now().UnixMilli())
}
