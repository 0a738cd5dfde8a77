package pilot

import (
	"slices"
	"time"

	"github.com/berth/berth/internal/model"
)

const (
	// recordInterval is how often a runner writes down its progress, unless a lane waits for that.
	recordInterval = 250 * time.Millisecond
	// maxAhead bounds the tasks that are claimed and not started, and so the size of a record.
	maxAhead = 4096
)

// Rota is a runner's account of its range: which task is next, and how far to claim. It is pure.
type Rota struct {
	positions []int // of the tasks that it has not handed back
	end       int   // the position after those
	limited   bool  // it has handed back all from end on

	// These count tasks from the first.
	started, finished int
	allowed           int // by the last durable record, and by any that is being written

	done    []model.TaskResult // since the last record
	spent   time.Duration      // by lanes, on those
	longest time.Duration
	urgent  bool // the broker waits to hear of a limit
}

// NewRota returns the account of a range that has not been begun.
func NewRota(tasks model.Tasks) *Rota {
	positions := slices.AppendSeq(make([]int, 0, tasks.Len()), tasks.All())
	return &Rota{positions: positions, end: tasks.Nth(len(positions))}
}

// position returns that of the task that so many come before.
func (r *Rota) position(n int) int {
	if n < len(r.positions) {
		return r.positions[n]
	}
	return r.end
}

// Exhausted reports whether no task is left to start.
func (r *Rota) Exhausted() bool { return r.started == len(r.positions) }

// Take returns the position of the next task, if it may be started now.
func (r *Rota) Take() (position int, ok bool) {
	if r.Exhausted() || r.started >= r.allowed {
		return 0, false
	}
	r.started++
	return r.positions[r.started-1], true
}

// Finish notes the result of a task that kept its lane for so long.
func (r *Rota) Finish(result model.TaskResult, took time.Duration) {
	r.finished, r.done = r.finished+1, append(r.done, result)
	r.spent, r.longest = r.spent+took, max(r.longest, took)
}

// HandBack gives up the tasks from a position on that have not been started.
func (r *Rota) HandBack(from int) {
	limit := max(from, r.position(r.started))
	if r.limited {
		limit = min(limit, r.end)
	}
	n, _ := slices.BinarySearch(r.positions, limit)
	r.positions, r.end, r.limited, r.urgent = r.positions[:n], limit, true, true
}

// patience returns how long after the last record a lane may be kept waiting for the next, so that tasks
// that end together share one. It costs them a hundredth of their time at most.
func (r *Rota) patience() time.Duration {
	return min(r.spent/time.Duration(100*max(len(r.done), 1)), recordInterval)
}

// Report returns the next record, or nil if it would say nothing new. It claims a task for each of the
// lanes that is idle, and those that they will start within the horizon if they keep their pace. They
// may be started once the record is durable, and Allow has been called with claimed.
func (r *Rota) Report(lanes int, horizon time.Duration) (p *model.Progress, claimed int) {
	ahead := max(lanes-(r.started-r.finished), 0)
	if len(r.done) > 0 {
		ahead += int(min(float64(lanes*len(r.done))*float64(horizon)/float64(max(r.spent, 1)), maxAhead))
	}
	claimed = min(r.started+ahead, len(r.positions))
	if claimed == r.allowed && len(r.done) == 0 && !r.urgent {
		return nil, claimed
	}
	p = &model.Progress{Next: r.position(r.started), Reach: r.position(claimed), Done: r.done}
	if r.limited {
		p.Limit = new(r.end)
	}
	// A claim that shrinks holds at once, since the record may be read before it is known to be durable.
	r.allowed, r.done, r.spent, r.urgent = min(r.allowed, claimed), nil, 0, false
	return p, claimed
}

// Allow lets the tasks that a durable record claims be started.
func (r *Rota) Allow(claimed int) { r.allowed = claimed }

// Last returns the last record, once every task that was started has finished.
func (r *Rota) Last() *model.Progress {
	r.urgent = true
	p, _ := r.Report(0, 0)
	return p
}
