// Package plan decides which queues to bid at and when, and how often a site may be asked anything.
package plan

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/berth/berth/internal/forecast"
	"github.com/berth/berth/internal/model"
)

// Planner applies the policies.
type Planner struct {
	model.Strategy
	Rand *rand.Rand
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

// Forecasts reports whether a policy goes by forecasts.
func Forecasts(p model.Policy) bool { return p == model.Race || p == model.Earliest }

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
	case model.Planned, model.GRS, model.Everywhere:
		return "it fits, but the plan does without it for now"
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
	Cores, Free int
	Queued      Backlog
	Slowdown    float64 // the mean of its recent jobs
	Distrust    float64 // the share of its contracts that it is expected to break
	// Demerit is how far it falls short, from 0 to 1, in reliability and in what the job prefers.
	Demerit float64
	// Run is how long the job is expected to take at its speed.
	Run time.Duration

	// The job's wait there is forecast only if the choice depends on it.
	Forecaster *forecast.Site
	Request    forecast.Request
	Now        time.Time
	wait       forecast.Distribution
	asked      bool
}

// Wait returns the forecast. With no forecaster, the job starts at once.
func (o *Option) Wait() *forecast.Distribution {
	if !o.asked && o.Forecaster != nil {
		o.wait, o.asked = o.Forecaster.Forecast(o.Now, o.Request), true
	}
	return &o.wait
}

// Backlog sums up waiting jobs.
type Backlog struct {
	Cores     int
	CoreHours float64
}

// Add adds a job.
func (b *Backlog) Add(cores int, limit time.Duration) {
	b.Cores += cores
	b.CoreHours += float64(cores) * limit.Hours()
}

// Choose returns the best of the options for a job of so many cores. Ties go to the earlier option.
func (p *Planner) Choose(policy model.Policy, options []Option, cores int) int {
	switch policy {
	case model.Isolated:
		return 0
	case model.Random:
		return p.Rand.IntN(len(options))
	default:
	}
	if !slices.ContainsFunc(options, func(o Option) bool { return o.Demerit > 0 }) {
		return p.best(policy, options, cores)
	}
	top := 1 - options[highest(options, func(o *Option) float64 { return -o.Demerit })].Demerit
	var short []Option
	var at []int
	for i, o := range options {
		if 1-o.Demerit >= shortlist*top {
			short, at = append(short, o), append(at, i)
		}
	}
	return at[p.best(policy, short, cores)]
}

// shortlist is the share of the highest merit that a queue needs for the policy to look at it.
const shortlist = 0.8

func (p *Planner) best(policy model.Policy, options []Option, cores int) int {
	switch policy {
	case model.LeastLoaded:
		return highest(options, func(o *Option) float64 { return -o.load() })
	case model.Rank:
		return highest(options, p.ranking(options, cores))
	default:
	}
	if slices.ContainsFunc(options, func(o Option) bool { return o.Run != options[0].Run }) { // what counts is the finish
		return highest(options, func(o *Option) float64 { return -(o.Expected(cores) + o.Run).Seconds() })
	}
	return soonest(options, cores)
}

func highest[O any](options []O, score func(*O) float64) (best int) {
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
	return float64(o.Cores-o.Free+o.Queued.Cores) / float64(max(o.Cores, 1))
}

// ranking returns BestBrokerRank: a weighted sum of attributes that each run from 0 to 1, less the share of
// its contracts that the site breaks.
func (p *Planner) ranking(options []Option, cores int) func(*Option) float64 {
	largest := 1
	for i := range options {
		largest = max(largest, options[i].Cores)
	}
	return func(o *Option) float64 {
		w := &p.Weights
		return (1 - o.Distrust) * (1 - o.Demerit) * (w.Cores*float64(o.Cores)/float64(largest) +
			w.FreeCores*min(float64(max(o.Free, 0))/float64(cores), 1) +
			w.Backlog/(1+o.Queued.CoreHours/float64(max(o.Cores, 1))) +
			w.Slowdown/max(o.Slowdown, 1))
	}
}

// startsAtOnce reports whether a job of so many cores has at least that chance of waiting only for the
// scheduler to react.
func (o *Option) startsAtOnce(cores int, chance float64) bool {
	return o.Free >= cores && o.Wait().Within(time.Minute) >= chance
}

// Expected returns the one wait that stands for the forecast: none, if the job is likely to start at once.
func (o *Option) Expected(cores int) time.Duration {
	if o.startsAtOnce(cores, 0.5) {
		return 0
	}
	return max(o.Wait().Typical(), time.Second)
}

// soonest returns the queue that should start a job first. Of those that would start it at once, it takes
// the one with the fewest cores to spare, which keeps room elsewhere for wide jobs.
func soonest(options []Option, cores int) int {
	for {
		tightest := highest(options, func(o *Option) float64 {
			if o.Free < cores || o.asked && !o.startsAtOnce(cores, likely) {
				return math.Inf(-1)
			}
			return -float64(max(o.Free-o.Queued.Cores-cores, 0))
		})
		o := &options[tightest]
		fresh := !o.asked && o.Free >= cores && o.Forecaster != nil
		if o.startsAtOnce(cores, likely) {
			return tightest
		}
		if !fresh { // none is left to try
			return highest(options, func(o *Option) float64 { return -o.Wait().Typical().Seconds() })
		}
	}
}

// likely is the chance from which a queue is counted on to start a job at once.
const likely = 0.8
