package store

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/testbed"
)

const pageSize = 4096

// files are those of a database, by what is added to its name.
type files map[string][]byte

// filesOf leaves out those that are empty, and the -shm file, which holds nothing of its own.
func filesOf(path string) files {
	all := files{}
	for _, suffix := range []string{"", "-wal", "-journal", ".high-water"} {
		if content, _ := os.ReadFile(path + suffix); len(content) > 0 {
			all[suffix] = content
		}
	}
	return all
}

func (f files) write(t *testing.T) (path string) {
	t.Helper()
	path = newPath(t)
	for suffix, content := range f {
		must(t, os.WriteFile(path+suffix, content, 0o600))
	}
	return path
}

// troubled checks that an error is a trouble, and says where.
func troubled(t *testing.T, err error, want Trouble, where string) {
	t.Helper()
	if e, ok := errors.AsType[*Error](err); !ok || e.Trouble != want || !strings.Contains(err.Error(), where) {
		t.Errorf("got %v, want the trouble %d at %s", err, want, where)
	}
}

// pageOf returns where the first page of a table is in the file.
func pageOf(t *testing.T, s *Store, table string) (offset int64) {
	t.Helper()
	must(t, s.writer.QueryRow(`SELECT (rootpage - 1) * $1 FROM sqlite_schema WHERE name = $2`, pageSize, table).Scan(&offset))
	return offset
}

func TestADatabaseThatCannotBeUsedIsLeftAlone(t *testing.T) {
	path := newPath(t)
	s, _ := lead(t, path)
	add(t, s, 1)
	events := pageOf(t, s, "events")
	must(t, s.Close())
	stopped := filesOf(path).write(t)
	s, _ = lead(t, path)
	add(t, s, 2)
	killed := filesOf(path).write(t)
	_, err := s.writer.Exec(`INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, TRUE)`)
	must(t, err)
	newerKilled := filesOf(path).write(t)
	must(t, s.Close())

	scribble := bytes.Repeat([]byte("scribble"), 8)
	for name, c := range map[string]struct {
		from string
		harm func(files)
		want Trouble
	}{
		"emptied":                {stopped, func(f files) { f[""] = nil }, Damaged},
		"cut in its header":      {stopped, func(f files) { f[""] = f[""][:50] }, Damaged},
		"cut by a page":          {stopped, func(f files) { f[""] = f[""][:len(f[""])-pageSize] }, Damaged},
		"zeroed":                 {stopped, func(f files) { clear(f[""]) }, Damaged},
		"another kind of file":   {stopped, func(f files) { f[""] = scribble }, Damaged},
		"scribbled on":           {stopped, func(f files) { copy(f[""][events:], scribble) }, Damaged},
		"emptied beside its log": {killed, func(f files) { f[""] = nil }, Damaged},
		"gone but for its log":   {killed, func(f files) { delete(f, "") }, Damaged},
		"its log cut":            {killed, func(f files) { f["-wal"] = f["-wal"][:len(f["-wal"])-100] }, Damaged},
		"its log scribbled on":   {killed, func(f files) { copy(f["-wal"][pageSize:], scribble) }, Damaged},
		"newer":                  {path, func(files) {}, Newer},
		"newer, with a log":      {newerKilled, func(files) {}, Newer},
	} {
		t.Run(name, func(t *testing.T) {
			harmed := filesOf(c.from)
			c.harm(harmed)
			path := harmed.write(t)
			before := filesOf(path)
			_, err := Open(t.Context(), path)
			troubled(t, err, c.want, path)
			for suffix, content := range before {
				if !bytes.Equal(content, filesOf(path)[suffix]) {
					t.Errorf("%s was changed", filepath.Base(path+suffix))
				}
			}
		})
	}

	_, state := lead(t, killed)
	same(t, 2, len(state.Jobs))
}

func TestACrashInATransactionIsNoDamage(t *testing.T) {
	path := newPath(t)
	s, err := open(t.Context(), path, "NFS")
	must(t, err)
	defer s.Close()
	_, err = s.Lead(t.Context(), config.Config{})
	must(t, err)
	add(t, s, 1)
	// With so small a cache, the file is changed long before the commit.
	_, err = s.writer.Exec(`PRAGMA cache_size = 1; BEGIN; UPDATE jobs SET record = hex(zeroblob(200000))`)
	must(t, err)
	crashed := filesOf(path)
	if crashed["-journal"] == nil {
		t.Fatal("there is nothing to undo")
	}
	_, state := lead(t, crashed.write(t))
	same(t, 1, len(state.Jobs))
}

func TestADatabaseThatWasMovedAsideMakesWayAndKeepsItsIDs(t *testing.T) {
	path := newPath(t)
	s, _ := lead(t, path)
	_, last := add(t, s, 1)
	must(t, errors.Join(s.Close(), os.Rename(path, path+".damaged")))
	lead(t, path)
	_, state := lead(t, filesOf(path).write(t)) // it is killed before its first commit
	same(t, last, state.Last)
}

func TestNothingIsWrittenOnceDamageIsFound(t *testing.T) {
	path := newPath(t)
	s, _ := lead(t, path)
	add(t, s, 1)
	must(t, s.Close())
	s, _ = lead(t, path)
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	must(t, err)
	_, err = f.WriteAt(make([]byte, pageSize), pageOf(t, s, "tokens"))
	must(t, errors.Join(err, f.Close()))
	before := filesOf(path)

	_, err = s.Tokens(t.Context(), model.Anyone)
	troubled(t, err, Damaged, path)
	records, last := running(2, "ann")
	troubled(t, s.Commit(t.Context(), records, last), Damaged, path)
	_, err = s.Lead(t.Context(), config.Config{})
	troubled(t, err, Damaged, path)
	same(t, before, filesOf(path))
}

func TestARecordThatCannotBeReadIsDamage(t *testing.T) {
	onBoth(t, func(t *testing.T, path string) {
		s, _ := lead(t, path)
		records, _ := add(t, s, 1)
		_, err := s.writer.Exec(`UPDATE bids SET record = 'scribble'`)
		must(t, err)
		_, err = s.Job(t.Context(), records.Jobs[0].Owner, 1)
		troubled(t, err, Damaged, s.String())
		_, err = s.Lead(t.Context(), config.Config{})
		troubled(t, err, Damaged, s.String())
	})
}

func TestAFullDatabaseKeepsWhatItHas(t *testing.T) {
	path := newPath(t)
	s, _ := lead(t, path)
	first, _ := add(t, s, 1)
	_, err := s.writer.Exec(`PRAGMA max_page_count = 1`) // which stands for as many as it has
	must(t, err)
	large, last := running(2, "ann")
	large.Jobs[0].Spec.Name = strings.Repeat("x", 100*pageSize)
	troubled(t, s.Commit(t.Context(), large, last), Full, path)

	_, err = s.writer.Exec(`PRAGMA max_page_count = 100000`)
	must(t, err)
	state, err := s.Lead(t.Context(), config.Config{})
	must(t, err)
	same(t, *first, state.Records)
	must(t, s.Commit(t.Context(), large, last))
}

func TestTheTroublesOfPostgresAreNamed(t *testing.T) {
	s, _ := lead(t, testbed.Database(t))
	for condition, want := range map[string]Trouble{"disk_full": Full, "io_error": Failing, "data_corrupted": Damaged, "index_corrupted": Damaged} {
		err := s.apply(t.Context(), fmt.Sprintf(`DO $$BEGIN RAISE %s; END$$`, condition))
		if troubled(t, err, want, s.String()); Passing(err) || !errors.As(err, new(*pgconn.PgError)) {
			t.Errorf("%v should not pass by itself, and should keep its cause", err)
		}
	}
}

func TestACommitThatGetsNoAnswerIsAPassingTrouble(t *testing.T) {
	s, _ := lead(t, testbed.Database(t))
	err := s.write(t.Context(), func(w *writer) error {
		_, err := w.tx.ExecContext(w.ctx, `
			CREATE FUNCTION nap() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(5); RETURN NULL; END';
			CREATE CONSTRAINT TRIGGER slow_commit AFTER UPDATE ON lease INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION nap();
			UPDATE lease SET url = url`)
		must(t, err)
		return w.conn.Raw(func(raw any) error {
			return raw.(connection).Conn.Conn().PgConn().Conn().(*net.TCPConn).CloseRead()
		})
	})
	if !Passing(err) {
		t.Errorf("%v is taken to last", err)
	}
}

func TestTheMigrationsAreNumberedWithNoGap(t *testing.T) {
	all, err := migrations.ReadDir("migrations")
	must(t, err)
	for i, file := range all {
		same(t, fmt.Sprintf("%05d", i+1), file.Name()[:5])
	}
}
