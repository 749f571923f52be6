package audit

import (
	"cmp"
	"context"
	"math"
	"sort"
	"time"

	"github.com/regate/regate/internal/storage/store"
)

// A record gets its time before it queues for its commit, so records can be out of order by this much.
const maxSkew = time.Minute

// Page is a stretch of the log, newest first.
type Page struct {
	Events []Element
	// Next is the seq that the next page ends before, or 0 if no older event matches.
	Next int64
}

// Page is List from a seq on. If before is 0, it starts at the end of the log.
func (l *Log) Page(ctx context.Context, filter Filter, before int64, limit int) (page Page, err error) {
	filter.beforeSeq = before
	page.Events, err = l.List(ctx, filter, limit+1)
	if len(page.Events) > limit {
		page.Events, page.Next = page.Events[:limit], page.Events[limit-1].Seq
	}
	return page, err
}

// An outcome waits out a database's outage, however long, so its time says nothing of its neighbours'.
var timeAt = store.Column[int64](
	"SELECT created_at FROM audit WHERE company = $1 AND seq >= $2 AND action <> '" + Finished + "' " +
		"ORDER BY seq LIMIT 1")

// span is the seqs that a filter's events can lie in, the second excluded.
func (l *Log) span(ctx context.Context, filter Filter) (oldest, end int64, err error) {
	archived, archiveErr := lastArchive(ctx, l.db, filter.CompanyID)
	company, _, companyErr := store.FindCompany(ctx, l.db, filter.CompanyID)
	after, afterErr := l.seqOf(ctx, filter.CompanyID, filter.After, 0)
	before, beforeErr := l.seqOf(ctx, filter.CompanyID, filter.Before, cmp.Or(filter.beforeSeq, math.MaxInt64))
	if err := cmp.Or(archiveErr, companyErr, beforeErr, afterErr); err != nil {
		return 0, 0, err
	}
	oldest, end = max(archived.Last, after)+1, min(company.Seq+1, before)
	firstAfter := func(at time.Time) int64 {
		return oldest + int64(sort.Search(int(max(end-oldest, 0)), func(i int) bool {
			created, found, readErr := timeAt.First(ctx, l.db, filter.CompanyID, oldest+int64(i))
			err = cmp.Or(err, readErr)
			return !found || created > nanoseconds(at)
		}))
	}
	if !filter.Since.IsZero() {
		oldest = firstAfter(filter.Since.Add(-maxSkew))
	}
	if !filter.Until.IsZero() {
		end = firstAfter(filter.Until.Add(maxSkew))
	}
	return oldest, end, err
}

// Latest is the filter that picks a company's last so many records.
func (l *Log) Latest(ctx context.Context, company string, count int) (Filter, error) {
	l.Flush()
	after, _, err := store.Column[string](
		"SELECT id FROM audit WHERE company = $1 AND action <> $2 ORDER BY seq DESC LIMIT 1 OFFSET $3").
		First(ctx, l.db, company, Finished, count)
	return Filter{CompanyID: company, After: after}, err
}
