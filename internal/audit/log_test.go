package audit

import (
	"io"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/rs/zerolog"

	"github.com/regate/regate/internal/refusal"
	"github.com/regate/regate/internal/store"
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
	commit(func(*store.Tx, store.Company) error {
		for range callers {
			commit(func(*store.Tx, store.Company) error {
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
	if reports, err := (Evidence{}).Verify(t.Context(), db, "acme"); err != nil || !reports[0].OK || reports[0].Records != 1+callers {
		t.Errorf("got %+v, %v", reports, err)
	}
}

func TestAReadingFailsSoonerThanLackARecordThatIsOnDisk(t *testing.T) {
	db, err := store.Open(t.Context(), t.TempDir(), "")
	if err == nil {
		err = db.Write(func(tx *store.Tx) error {
			return tx.Exec("CREATE TRIGGER full BEFORE INSERT ON audit WHEN new.action = 'late' BEGIN SELECT raise(ABORT, 'the disk is full'); END")
		})
	}
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	log := Open(db, zerolog.Nop())
	defer log.Close()
	late := NewEvent("acme", "late", struct{}{})
	for tries := 0; log.Commit(late, nil) != nil; tries++ { // only the journal takes it, once commits are close enough
		if tries == 1000 || log.Commit(NewEvent("acme", Decided, struct{}{}), nil) != nil {
			t.Fatal("no burst began")
		}
	}
	_, findErr := log.Find(t.Context(), late.ID)
	_, listErr := log.List(t.Context(), Filter{CompanyID: "acme"}, 10)
	for _, err := range []error{findErr, listErr, log.Export(t.Context(), "acme", io.Discard)} {
		if !refusal.Is(err, refusal.AuditUnavailable) {
			t.Errorf("got %v", err)
		}
	}
}

func TestACallWithoutAnOutcomeIsPendingUntilItsDeadlineAndThenUnknown(t *testing.T) {
	for want, left := range map[string]time.Duration{`"outcome":"pending"`: time.Hour, `"outcome":"unknown"`: -time.Hour} {
		event := NewEvent("acme", CallAllowed, map[string]time.Time{"deadline": time.Now().Add(left)})
		body, _ := json.Marshal(event)
		if joined, err := (Item{Body: body}).Join(); err != nil || !strings.Contains(string(joined.Details), want) {
			t.Errorf("got %s, %v, want %s", joined.Details, err, want)
		}
	}
}
