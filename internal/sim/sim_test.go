package sim

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/berth/berth/internal/format/joblog"
	"github.com/berth/berth/internal/format/scenario"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/sim/report"
)

// Through the broker, the pilots and the folders, one site starts every job when it would by itself.
func TestTheBrokerAddsNoDelayOfItsOwn(t *testing.T) {
	setup := syntheticSetup(1, 500)
	alone := run(t, setup, model.Isolated)
	for i, o := range run(t, setup, model.Race) {
		if o.Start != alone[i].Start || o.End != alone[i].End || o.Submissions != 1 || o.Idle != 0 {
			t.Fatalf("job %d: %+v through the broker, %+v without", i, o, alone[i])
		}
	}
}

func TestEveryPolicyRunsEveryJobWithinTheSitesCores(t *testing.T) {
	setup := syntheticSetup(3, 300)
	setup.Reaction = 5 * time.Second
	setup.Sites[0].Cores = 64
	setup.Sites[1].Private = true
	setup.Sites[2].Faults = scenario.Faults{
		Refusals: 0.1, LostReplies: 0.05, Delay: 4 * time.Second,
		Outages: []scenario.Outage{{At: 5 * time.Hour, For: time.Hour}, {At: 20 * time.Hour, For: time.Hour, Link: true}},
	}
	for _, policy := range model.Policies {
		outcomes := run(t, setup, policy)
		means(t, outcomes)
		for _, o := range outcomes {
			used := 0
			for _, p := range outcomes {
				if p.Site == o.Site && p.Start <= o.Start && o.Start < p.End {
					used += int(p.Cores)
				}
			}
			if used > setup.Sites[o.Site].Cores || o.Start < o.Submit || o.End-o.Start != setup.Job(&o).Run {
				t.Fatalf("%s: %+v starts with %d cores in use", policy, o, used)
			}
		}
		if !slices.Equal(outcomes, run(t, setup, policy)) {
			t.Errorf("%s: the same seed gives other outcomes", policy)
		}
	}
}

// twoSites returns sites whose own jobs hold them for so many seconds of those that they asked for,
// and a brokered job that arrives meanwhile.
func twoSites(first, second joblog.Job) Setup {
	setup := syntheticSetup(2, 0)
	first.Cores, second.Cores = 128, 128
	setup.Workloads = []Workload{
		{Home: 0, Jobs: []joblog.Job{first}},
		{Home: 1, Jobs: []joblog.Job{second}},
		{Home: 0, Jobs: []joblog.Job{{Submit: 10, Run: 60, Limit: 60, Cores: 1}}, Brokered: 1},
	}
	return setup
}

func TestTheBrokerSeesOnlyRequestedTimes(t *testing.T) {
	setup := twoSites(joblog.Job{Run: 3000, Limit: 3000}, joblog.Job{Run: 100, Limit: 80000})
	if o := run(t, setup, model.Earliest)[2]; o.Site != 0 || o.Start != 3000 {
		t.Errorf("earliest knew that a job would end early: %+v", o)
	}
	if o := run(t, setup, model.Race)[2]; o.Site != 1 || o.Start != 100 || o.Submissions != 2 {
		t.Errorf("race did not take the early end: %+v", o)
	}
	setup.Reaction = 5 * time.Second
	if o := run(t, setup, model.Race)[2]; o.Start != 105 || o.Idle != 5 {
		t.Errorf("a bid with no standing grant did not wait for the broker to react: %+v", o)
	}
}

func TestAJobTooWideForEverySiteNeverStarts(t *testing.T) {
	setup := syntheticSetup(2, 0)
	setup.Workloads[0].Jobs = []joblog.Job{{Run: 1, Limit: 1, Cores: 999}, {Submit: 9, Run: 1, Limit: 1, Cores: 999}, {Submit: 9, Run: 1, Limit: 1, Cores: 1}}
	for _, policy := range model.Policies {
		started := slices.IndexFunc(run(t, setup, policy), func(o report.Outcome) bool { return o.Started() })
		if started != 2 {
			t.Errorf("%s: the first job to start is number %d", policy, started)
		}
	}
}

func TestRunEndsEarlyWhenItMust(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	if _, err := Run(ctx, syntheticSetup(2, 20_000), func(int, int) { cancel() }); !errors.Is(err, context.Canceled) {
		t.Errorf("after a cancellation: %v", err)
	}
	setup := syntheticSetup(1, 0)
	setup.Strategy.Policy = model.Isolated
	setup.Workloads[0].Jobs = slices.Repeat([]joblog.Job{{Run: 1 << 40, Limit: 1 << 40, Cores: 128}}, 9)
	if _, err := Run(t.Context(), setup, func(int, int) {}); err == nil {
		t.Error("jobs that run for millennia were simulated")
	}
}
