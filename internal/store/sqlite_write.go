package store

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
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
	mu   sync.Mutex // whoever holds it has conn
	conn *sqliteConn

	journal *journal
	timer   *time.Timer
	files   map[string]fs.FileInfo

	// Only the transaction in progress uses these.
	companies map[string]Company // as of the burst's last commit
	lastPlain time.Time
}

func newSQLiteWriter(conn *sqliteConn, dataDir string) (*sqliteWriter, error) {
	if err := recoverJournal(conn, dataDir); err != nil {
		return nil, err
	}
	start := rand.Int32() // so that no other run's journal seems to follow on, as beside a copied database
	err := conn.setLastSettled(start)
	if err != nil {
		return nil, err
	}
	w := &sqliteWriter{conn: conn, files: map[string]fs.FileInfo{}}
	for _, name := range []string{FileName, FileName + "-wal"} {
		path := filepath.Join(dataDir, name)
		if w.files[path], err = os.Stat(path); err != nil {
			return nil, err
		}
	}
	if w.journal, err = createJournal(dataDir, start); err != nil {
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
	return &sqliteTx{w: w, plain: true}, nil
}

func (w *sqliteWriter) settle() error {
	if w == nil { // the database is only read
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.catchUp(false)
}

// catchUp moves the journal's records into the tables. Unless it stops the burst, commits go on meanwhile.
func (w *sqliteWriter) catchUp(stop bool) error {
	written, last, goesOn := w.journal.turn(stop)
	if len(written) == 0 {
		w.conn.unlock()
		return nil
	}
	settled, err := w.conn.settle(written)
	if err == nil && settled != last {
		err = errors.New("the database has lost its place in the journal of audit records")
	}
	if err != nil {
		w.journal.takeBack(written)
	} else if goesOn {
		w.prolongBurst(w.journal.isAccepting())
	}
	return err
}

func (w *sqliteWriter) prolongBurst(wanted bool) {
	w.journal.accept(wanted && w.conn.lock() == nil)
	w.timer.Reset(settleEvery)
}

func (w *sqliteWriter) close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.timer.Stop()
	return errors.Join(w.catchUp(true), w.journal.close(), w.conn.close())
}
