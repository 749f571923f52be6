package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"time"
)

var errGap = errors.New("records before them are missing: the database is older than they are, lacks its " + FileName + "-wal, or one of them is damaged")

func unrecovered(cause error) error {
	advice := "it needs room on its disk, and the right to write"
	if errors.Is(cause, fs.ErrNotExist) || errors.Is(cause, errGap) {
		advice = "put back all of " + FileName + "* as they were at one moment, or restore a backup; to go on without those records, make the two empty files"
	}
	return fmt.Errorf("it was in use when it was stopped or copied, and cannot take its latest audit records from %s and %s (%w); %s",
		journalNames[0], journalNames[1], cause, advice)
}

// recoverJournal settles what a crash left in the journal, and refuses to go on without a part of it.
func recoverJournal(ctx context.Context, conn *sqliteConn, dataDir string) error {
	last, _, err := lastSettled.First(ctx, conn)
	if err != nil || last == noBurst {
		return err
	}
	left, err := readFrames(dataDir)
	if err != nil {
		return unrecovered(err)
	}
	if left.reachPast(last + int32(len(left.after(last)))) {
		return unrecovered(errGap)
	}
	if _, err := conn.settle(left, true); err != nil {
		return unrecovered(err)
	}
	return nil
}

// awaitJournal is for a reader in another process. It returns once the tables have all that was committed
// before it began. A running service sees to that, and holds the lock meanwhile; after a crash, the reader does.
// Files that are read while they are written can seem to have a gap, so only one that lasts is refused.
func (db *sqlite) awaitJournal(ctx context.Context, dataDir string) error {
	left, unreadable := readFrames(dataDir)
	var obstacle error
	for giveUp := time.Now().Add(lockWait); ; time.Sleep(settleEvery / 10) {
		last, _, err := lastSettled.First(ctx, db)
		switch {
		case err != nil || last == noBurst:
			return err
		case unreadable != nil:
			return unrecovered(unreadable)
		case !left.reachPast(last):
			return nil
		case obstacle != nil && time.Now().After(giveUp):
			return unrecovered(obstacle)
		}
		if left.after(last) == nil {
			obstacle = errGap
		} else {
			obstacle = settleAsVisitor(ctx, dataDir, left)
		}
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
	_, err = conn.settle(left, false)
	return errors.Join(err, conn.close())
}
