// Package sim runs the production core and engine against simulated sites, on a simulated clock.
//
// A simulated site shows the broker only what a real one would: free cores and requested times at each
// poll, and its pilots' records. How long a job really runs is known to its pilot alone.
package sim

import (
	"context"
	"fmt"
	"time"

	"github.com/berth/berth/internal/format/joblog"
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
	Faults     Faults
}

// Faults is how a site misbehaves.
type Faults struct {
	Outages     []Outage
	Refusals    float64       // the share of submissions that it turns down for now
	LostReplies float64       // the share of calls that are carried out and not answered
	Delay       time.Duration // the longest that a call takes
}

// Outage is a time when a site's scheduler starts nothing and answers nothing, or when the link to it
// is down and it works on unseen.
type Outage struct {
	At, For time.Duration
	Link    bool
}

// Workload is the jobs of one site's users.
type Workload struct {
	Home     int          // the site's index
	Jobs     []joblog.Job // in order of submission
	Shift    time.Duration
	Brokered float64 // the share that goes through the broker; the rest goes straight to the home site
}

// DefaultPoll is how often a simulated site allows a listing, unless it is told otherwise.
const DefaultPoll = time.Minute

// Replay returns the set-up in which each log is a site, and all of their jobs are brokered.
func Replay(logs []*joblog.Log, d batch.Discipline) Setup {
	setup := Setup{Strategy: model.DefaultStrategy()}
	uses := map[string]int{}
	for i, log := range logs {
		name := log.Name
		for uses[name]++; uses[name] > 1; uses[name]++ {
			name = fmt.Sprintf("%s-%d", name, i)
		}
		setup.Sites = append(setup.Sites, Site{Name: name, Cores: log.Cores, Discipline: d, Poll: DefaultPoll})
		setup.Workloads = append(setup.Workloads, Workload{Home: i, Jobs: log.Jobs, Brokered: 1})
	}
	return setup
}

// Job returns the job that an outcome is about.
func (s *Setup) Job(o *report.Outcome) *joblog.Job { return &s.Workloads[o.Workload].Jobs[o.Index] }

// Progress hears how many of the jobs have been submitted.
type Progress func(submitted, total int)

// Run simulates the set-up until every job has ended, and returns what became of each, in order of
// submission. The same set-up gives the same outcomes.
func Run(ctx context.Context, setup Setup, progress Progress) ([]report.Outcome, error) {
	w := newWorld(setup, discard{})
	for n := 0; w.step(); n++ {
		if n%(1<<16) == 0 {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			progress(len(w.outcomes), cap(w.outcomes))
		}
	}
	return w.outcomes, w.err
}

// discard is a store for a broker that never crashes.
type discard struct{}

func (discard) Commit(context.Context, *model.Records, model.LastIDs) error { return nil }
