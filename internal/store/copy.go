package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// tables are those that a copy holds, each after those that it refers to.
var tables = []string{
	"broker", "jobs", "specs", "slots", "bids", "grants", "batches", "events", "sites", "forecasters",
	"quotes", "charges", "tokens", "audit", "credentials", "outbox", "trials", "handovers",
}

// numbered are those of them whose rows the database numbers.
var numbered = []string{"batches", "events", "outbox"}

// copyStep is how many rows are in memory at once.
const copyStep = 500

// ErrNotEmpty is returned by CopyFrom for a store that has been used.
var ErrNotEmpty = errors.New("it is not empty")

// Copying says how a store is copied.
type Copying struct {
	// Overwrite replaces a store that is not empty.
	Overwrite bool
	// Stale says that the original may have been used since, so that its unfinished jobs may have run.
	Stale bool
}

// CopyFrom makes this store what another is at one moment, wholly or not at all. No broker may be using it.
func (s *Store) CopyFrom(ctx context.Context, from *Store, how Copying) error {
	return transact(ctx, from.reader.db, func(source *sql.Tx) error {
		return s.write(ctx, func(w *writer) error {
			var used, led bool
			err := w.tx.QueryRowContext(ctx, `UPDATE broker SET epoch = epoch RETURNING commits > 0 OR EXISTS (SELECT 1 FROM tokens)`).Scan(&used)
			if err == nil && s.postgres {
				err = w.tx.QueryRowContext(ctx, `SELECT expires_at > `+databaseNow+` FROM lease FOR UPDATE`).Scan(&led)
			}
			switch {
			case err != nil:
				return err
			case led:
				return errors.New("a server is using it; stop them all first")
			case used && !how.Overwrite:
				return ErrNotEmpty
			}
			for _, table := range slices.Backward(tables) {
				w.queue(`DELETE FROM ` + table)
			}
			for _, table := range tables {
				if err := w.copyTable(from, source, table); err != nil {
					return fmt.Errorf("copy the table %s: %w", table, err)
				}
			}
			w.queue(`UPDATE broker SET holder = '', restored = restored OR $1`, how.Stale)
			for i := 0; i < len(numbered) && s.postgres; i++ {
				w.queue(fmt.Sprintf(`SELECT setval(pg_get_serial_sequence('%s', 'id'), MAX(id)) FROM %[1]s`, numbered[i]))
			}
			return nil
		})
	})
}

func (w *writer) copyTable(from *Store, source *sql.Tx, table string) error {
	rows, err := source.QueryContext(w.ctx, `SELECT * FROM `+table)
	if err != nil {
		return from.explain(err)
	}
	defer rows.Close()
	columns, err := rows.ColumnTypes()
	if err != nil {
		return err
	}
	var names, marks []string
	for i, c := range columns {
		names, marks = append(names, c.Name()), append(marks, fmt.Sprint("$", i+1))
	}
	insert := fmt.Sprintf(`INSERT INTO %s (%s) VALUES (%s)`, table, strings.Join(names, ", "), strings.Join(marks, ", "))
	for rows.Next() {
		row := make([]any, len(columns))
		for i, c := range columns {
			row[i] = holderOf(c.DatabaseTypeName())
		}
		if err := rows.Scan(row...); err != nil {
			return err
		}
		if w.queue(insert, row...); len(w.queued) >= copyStep && w.flush() != nil {
			return w.err
		}
	}
	return errors.Join(from.explain(rows.Err()), w.flush())
}

// holderOf returns what takes a column of a type from either database, and gives it to either.
func holderOf(columnType string) sql.Scanner {
	switch columnType {
	case "BOOLEAN", "BOOL":
		return new(sql.NullBool)
	case "TEXT":
		return new(sql.NullString)
	case "BLOB", "BYTEA":
		return new(sql.Null[[]byte])
	}
	return new(sql.NullInt64)
}

// Rehouse has the jobs look in another folder for the files that the broker keeps for them.
func (s *Store) Rehouse(ctx context.Context, from, to string) error {
	return s.write(ctx, func(w *writer) error {
		prefix := func(field, dir string) string { return `"` + field + `":` + strings.TrimSuffix(encode(w, dir), `"`) }
		for field, folder := range map[string]string{"lines": "/lines/", "submit_dir": "/users/", "result_dir": "/users/"} {
			if from != to {
				w.queue(`UPDATE specs SET record = replace(record, $1, $2) WHERE instr(record, $1) > 0`, prefix(field, from+folder), prefix(field, to+folder))
			}
		}
		return w.err
	})
}
