package store

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/internal/broker"
	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/testbed"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// newPath returns a path for a database, with characters that mean something in SQLite's URIs.
func newPath(t *testing.T) string {
	t.Helper()
	return filepath.Join(t.TempDir(), "100% odd?#.db")
}

func TestMain(m *testing.M) { os.Exit(testbed.Main(m)) }

// onBoth runs a test on an empty database of each kind. Open and lead take its location.
func onBoth(t *testing.T, test func(t *testing.T, path string)) {
	t.Helper()
	t.Run("sqlite", func(t *testing.T) { test(t, newPath(t)) })
	t.Run("postgres", func(t *testing.T) { test(t, testbed.Database(t)) })
}

// lead opens the database, as a broker that starts does.
func lead(t *testing.T, path string, sites ...config.Site) (*Store, broker.State) {
	t.Helper()
	s, err := Open(t.Context(), path)
	must(t, err)
	t.Cleanup(func() { s.Close() })
	state, err := s.Lead(t.Context(), config.Config{Sites: sites})
	must(t, err)
	return s, state
}

// running returns a job with one record of each kind. They all have the number n.
func running(n int64, owner string) (*model.Records, model.LastIDs) {
	at := time.Date(2027, 1, 5, 10, 0, 0, 123456789, time.UTC)
	id := model.LastIDs{Job: model.JobID(n), Slot: model.SlotID(n), Bid: model.BidID(n), Grant: model.GrantID(n)}
	spec := &model.Spec{
		Name: "'); DROP TABLE jobs; --", Command: []string{"job.sbatch", "two\nlines", "", "é☃"},
		Request: model.Request{Nodes: 2, Time: model.Unlimited},
		Script:  &model.Script{Text: []byte("#!/bin/sh\n\xff\x00"), Warning: new(time.Duration(0))},
	}
	return &model.Records{
		Jobs:   []*model.Job{{ID: id.Job, Owner: owner, Spec: spec, Slot: id.Slot, State: model.JobRunning, SubmittedAt: at}},
		Slots:  []*model.Slot{{ID: id.Slot, Owner: owner, Jobs: []model.JobID{id.Job}, State: model.SlotActive}},
		Bids:   []*model.Bid{{ID: id.Bid, Owner: owner, Job: id.Job, State: model.BidRunning, Lives: []model.Life{{Name: "a", Seq: 3, UpAt: at}}}},
		Grants: []*model.Grant{{ID: id.Grant, Owner: owner, Job: id.Job, Bid: id.Bid, State: model.GrantClaimed}},
	}, id
}

func add(t *testing.T, s *Store, n int64) (*model.Records, model.LastIDs) {
	t.Helper()
	records, last := running(n, "ann")
	must(t, s.Commit(t.Context(), records, last))
	return records, last
}

func TestTheNextBrokerGetsWhatWasCommitted(t *testing.T) {
	onBoth(t, func(t *testing.T, path string) {
		site := config.Site{Name: "alpha", SSH: "login", Poll: time.Minute}
		s, _ := lead(t, path, site)
		records, last := add(t, s, 1)
		records.Jobs[0].State, records.Bids[0].State, records.Grants[0].State = model.JobCancelling, model.BidClosing, model.GrantEnded
		records.Slots[0].State = model.SlotReleased
		events := []model.Event{{Job: 1, Kind: model.EventStarted, Bid: 1}, {Job: 1, Kind: model.EventCancel}}
		records.Events = events
		must(t, s.Commit(t.Context(), records, last))
		must(t, s.Close())

		s, state := lead(t, path)
		records.Events = nil
		same(t, broker.State{Records: *records, Last: last}, state)
		history, err := s.Events(t.Context(), 1)
		must(t, err)
		same(t, []*model.Event{&events[0], &events[1]}, history)
		sites, err := s.Sites(t.Context())
		must(t, err)
		same(t, []*config.Site{&site}, sites)
	})
}

func TestASettledJobIsKeptButNotLoaded(t *testing.T) {
	onBoth(t, func(t *testing.T, path string) {
		s, _ := lead(t, path)
		records, last := add(t, s, 1)
		records.Jobs[0].State, records.Jobs[0].Settled = model.JobSucceeded, true
		must(t, s.Commit(t.Context(), records, last))

		state, err := s.Lead(t.Context(), config.Config{})
		must(t, err)
		same(t, broker.State{Last: last}, state)
		got, err := s.Slot(t.Context(), "ann", 1)
		must(t, err)
		same(t, *records, got)
	})
}

func TestAnOwnerSeesOnlyTheirOwn(t *testing.T) {
	onBoth(t, func(t *testing.T, path string) {
		s, _ := lead(t, path)
		for i, owner := range []string{"ann", "bob"} {
			records, last := running(int64(i+1), owner)
			records.Jobs[0].Key = "the same key"
			must(t, s.Commit(t.Context(), records, last))
		}
		_, jobErr := s.Job(t.Context(), "bob", 1)
		_, slotErr := s.Slot(t.Context(), "bob", 1)
		if !errors.Is(jobErr, model.ErrNotFound) || !errors.Is(slotErr, model.ErrNotFound) {
			t.Errorf("asking for another's job gave %v, and for their slot %v", jobErr, slotErr)
		}
		page, err := s.Jobs(t.Context(), Filter{Owner: "bob", Limit: 10})
		must(t, err)
		same(t, 1, len(page.Jobs))
		id, _, err := s.JobByKey(t.Context(), "bob", "the same key")
		must(t, err)
		same(t, 2, id)
	})
}

func TestOnlyTheLatestLeaderCommits(t *testing.T) {
	onBoth(t, func(t *testing.T, path string) {
		old, _ := lead(t, path)
		latest, _ := lead(t, path)
		records, last := running(1, "ann")
		if err := old.Commit(t.Context(), records, last); !errors.Is(err, ErrDeposed) {
			t.Errorf("the old leader's commit gave %v", err)
		}
		if _, err := latest.Job(t.Context(), "ann", 1); !errors.Is(err, model.ErrNotFound) {
			t.Errorf("looking for its job gave %v", err)
		}
		add(t, latest, 1)
	})
}

func TestAFailedCommitLeavesNothing(t *testing.T) {
	s, _ := lead(t, newPath(t))
	first, last := add(t, s, 1)
	_, err := s.writer.Exec(`PRAGMA max_page_count = 100`) // a disk that is nearly full
	must(t, err)
	records, next := running(2, "ann")
	records.Events = []model.Event{{Job: 2, Detail: strings.Repeat("x", 1<<20)}}
	if err := s.Commit(t.Context(), records, next); err == nil || !strings.Contains(err.Error(), "full") {
		t.Fatalf("the commit gave %v", err)
	}

	state, err := s.Lead(t.Context(), config.Config{})
	must(t, err)
	same(t, broker.State{Records: *first, Last: last}, state)
	add(t, s, 2)
}

func TestARestoreIsNoticedUntilItHasBeenActedOn(t *testing.T) {
	path := newPath(t)
	s, _ := lead(t, path)
	first, _ := add(t, s, 1)
	must(t, s.Close())
	backup, err := os.ReadFile(path)
	must(t, err)
	s, _ = lead(t, path)
	_, last := add(t, s, 2)
	must(t, s.Close())
	must(t, os.WriteFile(path, backup, 0o600))

	for range 2 { // the first broker dies before its first commit
		s, state := lead(t, path)
		same(t, broker.State{Records: *first, Last: last, Restored: true}, state)
		must(t, s.Close())
	}
	s, _ = lead(t, path)
	must(t, s.Commit(t.Context(), first, last))
	_, state := lead(t, path)
	same(t, broker.State{Records: *first, Last: last}, state)
}

func TestANetworkFilesystemGetsNoWriteAheadLog(t *testing.T) {
	path := newPath(t)
	for _, filesystem := range []string{"", "NFS"} { // the home is moved there
		s, err := open(t.Context(), path, filesystem)
		must(t, err)
		_, err = s.Lead(t.Context(), config.Config{})
		must(t, err)
		if _, err := os.Stat(path + "-wal"); (err == nil) != (filesystem == "") {
			t.Errorf("on %q, looking for the log gave %v", filesystem, err)
		}
		var synchronous int
		must(t, s.writer.QueryRow(`PRAGMA synchronous`).Scan(&synchronous))
		same(t, 2, synchronous) // FULL
		must(t, s.Close())
	}
}
