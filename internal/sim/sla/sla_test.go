package sla

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/sim/report"
)

// negotiate runs a study, and checks from its rows alone that every agreement can be kept.
func negotiate(t *testing.T, resources int, order model.Asking, keeping Keeping) report.NegotiationResult {
	t.Helper()
	deals, err := Negotiation{resources, order, keeping, 1}.Run(t.Context(), func(int, int) {})
	if err != nil {
		t.Fatal(err)
	}
	busy := make([][Hours]int, resources)
	for _, d := range deals {
		for h := d.Start; d.Resource >= 0 && h < d.Start+d.Hours; h++ {
			if busy[d.Resource][h] += d.Cores; busy[d.Resource][h] > Cores || h < d.Earliest || h >= d.Latest {
				t.Fatalf("%s, %s: %+v overbooks hour %d, or leaves its window", order, keeping, d, h)
			}
		}
	}
	r := report.NegotiationReport{Cores: Cores, Hours: Hours}
	r.Add(string(order), string(keeping), resources, deals)
	return r.Results[0]
}

func TestTheOracleGivesTheClosedForms(t *testing.T) {
	const n, half = 16, 8.5
	for order, want := range map[model.Asking]float64{model.RAB: n, model.RAE: half, model.LAF: half} {
		r := negotiate(t, n, order, Oracle)
		if math.Abs(*r.Attempts/want-1) > 0.04 || math.Abs(*r.Factor-(*r.Attempts-1)/(n-1)) > 1e-9 || *r.ByJobs != 1 || *r.ByCPUHours != 1 {
			t.Errorf("%s takes %v attempts, a factor of %v, and fills %v; want %v, and all", order, *r.Attempts, *r.Factor, *r.ByCPUHours, want)
		}
	}
	if r := negotiate(t, n, model.HRL, Oracle); *r.Attempts > 0.95*half {
		t.Errorf("hrl takes %v attempts, want fewer than the others' %v", *r.Attempts, half)
	}
	if r := negotiate(t, 1, model.RAB, Oracle); *r.Attempts != 1 || *r.Factor != 0 {
		t.Errorf("one resource takes %v attempts, a factor of %v", *r.Attempts, *r.Factor)
	}
}

func TestBestFitFillsTheResourcesAtTheFirstAttempt(t *testing.T) {
	if r := negotiate(t, 64, model.BestFit, Repack); *r.ByCPUHours < 0.98 || *r.AllAttempts > 1.05 {
		t.Errorf("fills %v at %v attempts, want 0.98 at 1.05", *r.ByCPUHours, *r.AllAttempts)
	}
}

func TestRepackingFillsMore(t *testing.T) {
	if fixed, repack := negotiate(t, 8, model.RAE, Fixed), negotiate(t, 8, model.RAE, Repack); *repack.ByCPUHours < *fixed.ByCPUHours+0.01 {
		t.Errorf("fills %v with repacking, and %v without", *repack.ByCPUHours, *fixed.ByCPUHours)
	}
}

func TestEveryJobRunsWholeWhereItMayAndClustersSaveAttempts(t *testing.T) {
	const jobs = 100
	for _, order := range model.Askings {
		var attempts []int
		for _, clustered := range []bool{false, true} {
			g, err := Clustering{Jobs: jobs, Clustered: clustered, Order: order, RoundTrip: time.Millisecond, Seed: 1}.run(t.Context())
			if err != nil {
				t.Fatal(order, clustered, err)
			}
			attempts = append(attempts, g.result.Attempts)
			var held time.Duration
			dice := rand.New(rand.NewPCG(1, 8))
			for id := range int64(jobs) {
				job, cores, starts := drawJob(dice), 0, map[time.Time]bool{}
				for i, r := range resources {
					b, ok := g.calendars[i].Get(id)
					if !ok {
						continue
					}
					cores, starts[b.Start], held = cores+b.Cores, true, held+time.Duration(b.Cores)*b.Length
					if work := b.Length.Seconds() * r.mips / float64(r.Cores); r.Security < job.Security || r.OS != job.OS || work < job.Limit().Seconds()-0.02 {
						t.Errorf("%s: job %d has %v on %+v", order, id, b, r)
					}
				}
				if cores != job.Request.TotalCores() || len(starts) != 1 {
					t.Errorf("%s: job %d has %d of %d cores, from %v", order, id, cores, job.Request.TotalCores(), starts)
				}
			}
			if g.result.Split == 0 || g.result.Cost != model.Amount(held.Microseconds()) {
				t.Errorf("%s: %+v, with CPUs held for %v", order, g.result, held)
			}
		}
		if attempts[1] >= attempts[0] {
			t.Errorf("%s: %d attempts with clusters, and %d without", order, attempts[1], attempts[0])
		}
	}
}
