// Package store keeps the broker's records in SQLite. A commit that has returned survives a power cut.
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

	"github.com/pressly/goose/v3"
	_ "modernc.org/sqlite" // the driver

	"github.com/berth/berth/internal/platform"
)

//go:embed migrations/*.sql
var migrations embed.FS

// Store is an open database. Reads may come from any goroutine; Lead and Commit from one at a time.
type Store struct {
	path           string
	writer, reader *sql.DB
	highWater      *os.File
	statements     map[string]*sql.Stmt

	epoch   int64
	commits int64
}

// Open opens the database at path, making or migrating it as needed.
func Open(ctx context.Context, path string) (*Store, error) {
	return open(ctx, path, platform.NetworkFilesystem(filepath.Dir(path)))
}

func open(ctx context.Context, path, networkFilesystem string) (*Store, error) {
	journal := "WAL"
	if networkFilesystem != "" {
		journal = "DELETE" // the write-ahead log needs shared memory, which hosts do not share
	}
	s := &Store{path: path, statements: map[string]*sql.Stmt{}}
	if err := s.connect(ctx, journal); err != nil {
		s.Close()
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	return s, nil
}

func (s *Store) connect(ctx context.Context, journal string) error {
	// Jobs carry their submitter's environment, so nobody else may read them.
	f, err := os.OpenFile(s.path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		err = f.Close()
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if s.highWater, err = os.OpenFile(s.path+".high-water", os.O_RDWR|os.O_CREATE, 0o600); err != nil {
		return err
	}

	pool := func(connections int, options url.Values) (*sql.DB, error) {
		options["_pragma"] = append([]string{"busy_timeout(10000)"}, options["_pragma"]...)
		db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: s.path, RawQuery: options.Encode()}).String())
		if err == nil {
			db.SetMaxOpenConns(connections)
			db.SetMaxIdleConns(connections)
		}
		return db, err
	}
	s.writer, err = pool(1, url.Values{
		"_txlock": {"immediate"},
		"_pragma": {"journal_mode(" + journal + ")", "synchronous(FULL)", "fullfsync(1)", "foreign_keys(1)"},
	})
	if err != nil {
		return err
	}
	if err := s.migrate(ctx); err != nil {
		return err
	}
	for _, query := range writes {
		if s.statements[query], err = s.writer.PrepareContext(ctx, query); err != nil {
			return err
		}
	}
	s.reader, err = pool(2, url.Values{"_pragma": {"query_only(1)"}})
	return err
}

func (s *Store) migrate(ctx context.Context) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectSQLite3, s.writer, files)
	if err != nil {
		return err
	}
	have, want, err := provider.GetVersions(ctx)
	switch {
	case err != nil:
		return err
	case have > want:
		return fmt.Errorf("it has format %d, from a newer berth, and this one reads up to %d; upgrade berth", have, want)
	}
	_, err = provider.Up(ctx)
	return err
}

// Close closes the database.
func (s *Store) Close() error {
	var errs []error
	for _, db := range []*sql.DB{s.reader, s.writer} {
		if db != nil {
			errs = append(errs, db.Close())
		}
	}
	if s.highWater != nil {
		errs = append(errs, s.highWater.Close())
	}
	return errors.Join(errs...)
}

// transact runs f in a transaction, and commits it unless f fails.
func transact(ctx context.Context, db *sql.DB, f func(*sql.Tx) error) error {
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
