package audit

import (
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/rs/zerolog"

	"github.com/regate/regate/internal/storage/store"
)

func TestRecordsThatArriveDuringOneCommitShareTheNext(t *testing.T) {
	const callers = 20
	db, err := store.Open(t.Context(), t.TempDir(), "")
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	log := Open(db, zerolog.Nop())
	defer log.Close()
	queued := func() int {
		log.mu.Lock()
		defer log.mu.Unlock()
		return len(log.queue)
	}

	var all sync.WaitGroup
	commit := func(check Check) {
		all.Go(func() {
			event := NewEvent("acme", Decided, struct{}{})
			if err := log.Commit(event, check); err != nil {
				t.Error(err)
			}
		})
	}
	commit(func(*store.Tx, store.Company, store.Notes) error {
		for range callers {
			commit(func(*store.Tx, store.Company, store.Notes) error {
				if onDisk, _, _ := store.FindCompany(t.Context(), db, "acme"); onDisk.Seq != 1 {
					t.Errorf("%d records were committed before this one's commit, want only the first", onDisk.Seq)
				}
				return nil
			})
		}
		for queued() < callers {
			time.Sleep(time.Millisecond)
		}
		return nil
	})
	all.Wait()
	reports, err := Evidence{}.Verify(t.Context(), db, "acme")
	if err != nil || !reports[0].OK || reports[0].Records != 1+callers {
		t.Errorf("got %+v, %v", reports, err)
	}
}

func TestACallWithoutAnOutcomeIsPendingUntilItsDeadlineAndThenUnknown(t *testing.T) {
	timeLeft := map[string]time.Duration{`"outcome":"pending"`: time.Hour, `"outcome":"unknown"`: -time.Hour}
	for want, left := range timeLeft {
		event := NewEvent("acme", CallAllowed, map[string]time.Time{"deadline": time.Now().Add(left)})
		body, _ := json.Marshal(event)
		if joined, err := (Item{Body: body}).Join(); err != nil || !strings.Contains(string(joined.Details), want) {
			t.Errorf("got %s, %v, want %s", joined.Details, err, want)
		}
	}
}
