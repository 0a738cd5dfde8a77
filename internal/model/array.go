package model

import (
	"slices"
	"time"
)

// MaxTasks is the most tasks that an array may have.
const MaxTasks = 100_000_000

// Array makes many tasks of a job. Its request describes one of them.
//
// The broker runs an array through hidden jobs, its children. A runner is a guest whose pilot starts one
// task after another in each of its lanes, from a range that it is granted. A task that needs a pilot to
// itself has a child of its own instead.
type Array struct {
	// IDs gives the tasks' ids, in the order of their positions. No id is there twice.
	IDs      []IDRange `json:"ids"`
	Throttle int       `json:"throttle,omitzero"` // the most tasks that run at once; 0 for any number
	// Lines is the path of the broker's own copy of a file with a line for each task, or empty.
	Lines string `json:"lines,omitzero"`
	// Apart gives each task a pilot of its own.
	Apart bool `json:"apart,omitzero"`
}

// IDRange is every Step'th id from First to Last.
type IDRange struct {
	First int `json:"first"`
	Last  int `json:"last"`
	Step  int `json:"step"`
}

func (r IDRange) len() int { return (r.Last-r.First)/r.Step + 1 }

// Len returns the number of tasks.
func (a *Array) Len() (n int) {
	for _, r := range a.IDs {
		n += r.len()
	}
	return n
}

// ID returns the id of the task at a position.
func (a *Array) ID(position int) int {
	for _, r := range a.IDs {
		if position < r.len() {
			return r.First + position*r.Step
		}
		position -= r.len()
	}
	return -1
}

// Position returns the position of the task with an id, if there is one.
func (a *Array) Position(id int) (position int, ok bool) {
	for _, r := range a.IDs {
		if r.First <= id && id <= r.Last && (id-r.First)%r.Step == 0 {
			return position + (id-r.First)/r.Step, true
		}
		position += r.len()
	}
	return 0, false
}

// Tally is where an array's tasks stand. Those that are in none of its sets have succeeded, or are with
// its children.
type Tally struct {
	// Pending holds the tasks that wait in the broker, by how often each has been started before.
	Pending   []Tasks `json:"pending,omitzero"`
	Failed    Tasks   `json:"failed,omitzero"`
	Lost      Tasks   `json:"lost,omitzero"`
	Cancelled Tasks   `json:"cancelled,omitzero"`
	Succeeded int     `json:"succeeded,omitzero"`
	Running   int     `json:"running,omitzero"`

	// Apart is set once each task has turned out to need a pilot of its own, as in [Array].
	Apart bool `json:"apart,omitzero"`

	// Timed counts the tasks whose run times have been seen, and Took is their sum.
	Timed   int           `json:"timed,omitzero"`
	Took    time.Duration `json:"took_ns,omitzero"`
	Longest time.Duration `json:"longest_ns,omitzero"`
	// Culprit is the failed task with the lowest position.
	Culprit *TaskResult `json:"culprit,omitzero"`
}

// Waiting returns how many tasks wait in the broker.
func (t *Tally) Waiting() (n int) {
	for _, tasks := range t.Pending {
		n += tasks.Len()
	}
	return n
}

// NextAttempt returns the fewest starts that a waiting task has had, or -1 if none waits.
func (t *Tally) NextAttempt() int {
	return slices.IndexFunc(t.Pending, func(tasks Tasks) bool { return len(tasks) > 0 })
}

// Wait has tasks wait that have been started so often before.
func (t *Tally) Wait(attempt int, tasks Tasks) {
	for len(t.Pending) <= attempt {
		t.Pending = append(t.Pending, nil)
	}
	if len(tasks) == 1 {
		t.Pending[attempt].Add(tasks...)
	} else if len(tasks) > 1 {
		t.Pending[attempt] = t.Pending[attempt].Union(tasks)
	}
}

// Count takes in the last result that a task will have.
func (t *Tally) Count(r *TaskResult) {
	if r.Cause == "" { // one that was cut short says little of the others
		took := time.Duration(r.Millis) * time.Millisecond
		t.Timed, t.Took, t.Longest = t.Timed+1, t.Took+took, max(t.Longest, took)
	}
	if r.Succeeded() {
		t.Succeeded++
		return
	}
	if t.Failed.Add(Span{r.Task, r.Task + 1}); t.Culprit == nil || r.Task < t.Culprit.Task {
		t.Culprit = new(*r)
	}
}

// Mean returns how long a task has run on average, or 0 before any has ended.
func (t *Tally) Mean() time.Duration {
	if t.Timed == 0 {
		return 0
	}
	return max(t.Took/time.Duration(t.Timed), time.Millisecond)
}

// TaskResult is how one start of a task ended. There are millions, so its JSON is terse.
type TaskResult struct {
	Task     int    `json:"t"`          // its position
	Cause    Cause  `json:"c,omitzero"` // empty if it ended by itself
	ExitCode int    `json:"x,omitzero"`
	Detail   string `json:"d,omitzero"`
	Millis   int64  `json:"ms,omitzero"` // that it ran for
	// Stdout and Stderr are where its output is in its bid's.
	Stdout Extent `json:"o,omitzero"`
	Stderr Extent `json:"e,omitzero"`
}

// Succeeded reports whether the task did.
func (r *TaskResult) Succeeded() bool { return r.Cause == "" && r.ExitCode == 0 }

// Extent is the offset and the length of a part of a file.
type Extent [2]int64

// Batch is results that have arrived together. It is stored once, and never changes.
type Batch struct {
	Job   JobID `json:"job"` // the array
	Child JobID `json:"child"`
	Bid   BidID `json:"bid"`
	// Whole is set for the one task of a child, whose output is all of that child's.
	Whole   bool         `json:"whole,omitzero"`
	Results []TaskResult `json:"results"`
}

// Progress is a runner's account of its range. It starts the tasks in order of position.
type Progress struct {
	// Next is the position of the first task that has not been started.
	Next int `json:"next"`
	// Reach is its claim: it starts no task from there on until a later record is durable. So if it dies,
	// those tasks are known not to have run.
	Reach int `json:"reach"`
	// Limit is the position from which it has handed the range back for good, if it has.
	Limit *int         `json:"limit,omitzero"`
	Done  []TaskResult `json:"done,omitzero"` // since the last record
}

// Range is the tasks of a grant.
type Range struct {
	// Tasks are those that have neither a result nor been handed back.
	Tasks   Tasks `json:"tasks"`
	Attempt int   `json:"attempt,omitzero"` // how often each has been started before
	Lanes   int   `json:"lanes,omitzero"`   // the most that may run at once; 0 for as many as there is room for
	// Next and Reach are as the runner last gave them.
	Next  int `json:"next,omitzero"`
	Reach int `json:"reach,omitzero"`
	// Recall is the position from which the runner is asked to hand tasks back, until it has answered.
	Recall *int `json:"recall,omitzero"`
}

// Clone returns a copy that later results do not change, or nil for nil.
func (r *Range) Clone() *Range {
	if r == nil {
		return nil
	}
	c := *r
	c.Tasks = slices.Clone(r.Tasks)
	return &c
}
