package store

import (
	"errors"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/model"
)

// addEnded commits a job that is settled, after a change to its records.
func addEnded(t *testing.T, s *Store, n int64, change func(*model.Records)) {
	t.Helper()
	r, last := running(n, "ann")
	r.Jobs[0].State, r.Jobs[0].Settled, r.Slots[0].State = model.JobSucceeded, true, model.SlotReleased
	r.Events = []model.Event{{Job: last.Job, Kind: model.EventEnded}}
	change(r)
	must(t, s.Commit(t.Context(), r, last))
}

var longAfter = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func TestAnArrayIsForgottenWithItsChildren(t *testing.T) {
	onBoth(t, func(t *testing.T, path string) {
		s, _ := lead(t, path)
		ctx := t.Context()
		addEnded(t, s, 1, func(r *model.Records) {
			r.Jobs[0].Spec.Array, r.Jobs[0].Tally = &model.Array{Lines: "/lines"}, &model.Tally{}
			r.Batches = []model.Batch{{Job: 1, Results: []model.TaskResult{{}}}}
		})
		addEnded(t, s, 2, func(r *model.Records) { r.Jobs[0].Spec.Parent = 1 })
		lines, err := s.LinesInUse(ctx)
		must(t, err)
		same(t, []string{"/lines"}, lines)
		all, err := s.JobRemains(ctx, []model.JobID{1})
		must(t, err)
		if r := all[1]; len(all) != 1 || len(r.Jobs) != 2 || r.Jobs[1].ID != 1 || len(r.Bids) != 2 || r.Lines != "/lines" {
			t.Fatalf("the remains are %+v", r)
		}

		_, err = s.Forget(ctx, []model.JobID{2, 1}, longAfter)
		must(t, err)
		slots, err := s.EmptySlots(ctx)
		must(t, err)
		must(t, s.ForgetSlots(ctx, slots))
		for _, table := range []string{"jobs", "specs", "slots", "bids", "grants", "events", "batches"} {
			var rows int
			if must(t, s.reader.QueryRowContext(ctx, `SELECT COUNT(*) FROM `+table).Scan(&rows)); rows > 0 {
				t.Errorf("%d rows are left in %s", rows, table)
			}
		}
	})
}

func TestForgettingSparesWhatIsStillNeeded(t *testing.T) {
	onBoth(t, func(t *testing.T, path string) {
		path, ctx := path, t.Context()
		s, _ := lead(t, path)
		promise := &model.Promise{Kept: new(true)}
		addEnded(t, s, 1, func(r *model.Records) { r.Slots[0].Promise = promise })
		addEnded(t, s, 2, func(r *model.Records) { r.Jobs[0].Settled, r.Jobs[0].Spec.After = false, []model.JobID{1} })
		addEnded(t, s, 3, func(r *model.Records) { r.Jobs[0].SubmittedAt = longAfter.Add(time.Second) }) // retried meanwhile
		addEnded(t, s, 4, func(*model.Records) {})
		reliances, err := s.Reliances(ctx)
		must(t, err)
		same(t, []*Reliance{{Job: 2, After: []model.JobID{1}, Paths: []string{"", "", ""}}}, reliances)

		gone, err := s.Forget(ctx, []model.JobID{1, 2, 3, 4}, longAfter)
		must(t, err)
		same(t, []model.JobID{1, 4}, gone)
		slots, err := s.EmptySlots(ctx)
		must(t, err)
		same(t, []model.SlotID{4}, slots)

		_, state := lead(t, path)
		same(t, []*model.Promise{promise}, state.Promises)
		same(t, model.LastIDs{Job: 4, Slot: 4, Bid: 4, Grant: 4}, state.Last)
		same(t, false, state.Restored)
		if _, err := s.Forget(ctx, []model.JobID{3}, longAfter); !errors.Is(err, ErrDeposed) {
			t.Errorf("a store that leads no more got %v", err)
		}
	})
}

// BenchmarkManyJobs searches 100,000 jobs for the oldest, and deletes them in the steps that a prune takes.
func BenchmarkManyJobs(b *testing.B) {
	const jobs, step = 100_000, 200
	ctx := b.Context()
	check := func(_ any, err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	s, err := Open(ctx, filepath.Join(b.TempDir(), "berth.db"))
	check(nil, err)
	defer s.Close()
	check(s.Lead(ctx, config.Config{}))
	var all model.Records
	for n := int64(1); n <= jobs; n++ {
		r, last := running(n, "ann")
		r.Jobs[0].Spec.Name, r.Jobs[0].Settled = fmt.Sprint("fit-", n, "-x"), true
		all.Jobs, all.Slots = append(all.Jobs, r.Jobs...), append(all.Slots, r.Slots...)
		if all.Bids, all.Grants = append(all.Bids, r.Bids...), append(all.Grants, r.Grants...); n%10_000 == 0 {
			check(nil, s.Commit(ctx, &all, last))
			all.Reset()
		}
	}
	for name, f := range map[string]Filter{"page": {}, "name": {Name: "*-1-*"}, "state": {States: []string{"lost"}}, "slot": {Slot: 1}} {
		f.Owner, f.Limit = "ann", 100
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				check(s.Jobs(ctx, f))
			}
		})
	}
	b.Run("forget", func(b *testing.B) {
		ids, next := make([]model.JobID, step), model.JobID(1)
		for b.Loop() {
			for i := range ids {
				ids[i], next = next, next+1
			}
			check(s.Forget(ctx, ids, longAfter))
		}
	})
}
