package backup

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/regate/regate/internal/store"
)

// Check refuses a file that is cut off or altered, before any database is touched.
func Check(ctx context.Context, file string) error {
	_, err := read(ctx, file, func(header, []byte) error { return nil })
	return err
}

// read hands each line between the header and the checksum to use.
func read(ctx context.Context, file string, use func(header, []byte) error) (h header, err error) {
	packed, err := os.Open(file)
	if err != nil {
		return h, err
	}
	defer packed.Close()
	text, err := gzip.NewReader(packed)
	if err != nil {
		return h, fmt.Errorf("%s is not a file that `regate backup` wrote", file)
	}
	damaged := fmt.Errorf("%s is cut off or altered: its checksum does not hold; use another copy", file)
	lines, digest := bufio.NewReaderSize(text, 64<<10), sha256.New()
	line, err := lines.ReadSlice('\n')
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return h, damaged
	} else if json.Unmarshal(line, &h) != nil || h.Kind != fileKind {
		return h, fmt.Errorf("%s is not a file that `regate backup` wrote", file)
	}
	for {
		digest.Write(line)
		if line, err = lines.ReadBytes('\n'); err != nil {
			return h, damaged
		}
		if _, err := lines.Peek(1); err != nil {
			var last marker
			if !errors.Is(err, io.EOF) || json.Unmarshal(line, &last) != nil || last.SHA256 != hex.EncodeToString(digest.Sum(nil)) {
				return h, damaged
			}
			return h, nil
		}
		if err := cmp.Or(ctx.Err(), use(h, line)); err != nil {
			return h, err
		}
	}
}

// Restore fills an empty database in one transaction, which accept can still refuse.
func Restore(ctx context.Context, db *store.DB, file string, accept func(restored store.Reader) error) (summary Summary, err error) {
	s, err := readSchema(ctx)
	if err != nil {
		return summary, err
	}
	summary.Rows = map[string]int64{}
	err = db.Write(func(tx *store.Tx) error {
		for _, t := range s.tables {
			if _, found, err := store.Column[int64]("SELECT 1 FROM "+t.name+" LIMIT 1").First(ctx, tx); err != nil {
				return err
			} else if found {
				return fmt.Errorf("the database is not empty (it has rows in %s); restore into a new data folder or a new database, before any service starts on it", t.name)
			}
		}
		l := &loader{schema: s, tx: tx, rows: summary.Rows}
		h, err := read(ctx, file, l.load)
		if summary.CreatedAt = h.CreatedAt; err != nil {
			return err
		} else if len(l.rows) != len(s.tables) {
			return fmt.Errorf("%s has %d of the %d tables; use another copy", file, len(l.rows), len(s.tables))
		}
		return accept(tx)
	})
	return summary, err
}

type loader struct {
	schema
	tx     *store.Tx
	rows   map[string]int64
	table  *table
	insert string
	unsent int
}

func (l *loader) load(h header, line []byte) error {
	if h.Format != l.format {
		return fmt.Errorf("the backup has format %d, and this regate has %d; restore it with regate %s, which wrote it, and then upgrade", h.Format, l.format, h.Version)
	} else if line[0] != '[' || l.table == nil {
		return l.startTable(line)
	}
	var encoded []jsontext.Value
	if err := json.Unmarshal(line, &encoded); err != nil || len(encoded) != len(l.table.columns) {
		return fmt.Errorf("row %d of %s in the backup does not fit its table", l.rows[l.table.name]+1, l.table.name)
	}
	values := make([]any, len(encoded))
	for i, value := range encoded {
		var err error
		if values[i], err = l.table.decode[i](value); err != nil {
			return fmt.Errorf("%s.%s in the backup: %w", l.table.name, l.table.columns[i], err)
		}
	}
	l.rows[l.table.name]++
	err := l.tx.Exec(l.insert, values...)
	if l.unsent += len(line); err == nil && l.unsent > pageBytes { // statements wait in memory until a query sends them
		_, _, err = store.Column[int64]("SELECT 1").First(context.Background(), l.tx)
		l.unsent = 0
	}
	return err
}

// startTable takes names only from our own schema: the file's never reach the SQL.
func (l *loader) startTable(line []byte) error {
	var start marker
	err := json.Unmarshal(line, &start)
	at := slices.IndexFunc(l.tables, func(t *table) bool { return t.name == start.Table && slices.Equal(t.columns, start.Columns) })
	if err != nil || at < 0 {
		return fmt.Errorf("the backup has a table that this regate does not have: %.200s", line)
	}
	l.table = l.tables[at]
	l.insert = fmt.Sprintf("INSERT INTO %s (%s) VALUES (%s)", l.table.name, list(l.table.columns), parameters(len(l.table.columns)))
	l.rows[l.table.name] = 0
	return nil
}
