package forecast

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// Never is a wait that is longer than the horizon that was asked about.
const Never = time.Duration(math.MaxInt64)

// Job is so many cores for so long: what a waiting job asks for, or what a running one has left.
type Job struct {
	Cores int
	Time  time.Duration
}

// Queue is a picture of a queue at one moment. It knows requested times only, as the scheduler does.
type Queue struct {
	Cores   int
	Free    int
	Running []Job
	Waiting []Job // in the order in which they will be served
}

// Backlog returns the core-seconds that the waiting jobs ask for.
func (q *Queue) Backlog() float64 {
	var sum float64
	for _, j := range q.Waiting {
		sum += float64(j.Cores) * j.Time.Seconds()
	}
	return sum
}

// maxReplayed bounds the cost of an estimate, which grows with the square of the waiting jobs.
const maxReplayed = 200

// Estimator estimates waits by playing a queue forward under EASY backfilling, as if every job used
// all the time that it asked for. It keeps its memory from one estimate to the next.
type Estimator struct {
	now     time.Duration
	free    int
	running []Job // by when they end, latest first; Time is that instant
	waiting []Job // the job in question is the last
}

// Wait returns how long a job that joined the queue now would wait, or Never if that is more than
// horizon. A near horizon is quicker.
func (e *Estimator) Wait(q *Queue, job Job, horizon time.Duration) time.Duration {
	switch fits := job.Cores <= q.Free; {
	case fits && len(q.Waiting) == 0:
		return 0
	case !fits && horizon == 0, job.Cores > q.Cores:
		return Never
	}

	// The jobs that are not replayed count as if they kept the whole machine busy.
	replayed := min(len(q.Waiting), maxReplayed)
	rest := Queue{Waiting: q.Waiting[replayed:]}
	delay := time.Duration(min(rest.Backlog()/float64(q.Cores), 1e9) * float64(time.Second))

	e.now, e.free = 0, q.Free
	e.waiting = append(append(e.waiting[:0], q.Waiting[:replayed]...), job)
	e.running = append(e.running[:0], q.Running...)
	slices.SortFunc(e.running, func(x, y Job) int { return cmp.Compare(y.Time, x.Time) })
	for !e.pass() {
		if len(e.running) == 0 { // the head is wider than the machine is now, and holds nobody up
			if e.waiting = e.waiting[1:]; len(e.waiting) == 0 {
				return Never
			}
			continue
		}
		e.now = max(e.running[len(e.running)-1].Time, e.now)
		if e.now > horizon {
			return Never
		}
		for n := len(e.running); n > 0 && e.running[n-1].Time <= e.now; n-- {
			e.free += e.running[n-1].Cores
			e.running = e.running[:n-1]
		}
	}
	if e.now > 0 && e.now+delay > horizon {
		return Never
	} else if e.now > 0 {
		return e.now + delay
	}
	return 0
}

// pass starts what can start now, and reports whether the job in question is among them.
func (e *Estimator) pass() bool {
	kept, last := 0, len(e.waiting)-1
	var shadow time.Duration // when the first job that is blocked can start
	var extra int            // the cores that it will leave free
	for i, j := range e.waiting {
		starts := j.Cores <= e.free
		if starts && kept > 0 && e.now+j.Time > shadow {
			if starts = j.Cores <= extra; starts {
				extra -= j.Cores
			}
		}
		switch {
		case starts && i == last:
			return true
		case starts:
			e.start(j)
		default:
			if kept == 0 {
				shadow, extra = e.reserve(j)
			}
			e.waiting[kept] = j
			kept++
		}
	}
	e.waiting = e.waiting[:kept]
	return false
}

func (e *Estimator) start(j Job) {
	e.free -= j.Cores
	j.Time += e.now
	i := len(e.running)
	for e.running = append(e.running, j); i > 0 && e.running[i-1].Time < j.Time; i-- {
		e.running[i] = e.running[i-1]
	}
	e.running[i] = j
}

// reserve returns when a blocked job can start, and how many cores it will leave free then.
func (e *Estimator) reserve(head Job) (at time.Duration, extra int) {
	free := e.free
	for _, j := range slices.Backward(e.running) {
		if free >= head.Cores && j.Time > at {
			break
		}
		free, at = free+j.Cores, j.Time
	}
	if free < head.Cores {
		return Never, 0
	}
	return at, free - head.Cores
}
