package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"
)

const (
	// Two commits of records alone, this close together, begin a burst.
	burstGap = 25 * time.Millisecond
	// In a burst, the journal's records move into the tables this often.
	settleEvery = 100 * time.Millisecond
)

// sqliteWriter commits to the tables or, in a burst, to the journal. A burst keeps SQLite's lock, so the rows
// that its commits check cannot change. It ends when calls pause, or when a transaction needs anything but those rows.
type sqliteWriter struct {
	mu   sync.Mutex // for the next two
	conn *sqliteConn
	// inBurst is what the database's header says.
	inBurst bool

	journal *journal
	timer   *time.Timer
	files   map[string]fs.FileInfo

	// Only the transaction in progress uses these.
	companies  map[string]Company // as of the burst's last commit
	lastCommit time.Time          // zero unless it had only records
}

func newSQLiteWriter(ctx context.Context, conn *sqliteConn, dataDir string) (*sqliteWriter, error) {
	if err := recoverJournal(ctx, conn, dataDir); err != nil {
		return nil, err
	}
	var err error
	w := &sqliteWriter{conn: conn, files: map[string]fs.FileInfo{}}
	for _, name := range []string{FileName, FileName + "-wal"} {
		path := filepath.Join(dataDir, name)
		if w.files[path], err = os.Stat(path); err != nil {
			return nil, err
		}
	}
	if w.journal, err = createJournal(dataDir); err != nil {
		return nil, err
	}
	w.timer = time.AfterFunc(settleEvery, func() { _ = w.settle() }) // the next commit tries again, and fails with the cause
	return w, nil
}

func isAt(opened fs.FileInfo, path string) bool {
	now, err := os.Stat(path)
	return err == nil && os.SameFile(opened, now)
}

// SQLite has one lock for all companies.
func (w *sqliteWriter) begin([]string) (transaction, error) {
	for path, opened := range w.files {
		if !isAt(opened, path) { // SQLite goes on writing to a deleted file, where nothing would survive
			return nil, fmt.Errorf("%s was removed or replaced while in use; restart regate", path)
		}
	}
	return &sqliteTx{w: w, onlyRecords: true}, nil
}

func (w *sqliteWriter) settle() error {
	if w == nil { // the database is only read
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.catchUp(false)
}

// commit adds records to the transaction in progress, and commits it. It may leave a burst behind it.
func (w *sqliteWriter) commit(records []Record, onlyRecords bool) error {
	if err := sqliteInserts.run(w.conn.exec, records); err != nil {
		return err
	}
	if onlyRecords && time.Since(w.lastCommit) < burstGap && w.journal.isIntact() {
		return w.commitIntoBurst()
	}
	err := w.conn.commit()
	w.lastCommit = time.Time{}
	if onlyRecords {
		w.lastCommit = time.Now()
	}
	return err
}

func (w *sqliteWriter) commitIntoBurst() error {
	start := w.journal.nextStart()
	w.inBurst = true
	if err := w.conn.setLastSettled(start); err != nil {
		return err
	}
	if err := w.conn.commit(); err != nil {
		return err
	}
	w.companies = map[string]Company{}
	w.journal.start(start)
	w.prolongBurst()
	return nil
}

// catchUp moves the journal's records into the tables. Unless it stops the burst, commits go on meanwhile.
func (w *sqliteWriter) catchUp(stop bool) error {
	if !w.inBurst {
		return nil
	}
	written, last, goesOn := w.journal.turn(stop)
	settled, err := w.conn.settle(written, !goesOn)
	if err == nil && len(written) > 0 && settled != last && settled != noBurst {
		err = errors.New("the database has lost its place in the journal of audit records")
	}
	switch {
	case err != nil:
		w.journal.stop(written)
		if len(written) == 0 && !stop {
			return nil // the tables lack nothing
		}
	case goesOn:
		w.prolongBurst()
	default:
		w.inBurst = false
	}
	return err
}

func (w *sqliteWriter) prolongBurst() {
	if err := w.conn.lock(); err != nil || !w.journal.isIntact() {
		w.journal.stop(nil)
	}
	w.timer.Reset(settleEvery)
}

// close leaves the journal behind only if the database needs it.
func (w *sqliteWriter) close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.timer.Stop()
	err := w.catchUp(true)
	return errors.Join(err, w.journal.close(err == nil), w.conn.close())
}
