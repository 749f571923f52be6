package store

import (
	"context"
	"database/sql"
	"embed"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"testing/fstest"

	"github.com/pressly/goose/v3"
)

//go:embed migrations/*.sql
var migrations embed.FS

// SQLite sorts text by its bytes. Ranges of keys rely on that, so PostgreSQL must too.
var textTypes = map[goose.Dialect]string{goose.DialectSQLite3: " TEXT", goose.DialectPostgres: ` TEXT COLLATE "C"`}

func migrate(ctx context.Context, dialect goose.Dialect, pool *sql.DB) error {
	names, _ := fs.Glob(migrations, "migrations/*.sql") // embedded files always read
	steps := fstest.MapFS{}
	for _, name := range names {
		source, _ := migrations.ReadFile(name)
		steps[path.Base(name)] = &fstest.MapFile{Data: []byte(strings.ReplaceAll(string(source), " TEXT", textTypes[dialect]))}
	}
	provider, err := goose.NewProvider(dialect, pool, steps)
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
