package store

import (
	"context"
	"database/sql"
	"errors"
	"iter"
)

// Tx is the write transaction in progress. It prepares each statement once.
type Tx struct {
	conn       *sql.Conn
	statements map[string]*sql.Stmt
	onCommit   []func()
}

// Exec runs a statement.
func (tx *Tx) Exec(query string, args ...any) error {
	statement, err := tx.prepared(query)
	if err != nil {
		return err
	}
	_, err = statement.ExecContext(context.Background(), args...)
	return err
}

// QueryContext reads inside the transaction, which no context interrupts.
func (tx *Tx) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	statement, err := tx.prepared(query)
	if err != nil {
		return nil, err
	}
	return statement.QueryContext(context.WithoutCancel(ctx), args...)
}

// OnCommit runs apply once the transaction is durable, before any other starts.
func (tx *Tx) OnCommit(apply func()) { tx.onCommit = append(tx.onCommit, apply) }

func (tx *Tx) prepared(query string) (*sql.Stmt, error) {
	if statement, ok := tx.statements[query]; ok {
		return statement, nil
	}
	statement, err := tx.conn.PrepareContext(context.Background(), query)
	if err == nil {
		tx.statements[query] = statement
	}
	return statement, err
}

func (tx *Tx) close() (err error) {
	for _, statement := range tx.statements {
		err = errors.Join(err, statement.Close())
	}
	return errors.Join(err, tx.conn.Close())
}

// Query reads rows of one type.
type Query[T any] struct {
	SQL string
	// Columns points at the fields that the selected columns go into.
	Columns func(row *T) []any
}

// Each yields the rows. An error is the last thing yielded.
func (q Query[T]) Each(ctx context.Context, from Reader, args ...any) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var none T
		rows, err := from.QueryContext(ctx, q.SQL, args...)
		if err != nil {
			yield(none, err)
			return
		}
		defer rows.Close()
		for rows.Next() {
			var row T
			if err := rows.Scan(q.Columns(&row)...); !yield(row, err) || err != nil {
				return
			}
		}
		if err := rows.Err(); err != nil {
			yield(none, err)
		}
	}
}

// All collects the rows.
func (q Query[T]) All(ctx context.Context, from Reader, args ...any) ([]T, error) {
	var all []T
	for row, err := range q.Each(ctx, from, args...) {
		if err != nil {
			return nil, err
		}
		all = append(all, row)
	}
	return all, nil
}

// First returns the first row, and whether there is one.
func (q Query[T]) First(ctx context.Context, from Reader, args ...any) (first T, found bool, err error) {
	for row, err := range q.Each(ctx, from, args...) {
		return row, err == nil, err
	}
	return first, false, nil
}

// Column is a query that selects one column.
func Column[T any](query string) Query[T] {
	return Query[T]{query, func(value *T) []any { return []any{value} }}
}
