package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"strings"

	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"
)

func open(ctx context.Context, path, networkFilesystem string) (*Store, error) {
	journal := "WAL"
	if networkFilesystem != "" {
		journal = "DELETE" // the write-ahead log needs shared memory, which hosts do not share
	}
	s := &Store{path: path, statements: map[string]*sql.Stmt{}}
	if err := s.openMark(path + ".high-water"); err != nil {
		return s.opened(err)
	}
	if err := s.inspect(ctx); err != nil {
		return s.opened(err)
	}
	// Jobs carry their submitter's environment, so nobody else may read them.
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	made := err == nil
	if made {
		err = f.Close()
	}
	if err == nil || errors.Is(err, fs.ErrExist) {
		err = s.connect(ctx, journal)
	}
	if err != nil && made && sizeOf(path) == 0 {
		os.Remove(path) // or the next try might take it for one that was truncated
	}
	return s.opened(err)
}

func (s *Store) pool(connections int, options url.Values) (*sql.DB, error) {
	options["_pragma"] = append([]string{"busy_timeout(10000)"}, options["_pragma"]...)
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: s.path, RawQuery: options.Encode()}).String())
	if err != nil {
		return nil, err
	}
	return limit(db, connections), nil
}

func (s *Store) connect(ctx context.Context, journal string) (err error) {
	s.writer, err = s.pool(1, url.Values{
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
	readers, err := s.pool(2, url.Values{"_pragma": {"query_only(1)"}})
	s.reader = reader{readers, s}
	return err
}

// sizeOf returns -1 for a file that is not there.
func sizeOf(path string) int64 {
	info, err := os.Stat(path)
	if err != nil {
		return -1
	}
	return info.Size()
}

// inspect finds a file that is damaged or newer before anything is written to it. A writer would make new
// tables in an empty file, delete the log beside that, and write over what it can't read of any other log.
func (s *Store) inspect(ctx context.Context) error {
	marked, _ := s.mark() // first, so that it is not ahead even if a broker is committing
	switch size, logged := sizeOf(s.path), sizeOf(s.path+"-wal") > 0; {
	case size <= 0 && logged:
		return damage{errors.New("nothing is left of it but its -wal file")}
	case size == 0 && marked > 0:
		return damage{errors.New("it is empty, and has held jobs")}
	case size <= 0:
		return nil
	case !logged:
		marked = 0 // a whole file that is behind was put back from a copy, which Lead sees to
	}
	err := s.inspectIn(ctx, "ro", marked)
	if said, ok := errors.AsType[*sqlite.Error](err); ok && said.Code() == codes.SQLITE_READONLY_ROLLBACK {
		return s.inspectIn(ctx, "rw", marked) // a crash has left a transaction to be undone
	}
	return err
}

func (s *Store) inspectIn(ctx context.Context, mode string, marked int64) error {
	db, err := s.pool(1, url.Values{"mode": {mode}})
	if err != nil {
		return err
	}
	defer db.Close()
	var verdict string
	var migrated bool
	if err := db.QueryRowContext(ctx, `SELECT count(*) > 0 FROM sqlite_schema WHERE name = 'broker'`).Scan(&migrated); err != nil {
		return err
	}
	if migrated { // the format comes first, since a newer one may be beyond this SQLite
		var format int64
		if err := db.QueryRowContext(ctx, `SELECT COALESCE(MAX(version_id), 0) FROM goose_db_version`).Scan(&format); err != nil {
			return err
		}
		if err := checkFormat(format); err != nil {
			return err
		}
	}
	if err := db.QueryRowContext(ctx, `PRAGMA quick_check(1)`).Scan(&verdict); err != nil {
		return err
	}
	if verdict != "ok" {
		return damage{errors.New(verdict[strings.LastIndex(verdict, "\n")+1:])}
	}
	var commits int64
	if migrated {
		err = db.QueryRowContext(ctx, `SELECT commits FROM broker`).Scan(&commits)
	}
	if err == nil && commits < marked {
		return damage{fmt.Errorf("its -wal file lacks the last %d of its %d commits", marked-commits, marked)}
	}
	return err
}
