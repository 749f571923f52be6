package store

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"testing/fstest"

	"github.com/pressly/goose/v3"
)

// Format is the number of the last migration. It also rises when documents gain a restriction that an older
// regate would ignore, because a regate refuses data of a later format than its own.
const Format = 3

//go:embed migrations/*.sql
var migrations embed.FS

// SQLite sorts text by its bytes. Ranges of keys rely on that, so PostgreSQL must too.
var textTypes = map[goose.Dialect]string{goose.DialectSQLite3: " TEXT", goose.DialectPostgres: ` TEXT COLLATE "C"`}

var storedFormat = Column[int64]("SELECT max(version_id) FROM goose_db_version")

// FormatOf returns the format of a database that has regate's tables. It refuses one that is newer than Format.
func FormatOf(ctx context.Context, from Reader) (int64, error) {
	stored, _, err := storedFormat.First(ctx, from)
	if err != nil {
		return 0, fmt.Errorf("read the data's format: %w", err)
	}
	return stored, checkFormat(stored)
}

// ErrNoTables means that no service has ever started on a database, and that no backup was restored into it.
var ErrNoTables = errors.New("this is not a regate database: it has none of regate's tables; " +
	"check the setting `database`, or --data")

// CheckTables refuses a database that lacks regate's tables, or has those of a newer format.
func (db *DB) CheckTables(ctx context.Context) error {
	probe := "SELECT 1 FROM sqlite_master WHERE name = 'audit_archives'"
	if db.IsShared() {
		probe = "SELECT 1 WHERE to_regclass('audit_archives') IS NOT NULL"
	}
	_, found, err := Column[int64](probe).First(ctx, db)
	if err != nil {
		return fmt.Errorf("%w; check the setting `database`", err)
	}
	if !found {
		return ErrNoTables
	}
	_, err = FormatOf(ctx, db)
	return err
}

func checkFormat(stored int64) error {
	if stored > Format {
		return fmt.Errorf("the data has format %d, and this regate knows only up to %d; run a newer regate",
			stored, Format)
	}
	return nil
}

// migrate brings the tables up to a format.
func migrate(ctx context.Context, dialect goose.Dialect, pool *sql.DB, format int64) error {
	names, _ := fs.Glob(migrations, "migrations/*.sql") // embedded files always read
	steps := fstest.MapFS{}
	for _, name := range names {
		source, _ := migrations.ReadFile(name)
		inDialect := strings.ReplaceAll(string(source), " TEXT", textTypes[dialect])
		steps[path.Base(name)] = &fstest.MapFile{Data: []byte(inDialect)}
	}
	provider, err := goose.NewProvider(dialect, pool, steps)
	if err != nil {
		return err
	}
	stored, last, err := provider.GetVersions(ctx)
	if err != nil {
		return err
	}
	if last != Format {
		return fmt.Errorf("the last migration is %d, but store.Format is %d", last, Format)
	}
	if err := checkFormat(stored); err != nil {
		return err
	}
	_, err = provider.UpTo(ctx, format)
	return err
}
