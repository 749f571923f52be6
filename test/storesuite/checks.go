package storesuite

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/regate/regate/internal/call/labels"
	"github.com/regate/regate/internal/call/rates"
	"github.com/regate/regate/internal/policy/engine"
	"github.com/regate/regate/internal/storage/audit"
	"github.com/regate/regate/internal/storage/store"
	h "github.com/regate/regate/test/harness"
)

func commit(log *audit.Log, check func(*store.Tx, store.Notes) error) error {
	return log.Commit(audit.NewEvent("acme", audit.Decided, struct{}{}),
		func(tx *store.Tx, _ store.Company, notes store.Notes) error { return check(tx, notes) })
}

// windows has two limits on each counter, and earlier calls that have left the shorter window.
func windows(t *testing.T, one, other *store.DB) {
	const earlier = 50
	logs := []*audit.Log{logOf(t, one), logOf(t, other)}
	for _, c := range []struct{ hourly, daily, replicas, want int64 }{
		{1, 999, 1, 1}, {7, 999, 2, 7}, {32, 999, 1, 32}, {33, 999, 1, 33}, {70, 999, 2, 70}, {70, 95, 1, 45},
	} {
		counter := fmt.Sprint(c)
		h.Check(t, one.Write(func(tx *store.Tx) (err error) {
			for seq := range earlier {
				err = errors.Join(err, tx.Exec("INSERT INTO rate_slots VALUES ('acme', $1, $2, $3, $3)",
					counter, seq+1, time.Now().Add(-2*time.Hour).UnixMilli()))
			}
			return err
		}))
		slots := []engine.RateSlot{
			{PolicyID: "hourly", Counter: counter, Limit: c.hourly, WindowSeconds: 3600, KeepSeconds: 86400},
			{PolicyID: "daily", Counter: counter, Limit: c.daily, WindowSeconds: 86400, KeepSeconds: 86400},
		}
		take := func(tx *store.Tx, notes store.Notes) error {
			if full, err := rates.Full(t.Context(), tx, notes, "acme", slots); err != nil || full != nil {
				return errors.Join(err, audit.ErrStale)
			}
			return rates.Take(tx, notes, "acme", slots)
		}
		var taken int64
		for range 10 {
			for _, err := range h.Together(8, func(i int) error { return commit(logs[int64(i)%c.replicas], take) }) {
				if err == nil {
					taken++
				}
			}
		}
		h.Equal(t, "the slots taken under "+counter, taken, c.want)
	}
}

func notesLast(t *testing.T, one, other *store.DB) {
	here, there := logOf(t, one), logOf(t, other)
	// visit counts the checks that have had the same notes.
	visit := func(outcome error) (visits int) {
		_ = commit(here, func(_ *store.Tx, notes store.Notes) error {
			note := store.Note[map[string]int](notes, "key")
			note["visits"]++
			visits = note["visits"]
			return outcome
		})
		return visits
	}
	h.Equal(t, "one writer's checks", []int{visit(nil), visit(audit.ErrStale), visit(nil)}, []int{1, 2, 3})
	event := audit.NewEvent("acme", labels.Cleared, struct{}{})
	h.Check(t, there.Commit(event, nil))
	h.Equal(t, "after another replica's record", visit(nil), 1)
	h.Check(t, here.Change("acme", func(*store.Tx) ([]audit.Event, error) { return []audit.Event{event}, nil }))
	h.Equal(t, "after an admin's change", visit(nil), 1)
	h.Equal(t, "a commit that fails, and the next", []int{visit(errors.New("no")), visit(nil)}, []int{2, 1})
}

func sessionLabels(t *testing.T, one, _ *store.DB) {
	log := logOf(t, one)
	// call returns how many labels its holder had before.
	call := func(sessionID string, marks ...engine.Mark) (held int) {
		holder := labels.Holder{CompanyID: "acme", AgentID: "ada", SessionID: sessionID}
		h.Check(t, commit(log, func(tx *store.Tx, notes store.Notes) error {
			set, readErr := labels.Of(t.Context(), tx, notes, holder)
			_, gainErr := labels.Gain(tx, notes, set, labels.Call{Holder: holder, At: time.Now(), Marks: marks})
			held = len(set)
			return errors.Join(readErr, gainErr)
		}))
		return held
	}
	h.Equal(t, "before any label", []int{call("one"), call("two"), call("")}, []int{0, 0, 0})
	call("", engine.Mark{Label: "agents"})
	call("one", engine.Mark{Label: "sessions"})
	h.Equal(t, "afterwards", []int{call("one"), call("two"), call("")}, []int{2, 1, 1})
}
