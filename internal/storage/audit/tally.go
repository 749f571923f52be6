package audit

import (
	"context"
	"fmt"
	"time"

	"github.com/regate/regate/internal/storage/store"
)

// One query of a tally adds up so many records.
const tallySize = 5000

// ToolCount is how many events name one tool.
type ToolCount struct {
	Count  int
	LastAt time.Time
}

// TallyTools counts the filter's events by their tool. It reads no record's body, and its memory grows only with
// the number of tools.
func (l *Log) TallyTools(ctx context.Context, filter Filter) (map[string]ToolCount, error) {
	l.Flush()
	oldest, end, err := l.span(ctx, filter)
	if err != nil {
		return nil, err
	}
	type sum struct {
		tool             string
		count            int
		lastAt, firstSeq int64
	}
	where, args := conditions(filter, oldest, end)
	query := store.Query[sum]{
		SQL: fmt.Sprintf(`SELECT tool, count(*), max(created_at), min(seq) FROM
			(SELECT tool, created_at, seq FROM audit WHERE %s ORDER BY seq DESC LIMIT %d) page GROUP BY tool`,
			where, tallySize),
		Columns: func(s *sum) []any { return []any{&s.tool, &s.count, &s.lastAt, &s.firstSeq} },
	}
	tallies := map[string]ToolCount{}
	for read := tallySize; read == tallySize; args[0] = end {
		sums, err := query.All(ctx, l.db, args...)
		if err != nil {
			return nil, err
		}
		read = 0
		for _, s := range sums {
			tally := tallies[s.tool]
			tally.Count += s.count
			if at := time.Unix(0, s.lastAt).UTC(); at.After(tally.LastAt) {
				tally.LastAt = at
			}
			tallies[s.tool], read, end = tally, read+s.count, min(end, s.firstSeq)
		}
	}
	return tallies, nil
}

// ArchivedUntil is the time of a company's oldest record that is not archived. It is zero if none was archived.
func (l *Log) ArchivedUntil(ctx context.Context, company string) (time.Time, error) {
	archived, err := lastArchive(ctx, l.db, company)
	if err != nil || archived.Last == 0 {
		return time.Time{}, err
	}
	created, found, err := timeAt.First(ctx, l.db, company, archived.Last+1)
	if !found {
		return time.Now().UTC(), err
	}
	return time.Unix(0, created).UTC(), nil
}
