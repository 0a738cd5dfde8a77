// Package sim runs the production core and engine against simulated sites, on a simulated clock.
//
// A simulated site shows the broker only what a real one would: free cores and requested times at each
// poll, and its pilots' records. How long a job really runs is known to its pilot alone.
package sim

import (
	"context"
	"errors"
	"time"

	"github.com/berth/berth/internal/format/joblog"
	"github.com/berth/berth/internal/format/scenario"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/sim/batch"
	"github.com/berth/berth/internal/sim/report"
)

// Setup is a world to simulate.
type Setup struct {
	Sites     []Site
	Workloads []Workload
	// Under the policy isolated every job goes straight to its home site, as if there were no broker.
	Strategy model.Strategy
	// Reaction is how long a pilot's record takes to reach the broker.
	Reaction time.Duration
	Seed     uint64
}

// Site is a cluster with one queue.
type Site struct {
	Name       string
	Cores      int
	Discipline batch.Discipline
	Poll       time.Duration
	MaxBids    int  // 0 for no limit
	Private    bool // it shows a user only their own jobs, and the free cores
	Faults     scenario.Faults
	// Capabilities are what it declares. It fails half of the jobs that need one that is Unreliable.
	Capabilities, Unreliable []string
}

// Workload is the jobs of one site's users.
type Workload struct {
	Home     int          // the site's index
	Jobs     []joblog.Job // in order of submission
	Shift    time.Duration
	Brokered float64 // the share that goes through the broker; the rest goes straight to the home site
	// Ahead makes each job a slot, which is booked on its arrival for so much later.
	Ahead time.Duration
}

// DefaultPoll is how often a simulated site allows a listing, unless it is told otherwise.
const DefaultPoll = time.Minute

// Job returns the job that an outcome is about.
func (s *Setup) Job(o *report.Outcome) *joblog.Job { return &s.Workloads[o.Workload].Jobs[o.Index] }

// Progress hears how many of the jobs have started.
type Progress func(started, total int)

// Run simulates the set-up until every job has ended, and returns what became of each, in order of
// submission. The same set-up gives the same outcomes.
func Run(ctx context.Context, setup Setup, progress Progress) ([]report.Outcome, error) {
	w := newWorld(setup, discard{})
	if err := w.run(ctx, progress); err != nil {
		return nil, err
	}
	return w.outcomes, nil
}

var errEndless = errors.New("the jobs would take centuries; check the logs' times, and the sites' sizes")

func (s *Setup) jobs() (total int) {
	for _, load := range s.Workloads {
		total += len(load.Jobs)
	}
	return total
}

func (w *world) run(ctx context.Context, progress Progress) error {
	for n := 0; w.step(); n++ {
		if w.now > 2*longest {
			return errEndless
		}
		if n%(1<<16) == 0 {
			if err := ctx.Err(); err != nil {
				return err
			}
			progress(w.started, cap(w.outcomes))
		}
	}
	return nil
}

// discard is a store that keeps nothing.
type discard struct{}

func (discard) Commit(context.Context, *model.Records, model.LastIDs) error { return nil }
