package model

import (
	"strings"
	"testing"
)

func TestTotalsFollowTheLayout(t *testing.T) {
	for _, c := range []struct {
		Request
		nodes, cores, gpus int
		memory             int64
	}{
		{Request{}, 1, 1, 0, 0},
		{Request{Nodes: 2, TasksPerNode: 1, CoresPerTask: 8, Memory: Memory{GiB, PerNode}}, 2, 16, 0, 2 * GiB},
		{Request{Tasks: 10, TasksPerNode: 4, Memory: Memory{GiB, PerCore}, GPUs: GPUs{Count: 1, Per: PerTask}}, 3, 10, 10, 10 * GiB},
		{Request{Nodes: 2, CoresPerGPU: 6, Memory: Memory{GiB, PerGPU}, GPUs: GPUs{Count: 2, Per: PerNode}}, 2, 24, 4, 4 * GiB},
	} {
		if c.MinNodes() != c.nodes || c.TotalCores() != c.cores || c.TotalGPUs() != c.gpus || c.TotalMemory() != c.memory || c.Validate() != nil {
			t.Errorf("%+v has %d nodes, %d cores, %d GPUs and %d bytes", c, c.MinNodes(), c.TotalCores(), c.TotalGPUs(), c.TotalMemory())
		}
	}
}

func TestValidateRefusesContradictions(t *testing.T) {
	for want, r := range map[string]Request{
		"out of range":          {Tasks: -1},
		"too large":             {Tasks: MaxCount, CoresPerTask: MaxCount},
		"smaller number first":  {Nodes: 4, MaxNodes: 2},
		"do not fit on 2 nodes": {Nodes: 2, Tasks: 9, TasksPerNode: 4},
		"time limit":            {Time: MaxDuration + 1},
	} {
		if err := r.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: %v, want %q", r, err, want)
		}
	}
}
