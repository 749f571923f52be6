package store

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"
)

func unrecovered(cause error) error {
	return fmt.Errorf("the latest audit records cannot be moved from %s and %s into the database: %w", JournalNames[0], JournalNames[1], cause)
}

// recoverJournal settles what a crash left in the journal.
func recoverJournal(conn *sqliteConn, dataDir string) error {
	left, err := readFrames(dataDir)
	if err == nil && len(left) > 0 {
		_, err = conn.settle(left)
	}
	if err != nil {
		return unrecovered(err)
	}
	return nil
}

// awaitJournal is for a reader in another process. It returns once the tables have all that was committed
// before it began. A running service sees to that, and holds the lock meanwhile; after a crash, the reader does.
func (db *sqlite) awaitJournal(ctx context.Context, dataDir string) error {
	left, err := readFrames(dataDir)
	if err != nil {
		return unrecovered(err)
	}
	for giveUp := time.Now().Add(lockWait); ; time.Sleep(settleEvery / 10) {
		last, _, readErr := lastSettled.First(ctx, db)
		if _, lacking := left[last+1]; readErr != nil || !lacking {
			return readErr
		} else if err != nil && time.Now().After(giveUp) {
			return unrecovered(err)
		}
		err = settleAsVisitor(ctx, dataDir, left)
	}
}

func settleAsVisitor(ctx context.Context, dataDir string, left frames) error {
	db, err := connectSQLite(dataDir, 0, url.Values{"_pragma": writerPragmas})
	if err != nil {
		return err
	}
	defer db.pool.Close()
	conn, err := newSQLiteConn(ctx, db.pool)
	if err != nil {
		return err
	}
	_, err = conn.settle(left)
	return errors.Join(err, conn.close())
}
