package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
)

type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// records decodes the one column that a query selects.
func records[R any](ctx context.Context, db querier, query string, args ...any) ([]*R, error) {
	return scanAll(ctx, db, query, args, func(rows *sql.Rows, record **R) error {
		*record = new(R)
		return rows.Scan(asJSON[R]{*record})
	})
}

// scanAll makes a value of each row that a query selects.
func scanAll[V any](ctx context.Context, db querier, query string, args []any, scan func(*sql.Rows, *V) error) ([]V, error) {
	rows, err := db.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var all []V
	for rows.Next() {
		var v V
		if err := scan(rows, &v); err != nil {
			return nil, err
		}
		all = append(all, v)
	}
	return all, rows.Err()
}

// asJSON is a destination of Scan that decodes a record.
type asJSON[R any] struct{ record *R }

func (j asJSON[R]) Scan(column any) error {
	data, isBytes := column.([]byte)
	if text, _ := column.(string); !isBytes {
		data = []byte(text)
	}
	if err := json.Unmarshal(data, j.record); err != nil {
		return fmt.Errorf("the database is damaged: %w", err)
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
