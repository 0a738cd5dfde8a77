// Package pool decides how large the pilots for a backlog of tasks should be, and how long they should last.
package pool

import (
	"cmp"
	"time"

	"github.com/berth/berth/internal/model"
)

// Backlog is tasks that are alike, and have yet to start.
type Backlog struct {
	Task  model.Request // of each
	Tasks int
	// Mean is how long one runs, or 0 while that is not known.
	Mean time.Duration
	// Lanes is how many could run at once beyond those that pilots have room for, and Held how many that is.
	Lanes, Held int
}

// worthwhile is the least time that a backlog must take in the pilots that it has, for it to ask for more.
const worthwhile = 15 * time.Second

// Grows reports whether another pilot is worth a submission.
func (b *Backlog) Grows() bool {
	return b.Lanes > 0 && (b.Held == 0 || b.Mean == 0 || b.takes(b.Mean, b.Held) >= worthwhile)
}

// takes returns how long the tasks take in so many lanes, if each runs for so long.
func (b *Backlog) takes(each time.Duration, lanes int) time.Duration {
	return time.Duration(min(float64(model.CeilDiv(b.Tasks, lanes))*float64(each), float64(model.MaxDuration)))
}

// Queue is where a pilot would run.
type Queue struct {
	model.Partition
	Free int // cores
	Held int // cores, in the backlog's pilots
	// Endless is set where nothing is gained by a time limit, and no scheduler assumes one.
	Endless bool
}

const (
	// firstNodes is the most nodes that a first pilot takes. Each further one may be twice all before it, so
	// that a large backlog costs a site only a handful of submissions.
	firstNodes = 4
	// A pilot lasts for a few tasks in a row, or an hour if they are short: shorter ones backfill sooner.
	tasksInARow = 4
	usual       = time.Hour
	// unknown is how long a pilot lasts whose tasks have no time limit.
	unknown = 4 * time.Hour
	// Margin is for starting and ending.
	Margin = 2 * time.Minute
)

// Outlasts reports whether a pilot in the partition can last long enough to start tasks of that limit.
func Outlasts(p *model.Partition, limit time.Duration) bool {
	return p.MaxTime == 0 || limit <= p.MaxTime-Margin/2
}

// Size returns what the next pilot at a queue should ask for, or false if the queue has no more to give.
// It takes what is free if there is any, since that starts at once.
func Size(b *Backlog, q *Queue) (model.Request, bool) {
	task := &b.Task
	if !task.Packs() { // its layout is its own, so the pilot has room for one at a time
		r := *task
		r.Time = length(b, q, 1)
		return r, true
	}

	cores := task.TotalCores()
	var onNode, inAll, nodes int
	for i := range q.Shapes {
		if n := lanesOn(&q.Shapes[i], task); n > 0 {
			onNode, inAll, nodes = max(onNode, n), inAll+n*q.Shapes[i].Count, nodes+q.Shapes[i].Count
		}
	}
	held := q.Held / cores
	lanes := max(onNode, held)
	if q.Free >= cores {
		lanes = min(q.Free/cores, max(firstNodes*onNode, 2*held))
	}
	if lanes = min(lanes, b.Lanes, inAll-held, onNode*cmp.Or(q.MaxNodes, nodes)); lanes <= 0 {
		return model.Request{}, false
	}

	r := model.Request{Tasks: lanes, CoresPerTask: cores, Features: task.Features, Time: length(b, q, lanes)}
	if q.MinNodes > 1 {
		r.Nodes, r.Tasks = max(q.MinNodes, model.CeilDiv(lanes, onNode)), max(lanes, q.MinNodes)
	}
	if memory := task.TotalMemory(); memory > 0 {
		r.Memory = model.Memory{Bytes: model.CeilDiv(memory, int64(cores)*model.MiB) * model.MiB, Per: model.PerCore}
	}
	if gpus := task.TotalGPUs(); gpus > 0 {
		r.GPUs = model.GPUs{Count: gpus, Per: model.PerTask, Type: task.GPUs.Type}
	}
	return r, true
}

// lanesOn returns how many tasks a node has room for.
func lanesOn(s *model.Shape, task *model.Request) int {
	n := s.Cores / task.TotalCores()
	if memory := task.TotalMemory(); memory > 0 && s.Memory > 0 {
		n = min(n, int(s.Memory/memory))
	}
	if gpus := task.TotalGPUs(); gpus > 0 {
		n = min(n, s.GPUsOf(task.GPUs.Type)/gpus)
	}
	return n
}

// length returns the time limit of a pilot with so many lanes.
func length(b *Backlog, q *Queue, lanes int) time.Duration {
	limit := b.Task.Time
	want := max(unknown, tasksInARow*b.Mean)
	switch {
	case q.Endless:
		return 0
	case limit == model.Unlimited:
		return cmp.Or(q.MaxTime, limit)
	case limit > 0:
		want = min(max(usual, tasksInARow*limit), b.takes(limit, lanes)) + Margin
	}
	return min(want, cmp.Or(q.MaxTime, model.MaxDuration))
}
