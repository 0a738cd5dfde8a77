package forecast

import (
	"cmp"
	"slices"
	"time"
)

// Listing is what one poll of a site shows. At a private site that is our own jobs and the free cores.
type Listing struct {
	Queues []Capacity
	Jobs   []Listed // all that run, or wait for nothing but their turn, in any order
}

// Capacity is how many cores a queue leads to, and how many of them are free.
type Capacity struct {
	Queue       string
	Cores, Free int
}

// Listed is one job of a listing.
type Listed struct {
	Key Key
	Request
	Submit time.Time // when it became eligible to start; zero if not known
	Start  time.Time // zero while it waits
}

// change is an event that a listing reveals.
type change struct {
	at    int64
	kind  EventKind
	index int // in the listing
}

// Observe takes a listing, and works out what has happened since the one before.
func (s *Site) Observe(now time.Time, l Listing) {
	at := now.Unix()
	s.listings++
	s.findChanges(at, l.Jobs)

	// A job that has vanished from the queue may have run meanwhile. All that is known is that it
	// was waiting at the last listing.
	var ended []*job
	for _, j := range s.vanished() {
		if j.Phase == running {
			ended = append(ended, j)
		} else {
			s.leave(s.listedAt, j)
		}
	}

	// New jobs are seen against the cores as they were at the last listing, as forecasts were.
	previous := s.listedAt
	for _, c := range s.changes {
		listed := &l.Jobs[c.index]
		s.listedAt = max(s.listedAt, c.at)
		switch j := s.jobs[listed.Key]; {
		case c.kind == Submit && j == nil:
			fresh := s.listings > 1 && at-previous <= freshFor && c.at > previous-minute && !listed.Submit.IsZero()
			if j = s.submit(c.at, listed.Key, listed.Request, fresh); j != nil {
				j.listing = s.listings
			}
		case c.kind == Start && j != nil && j.Phase != running:
			s.start(c.at, j)
		}
	}
	for _, j := range ended {
		s.leave(min(at, max(j.Start+j.Limit, previous)), j)
	}
	if cap(s.changes) > maxJobs/10 { // a first listing can be huge
		s.changes = nil
	}
	s.listedAt = at
	s.advance(at)
	s.Measured(now, l.Queues)
}

// Measured reports the free cores without a listing.
func (s *Site) Measured(now time.Time, queues []Capacity) {
	for _, c := range queues {
		m := s.queue(c.Queue).machine
		m.Size, m.MeasuredAt = int64(min(max(c.Cores, 0), 1<<30)), now.Unix()
		m.Hidden = m.Size - min(int64(max(c.Free, 0)), m.Size) - m.runningCores
		for _, j := range s.claims { // their cores still show as free
			if j.machine == m && j.Phase == claiming {
				m.Hidden += j.Cores
			}
		}
		if m.Size == 0 {
			m.Hidden = 0
		}
	}
}

// findChanges marks the jobs that are still there, and puts the submissions and starts in order.
func (s *Site) findChanges(now int64, jobs []Listed) {
	s.changes = s.changes[:0]
	for i := range jobs {
		listed := &jobs[i]
		runs, start := !listed.Start.IsZero(), now
		if runs {
			start = min(listed.Start.Unix(), now) // the site's clock may be ahead
		}
		submit := start
		if !listed.Submit.IsZero() {
			submit = min(listed.Submit.Unix(), start)
		}

		j := s.jobs[listed.Key]
		if j != nil && !j.followed && j.Phase == running && !runs { // requeued
			s.remove(j)
			j = nil
		}
		if j == nil {
			s.changes = append(s.changes, change{submit, Submit, i})
		} else {
			j.listing = s.listings
		}
		if runs && (j == nil || j.Phase != running) {
			s.changes = append(s.changes, change{start, Start, i})
		}
	}
	slices.SortFunc(s.changes, change.compare)
}

func (c change) compare(other change) int {
	if c.at != other.at {
		return cmp.Compare(c.at, other.at)
	}
	return cmp.Or(cmp.Compare(c.kind, other.kind), cmp.Compare(c.index, other.index))
}

// vanished returns the jobs that the latest listing should have shown and did not.
func (s *Site) vanished() []*job {
	if s.listed == 0 {
		return nil
	}
	return s.sortedJobs(func(j *job) bool { return !j.followed && j.listing != s.listings })
}

// sortedJobs returns some of the jobs, oldest first, in an order that does not depend on the map's.
func (s *Site) sortedJobs(keep func(*job) bool) []*job {
	var jobs []*job
	for _, j := range s.jobs {
		if keep(j) {
			jobs = append(jobs, j)
		}
	}
	slices.SortFunc(jobs, (*job).compare)
	return jobs
}

func everyJob(*job) bool { return true }
