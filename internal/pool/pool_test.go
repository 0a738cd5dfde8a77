package pool

import (
	"testing"
	"time"

	"github.com/berth/berth/internal/model"
)

func TestSize(t *testing.T) {
	partition := model.Partition{MaxTime: 12 * time.Hour, Shapes: []model.Shape{{Count: 100, Cores: 32, Memory: 64 * model.GiB, GPUs: map[string]int{"a100": 4}}}}
	minute := model.Request{Time: time.Minute}
	for name, c := range map[string]struct {
		task              model.Request
		tasks, free, held int
		lanes             int
		lasts             time.Duration
	}{
		"a few tasks":           {minute, 3, 3200, 0, 3, 3 * time.Minute},
		"an idle machine":       {minute, 1e6, 3200, 0, 128, 62 * time.Minute},
		"it grows":              {minute, 1e6, 2816, 384, 768, 62 * time.Minute},
		"what is free":          {minute, 1e6, 5, 0, 5, 62 * time.Minute},
		"a full machine":        {minute, 1e6, 0, 0, 32, 62 * time.Minute},
		"all of it is held":     {minute, 1e6, 0, 3200, 0, 0},
		"memory is the limit":   {model.Request{Memory: model.Memory{Bytes: 16 * model.GiB, Per: model.PerNode}}, 1e6, 0, 0, 4, 4 * time.Hour},
		"GPUs are the limit":    {model.Request{GPUs: model.GPUs{Count: 2, Per: model.PerJob}}, 1e6, 0, 0, 2, 4 * time.Hour},
		"the queue's own limit": {model.Request{Time: 10 * time.Hour}, 1e6, 0, 0, 32, 12 * time.Hour},
	} {
		r, ok := Size(&Backlog{Task: c.task, Tasks: c.tasks, Lanes: c.tasks}, &Queue{Partition: partition, Free: c.free, Held: c.held})
		if r.Tasks != c.lanes || r.Time != c.lasts || ok != (c.lanes > 0) {
			t.Errorf("%s: %d lanes for %s, want %d for %s", name, r.Tasks, r.Time, c.lanes, c.lasts)
		}
		if r.TotalMemory() < int64(c.lanes)*c.task.TotalMemory() || r.TotalGPUs() != c.lanes*c.task.TotalGPUs() {
			t.Errorf("%s: %+v has no room for its lanes", name, r)
		}
	}
}

func TestABacklogThatIsNearlyDoneDoesNotGrow(t *testing.T) {
	for mean, want := range map[time.Duration]bool{0: true, time.Millisecond: false, time.Second: true} {
		if got := (&Backlog{Tasks: 1000, Mean: mean, Lanes: 990, Held: 10}).Grows(); got != want {
			t.Errorf("with tasks of %s: %v", mean, got)
		}
	}
}
