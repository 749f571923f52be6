// Package store is the database: its connections, migrations and transactions.
package store

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"sync"

	"github.com/pressly/goose/v3"
	_ "modernc.org/sqlite" // registers the driver
)

// FileName is the database's name in the data folder.
const FileName = "regate.db"

const readers = 4

//go:embed migrations/*.sql
var migrations embed.FS

// Reader is a database or a transaction.
type Reader interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// DB reads through a pool, and writes through one connection.
type DB struct {
	*sql.DB

	writing sync.Mutex
	writer  *Tx
	files   map[string]fs.FileInfo
}

// Open creates the database in dataDir if need be, and migrates it.
func Open(ctx context.Context, dataDir string) (*DB, error) {
	path := filepath.Join(dataDir, FileName)
	// SQLite would create it readable by all, and gives its journals the same mode.
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		if err := os.WriteFile(path, nil, 0o600); err != nil {
			return nil, err
		}
	}
	db, err := connect(path, url.Values{"_pragma": {"journal_mode(WAL)", "synchronous(FULL)", "fullfsync(1)"}})
	if err != nil {
		return nil, err
	}
	if err := db.prepareToWrite(ctx, path); err != nil {
		return nil, errors.Join(fmt.Errorf("open %s: %w", path, err), db.Close())
	}
	return db, nil
}

// OpenReadOnly opens an existing database, whether or not a service has it open.
func OpenReadOnly(dataDir string) (*DB, error) {
	path := filepath.Join(dataDir, FileName)
	if _, err := os.Stat(path); err != nil {
		return nil, fmt.Errorf("%s is not a regate data folder: %w", dataDir, err)
	}
	return connect(path, url.Values{"mode": {"ro"}})
}

func connect(path string, options url.Values) (*DB, error) {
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
	return &DB{DB: pool}, nil
}

func (db *DB) prepareToWrite(ctx context.Context, path string) error {
	if err := migrate(ctx, db.DB); err != nil {
		return err
	}
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	db.writer = &Tx{conn: conn, statements: map[string]*sql.Stmt{}}
	db.files = map[string]fs.FileInfo{}
	for _, name := range []string{path, path + "-wal"} {
		if db.files[name], err = os.Stat(name); err != nil {
			return err
		}
	}
	return nil
}

func migrate(ctx context.Context, pool *sql.DB) error {
	steps, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectSQLite3, pool, steps)
	if err != nil {
		return err
	}
	stored, known, err := provider.GetVersions(ctx)
	if err != nil {
		return err
	}
	if stored > known {
		return fmt.Errorf("the data has format %d, and this regate knows only up to %d; run a newer regate", stored, known)
	}
	_, err = provider.Up(ctx)
	return err
}

// Write runs change in a transaction that is on disk when Write returns nil.
// It takes no context: a caller who leaves must not leave the outcome in doubt.
func (db *DB) Write(change func(*Tx) error) error {
	db.writing.Lock()
	defer db.writing.Unlock()

	tx := db.writer
	if err := db.checkFiles(); err != nil {
		return err
	}
	if err := tx.Exec("BEGIN IMMEDIATE"); err != nil {
		return err
	}
	committed := false
	defer func() {
		tx.onCommit = nil
		if !committed {
			_ = tx.Exec("ROLLBACK") // fails only where SQLite has rolled back already
		}
	}()
	if err := change(tx); err != nil {
		return err
	}
	if err := tx.Exec("COMMIT"); err != nil {
		return err
	}
	committed = true
	for _, apply := range tx.onCommit {
		apply()
	}
	return nil
}

// SQLite goes on writing to a deleted file, where nothing would survive.
func (db *DB) checkFiles() error {
	for name, opened := range db.files {
		if now, err := os.Stat(name); err != nil || !os.SameFile(opened, now) {
			return fmt.Errorf("%s was removed or replaced while in use; restart regate", name)
		}
	}
	return nil
}

// Close waits for the write in progress.
func (db *DB) Close() error {
	db.writing.Lock()
	defer db.writing.Unlock()
	if db.writer == nil {
		return db.DB.Close()
	}
	return errors.Join(db.writer.close(), db.DB.Close())
}
