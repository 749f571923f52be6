package audit

import (
	"errors"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/regate/regate/internal/storage/store"
)

// longLog has one record a second up to now, in several blocks. The denials are those with the given seqs.
func longLog(t *testing.T, denials ...int64) (log *Log, length int) {
	db, err := store.Open(t.Context(), t.TempDir(), "")
	if err != nil {
		t.Fatal(err)
	}
	log, length = Open(db, zerolog.Nop()), 5200
	t.Cleanup(func() {
		log.Close()
		_ = db.Close()
	})
	events, now := make([]Event, length), time.Now()
	for i := range events {
		createdAt := now.Add(time.Duration(i-length) * time.Second)
		heading := Heading{ID: NewID(), CompanyID: "acme", AgentID: "ada", CreatedAt: createdAt, Action: Finished}
		events[i] = Event{heading, map[string]int{"durationMs": 40}}
		if slices.Contains(denials, int64(i+1)) {
			events[i].Action = CallDenied
		}
	}
	if err := log.Change("acme", func(*store.Tx) ([]Event, error) { return events, nil }); err != nil {
		t.Fatal(err)
	}
	return log, length
}

func TestALongLogIsPagedAndCountedWithNoRecordLostOrRepeated(t *testing.T) {
	denials := []int64{5200, 202, 201, 200, 199, 1}
	log, length := longLog(t, denials...)
	for _, filter := range []Filter{
		{CompanyID: "acme", Action: CallDenied},
		{CompanyID: "acme", Action: CallDenied, AgentID: "ada"},
	} {
		var found []int64
		pages := 0
		for before := int64(0); pages == 0 || before > 0; pages++ {
			page, err := log.Page(t.Context(), filter, before, 4)
			if err != nil {
				t.Fatal(err)
			}
			for _, event := range page.Events {
				found = append(found, event.Seq)
			}
			before = page.Next
		}
		if !slices.Equal(found, denials) || pages != 2 {
			t.Errorf("%+v: got %v in %d pages, want %v in 2", filter, found, pages, denials)
		}
	}

	var total Tally
	for trends, complete := log.Trends(t.Context()), false; !complete; {
		periods, done, err := trends.Read("acme", time.Hour, 24)
		if err != nil {
			t.Fatal(err)
		}
		total, complete = Tally{}, done
		for _, period := range periods {
			total.Add(period)
		}
	}
	timed, median := int(slices.Max(total.durations[:])), total.Milliseconds(0.5)
	if total.Denied != len(denials) || timed != length-len(denials) || math.Abs(median-40) > 4 {
		t.Errorf("counted %d denials and %d durations, with a median of %v ms", total.Denied, timed, median)
	}
}

func TestAHeldCallIsCountedOnceWhateverBecomesOfIt(t *testing.T) {
	counts := &trend{steps: map[int64]*Tally{}}
	note := func(action, details string) {
		counts.note(counted{action: action, body: []byte(`{"action":"` + action + `","details":` + details + `}`)})
	}
	note(ApprovalRequested, `{"actionRequestId":"a","outcome":"pending"}`)
	note(CallDenied, `{"actionRequestId":"a","outcome":"pending"}`)
	note(CallAllowed, `{"actionRequestId":"a"}`)
	note(ApprovalRequested, `{"actionRequestId":"b","outcome":"pending"}`)
	note(CallDenied, `{"actionRequestId":"b","reasonCode":"approval_rejected","outcome":"denied"}`)
	note(CallDenied, `{"arguments":{"outcome":"pending"},"outcome":"denied"}`)
	note(CallAllowed, `{"arguments":{"actionRequestId":"c"}}`)
	if got := counts.steps[0]; got.Calls() != 4 || got.Held != 2 || got.Denied != 2 || got.Allowed != 1 {
		t.Errorf("counted %d calls: %+v", got.Calls(), got)
	}
}

func TestARareToolIsFoundOnTheFirstPageInEveryBlockUnderEitherName(t *testing.T) {
	rare := []int64{5200, 2 * blockSize, 2*blockSize - 1, 1}
	log, _ := longLog(t, rare...)
	err := log.db.Write(func(tx *store.Tx) error {
		return tx.Exec("UPDATE audit SET tool = 'crm___look', action = $1 WHERE action = $2", Decided, CallDenied)
	})
	for _, filter := range []Filter{{Tool: "crm___look"}, {Tool: "_look"}, {Tool: "look"}, {Action: Decided}} {
		filter.CompanyID = "acme"
		page, pageErr := log.Page(t.Context(), filter, 0, 50)
		var found []int64
		for _, event := range page.Events {
			found = append(found, event.Seq)
		}
		if err != nil || pageErr != nil || !slices.Equal(found, rare) || page.Next != 0 {
			t.Errorf("%+v: found %v, and %d is next: %v, %v", filter, found, page.Next, err, pageErr)
		}
	}
}

func TestReadingKeepsToTheRecordsThatATimeOrAnArchiveLeaves(t *testing.T) {
	log, length := longLog(t, 1, 5100)
	filter := Filter{CompanyID: "acme", Action: CallDenied, Since: time.Now().Add(-5 * time.Minute)}
	// Were the whole log read, this record would be found.
	err := log.db.Write(func(tx *store.Tx) error {
		return errors.Join(
			tx.Exec("UPDATE audit SET action = $1 WHERE seq BETWEEN 2 AND 5000", CallAllowed),
			tx.Exec("UPDATE audit SET created_at = $1 WHERE seq = 1", time.Now().UnixNano()))
	})
	found, listErr := log.List(t.Context(), filter, 10)
	if err != nil || listErr != nil || len(found) != 1 || found[0].Seq != 5100 {
		t.Errorf("since five minutes: %v, %v, %v", found, err, listErr)
	}

	err = log.db.Write(func(tx *store.Tx) error {
		return errors.Join(
			tx.Exec("DELETE FROM audit WHERE seq <= 5000"),
			tx.Exec("INSERT INTO audit_archives VALUES ('acme', 1, 5000, '', '')"),
		)
	})
	page, pageErr := log.Page(t.Context(), Filter{CompanyID: "acme"}, 0, 10)
	if err != nil || pageErr != nil || len(page.Events) != 1 || page.Next != 0 {
		t.Errorf("the only page: %+v, %v, %v", page, err, pageErr)
	}
	counted := &trend{steps: map[int64]*Tally{}}
	err = log.Trends(t.Context()).count("acme", counted)
	var total Tally
	for _, step := range counted.steps {
		total.Add(*step)
	}
	if timed := int(slices.Max(total.durations[:])); err != nil || total.Denied != 1 || timed != length-5001 {
		t.Errorf("counted %d denials and %d durations: %v", total.Denied, timed, err)
	}
}

func TestOutcomesThatWereWrittenLateHideNothingFromATimeFilter(t *testing.T) {
	log, _ := longLog(t, 1, 5100)
	now := time.Now()
	err := log.db.Write(func(tx *store.Tx) error {
		return errors.Join(
			tx.Exec("UPDATE audit SET created_at = $1, action = $2", now.Add(-time.Hour).UnixNano(), Finished),
			tx.Exec("UPDATE audit SET created_at = $1, action = $2 WHERE seq IN (1, 5100)", now.UnixNano(), CallDenied))
	})
	found, listErr := log.List(t.Context(), Filter{CompanyID: "acme", Since: now.Add(-5 * time.Minute)}, 10)
	if err != nil || listErr != nil || len(found) != 2 {
		t.Errorf("since five minutes: %v, %v, %v", found, err, listErr)
	}
}
