// Package plan decides which queues to bid at and when, and how often a site may be asked anything.
package plan

import (
	"math"
	"math/rand/v2"
	"time"

	"github.com/berth/berth/internal/forecast"
	"github.com/berth/berth/internal/model"
)

// Planner applies the policies.
type Planner struct {
	model.Strategy
	Rand *rand.Rand

	estimator forecast.Estimator
}

// Need is what a policy must know of the sites before it chooses.
type Need int

// The needs.
const (
	Nothing Need = iota
	// FreeCores is enough for a race, which mends a wrong guess by widening. That saves the listing for
	// after the submission, when it can tell the scheduler's reason.
	FreeCores
	Listing
)

// Needs returns what a policy must know.
func Needs(p model.Policy) Need {
	switch p {
	case model.Isolated, model.Random:
		return Nothing
	case model.Race:
		return FreeCores
	default:
		return Listing
	}
}

// WhyNot says why a policy has passed over a queue that fits.
func WhyNot(p model.Policy) string {
	switch p {
	case model.Isolated:
		return "it fits, but the policy isolated takes the first queue that does"
	case model.Random:
		return "it fits, but the policy random drew another"
	case model.LeastLoaded:
		return "it fits, but another has less work for each of its cores"
	case model.Rank:
		return "it fits, but another ranks higher"
	case model.Earliest:
		return "it fits, but another is expected to start the job no later"
	default:
		return "it fits, but others are expected to start the job no later; the race widens to it only if they don't"
	}
}

// Standing is where a job's bids stand.
type Standing struct {
	Bids    int
	Started bool // one of their pilots is up
	// LastAt is when the latest was made, and LastExpectedAt when it was then expected to start.
	LastAt, LastExpectedAt time.Time
}

// NextBid returns whether a job should make another bid, and from when.
func (p *Planner) NextBid(policy model.Policy, st Standing) (at time.Time, wanted bool) {
	switch {
	case st.Bids == 0:
		return at, true
	case policy != model.Race || st.Started || st.Bids >= p.MaxBids:
		return at, false
	case st.LastExpectedAt.Equal(st.LastAt):
		return st.LastAt.Add(p.WidenAfter), true
	}
	return at, true
}

// Option is a queue that a job could bid at.
type Option struct {
	Queue    forecast.Queue
	Slowdown float64 // the mean of its recent jobs
}

// Choose returns the best of the options, and its expected wait: forecast.Never if the policy does
// not go by that. Ties go to the earlier option.
func (p *Planner) Choose(policy model.Policy, options []Option, job forecast.Job) (best int, wait time.Duration) {
	switch policy {
	case model.Isolated:
		return 0, forecast.Never
	case model.Random:
		return p.Rand.IntN(len(options)), forecast.Never
	case model.LeastLoaded:
		return highest(options, func(o *Option) float64 { return -o.load() }), forecast.Never
	case model.Rank:
		return highest(options, p.ranking(options, job)), forecast.Never
	default:
		return p.earliest(options, job)
	}
}

func highest(options []Option, score func(*Option) float64) (best int) {
	most := math.Inf(-1)
	for i := range options {
		if s := score(&options[i]); s > most {
			best, most = i, s
		}
	}
	return best
}

// load returns the cores that are in use or asked for, for each core of the queue.
func (o *Option) load() float64 {
	asked := o.Queue.Cores - o.Queue.Free
	for _, j := range o.Queue.Waiting {
		asked += j.Cores
	}
	return float64(asked) / float64(max(o.Queue.Cores, 1))
}

// ranking returns BestBrokerRank: a weighted sum of attributes that each run from 0 to 1.
func (p *Planner) ranking(options []Option, job forecast.Job) func(*Option) float64 {
	largest := 1
	for i := range options {
		largest = max(largest, options[i].Queue.Cores)
	}
	return func(o *Option) float64 {
		q, w := &o.Queue, &p.Weights
		backlogHours := q.Backlog() / float64(max(q.Cores, 1)) / time.Hour.Seconds()
		return w.Cores*float64(q.Cores)/float64(largest) +
			w.FreeCores*min(float64(max(q.Free, 0))/float64(job.Cores), 1) +
			w.Backlog/(1+backlogHours) +
			w.Slowdown/max(o.Slowdown, 1)
	}
}

// earliest returns the option that is expected to start the job first. Of those that would start it at
// once, it takes the one with the fewest cores to spare, which keeps room elsewhere for wide jobs.
func (p *Planner) earliest(options []Option, job forecast.Job) (best int, wait time.Duration) {
	wait = forecast.Never
	for i := range options {
		q := &options[i].Queue
		if (wait != 0 || q.Free < options[best].Queue.Free) && p.estimator.Wait(q, job, 0) == 0 {
			best, wait = i, 0
		}
	}
	for i := 0; i < len(options) && wait != 0; i++ {
		if w := p.estimator.Wait(&options[i].Queue, job, wait); w < wait {
			best, wait = i, w
		}
	}
	return best, wait
}
