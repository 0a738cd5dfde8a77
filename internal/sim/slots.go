package sim

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/berth/berth/internal/broker"
	"github.com/berth/berth/internal/forecast"
	"github.com/berth/berth/internal/format/joblog"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/sim/report"
)

// Bookings describes slots that start at random instants. All are booked whatever their odds, so that
// those which were not promised are measured too.
type Bookings struct {
	Count int
	// From is when the sites' accounting is imported, and the first slot may be booked. The last starts by Until.
	From, Until time.Duration
	Ahead       time.Duration // how long before its start each is booked

	MinCores, MaxCores int
	MinTime, MaxTime   time.Duration
}

// workload draws the slots, as jobs that arrive when they are booked.
func (b *Bookings) workload(seed uint64) Workload {
	dice := rand.New(rand.NewPCG(seed, 5))
	between := func(least, most int64) int64 { return least + dice.Int64N(most-least+1) }
	jobs := make([]joblog.Job, b.Count)
	for i := range jobs {
		length := between(int64(b.MinTime/time.Second), int64(b.MaxTime/time.Second))
		jobs[i] = joblog.Job{
			Submit: between(int64(b.From/time.Second), int64((b.Until-b.Ahead)/time.Second)),
			Cores:  int(between(int64(b.MinCores), int64(b.MaxCores))), Run: length, Limit: length,
		}
	}
	slices.SortStableFunc(jobs, func(x, y joblog.Job) int { return cmp.Compare(x.Submit, y.Submit) })
	return Workload{Jobs: jobs, Brokered: 1, Ahead: b.Ahead}
}

// RunSlots is [Run] with slots booked among the jobs. It returns what became of each slot too.
func RunSlots(ctx context.Context, setup Setup, bookings Bookings, progress Progress) ([]report.Outcome, []report.Slot, error) {
	own := len(setup.Workloads)
	setup.Workloads = append(slices.Clip(setup.Workloads), bookings.workload(setup.Seed))
	store := &quoteKeeper{}
	w := newWorld(setup, store)
	store.world = w
	w.after(bookings.From, w.importAccounting)
	if err := w.run(ctx, progress); err != nil {
		return nil, nil, err
	}

	slots := make([]report.Slot, 0, bookings.Count)
	for i, o := range w.outcomes {
		if s := w.slots[i]; s != nil {
			s.Site, s.Submissions, s.Idle = int(o.Site), int(o.Submissions), o.Idle
			slots = append(slots, *s)
		}
	}
	return slices.DeleteFunc(w.outcomes, func(o report.Outcome) bool { return int(o.Workload) == own }), slots, nil
}

// book has fresh listings made, as berth book does, and then books a slot.
func (w *world) book(outcome int, ahead time.Duration) {
	job, start := w.job(outcome), w.time().Add(ahead)
	w.slots[outcome] = &report.Slot{Start: w.second() + int64(ahead/time.Second), Duration: job.Limit, Cores: job.Cores}
	for _, s := range w.Sites {
		w.tell(broker.Survey{Site: s.Name, List: true})
	}
	w.after(time.Second, func() {
		spec := w.specify(job)
		spec.Window, spec.Hold = model.Window{Earliest: start, Latest: start}, true
		spec.Confidence, spec.BestEffort = w.Strategy.Confidence, true
		w.submit(outcome, spec)
	})
}

// importAccounting teaches the broker what each site's jobs have met so far, as berth site add does.
func (w *world) importAccounting() {
	for _, c := range w.sites {
		history := forecast.History{Cores: c.Cores, Shared: true}
		for i := range w.outcomes {
			o, job := &w.outcomes[i], w.job(i)
			if o.Home != c.index || o.Brokered || job.Cores > c.Cores {
				continue
			}
			past := forecast.Past{
				Request: forecast.Request{Queue: partition, Cores: job.Cores, Time: seconds(job.Limit)},
				Submit:  epoch.Unix() + o.Submit, Start: forecast.NotYet, End: forecast.NotYet, Hidden: c.Private,
			}
			if o.Started() {
				past.Start = epoch.Unix() + o.Start
			}
			if o.Started() && o.End <= w.second() {
				past.End = epoch.Unix() + o.End
			}
			history.Jobs = append(history.Jobs, past)
		}
		waits := forecast.NewSite(forecast.Options{})
		waits.Learn(history)
		w.engine.Relearn(w.time(), c.Name, waits)
	}
}

// quoteKeeper is a store that keeps only what the slots were quoted.
type quoteKeeper struct{ world *world }

func (k *quoteKeeper) Commit(_ context.Context, changed *model.Records, _ model.LastIDs) error {
	for _, s := range changed.Slots {
		if w := k.world; s.Promise != nil {
			slot := w.slots[int(w.submitted[s.Jobs[0]-1])]
			slot.Probability = s.Promise.Quote.Probability
			slot.Promised = slot.Probability >= w.Strategy.Confidence
		}
	}
	return nil
}
