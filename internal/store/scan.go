package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
)

// reader reads beside the writer, and explains its errors.
type reader struct {
	db    *sql.DB
	store *Store
}

// view runs f on the database as it is at one moment.
func (r reader) view(ctx context.Context, f func(*sql.Tx) error) error {
	return r.store.explain(transact(ctx, r.db, f))
}

func (r reader) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	return r.db.QueryContext(ctx, query, args...)
}

func (r reader) QueryRowContext(ctx context.Context, query string, args ...any) row {
	return row{r.db.QueryRowContext(ctx, query, args...), r.store}
}

type row struct {
	row   *sql.Row
	store *Store
}

func (r row) Scan(columns ...any) error { return r.store.explain(r.row.Scan(columns...)) }

// querier is the reader, or a transaction, whose errors are explained when it ends.
type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// eachRow calls scan with each row that a query selects.
func eachRow(ctx context.Context, db querier, query string, args []any, scan func(*sql.Rows) error) (err error) {
	if r, ok := db.(reader); ok {
		defer func() { err = r.store.explain(err) }()
	}
	rows, err := db.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := scan(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// scanAll makes a value of each row that a query selects.
func scanAll[V any](ctx context.Context, db querier, query string, args []any, scan func(*sql.Rows, *V) error) (all []V, err error) {
	err = eachRow(ctx, db, query, args, func(rows *sql.Rows) error {
		all = append(all, *new(V))
		return scan(rows, &all[len(all)-1])
	})
	if err != nil {
		return nil, err
	}
	return all, nil
}

// records decodes the one column that a query selects.
func records[R any](ctx context.Context, db querier, query string, args ...any) ([]*R, error) {
	return scanAll(ctx, db, query, args, func(rows *sql.Rows, record **R) error {
		*record = new(R)
		return rows.Scan(asJSON[R]{*record})
	})
}

// asJSON is a destination of Scan that decodes a record.
type asJSON[R any] struct{ record *R }

func (j asJSON[R]) Scan(column any) error {
	data, isBytes := column.([]byte)
	if text, _ := column.(string); !isBytes {
		data = []byte(text)
	}
	if err := json.Unmarshal(data, j.record); err != nil {
		return damage{fmt.Errorf("a record can't be read: %w", err)}
	}
	return nil
}

// values is records for what is small.
func values[V any](ctx context.Context, db querier, query string, args ...any) ([]V, error) {
	found, err := records[V](ctx, db, query, args...)
	all := make([]V, len(found))
	for i, v := range found {
		all[i] = *v
	}
	return all, err
}

func texts(ctx context.Context, db querier, query string) ([]string, error) {
	return scanAll(ctx, db, query, nil, func(rows *sql.Rows, text *string) error { return rows.Scan(text) })
}
