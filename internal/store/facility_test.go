package store

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/testbed"
)

func TestACopyHasEveryTable(t *testing.T) {
	s, _ := lead(t, newPath(t))
	all, err := texts(t.Context(), s.reader, `SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT IN ('goose_db_version', 'sqlite_sequence', 'lease') ORDER BY name`)
	must(t, err)
	same(t, all, slices.Sorted(slices.Values(tables)))
}

func TestACopyGoesToPostgresAndBack(t *testing.T) {
	ctx := t.Context()
	from, _ := lead(t, newPath(t))
	records, last := running(1, "ann")
	records.Events = []model.Event{{Job: 1, Owner: "ann", Kind: model.EventStarted}}
	records.Letters = []model.Letter{{Lane: model.Lane{Sender: "ann", Target: "odd\x00\xff"}, ID: "m"}}
	must(t, from.Commit(ctx, records, last))
	for i, path := range []string{testbed.Database(t), newPath(t)} {
		to, _ := lead(t, path)
		must(t, to.CopyFrom(ctx, from, Copying{Stale: i == 1}))
		if err := to.CopyFrom(ctx, from, Copying{}); !errors.Is(err, ErrNotEmpty) {
			t.Errorf("a second copy gave %v", err)
		}
		to, state := lead(t, path)
		same(t, records.Jobs, state.Jobs)
		same(t, i == 1, state.Restored)
		must(t, to.Commit(ctx, &model.Records{Events: records.Events}, last)) // its ids carry on
		feed, err := to.Feed(ctx, "ann", 0, 10)
		must(t, err)
		letters, err := to.Letters(ctx, records.Letters[0].Lane, time.Now(), 10)
		if must(t, err); len(feed) != i+2 || len(letters) != 1 || letters[0].ID != "m" {
			t.Errorf("%s has the events %+v and the letters %+v", to, feed, letters)
		}
		from = to
	}
}

func TestADeposedLeaderWritesNothing(t *testing.T) {
	ctx, url := t.Context(), testbed.Database(t)
	old, _ := lead(t, url)
	lease, err := OpenLease(url)
	must(t, err)
	defer lease.Close()
	take := func(holder string, life time.Duration) bool {
		won, err := lease.Take(ctx, Leader{Holder: holder}, life)
		must(t, err)
		return won
	}
	take("old", 0)
	old.WriteAs("old")
	_, err = old.Lead(ctx, config.Config{})
	must(t, err)
	add(t, old, 1)

	// It freezes in the middle of a transaction.
	records, last := running(2, "ann")
	err = old.change(ctx, func(w *writer) error {
		must(t, w.flush())
		testbed.Eventually(t, "the lease to be taken", func() bool { return take("new", time.Hour) })
		return nil
	})
	if !Passing(err) || take("third", time.Hour) {
		t.Errorf("the frozen transaction gave %v, or the lease was taken twice", err)
	}
	_, leading := old.Lead(ctx, config.Config{})
	_, quoting := old.AddQuote(ctx, time.Now(), "ann", &model.QuotedOrder{})
	for _, err := range []error{old.Commit(ctx, records, last), leading, quoting, old.AddToken(ctx, Token{}), old.Dispatched(ctx, nil)} {
		if !errors.Is(err, ErrDeposed) {
			t.Errorf("got %v", err)
		}
	}
}
