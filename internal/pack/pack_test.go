package pack

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/berth/berth/internal/model"
)

var slot = []Node{
	{Name: "a", Cores: 4, Memory: 8 * model.GiB},
	{Name: "b", Cores: 8, Memory: 16 * model.GiB, GPUs: 2, GPUType: "a100"},
	{Name: "c", Cores: 8, Memory: 16 * model.GiB, GPUs: 1, GPUType: "a100"},
}

func show(share Share) string {
	var parts []string
	for _, p := range share {
		parts = append(parts, fmt.Sprintf("%s:%d/%d%s", p.Node, p.Tasks, p.Cores, strings.TrimPrefix(fmt.Sprint(p.GPUs), "[]")))
	}
	return strings.Join(parts, " ")
}

func TestARequestGetsItsLayoutOrTheReasonWhyNot(t *testing.T) {
	gpus := func(n int, per model.Per) model.GPUs { return model.GPUs{Count: n, Per: per} }
	memory := func(n int64, per model.Per) model.Memory { return model.Memory{Bytes: n * model.GiB, Per: per} }
	for _, c := range []struct {
		model.Request
		want string // node:tasks/cores[GPUs]
	}{
		{model.Request{}, "a:1/1"},
		{model.Request{CoresPerTask: 6}, "b:1/6"},
		{model.Request{Tasks: 12}, "b:6/6 c:6/6"},
		{model.Request{Tasks: 19}, "a:4/4 b:8/8 c:7/7"},
		{model.Request{Tasks: 5, CoresPerTask: 3}, "a:1/3 b:2/6 c:2/6"},
		{model.Request{Nodes: 2}, "a:1/1 b:1/1"},
		{model.Request{Nodes: 2, TasksPerNode: 5}, "b:5/5 c:5/5"},
		{model.Request{Nodes: 1, MaxNodes: 3, Tasks: 9}, "b:5/5 c:4/4"},
		{model.Request{Tasks: 3, TasksPerNode: 2}, "a:2/2 b:1/1"},
		{model.Request{Exclusive: true}, "a:1/4"},
		{model.Request{Memory: memory(9, model.PerNode)}, "b:1/1"},
		{model.Request{Tasks: 3, Memory: memory(8, model.PerCore)}, "b:2/2 c:1/1"},
		{model.Request{GPUs: gpus(2, model.PerJob), CoresPerGPU: 3}, "b:1/6[0 1]"},
		{model.Request{Tasks: 2, GPUs: gpus(3, model.PerJob)}, "b:1/1[0 1] c:1/1[0]"},
		{model.Request{Tasks: 3, GPUs: gpus(1, model.PerTask)}, "b:2/2[0 1] c:1/1[0]"},
		{model.Request{Nodes: 2, GPUs: gpus(1, model.PerNode)}, "b:1/1[0] c:1/1[0]"},

		{model.Request{CoresPerTask: 9}, "it needs 9 cores on 1 node, and the slot has 20 cores on 3 nodes (at most 8 cores on one); --ntasks spreads a job over nodes"},
		{model.Request{Tasks: 6, CoresPerTask: 3}, "it needs 18 cores in 6 tasks, and the slot has 20 cores on 3 nodes (at most 8 cores on one)"},
		{model.Request{Nodes: 4}, "it needs 4 cores on 4 nodes, and the slot has 20 cores on 3 nodes (at most 8 cores on one)"},
		{model.Request{Tasks: 2, GPUs: model.GPUs{Count: 1, Per: model.PerJob, Type: "h100"}},
			"it needs 2 cores, 1 h100 GPU in 2 tasks, and the slot has 20 cores, 3 a100 GPUs on 3 nodes (at most 8 cores, 2 GPUs on one)"},
	} {
		if got := show(vacant(slot).place(&c.Request)) + Misfit(slot, c.Request); got != c.want {
			t.Errorf("%+v:\n got %s\nwant %s", c.Request, got, c.want)
		}
	}
}

func TestARunnerGetsTheLanesOfTheRoomiestNode(t *testing.T) {
	taken := Share{{Node: "b", Cores: 3, GPUs: []int{0}}}
	for _, c := range []struct {
		model.Request
		most int
		want string
	}{
		{model.Request{}, 2, "a:1/1 a:1/1"},
		{model.Request{CoresPerTask: 3}, 9, "c:1/3 c:1/3"},
		{model.Request{Tasks: 2, CoresPerTask: 2}, 9, "c:2/4 c:2/4"},
		{model.Request{Memory: model.Memory{Bytes: 5 * model.GiB, Per: model.PerNode}}, 9, "b:1/1 b:1/1 b:1/1"},
		{model.Request{GPUs: model.GPUs{Count: 1, Per: model.PerJob}}, 9, "b:1/1[1]"},
		{model.Request{Exclusive: true}, 9, "a:1/4"},
		{model.Request{GPUs: model.GPUs{Count: 2, Per: model.PerJob}}, 9, ""},
	} {
		if got := show(vacant(slot, taken).lanes(&c.Request, c.most)); got != c.want {
			t.Errorf("%+v:\n got %s\nwant %s", c.Request, got, c.want)
		}
	}
}

func TestAGuestPassesOnlyIfItDelaysNobody(t *testing.T) {
	wait := func(cores int, limit time.Duration) Waiting {
		return Waiting{Request: model.Request{CoresPerTask: cores}, Limit: limit}
	}
	for name, c := range map[string]struct {
		left    time.Duration // of a guest that has 2 of the 4 cores, in a slot with an hour to go
		waiting []Waiting
		want    []bool
	}{
		"it is over in time":            {10 * time.Minute, []Waiting{wait(4, time.Minute), wait(1, 10*time.Minute)}, []bool{false, true}},
		"it would not be":               {10 * time.Minute, []Waiting{wait(4, time.Minute), wait(1, 11*time.Minute)}, []bool{false, false}},
		"the turn may come at any time": {Forever, []Waiting{wait(4, Forever), wait(1, time.Second)}, []bool{false, false}},
		"the turn would come too late":  {40 * time.Minute, []Waiting{wait(4, 30*time.Minute), wait(1, 35*time.Minute)}, []bool{false, false}},
		"one fits beside it":            {Forever, []Waiting{wait(3, Forever), wait(1, Forever), wait(1, Forever)}, []bool{false, true, false}},
	} {
		running := []Running{{Share{{Node: "a", Cores: 2}}, c.left}}
		var got []bool
		for _, share := range Next(slot[:1], running, c.waiting, time.Hour) {
			got = append(got, share != nil)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestNothingIsGivenTwiceAndEveryGuestRuns(t *testing.T) {
	guest := rapid.Custom(func(t *rapid.T) Waiting {
		upTo := func(n int) int { return rapid.IntRange(0, n).Draw(t, "count") }
		w := Waiting{Request: model.Request{
			Nodes: upTo(2), Tasks: upTo(9), CoresPerTask: upTo(3),
			Memory: model.Memory{Bytes: int64(upTo(4)) * model.GiB, Per: rapid.SampledFrom([]model.Per{"", model.PerNode, model.PerCore}).Draw(t, "per")},
			GPUs:   model.GPUs{Count: upTo(2), Per: rapid.SampledFrom([]model.Per{model.PerJob, model.PerNode, model.PerTask}).Draw(t, "per")},
		}, Limit: rapid.SampledFrom([]time.Duration{time.Minute, time.Hour, Forever}).Draw(t, "limit")}
		if w.Request.Nodes == 1 {
			w.Lanes = upTo(9)
		}
		return w
	})
	rapid.Check(t, func(t *rapid.T) {
		waiting := slices.DeleteFunc(rapid.SliceOf(guest).Draw(t, "guests"), func(w Waiting) bool { return Misfit(slot, w.Request) != "" })
		var running []Running
		for len(waiting) > 0 {
			var still []Waiting
			for i, share := range Next(slot, running, waiting, Forever) {
				if share == nil {
					still = append(still, waiting[i])
				} else {
					running = append(running, Running{share, waiting[i].Limit})
				}
			}
			if waiting = still; len(running) == 0 {
				t.Fatalf("%+v wait in an empty slot", waiting)
			}
			checkRoom(t, running)
			i := rapid.IntRange(0, len(running)-1).Draw(t, "the next to end")
			running = slices.Delete(running, i, i+1)
		}
	})
}

func checkRoom(t *rapid.T, running []Running) {
	for _, n := range slot {
		var gpus []int
		for _, p := range slices.Concat(sharesOf(running)...) {
			if p.Node == n.Name {
				n.Cores, n.Memory, gpus = n.Cores-p.Cores, n.Memory-p.Memory, append(gpus, p.GPUs...)
			}
		}
		if slices.Sort(gpus); n.Cores < 0 || n.Memory < 0 || len(gpus) > n.GPUs || len(slices.Compact(slices.Clone(gpus))) < len(gpus) {
			t.Fatalf("%s is given twice: %+v", n.Name, running)
		}
	}
}
