package forecast

import (
	"iter"
	"slices"
	"time"
)

// History is a site's past, as its accounting or a log has it.
type History struct {
	Jobs   []Past // in any order
	Shared bool   // as in Options
	Cores  int    // of the machine that the queues share; 0 if not known
}

// Past is one job of a history, in Unix seconds.
type Past struct {
	Request
	Submit int64
	Start  int64 // NotYet if it waits, or was cancelled while it did
	End    int64 // NotYet if it waits or runs
	// Hidden makes the job one that a private site would not show. It only takes up cores.
	Hidden bool
}

// NotYet is the time of something that has not happened.
const NotYet = -1

// EventKind is something that happens to a job.
type EventKind uint8

// The kinds, in the order in which they are taken within one second. Submissions come first, so
// that a forecast knows nothing of the starts and ends of its own second.
const (
	Submit EventKind = iota
	End
	Start
	endAtOnce // of a job that ran for no time
)

// Event is something that happened to the job with an index in a History.
type Event struct {
	Kind EventKind
	Job  int
	At   time.Time
}

// Events returns what happened, in order. It leaves out jobs whose times contradict each other.
func (h History) Events() iter.Seq[Event] {
	changes := make([]change, 0, 3*len(h.Jobs))
	for i, p := range h.Jobs {
		if p.Submit < 0 || p.Start != NotYet && p.Start < p.Submit || p.End != NotYet && p.End < max(p.Submit, p.Start) {
			continue
		}
		changes = append(changes, change{p.Submit, Submit, i})
		if p.Start != NotYet {
			changes = append(changes, change{p.Start, Start, i})
		}
		if p.End != NotYet && p.End == p.Start {
			changes = append(changes, change{p.End, endAtOnce, i})
		} else if p.End != NotYet {
			changes = append(changes, change{p.End, End, i})
		}
	}
	slices.SortFunc(changes, change.compare)
	return func(yield func(Event) bool) {
		for _, c := range changes {
			if c.kind == endAtOnce {
				c.kind = End
			}
			if !yield(Event{Kind: c.kind, Job: c.index, At: time.Unix(c.at, 0)}) {
				return
			}
		}
	}
}

// Replay returns a new site, and a sequence that plays a history to it. The sequence yields each
// submission just before the site hears of it, which is the moment to forecast it.
func Replay(h History, o Options) (*Site, iter.Seq[Event]) {
	o.Shared = h.Shared
	s := NewSite(o)
	if h.Shared && len(h.Jobs) > 0 {
		s.Measured(time.Unix(0, 0), []Capacity{{Cores: h.Cores, Free: h.Cores}})
	}
	return s, func(yield func(Event) bool) {
		for e := range h.Events() {
			switch p, key := &h.Jobs[e.Job], Key(e.Job); {
			case p.Hidden && e.Kind == Start:
				s.queue(p.Queue).machine.Hidden += int64(p.Cores)
			case p.Hidden && e.Kind == End && p.Start != NotYet:
				s.queue(p.Queue).machine.Hidden -= int64(p.Cores)
			case p.Hidden:
			case e.Kind == Start:
				s.Started(e.At, key)
			case e.Kind == End:
				s.Left(e.At, key)
			case !yield(e):
				return
			default:
				s.Submitted(e.At, key, p.Request)
			}
		}
	}
}

// Learn trains the site on a history, and returns how many jobs of it made sense. The history's
// waits replace those that the site had seen, so learning one twice does not count it twice. The
// live jobs and the capacities stay as they are. It takes up to a few seconds for 100,000 jobs.
func (s *Site) Learn(h History) (jobs int) {
	past, submissions := Replay(h, Options{Seed: uint64(s.Random), Weights: &Weights{net: s.Net}})
	for range submissions {
		jobs++
	}
	if jobs == 0 {
		return 0
	}
	for _, j := range past.sortedJobs(everyJob) {
		if j.Phase != running {
			past.close(j.Lesson, past.clock, withdrawn)
		}
		past.remove(j)
	}

	old := *s
	*s = *past
	s.shared, s.clock, s.listedAt, s.listings, s.claims = old.shared, old.clock, old.listedAt, old.listings, nil
	s.queues, s.byName = nil, map[string]*queue{}
	for _, q := range past.queues {
		mine := s.queue(q.name)
		mine.memory, mine.machine.memory = q.memory, q.machine.memory
	}
	for _, q := range old.queues {
		s.queue(q.name).machine.capacity = q.machine.capacity
	}
	for _, j := range old.sortedJobs(everyJob) {
		j.Queue, j.Lesson = uint16(s.queue(old.queues[j.Queue].name).index), 0
		again := s.link(j.jobFacts)
		again.followed = j.followed
		s.add(&again)
	}
	return jobs
}
