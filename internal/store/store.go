// Package store keeps the broker's records in SQLite or PostgreSQL. A commit that has returned survives a power cut.
//
// There is one schema and one set of queries. To write SQL that both take:
//
//   - Columns are TEXT, BIGINT, BOOLEAN, BLOB or INTEGER PRIMARY KEY, in capitals, which postgresTypes translates.
//     The last numbers its rows if the insert leaves it out; get the number with RETURNING. Times are BIGINT.
//   - Types are strict. A BOOLEAN is TRUE or FALSE, never 1 or 0, and a number is no condition and no text.
//   - Arguments are $1, $2…, and each is used. One that meets no column needs a type: CAST($1 AS BIGINT).
//   - Upsert with ON CONFLICT, and name a subquery in FROM with AS. There is no rowid, and no order without ORDER BY.
//   - Of SQLite's own functions there are only those in postgres.sql. record ->> 'field' is text, and so is the
//     value of json_each. Quote a column that is called "user", "end", "to" or "order", or find a better name.
//   - A statement that fails spoils its transaction. Write through Store.change, or in the engine's
//     goroutine through Store.write and writer.fence. Other processes write at the same time, so lock a row with UPDATE before relying on it.
//   - Any Go string may be an argument, with NUL or invalid UTF-8 too. Scan it back into a string.
//   - A table refers only to tables that were made before it, and is listed in copy.go. Test with onBoth.
package store

import (
	"context"
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/platform"
)

// Store is an open database. Reads may come from any goroutine; Lead and Commit from one at a time.
type Store struct {
	path       string // or a URL with no password
	postgres   bool
	writer     *sql.DB
	reader     reader
	highWater  *os.File
	statements map[string]*sql.Stmt

	// spoilt is set once SQLite has found its file damaged. Writing to that could spoil what is left.
	spoilt atomic.Pointer[Error]

	holder    string // of the lease, on PostgreSQL
	epoch     int64
	commits   int64
	newestJob model.JobID // the store has none above it
}

// Open opens the database at a path or a postgres:// URL, making or migrating its tables as needed.
func Open(ctx context.Context, location string) (*Store, error) {
	if isURL(location) {
		return openPostgres(ctx, location, "")
	}
	return open(ctx, location, platform.NetworkFilesystem(filepath.Dir(location)))
}

// OpenIn opens the database of the broker with that state folder: the one at a URL, or with none the folder's own.
func OpenIn(ctx context.Context, dir, url string) (*Store, error) {
	if url == "" {
		return Open(ctx, filepath.Join(dir, "berth.db"))
	}
	return openPostgres(ctx, url, filepath.Join(dir, "postgres.high-water"))
}

// String names the database, with no password.
func (s *Store) String() string { return s.path }

// opened returns the store, or closes it after an error.
func (s *Store) opened(err error) (*Store, error) {
	if err != nil {
		s.Close()
		return nil, s.failed("open", err)
	}
	return s, nil
}

func limit(db *sql.DB, connections int) *sql.DB {
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	return db
}

// Close closes the database.
func (s *Store) Close() error {
	var errs []error
	for _, db := range []*sql.DB{s.reader.db, s.writer} {
		if db != nil {
			errs = append(errs, db.Close())
		}
	}
	if s.highWater != nil {
		errs = append(errs, s.highWater.Close())
	}
	return errors.Join(errs...)
}

type beginner interface {
	BeginTx(context.Context, *sql.TxOptions) (*sql.Tx, error)
}

// transact runs f in a transaction, and commits it unless f fails.
func transact(ctx context.Context, db beginner, f func(*sql.Tx) error) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	if err := f(tx); err != nil {
		_ = tx.Rollback() // SQLite may have done so already
		return err
	}
	return tx.Commit()
}
