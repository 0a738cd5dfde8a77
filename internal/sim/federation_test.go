package sim

import (
	"fmt"
	"testing"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/sim/batch"
)

func TestLearningCutsTheFailuresOfRandomChoice(t *testing.T) {
	for _, brokers := range []int{6, 8} {
		failed := func(policy model.Policy, taught bool) int {
			result, err := Matchmaking{Brokers: brokers, Jobs: 1000, Policy: policy, Taught: taught, Seed: 1}.Run(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			return result.Failed
		}
		if random, fresh, taught := failed(model.Random, false), failed(model.Rank, false), failed(model.Rank, true); random < 50 || 5*fresh > random || taught > fresh {
			t.Errorf("with %d brokers: %d failures at random, %d by rank, and %d once taught", brokers, random, fresh, taught)
		}
	}
}

func TestPeersCutTheWaitsOfIsolation(t *testing.T) {
	setup := Setup{Strategy: model.DefaultStrategy(), Seed: 1}
	for i, load := range []float64{0.9, 0.5, 0.2} {
		setup.Sites = append(setup.Sites, Site{Name: fmt.Sprint("s", i), Cores: 64, Discipline: batch.EASY, Poll: DefaultPoll})
		setup.Workloads = append(setup.Workloads, Workload{Home: i, Jobs: Synthetic(int(600*load), 64, load, uint64(i)), Brokered: 1})
	}
	waits := map[model.Policy]int64{}
	for _, setup.Strategy.Policy = range []model.Policy{model.Isolated, model.Rank, model.Race} {
		outcomes, err := RunPeers(t.Context(), setup, func(int, int) {})
		if err != nil || len(outcomes) != setup.jobs() {
			t.Fatalf("%d outcomes of %d jobs: %v", len(outcomes), setup.jobs(), err)
		}
		for _, o := range outcomes {
			if waits[setup.Strategy.Policy] += o.Start - o.Submit; !o.Started() || o.End-o.Start != setup.Job(&o).Run {
				t.Fatalf("under %s: %+v", setup.Strategy.Policy, o)
			}
		}
	}
	if 2*waits[model.Rank] > waits[model.Isolated] || 2*waits[model.Race] > waits[model.Isolated] {
		t.Errorf("the waits come to %v", waits)
	}
}
