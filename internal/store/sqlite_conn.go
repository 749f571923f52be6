package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
)

// A failure rolls back the whole transaction, so SQLite need not be ready to undo one statement.
// It finds a numbered placeholder by searching all of them.
var sqliteInserts = newInserts("INSERT OR FAIL", func(int) string { return "?" })

// sqliteConn is the connection that writes. It prepares each statement once.
type sqliteConn struct {
	conn          *sql.Conn
	statements    map[string]*sql.Stmt
	inTransaction bool
}

func newSQLiteConn(ctx context.Context, pool *sql.DB) (*sqliteConn, error) {
	conn, err := pool.Conn(ctx)
	return &sqliteConn{conn: conn, statements: map[string]*sql.Stmt{}}, err
}

func (c *sqliteConn) exec(statement string, args []any) error {
	prepared, err := c.prepared(statement)
	if err == nil {
		_, err = prepared.ExecContext(context.Background(), args...)
	}
	return err
}

func (c *sqliteConn) query(_ context.Context, statement string, args []any) (rows, error) {
	prepared, err := c.prepared(statement)
	if err != nil {
		return nil, err
	}
	return prepared.QueryContext(context.Background(), args...) //nolint:rowserrcheck // Each does
}

func (c *sqliteConn) prepared(statement string) (*sql.Stmt, error) {
	if prepared, ok := c.statements[statement]; ok {
		return prepared, nil
	}
	prepared, err := c.conn.PrepareContext(context.Background(), statement)
	if err == nil {
		c.statements[statement] = prepared
	}
	return prepared, err
}

// lock begins a transaction, unless one is in progress.
func (c *sqliteConn) lock() (err error) {
	if !c.inTransaction {
		err = c.exec("BEGIN IMMEDIATE", nil)
		c.inTransaction = err == nil
	}
	return err
}

func (c *sqliteConn) commit() error {
	err := c.exec("COMMIT", nil)
	c.inTransaction = err != nil
	return err
}

// unlock rolls back what is not committed.
func (c *sqliteConn) unlock() {
	if c.inTransaction {
		_ = c.exec("ROLLBACK", nil) // fails only where SQLite has rolled back already
		c.inTransaction = false
	}
}

// noBurst in the database's header means that it needs nothing from the journal.
const noBurst = 0

// In a burst, the header has the number of the last frame that is in the tables.
var lastSettled = Column[int32]("SELECT user_version FROM pragma_user_version")

func (c *sqliteConn) setLastSettled(number int32) error {
	_, err := c.conn.ExecContext(context.Background(), fmt.Sprint("PRAGMA user_version = ", number))
	return err
}

// settle commits the frames that follow the last settled one, and returns the number of the last that did.
func (c *sqliteConn) settle(written frames, endsBurst bool) (last int32, err error) {
	defer c.unlock()
	if err := c.lock(); err != nil {
		return 0, err
	}
	if last, _, err = lastSettled.First(context.Background(), c); err != nil || last == noBurst {
		return last, err
	}
	commits := written.after(last)
	if err := sqliteInserts.run(c.exec, slices.Concat(commits...)); err != nil {
		return 0, err
	}
	last += int32(len(commits))
	header := last
	if endsBurst {
		header = noBurst
	}
	if err := c.setLastSettled(header); err != nil {
		return 0, err
	}
	return last, c.commit()
}

func (c *sqliteConn) close() (err error) {
	for _, statement := range c.statements {
		err = errors.Join(err, statement.Close())
	}
	return errors.Join(err, c.conn.Close())
}
