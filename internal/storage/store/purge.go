package store

import (
	"context"
	"errors"
	"time"
)

const scrubPatience = 30 * time.Second

// The database is asked for its tables, so that a later one cannot be forgotten.
var (
	sqliteTables = Column[string](`SELECT t.name FROM sqlite_master t, pragma_table_info(t.name) c
		WHERE t.type = 'table' AND c.name = 'company'`)
	postgresTables = Column[string](`SELECT CAST(table_name AS text) FROM information_schema.columns
		WHERE table_schema = current_schema() AND column_name = 'company'`)
)

// Purge deletes a company's rows, but for its log and its newest document, which must be the note of this purge.
func (db *DB) Purge(tx *Tx, company string) error {
	ofCompanies := sqliteTables
	if db.IsShared() {
		ofCompanies = postgresTables
	}
	tables, err := ofCompanies.All(context.Background(), tx)
	if err != nil {
		return err
	}
	for _, table := range tables {
		statement := `DELETE FROM "` + table + `" WHERE company = $1`
		switch table {
		case "audit", "audit_archives":
			continue
		case "documents":
			statement += " AND version < (SELECT version FROM companies WHERE id = $1)"
		}
		if err := tx.Exec(statement, company); err != nil {
			return err
		}
	}
	return nil
}

// Scrub takes deleted rows out of SQLite's free pages and its write-ahead log. It rewrites the file, and every
// write waits for that. PostgreSQL's files are not regate's to scrub.
func (db *DB) Scrub(ctx context.Context) error {
	file, isFile := db.backend.(*sqlite)
	if !isFile {
		return nil
	}
	alone := func(run func() error) error {
		db.writing.Lock()
		defer db.writing.Unlock()
		return run()
	}
	if err := alone(func() error { return file.writer.exec("VACUUM", nil) }); err != nil {
		return err
	}
	truncate := Query[int]{"PRAGMA wal_checkpoint(TRUNCATE)", func(busy *int) []any {
		return []any{busy, new(int), new(int)}
	}}
	for giveUp := time.Now().Add(scrubPatience); time.Now().Before(giveUp) && ctx.Err() == nil; time.Sleep(lockWait) {
		var busy int
		err := alone(func() (err error) {
			busy, _, err = truncate.First(ctx, file.writer)
			return err
		})
		if err != nil || busy == 0 {
			return err
		}
	}
	return errors.New("a long reading, such as a backup, still needs the write-ahead log")
}
