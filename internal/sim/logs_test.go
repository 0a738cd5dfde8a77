package sim

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"testing"

	"github.com/berth/berth/internal/format/joblog"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/sim/batch"
	"github.com/berth/berth/internal/sim/report"
	"github.com/berth/berth/internal/testbed"
)

const kth, ctc, sdsc = "KTH-SP2-1996", "CTC-SP2-1996", "SDSC-BLUE-2000"

var (
	mixed = []string{kth, ctc, sdsc, "Sandia-Ross-2001"}
	busy  = []string{"HPC2N-2002", sdsc, ctc, kth}
)

func load(tb testing.TB, days int, names ...string) (logs []*joblog.Log) {
	tb.Helper()
	for _, name := range names {
		log, err := joblog.Load(testbed.Corpus(tb, "traces", name+".swf.gz"), joblog.Options{Days: days})
		if err != nil {
			tb.Fatal(err)
		}
		logs = append(logs, log)
	}
	return logs
}

// replay returns the set-up in which each log is a site, and all of their jobs are brokered.
func replay(logs []*joblog.Log, d batch.Discipline) Setup {
	setup := Setup{Strategy: model.DefaultStrategy(), Seed: 1}
	for i, log := range logs {
		setup.Sites = append(setup.Sites, Site{Name: log.Name, Cores: log.Cores, Discipline: d, Poll: DefaultPoll})
		setup.Workloads = append(setup.Workloads, Workload{Home: i, Jobs: log.Jobs, Brokered: 1})
	}
	return setup
}

func run(tb testing.TB, setup Setup, policy model.Policy) []report.Outcome {
	tb.Helper()
	setup.Strategy.Policy = policy
	outcomes, err := Run(tb.Context(), setup, func(int, int) {})
	if err != nil {
		tb.Fatal(err)
	}
	return outcomes
}

// means returns the wait and the submissions for each job. Every job must have run.
func means(tb testing.TB, outcomes []report.Outcome) (wait, submissions float64) {
	tb.Helper()
	for _, o := range outcomes {
		if o.Site < 0 || o.Lost {
			tb.Fatalf("a job did not run to its end: %+v", o)
		}
		wait, submissions = wait+float64(o.Start-o.Submit), submissions+float64(o.Submissions)
	}
	return wait / float64(len(outcomes)), submissions / float64(len(outcomes))
}

// The digests are of every job's wait under pyss (FCFS) and CQSim (EASY).
func TestWaitsMatchIndependentSimulators(t *testing.T) {
	for name, digests := range map[string]map[batch.Discipline]string{
		kth:  {batch.FCFS: "555eb61fe697f99b", batch.EASY: "85a59638b346f460"},
		ctc:  {batch.FCFS: "f5e0ac9aed5bd3df", batch.EASY: "da3452431bac95d7"},
		sdsc: {batch.FCFS: "0b8e4eac3ecddd67", batch.EASY: "7970c1cbaab18a9b"},
	} {
		logs := load(t, 0, name)
		for discipline, want := range digests {
			setup := replay(logs, discipline)
			outcomes := run(t, setup, model.Isolated)
			slices.SortFunc(outcomes, func(x, y report.Outcome) int { return setup.Job(&x).ID.Compare(setup.Job(&y).ID) })
			hash := sha256.New()
			for _, o := range outcomes {
				fmt.Fprintf(hash, "%s %d\n", setup.Job(&o).ID, o.Start-o.Submit)
			}
			if got := fmt.Sprintf("%.8x", hash.Sum(nil)); got != want {
				t.Errorf("%s under %s has the digest %s, want %s", name, discipline, got, want)
			}
		}
	}
}

func TestRaceCutsTheMeanWait(t *testing.T) {
	for name, set := range map[string]struct {
		logs []string
		gain float64
	}{"mixed": {mixed, 11.7}, "busy": {busy, 6}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			setup := replay(load(t, 100, set.logs...), batch.EASY)
			alone, _ := means(t, run(t, setup, model.Isolated))
			wait, submissions := means(t, run(t, setup, model.Race))
			t.Logf("%.0f s becomes %.0f s: %.2f times, with %.3f submissions a job", alone, wait, alone/wait, submissions)
			if alone/wait < set.gain || submissions > 1.6 {
				t.Errorf("want at least %g times, with at most 1.6", set.gain)
			}
		})
	}
}
