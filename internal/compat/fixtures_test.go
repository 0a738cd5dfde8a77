package compat

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	_ "modernc.org/sqlite" // the driver

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/mailbox"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/store"
	"github.com/berth/berth/internal/wire"
)

// fixture is the folder of a copy of what make-fixture wrote.
type fixture string

func (f fixture) path(names ...string) string {
	return filepath.Join(string(f), filepath.Join(names...))
}

// glob fails the test unless something matches.
func (f fixture) glob(t *testing.T, pattern string) []string {
	t.Helper()
	paths, err := filepath.Glob(f.path(pattern))
	if len(paths) == 0 {
		t.Fatalf("nothing matches %s (%v)", f.path(pattern), err)
	}
	return paths
}

// database opens the fixture's, once it has the present schema.
func (f fixture) database(t *testing.T) *sql.DB {
	t.Helper()
	s, err := store.Open(t.Context(), f.path("home", "berth.db"))
	must(t, err)
	must(t, s.Close())
	db, err := sql.Open("sqlite", f.path("home", "berth.db"))
	must(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}

func onEachFixture(t *testing.T, test func(*testing.T, fixture)) {
	t.Helper()
	for _, path := range fixture("testdata").glob(t, "fixtures/*") {
		t.Run(filepath.Base(path), func(t *testing.T) {
			dir := t.TempDir()
			must(t, os.CopyFS(dir, os.DirFS(path)))
			test(t, fixture(dir))
		})
	}
}

// rewrite returns a record as this build writes it, once it has read it.
func rewrite[R any](t *testing.T, record []byte) []byte {
	t.Helper()
	var r R
	must(t, json.Unmarshal(record, &r))
	return encode(t, &r)
}

func TestEveryStoredRecordIsReadWhole(t *testing.T) {
	tables := map[string]func(*testing.T, []byte) []byte{
		"jobs": rewrite[model.Job], "specs": rewrite[model.Spec], "slots": rewrite[model.Slot], "bids": rewrite[model.Bid],
		"grants": rewrite[model.Grant], "batches": rewrite[model.Batch], "events": rewrite[model.Event],
		"quotes": rewrite[model.QuotedOrder], "sites": rewrite[config.Site], "audit": rewrite[client.Act],
	}
	onEachFixture(t, func(t *testing.T, f fixture) {
		db := f.database(t)
		for table, rewrite := range tables {
			var records sql.NullString
			must(t, db.QueryRow(`SELECT string_agg(record, char(10)) FROM `+table).Scan(&records))
			if !records.Valid {
				t.Errorf("the table %s is empty", table)
			}
			for record := range bytes.Lines([]byte(records.String)) {
				stillSays(t, "a record of "+table, record, rewrite(t, record))
			}
		}
	})
}

// resend is rewrite for a message, which it returns with no version and no checksum.
func resend[M wire.Message](t *testing.T, line []byte) []byte {
	t.Helper()
	m, _, err := wire.Decode[M](line)
	must(t, err)
	return encode(t, m)
}

func TestEveryMessageAtASiteIsReadWhole(t *testing.T) {
	files := map[string]func(*testing.T, []byte) []byte{
		"bid": resend[wire.Bid], "grant-*": resend[wire.Grant], "claim-*": resend[wire.Mark], "life-*": resend[model.Record],
		"renewal": resend[wire.Renewal], "guests/*": resend[wire.Guest], "share": resend[wire.Share],
	}
	onEachFixture(t, func(t *testing.T, f fixture) {
		for pattern, resend := range files {
			for _, path := range f.glob(t, "site/bids/*/"+pattern) {
				for line := range bytes.Lines(read(t, path)) {
					stillSays(t, path, line[bytes.IndexByte(line, '{'):], resend(t, line))
				}
			}
		}
	})
}

func TestAnEarlierClaimStillHolds(t *testing.T) {
	onEachFixture(t, func(t *testing.T, f fixture) {
		for _, path := range f.glob(t, "site/bids/*/grant-*") {
			box := mailbox.Box(filepath.Dir(path))
			offers, err := box.Offers()
			if err != nil || len(offers) != 1 || offers[0].Claims != 1 {
				t.Fatalf("%s offers %+v (%v), want one grant that was claimed once", box, offers, err)
			}
			again, claimErr := box.Claim(offers[0].ID, 0, "another")
			claimed, err := box.Withdraw(offers[0].ID)
			if must(t, errors.Join(claimErr, err)); again || !claimed {
				t.Errorf("%s: claimed again: %t; withdrawn: %t", box, again, !claimed)
			}
			news, err := box.Read(mailbox.Cursor{})
			must(t, err)
			journal := read(t, fixture(box).glob(t, "life-*")[0])
			if want := strings.Count(string(journal), "\n"); len(news.Records) != want {
				t.Errorf("%s: %d of %d records were read", box, len(news.Records), want)
			}
		}
	})
}
