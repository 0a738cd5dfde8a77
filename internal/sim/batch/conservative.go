package batch

import (
	"math"
	"slices"
	"sort"
)

const unreserved = math.MaxInt64

// reserve gives each job from that index on the earliest start that disturbs no other job's, and
// starts those whose time has come. A job's reservation only ever moves forward.
func (m *Machine) reserve(now int64, from int) {
	if from == 0 {
		m.redraw(now)
	} else {
		m.plan.forget(now)
	}
	for _, j := range m.waiting[from:] {
		if at := m.plan.earliest(j.Cores, j.Limit, j.reserved); at < j.reserved {
			if j.reserved != unreserved {
				m.plan.add(j.reserved, j.Limit, j.Cores)
			}
			j.reserved = at
			m.plan.add(at, j.Limit, -j.Cores)
		}
		if j.reserved == now && j.Cores <= m.free { // a job that is due now may not have ended yet
			m.start(now, j)
		}
	}
	m.dropStarted(from)
}

// redraw makes the plan anew from the running jobs and the reservations. If one of those has been
// missed, through a pause or an overdue job, none of them can be kept.
func (m *Machine) redraw(now int64) {
	m.plan.reset(now, m.free)
	for _, j := range m.running {
		m.plan.release(j.due(), j.Cores)
	}
	missed := slices.ContainsFunc(m.waiting, func(j *Job) bool { return j.reserved < now })
	for _, j := range m.waiting {
		if missed {
			j.reserved = unreserved
		} else if j.reserved != unreserved {
			m.plan.add(j.reserved, j.Limit, -j.Cores)
		}
	}
}

// profile is the free cores from now on. Its last step lasts for ever.
type profile []step

type step struct {
	at   int64
	free int
}

func (p *profile) reset(now int64, free int) { *p = append((*p)[:0], step{now, free}) }

// release frees cores for good. Calls come in order of time.
func (p *profile) release(at int64, cores int) {
	if last := (*p)[len(*p)-1]; at > last.at {
		*p = append(*p, step{at, last.free})
	}
	(*p)[len(*p)-1].free += cores
}

// forget drops the past.
func (p *profile) forget(now int64) { *p = slices.Delete(*p, 0, p.split(now)) }

// add changes the free cores for a while.
func (p *profile) add(from, length int64, cores int) {
	first := p.split(from)
	last := p.split(from + length)
	for i := first; i < last; i++ {
		(*p)[i].free += cores
	}
}

// split returns the index of a step that begins at that time, which it makes if need be.
func (p *profile) split(at int64) int {
	steps := *p
	i := sort.Search(len(steps), func(i int) bool { return steps[i].at >= at })
	if i == len(steps) || steps[i].at != at {
		*p = slices.Insert(steps, i, step{at, steps[i-1].free})
	}
	return i
}

// earliest returns the first time from which so many cores are free for so long, or until held: the
// time from which the job has them already.
func (p *profile) earliest(cores int, length, held int64) int64 {
	start := held
	for _, s := range *p {
		switch {
		case s.at >= held || s.at-start >= length:
			return start
		case s.free < cores:
			start = held
		case start == held:
			start = s.at
		}
	}
	return start
}
