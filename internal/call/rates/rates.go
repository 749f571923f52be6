// Package rates counts calls in exact sliding windows, in the database.
package rates

import (
	"context"
	"math"
	"time"

	"github.com/regate/regate/internal/policy/engine"
	"github.com/regate/regate/internal/storage/store"
)

// A window is full if the call that is Limit places back is still in it, so one row answers.
var limitBack = store.Column[int64](`SELECT taken_at FROM rate_slots WHERE company = $1 AND counter = $2 AND
	seq = (SELECT max(seq) FROM rate_slots WHERE company = $1 AND counter = $2) - $3 + 1`)

// Full returns, for each policy whose window has no room, the seconds until it has.
func Full(
	ctx context.Context, from store.Reader, company string, slots []engine.RateSlot,
) (full map[string]int64, err error) {
	now := time.Now().UnixMilli()
	for _, slot := range slots {
		takenAt, found, err := limitBack.First(ctx, from, company, slot.Counter, slot.Limit)
		if err != nil {
			return nil, err
		}
		if wait := secondsUntilRoom(slot, takenAt, now); found && wait > 0 {
			if full == nil {
				full = map[string]int64{}
			}
			full[slot.PolicyID] = wait
		}
	}
	return full, nil
}

// secondsUntilRoom takes the time of the call that is Limit places back. Both are Unix milliseconds.
func secondsUntilRoom(slot engine.RateSlot, takenAt, now int64) int64 {
	return int64(math.Ceil(float64(takenAt+slot.WindowSeconds*1000-now) / 1000))
}

// Take counts one call, once in each counter however many policies share it.
func Take(tx *store.Tx, company string, slots []engine.RateSlot) error {
	now, taken := time.Now().UnixMilli(), map[string]bool{}
	for _, slot := range slots {
		if taken[slot.Counter] {
			continue
		}
		taken[slot.Counter] = true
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
