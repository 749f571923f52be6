// Package rates counts calls in exact sliding windows, in the database.
package rates

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/regate/regate/internal/policy/engine"
	"github.com/regate/regate/internal/storage/store"
)

// One reading finds room for this many calls at most, so that it stays short.
const lookAhead = 32

const newest = "(SELECT max(seq) FROM rate_slots WHERE company = $1 AND counter = $2)"

// A window is full if the call that is Limit places back is still in it. The next call looks one place further on,
// so the first of those calls that is still in the window says how many more there is room for.
var firstInWindow = store.Query[obstacle]{
	SQL: fmt.Sprintf(`SELECT seq - (%[1]s - $3 + 1), taken_at FROM rate_slots WHERE company = $1 AND counter = $2
		AND seq > %[1]s - $3 AND seq <= %[1]s - $3 + %[2]d AND taken_at > $4 ORDER BY seq LIMIT 1`, newest, lookAhead),
	Columns: func(o *obstacle) []any { return []any{&o.room, &o.takenAt} },
}

type obstacle struct{ room, takenAt int64 }

type (
	counterKey string
	window     struct{ limit, seconds int64 }
	// rooms has, for each window on a counter, how many more calls are known to fit.
	rooms map[window]int64
)

// Full returns, for each policy whose window has no room, the seconds until it has.
func Full(
	ctx context.Context, from store.Reader, notes store.Notes, company string, slots []engine.RateSlot,
) (full map[string]int64, err error) {
	now := time.Now().UnixMilli()
	for _, slot := range slots {
		known, w := store.Note[rooms](notes, counterKey(slot.Counter)), window{slot.Limit, slot.WindowSeconds}
		if known[w] > 0 {
			continue
		}
		first, found, err := firstInWindow.First(ctx, from, company, slot.Counter, w.limit, now-w.seconds*1000)
		switch {
		case err != nil:
			return nil, err
		case !found:
			known[w] = min(w.limit, lookAhead)
		case first.room > 0:
			known[w] = first.room
		default:
			if full == nil {
				full = map[string]int64{}
			}
			full[slot.PolicyID] = secondsUntilRoom(slot, first.takenAt, now)
		}
	}
	return full, nil
}

// secondsUntilRoom takes the time of the call that is Limit places back. Both are Unix milliseconds.
func secondsUntilRoom(slot engine.RateSlot, takenAt, now int64) int64 {
	return int64(math.Ceil(float64(takenAt+slot.WindowSeconds*1000-now) / 1000))
}

// Take counts one call, once in each counter however many policies share it.
func Take(tx *store.Tx, notes store.Notes, company string, slots []engine.RateSlot) error {
	now, taken := time.Now().UnixMilli(), map[string]bool{}
	for _, slot := range slots {
		if taken[slot.Counter] {
			continue
		}
		taken[slot.Counter] = true
		known := store.Note[rooms](notes, counterKey(slot.Counter))
		for w := range known {
			known[w]--
		}
		if err := tx.Exec(`INSERT INTO rate_slots (company, counter, seq, taken_at, keep_until) VALUES ($1, $2,
			(SELECT coalesce(max(seq), 0) + 1 FROM rate_slots WHERE company = $1 AND counter = $2), $3, $4)`,
			company, slot.Counter, now, now+slot.KeepSeconds*1000); err != nil {
			return err
		}
	}
	return nil
}

// Sweep deletes, each minute until ctx ends, the calls that have left every window. stopped is closed after that.
func Sweep(ctx context.Context, db *store.DB) (stopped <-chan struct{}) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		for {
			select {
			case <-ctx.Done():
				return
			case now := <-time.After(time.Minute): // what one sweep fails to delete, the next does
				_ = db.Write(func(tx *store.Tx) error {
					return tx.Exec("DELETE FROM rate_slots WHERE keep_until < $1", now.UnixMilli())
				})
			}
		}
	}()
	return done
}
