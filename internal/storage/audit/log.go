package audit

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/singleflight"

	"github.com/regate/regate/internal/storage/store"
	"github.com/regate/regate/internal/wire/refusal"
)

const (
	// A record that nobody waits for joins the next commit, or gets its own after this long.
	laterDelay = 50 * time.Millisecond
	// The checks' notes are dropped after this many records, so that they cannot pile up.
	recordsPerNotes = 20_000
)

// ErrStale is what a Check returns when the decision must be made again.
var ErrStale = errors.New("the decision rests on data that has since changed")

// Check runs in the commit, under the company's lock. ErrStale keeps the
// record out; any other error fails the whole commit.
type Check func(tx *store.Tx, company store.Company, notes store.Notes) error

type entry struct {
	event *Event // nil in a flush
	body  string
	check Check
	stale bool
	done  chan error // nil if nobody waits
}

func newEntry(event Event, check Check) (*entry, error) {
	body, err := Encode(event)
	return &entry{event: &event, body: string(body), check: check}, err
}

// Log writes records. Those that arrive during one commit share the next.
type Log struct {
	once   singleflight.Group
	db     *store.DB
	logger zerolog.Logger
	sieves sync.Map // by block

	mu     sync.Mutex
	queue  []*entry
	closed bool

	// Only the writer uses these.
	left    chainEnds
	written int

	wake     chan struct{}
	later    *time.Timer
	stopped  chan struct{}
	failing  atomic.Bool
	failures atomic.Int64
}

// Open starts the writer.
func Open(db *store.DB, logger zerolog.Logger) *Log {
	l := &Log{db: db, logger: logger, left: chainEnds{}, wake: make(chan struct{}, 1), stopped: make(chan struct{})}
	l.later = time.AfterFunc(laterDelay, l.signal)
	go l.run()
	return l
}

// Commit returns nil once the event is on disk.
func (l *Log) Commit(event Event, check Check) error {
	e, err := newEntry(event, check)
	if err != nil {
		return unavailable(err)
	}
	return l.await(e)
}

// Once is Commit, but writes nothing if the log has an event with the same id and action.
func (l *Log) Once(event Event) error {
	e, err := newEntry(event, nil)
	if err != nil {
		return unavailable(err)
	}
	e.check = e.notYetWritten
	// The check does not see the other events of its own batch.
	_, err, _ = l.once.Do(event.ID, func() (any, error) { return nil, l.await(e) })
	if errors.Is(err, ErrStale) {
		return nil
	}
	return err
}

// Later queues an event for the next commit, and keeps it until one succeeds.
func (l *Log) Later(event Event) error {
	e, err := newEntry(event, nil)
	if err != nil {
		l.logger.Error().Err(err).Str("id", event.ID).Msg("a record could not be encoded")
		return err
	}
	return l.enqueue(e)
}

// Flush lets a reading see all that Later has queued. It reports no failure,
// because a log that cannot be written can still be read.
func (l *Log) Flush() { _ = l.await(&entry{}) }

// Change makes an administrative change and its records in one transaction, under
// the company's lock. A change to the Instance holds every company's.
func (l *Log) Change(company string, change func(*store.Tx) ([]Event, error)) error {
	var refused error
	locks := []string{company}
	if company == Instance {
		locks = nil
	}
	err := l.db.WriteFor(locks, func(tx *store.Tx) error {
		events, err := change(tx)
		if err != nil {
			refused = err
			return err
		}
		entries := make([]*entry, len(events))
		for i, event := range events {
			if entries[i], err = newEntry(event, nil); err != nil {
				return err
			}
		}
		return chainEnds{}.extend(tx, entries)
	})
	if _, explained := errors.AsType[*refusal.Error](refused); err == nil || explained || errors.Is(refused, ErrStale) {
		return err
	}
	return unavailable(err)
}

// Healthy reports whether records can be written. After a failure it tries
// again itself, so that a service that gets no calls can still recover.
func (l *Log) Healthy() bool {
	if l.db.IsShared() && !l.db.Answers() {
		return false
	}
	if l.failing.Load() {
		return l.Commit(NewEvent(Instance, "audit.recovered", struct{}{}), nil) == nil
	}
	return true
}

// Failures counts the commits that have failed since the start.
func (l *Log) Failures() int64 { return l.failures.Load() }

// Close writes what is queued, and stops the writer.
func (l *Log) Close() {
	l.mu.Lock()
	l.closed = true
	l.mu.Unlock()
	l.signal()
	<-l.stopped
}

func (l *Log) await(e *entry) error {
	e.done = make(chan error, 1)
	if err := l.enqueue(e); err != nil {
		return err
	}
	l.signal()
	return <-e.done
}

func (l *Log) enqueue(e *entry) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return unavailable(errors.New("the log is closed"))
	}
	l.queue = append(l.queue, e)
	if len(l.queue) == 1 && e.done == nil {
		l.later.Reset(laterDelay)
	}
	return nil
}

func (l *Log) signal() {
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

func (l *Log) run() {
	defer close(l.stopped)
	var unwritten []*entry
	for range l.wake {
		runtime.Gosched() // the calls that are ready to run join this commit, which costs far more than a record
		l.mu.Lock()
		batch, closed := slices.Concat(unwritten, l.queue), l.closed
		l.queue = nil
		l.mu.Unlock()

		unwritten = l.write(batch)
		if closed {
			return
		}
		if len(unwritten) > 0 {
			l.later.Reset(time.Second)
		}
	}
}

// write answers those who wait, and returns the entries to try again.
func (l *Log) write(batch []*entry) (unwritten []*entry) {
	records, companies := make([]*entry, 0, len(batch)), make([]string, 0, len(batch))
	for _, e := range batch {
		if e.event != nil {
			records, companies = append(records, e), append(companies, e.event.CompanyID)
		}
	}
	if l.written += len(records); l.written > recordsPerNotes {
		l.left, l.written = chainEnds{}, 0
	}
	var err error
	if len(records) > 0 {
		err = l.db.WriteFor(companies, func(tx *store.Tx) error { return l.left.extend(tx, records) })
		if err != nil {
			l.failures.Add(1)
		}
		if wasFailing := l.failing.Swap(err != nil); err != nil && !wasFailing {
			l.logger.Error().Err(err).AnErr("cause", errors.Unwrap(err)).
				Msg("the audit log cannot be written, so every call is refused")
		}
	}
	for _, e := range batch {
		switch {
		case e.done == nil && err != nil:
			e.check, unwritten = e.notYetWritten, append(unwritten, e)
		case e.done == nil:
		case err != nil:
			e.done <- unavailable(err)
		case e.stale:
			e.done <- ErrStale
		default:
			e.done <- nil
		}
	}
	return unwritten
}

// notYetWritten is the check of a second try: a commit whose answer was lost may have succeeded.
func (e *entry) notYetWritten(tx *store.Tx, _ store.Company, _ store.Notes) error {
	seqOf := store.Column[int64]("SELECT seq FROM audit WHERE id = $1 AND action = $2")
	_, written, err := seqOf.First(context.Background(), tx, e.event.ID, e.event.Action)
	if written {
		return ErrStale
	}
	return err
}

func unavailable(cause error) error {
	return refusal.New(refusal.AuditUnavailable,
		"the audit log cannot be written, so nothing was done; the operator should check the database and its disk").
		Because(cause).After(time.Second)
}
