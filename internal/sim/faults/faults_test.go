package faults

import (
	"flag"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/berth/berth/internal/broker"
	"github.com/berth/berth/internal/model"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed")
	seeds     = flag.Uint64("seeds", 400, "how many seeds to run")
	trace     = flag.Bool("trace", false, "print all that happens")
)

// expected is what the seeds must come across, if they are to show anything.
var expected = []string{
	"crash", "failover", "deposed leader's commit", "broker gone for good", "failed commit", "commit with no answer", "full disk", "clock jump",
	"lost call", "lost reply", "late call", "late reply", "repeated call", "repeated report", "cut link", "scheduler down", "refusal",
	"purge", "bid removed", "allocation revoked", "requeue", "pilot killed",
	"recall", "handover", "signed", "split", "tentative terms committed", "agreement fulfilled", "agreement violated",
	"job succeeded", "job failed", "job cancelled", "job lost",
}

func TestPromisesHoldUnderFaults(t *testing.T) {
	seen := map[string]int{}
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		w := newWorld(seed)
		if *trace {
			w.trace = os.Stdout
		}
		if err := survive(w); err != nil {
			t.Errorf("-seed %d -seeds 1 -trace, at %s: %v", seed, w.now, err)
		}
		for what, n := range w.seen {
			seen[what] += n
		}
	}
	t.Log(seen)
	for _, what := range expected {
		if seen[what] == 0 && *seeds >= 400 {
			t.Errorf("no seed came across this: %s", what)
		}
	}
}

// survive runs a world, and takes a panic for one more broken promise, so that its seed is named.
func survive(w *world) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("panic: %v\n%s", r, debug.Stack())
		}
	}()
	return w.run()
}

func TestASeedReplaysExactly(t *testing.T) {
	histories := map[uint64]bool{}
	for seed := range uint64(40) {
		x, y := newWorld(seed), newWorld(seed)
		if x.run() != nil || y.run() != nil || x.history.Sum64() != y.history.Sum64() {
			t.Errorf("seed %d: the runs differ, or fail", seed)
		}
		histories[x.history.Sum64()] = true
	}
	if len(histories) != 40 {
		t.Errorf("40 seeds give %d histories", len(histories))
	}
}

func TestTheAuditCatchesPlantedBugs(t *testing.T) {
	for _, bug := range []struct {
		name, promise string
		plant         func(*broker.State)
	}{
		{"a restart forgets the open grants", "once", func(s *broker.State) {
			s.Grants = slices.DeleteFunc(s.Grants, func(g *model.Grant) bool { return g.State.Open() && g.Range == nil })
		}},
		{"a restart forgets which tasks a runner may have started", "once", func(s *broker.State) {
			for _, g := range s.Grants {
				if g.Range != nil {
					g.Range.Reach = 0
				}
			}
		}},
		{"a restart forgets the tasks that wait", "nothing lost", func(s *broker.State) {
			for _, j := range s.Jobs {
				if j.Tally != nil {
					j.Tally.Pending = nil
				}
			}
		}},
		{"a restart forgets what was charged", "ledger", func(s *broker.State) {
			for _, b := range s.Bids {
				b.Charged = false
			}
		}},
	} {
		t.Run(bug.name, func(t *testing.T) {
			for seed := range uint64(1000) {
				w := newWorld(seed)
				w.home.disk.tamper = bug.plant
				if err := survive(w); err != nil && strings.HasPrefix(err.Error(), bug.promise) {
					t.Logf("seed %d: %v", seed, err)
					return
				}
			}
			t.Error("no seed caught it")
		})
	}
}
