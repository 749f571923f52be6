package audit

import (
	"cmp"
	"context"
	"math"

	"github.com/regate/regate/internal/storage/store"
)

// Run is the events that share a runId, by the oldest and the newest of them.
type Run struct{ First, Last Element }

// RunPage is some runs, the one with the newest record first.
type RunPage struct {
	Runs []Run
	// Next is the seq that the next page ends before, or 0 if there is no older run.
	Next int64
}

// The inequality lets the partial index apply.
const inAnyRun = "company = $1 AND run_id <> ''"

type runEnd struct {
	id  string
	seq int64
}

// The ways to find runs. A busy log has a page of them among its latest records. In any other, it costs less to hop
// through the index from one run to the next, however long each is.
var (
	latestRunEnds = runEnds(`SELECT DISTINCT run_id FROM
		(SELECT run_id FROM audit WHERE company = $1 AND seq < $2 ORDER BY seq DESC LIMIT 2000) latest`)
	allRunEnds = runEnds(`SELECT (SELECT run_id FROM audit WHERE ` + inAnyRun + ` ORDER BY run_id LIMIT 1)
		UNION ALL
		SELECT (SELECT run_id FROM audit WHERE ` + inAnyRun + ` AND run_id > run ORDER BY run_id LIMIT 1)
		FROM runs WHERE run IS NOT NULL`)
)

func runEnds(runs string) store.Query[runEnd] {
	const ofRun = " FROM audit WHERE " + inAnyRun + " AND run_id = run ORDER BY seq "
	return store.Query[runEnd]{
		SQL: `WITH RECURSIVE runs (run) AS (` + runs + `)
			SELECT run, newest FROM (SELECT run, (SELECT seq` + ofRun + `DESC LIMIT 1) AS newest FROM runs) ends
			WHERE newest < $2 AND ($3 = '' OR $3 = (SELECT agent_id` + ofRun + `LIMIT 1))
			ORDER BY newest DESC LIMIT $4`,
		Columns: func(r *runEnd) []any { return []any{&r.id, &r.seq} },
	}
}

// Runs lists a company's runs, or those that one agent began. If before is 0, it starts at the end of the log.
func (l *Log) Runs(ctx context.Context, company, agentID string, before int64, limit int) (page RunPage, err error) {
	l.Flush()
	args := []any{company, cmp.Or(before, math.MaxInt64), agentID, limit + 1}
	ends, err := latestRunEnds.All(ctx, l.db, args...)
	if err == nil && len(ends) <= limit {
		ends, err = allRunEnds.All(ctx, l.db, args...)
	}
	if err != nil {
		return page, err
	}
	if len(ends) > limit {
		ends, page.Next = ends[:limit], ends[limit-1].seq
	}
	for _, end := range ends {
		first, firstErr := l.edgeOfRun(ctx, company, end.id, "ASC")
		last, lastErr := l.edgeOfRun(ctx, company, end.id, "DESC")
		if err := cmp.Or(firstErr, lastErr); err != nil {
			return page, err
		}
		if first.ID != "" { // the archive may have left only an outcome
			page.Runs = append(page.Runs, Run{first, last})
		}
	}
	return page, nil
}

func (l *Log) edgeOfRun(ctx context.Context, company, runID, order string) (Element, error) {
	query := items(inAnyRun + " AND run_id = $2 ORDER BY seq " + order + " LIMIT 1")
	item, found, err := query.First(ctx, l.db, company, runID)
	if !found {
		return Element{}, err
	}
	return item.Join()
}
