package audit

import (
	"context"
	"fmt"
	"io"
	"iter"
	"math"

	"github.com/go-json-experiment/json"

	"github.com/regate/regate/internal/store"
)

// row is a record as stored.
type row struct {
	seq     int64
	columns columns
	body    []byte
	hash    string
}

type columns struct {
	id                           string
	createdAt                    int64
	action, agentID, runID, tool string
}

var rowsAfter = store.Query[row]{
	SQL: `SELECT seq, id, created_at, action, agent_id, run_id, tool, body, hash FROM audit
		WHERE company = $1 AND seq > $2 AND seq <= $3 ORDER BY seq LIMIT $4`,
	Columns: func(r *row) []any {
		c := &r.columns
		return []any{&r.seq, &c.id, &c.createdAt, &c.action, &c.agentID, &c.runID, &c.tool, &r.body, &r.hash}
	},
}

func chain(ctx context.Context, db store.Reader, company string, last int64) iter.Seq2[row, error] {
	return func(yield func(row, error) bool) {
		for after := int64(math.MinInt64); ; {
			page, err := rowsAfter.All(ctx, db, company, after, last, pageSize)
			if err != nil {
				yield(row{}, err)
			}
			for _, r := range page {
				if after = r.seq; !yield(r, nil) {
					return
				}
			}
			if len(page) < pageSize {
				return
			}
		}
	}
}

// Export writes a company's records as JSON Lines, oldest first. Each record
// has the bytes that were hashed, so the chain can be checked elsewhere.
func (l *Log) Export(ctx context.Context, company string, out io.Writer) error {
	_ = l.Flush()
	end, _, err := store.FindCompany(ctx, l.db, company)
	if err != nil {
		return err
	}
	for r, err := range chain(ctx, l.db, company, end.Seq) {
		if err == nil {
			_, err = fmt.Fprintf(out, "{\"seq\":%d,\"hash\":%q,\"record\":%s}\n", r.seq, r.hash, r.body)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Report is the verdict on one company's chain.
type Report struct {
	CompanyID string `json:"companyId"`
	OK        bool   `json:"ok"`
	Records   int64  `json:"records"`
	Head      string `json:"head"`
	Problem   string `json:"problem,omitempty"`
}

// Verify checks one company's chain, or every chain if company is empty.
func Verify(ctx context.Context, db store.Reader, company string) ([]Report, error) {
	companies := []string{company}
	if company == "" {
		var err error
		companies, err = store.Column[string](`SELECT id FROM companies UNION SELECT company FROM audit
			UNION SELECT company FROM documents UNION SELECT company FROM credentials ORDER BY 1`).All(ctx, db)
		if err != nil {
			return nil, err
		}
	}
	reports := make([]Report, len(companies))
	for i, id := range companies {
		reports[i].CompanyID = id
		problem, err := reports[i].check(ctx, db)
		if err != nil {
			return nil, err
		}
		reports[i].OK, reports[i].Problem = problem == "", problem
	}
	return reports, nil
}

func (report *Report) check(ctx context.Context, db store.Reader) (problem string, err error) {
	// Read before the head, which a running service can only move further.
	last, _, err := store.Column[int64]("SELECT coalesce(max(seq), 0) FROM audit WHERE company = $1").First(ctx, db, report.CompanyID)
	if err != nil {
		return "", err
	}
	end, found, err := store.FindCompany(ctx, db, report.CompanyID)
	switch {
	case err != nil:
		return "", err
	case !found:
		return "the company has no chain: it does not exist, or its chain was removed", nil
	case last > end.Seq:
		return fmt.Sprintf("the chain ends at record %d, but records up to %d were added after it", end.Seq, last), nil
	}
	for r, err := range chain(ctx, db, report.CompanyID, end.Seq) {
		if err != nil {
			return "", err
		}
		if problem := report.follow(r); problem != "" {
			return problem, nil
		}
	}
	if report.Records != end.Seq || report.Head != end.Head {
		return fmt.Sprintf("the log ends at record %d, but its head was made at record %d: the last records were removed or rewritten",
			report.Records, end.Seq), nil
	}
	return "", nil
}

func (report *Report) follow(r row) (problem string) {
	var e Event
	switch {
	case r.seq != report.Records+1:
		return fmt.Sprintf("record %d was removed", report.Records+1)
	case link(report.Head, r.body) != r.hash || json.Unmarshal(r.body, &e) != nil:
		return fmt.Sprintf("record %d was edited or moved: its hash does not follow from the one before", r.seq)
	case e.CompanyID != report.CompanyID || r.columns != columns{e.ID, e.CreatedAt.UnixNano(), e.Action, e.AgentID, e.RunID, e.Tool}:
		return fmt.Sprintf("record %d was edited: the columns that filters use differ from its body", r.seq)
	}
	report.Records, report.Head = r.seq, r.hash
	return ""
}
