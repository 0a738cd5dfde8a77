package sim

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/berth/berth/internal/format/joblog"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/sim/batch"
)

// Matchmaking is an experiment in which brokers of 16 machines each fail half of the jobs that need one of their
// properties. Each broker is a site. A job that fails is tried again elsewhere.
type Matchmaking struct {
	Brokers int // 6, on two kinds of middleware, or 8, on one
	Jobs    int
	Policy  model.Policy
	Taught  bool // as many jobs go before those that are measured
	Seed    uint64
}

// MatchmakingResult is how the measured jobs fared.
type MatchmakingResult struct {
	Failed      int     `json:"failed_submissions"`
	TurnaroundS float64 `json:"mean_turnaround_s"`
}

const (
	brokerCores    = 16
	jobSeconds     = 300
	jobEvery       = 20 // seconds
	backgroundLoad = 0.3
)

var properties = []string{"a", "b", "c", "d"}

func (m Matchmaking) sites() (sites []Site) {
	for i := range m.Brokers {
		s := Site{Name: fmt.Sprint("broker", i), Cores: brokerCores, Discipline: batch.EASY, Poll: DefaultPoll}
		if m.Brokers == 6 { // on either middleware, each property is reliable at one broker alone
			s.Unreliable = [][]string{{"c"}, {"d"}, {"a"}}[i%3]
			s.Capabilities = slices.Concat([][]string{{"a", "b"}, {"c"}, {"d"}}[i%3], s.Unreliable, []string{middleware(i / 3)})
		} else {
			if s.Capabilities = []string{properties[i/2], properties[(i/2+1)%4]}; i%2 == 1 {
				s.Unreliable = s.Capabilities[:1]
			}
		}
		sites = append(sites, s)
	}
	return sites
}

func middleware(i int) string { return model.Middleware + "=" + "xy"[i:i+1] }

// needs returns the properties of the nth job. One in five has none but its middleware.
func (m Matchmaking) needs(n int64) (needs []string) {
	if n%5 < 4 {
		needs = append(needs, properties[n%5])
	}
	if m.Brokers == 6 {
		needs = append(needs, middleware(int(n%2)))
	}
	return needs
}

// Run runs the experiment.
func (m Matchmaking) Run(ctx context.Context) (result MatchmakingResult, err error) {
	unmeasured := 0
	if m.Taught {
		unmeasured = m.Jobs
	}
	random, jobs := rand.New(rand.NewPCG(m.Seed, 4)), make([]joblog.Job, unmeasured+m.Jobs)
	for i := range jobs {
		jobs[i] = joblog.Job{Submit: int64(i * jobEvery), Cores: 1, Run: jobSeconds - 30 + random.Int64N(61), Limit: 2 * jobSeconds}
	}
	setup := Setup{Sites: m.sites(), Workloads: []Workload{{Jobs: jobs, Brokered: 1}}, Strategy: model.DefaultStrategy(), Seed: m.Seed}
	setup.Strategy.Policy = m.Policy
	for i := range setup.Sites {
		setup.Workloads = append(setup.Workloads, Workload{Home: i, Jobs: background(random, int64(len(jobs)*jobEvery))})
	}
	w := newWorld(setup, discard{})
	w.specify = func(job *joblog.Job) *model.Spec {
		spec := specify(job)
		spec.Properties, spec.Retries = m.needs(job.Submit/jobEvery), 100
		return spec
	}
	if err := w.run(ctx, func(int, int) {}); err != nil {
		return result, err
	}
	measured := func(outcome int) bool {
		return w.outcomes[outcome].Brokered && int(w.outcomes[outcome].Index) >= unmeasured
	}
	for _, outcome := range w.failures {
		if measured(outcome) {
			result.Failed++
		}
	}
	for i, o := range w.outcomes {
		if measured(i) {
			result.TurnaroundS += float64(o.End-o.Submit) / float64(m.Jobs)
		}
	}
	return result, nil
}

// background returns a site's own jobs, of up to four cores and twenty minutes, until a time.
func background(random *rand.Rand, until int64) (jobs []joblog.Job) {
	const meanWork = 2.5 * 600
	for at := 0.0; int64(at) < until; at += random.ExpFloat64() * meanWork / (brokerCores * backgroundLoad) {
		jobs = append(jobs, joblog.Job{Submit: int64(at), Cores: 1 + random.IntN(4), Run: 1 + random.Int64N(1200), Limit: 1200})
	}
	return jobs
}

// fails decides whether the site fails an attempt at a job.
func (c *cluster) fails(outcome int) bool {
	if c.Unreliable == nil {
		return false
	}
	needs := c.world.specify(c.world.job(outcome)).Properties
	return slices.ContainsFunc(c.Unreliable, func(p string) bool { return slices.Contains(needs, p) }) && c.world.rand.IntN(2) == 0
}
