package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"

	"github.com/pressly/goose/v3"
	driver "modernc.org/sqlite"
)

// FileName is the SQLite database's name in the data folder.
const FileName = "regate.db"

// movedMark is a file in the folder of a service that uses PostgreSQL.
const movedMark = "uses-postgresql"

const readers = 4

// Retire keeps a start or a command that lacks the setting `database` from taking the folder's
// SQLite file for the truth: there, tokens that were revoked since would work again.
func Retire(dataDir string) error {
	return os.WriteFile(filepath.Join(dataDir, movedMark), nil, 0o600)
}

func checkNotRetired(dataDir string) error {
	if _, err := os.Stat(filepath.Join(dataDir, movedMark)); err != nil {
		return nil // any other fault shows when the database is opened
	}
	return fmt.Errorf("the service of %s keeps its data in PostgreSQL; set database or REGATE_DATABASE to that, or to use SQLite here again delete the file %s", dataDir, movedMark)
}

type sqlite struct {
	sqlReader
	pool   *sql.DB
	writer *sqliteWriter
}

type sqlReader struct {
	read func(ctx context.Context, statement string, args ...any) (*sql.Rows, error)
}

func (r sqlReader) query(ctx context.Context, statement string, args []any) (rows, error) {
	return r.read(ctx, statement, args...) //nolint:rowserrcheck // Each does
}

func openSQLite(ctx context.Context, dataDir string) (*sqlite, error) {
	if err := checkNotRetired(dataDir); err != nil {
		return nil, err
	}
	// As in SQLite's own builds, a commit does not wait for the file's timestamps. macOS has only the full sync.
	_, _ = driver.Fdatasync(true)
	path := filepath.Join(dataDir, FileName)
	// SQLite would create it readable by all, and gives its journals the same mode.
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		if err := os.WriteFile(path, nil, 0o600); err != nil {
			return nil, err
		}
	}
	db, err := connectSQLite(path, url.Values{"_pragma": {"journal_mode(WAL)", "synchronous(FULL)", "fullfsync(1)"}})
	if err != nil {
		return nil, err
	}
	if err := db.prepareToWrite(ctx, path); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), db.close())
	}
	return db, nil
}

func readSQLite(dataDir string) (*sqlite, error) {
	if err := checkNotRetired(dataDir); err != nil {
		return nil, err
	}
	path := filepath.Join(dataDir, FileName)
	if _, err := os.Stat(path); err != nil {
		return nil, fmt.Errorf("%s is not a regate data folder: %w", dataDir, err)
	}
	return connectSQLite(path, url.Values{"mode": {"ro"}})
}

func connectSQLite(path string, options url.Values) (*sqlite, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	options.Add("_pragma", "busy_timeout(2000)")
	pool, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: options.Encode()}).String())
	if err != nil {
		return nil, err
	}
	pool.SetMaxOpenConns(readers + 1)
	pool.SetMaxIdleConns(readers)
	return &sqlite{sqlReader: sqlReader{pool.QueryContext}, pool: pool}, nil
}

func (db *sqlite) prepareToWrite(ctx context.Context, path string) error {
	if err := migrate(ctx, goose.DialectSQLite3, db.pool); err != nil {
		return err
	}
	conn, err := db.pool.Conn(ctx)
	if err != nil {
		return err
	}
	db.writer = &sqliteWriter{conn: conn, statements: map[string]*sql.Stmt{}, files: map[string]fs.FileInfo{}}
	for _, name := range []string{path, path + "-wal"} {
		if db.writer.files[name], err = os.Stat(name); err != nil {
			return err
		}
	}
	return nil
}

// SQLite has one lock for all companies.
func (db *sqlite) begin([]string) (transaction, error) {
	w := db.writer
	// SQLite goes on writing to a deleted file, where nothing would survive.
	for name, opened := range w.files {
		if now, err := os.Stat(name); err != nil || !os.SameFile(opened, now) {
			return nil, fmt.Errorf("%s was removed or replaced while in use; restart regate", name)
		}
	}
	w.committed = false
	return w, w.exec("BEGIN IMMEDIATE", nil)
}

func (db *sqlite) snapshot(ctx context.Context, read func(Reader) error) error {
	tx, err := db.pool.BeginTx(ctx, &sql.TxOptions{ReadOnly: true})
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // it wrote nothing
	return read(sqlReader{tx.QueryContext})
}

func (db *sqlite) close() (err error) {
	if w := db.writer; w != nil {
		for _, statement := range w.statements {
			err = errors.Join(err, statement.Close())
		}
		err = errors.Join(err, w.conn.Close())
	}
	return errors.Join(err, db.pool.Close())
}

// sqliteWriter prepares each statement once.
type sqliteWriter struct {
	conn       *sql.Conn
	statements map[string]*sql.Stmt
	files      map[string]fs.FileInfo
	committed  bool
}

func (w *sqliteWriter) exec(statement string, args []any) error {
	prepared, err := w.prepared(statement)
	if err == nil {
		_, err = prepared.ExecContext(context.Background(), args...)
	}
	return err
}

func (w *sqliteWriter) query(_ context.Context, statement string, args []any) (rows, error) {
	prepared, err := w.prepared(statement)
	if err != nil {
		return nil, err
	}
	return prepared.QueryContext(context.Background(), args...) //nolint:rowserrcheck // Each does
}

func (w *sqliteWriter) prepared(statement string) (*sql.Stmt, error) {
	if prepared, ok := w.statements[statement]; ok {
		return prepared, nil
	}
	prepared, err := w.conn.PrepareContext(context.Background(), statement)
	if err == nil {
		w.statements[statement] = prepared
	}
	return prepared, err
}

func (w *sqliteWriter) commit() error {
	err := w.exec("COMMIT", nil)
	w.committed = err == nil
	return err
}

func (w *sqliteWriter) end() {
	if !w.committed {
		_ = w.exec("ROLLBACK", nil) // fails only where SQLite has rolled back already
	}
}
