package machine

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/berth/berth/internal/calendar"
	"github.com/berth/berth/internal/model"
)

const (
	// lead is how long before its time a fixed booking's pilot is started, so as to be ready by then.
	lead = 5 * time.Second
	// patience is how long a booking with slack waits, past its start, for a job that is just ending.
	patience = 15 * time.Second
	// overdue is how far past its limit a job is no longer taken to be just ending.
	overdue = time.Minute
	// endlessRoom is how long the cores must be free of bookings for a job with no limit to start.
	endlessRoom = time.Hour
	// endlessNotice is how long before a booking such a job is expected to outstay.
	endlessNotice = 10 * time.Minute
	// horizon is as far ahead as room is looked for.
	horizon = 10 * 365 * 24 * time.Hour
)

// ticket is a submission.
type ticket struct {
	Number int           `json:"number"`
	Tag    string        `json:"tag"`
	Cores  int           `json:"cores"`
	Length time.Duration `json:"length_ns,omitzero"` // 0 for no limit
	Window model.Window  `json:"window,omitzero"`    // of a booking
	// Start is when its length counts from. For a job that waits in line, it is when it joins the line.
	Start   time.Time `json:"start"`
	Started bool      `json:"started,omitzero"`
	Expires time.Time `json:"expires,omitzero"` // of a booking that is tentative
	Short   int       `json:"short,omitzero"`   // the cores that a booking lacks, or is expected to
	// Stray is set when nothing is known of it but its own file. It counts as running with no limit.
	Stray bool `json:"stray,omitzero"`

	// Of one that waits: why, and how soon that is worth looking at again.
	reason string
	nap    time.Duration
}

func (t *ticket) booked() bool { return t.Window.Timed() }

func (t *ticket) tentative() bool { return !t.Expires.IsZero() }

func (t *ticket) lapsed(now time.Time) bool { return t.tentative() && !now.Before(t.Expires) }

func (t *ticket) endless() bool { return t.Started && t.Length == 0 }

// given returns the cores that its pilot gets. A pilot can't do without one.
func (t *ticket) given() int { return max(t.Cores-t.Short, 1) }

// schedule is the machine's tickets at one moment, in the order of their numbers. Its methods are pure.
type schedule struct {
	Size    int       `json:"cores"`
	Tickets []*ticket `json:"tickets"`
	now     time.Time
}

func pinned(number, cores int, start time.Time, length time.Duration) calendar.Booking {
	terms := model.Terms{Cores: cores, Length: length, Window: model.Window{Earliest: start, Latest: start}}
	return calendar.Booking{ID: int64(number), Terms: terms, Start: start}
}

// entry returns a ticket as the calendar has it. One that is past its limit is expected to go on for as
// long again as it has overrun.
func (s *schedule) entry(t *ticket) calendar.Booking {
	b := pinned(t.Number, t.Cores, t.Start, t.Length)
	if over := s.now.Sub(b.End()); t.Started && over >= 0 {
		b.Length += over + max(over, time.Second)
	}
	if t.Started {
		b.Cores = t.given()
	} else if !t.Start.Before(s.now) {
		b.Window = s.remaining(t.Window)
	}
	return b
}

// remaining returns what is left of a window, or its last instant.
func (s *schedule) remaining(w model.Window) model.Window {
	if s.now.After(w.Latest) {
		w.Earliest = w.Latest
	} else if s.now.After(w.Earliest) {
		w.Earliest = s.now
	}
	return w
}

// count returns the cores of the tickets that have started and are of some kind.
func (s *schedule) count(kind func(*ticket) bool) (cores int) {
	for _, t := range s.Tickets {
		if t.Started && kind(t) {
			cores += t.given()
		}
	}
	return cores
}

// idle returns how many cores nothing runs on.
func (s *schedule) idle() int {
	return s.Size - s.count(func(t *ticket) bool { return !t.booked() || !t.Start.After(s.now) })
}

// calendar returns the bookings and the running jobs, on the cores that no endless job has.
func (s *schedule) calendar() *calendar.Calendar {
	c := calendar.New(max(s.Size-s.count((*ticket).endless), 0))
	for _, t := range s.Tickets {
		if t.booked() || t.Started && !t.endless() {
			c.Put(s.entry(t))
		}
	}
	return c
}

// capacity returns what is free from now on.
func (s *schedule) capacity() model.Capacity {
	free := s.calendar().Capacity()
	steps := free.Steps
	free.Cores, free.Endless, free.Steps = s.Size, min(s.count((*ticket).endless), s.Size), nil
	for _, step := range steps {
		if step.Free = max(step.Free, 0); !step.From.After(s.now) {
			free.Steps = []model.Step{{From: s.now, Free: step.Free}}
		} else {
			free.Steps = append(free.Steps, step)
		}
	}
	return free
}

// admit adds a job, as yet with no number, unless it has terms that there is no room for.
func (s *schedule) admit(job Job) (*ticket, error) {
	t := &ticket{Tag: job.Tag, Cores: cmp.Or(job.Cores, s.Size), Length: job.Limit, Start: s.now}
	if terms := job.Terms; terms != nil {
		t.Cores, t.Length, t.Window = terms.Cores, terms.Length, terms.Window
		if s.now.After(t.Window.Latest.Add(model.Lateness)) {
			return nil, model.Faultf(model.FaultBusy, "the latest start has passed")
		}
		if !s.book(t) {
			return nil, model.Faultf(model.FaultBusy, "%s", s.noRoom(*terms))
		}
		if job.Hold > 0 {
			t.Expires = s.now.Add(job.Hold)
		}
	} else if job.Begin.After(s.now) {
		t.Start = job.Begin
	}
	s.Tickets = append(s.Tickets, t)
	return t, nil
}

// book gives a booking the earliest start that there is room for, if need be by moving others.
func (s *schedule) book(t *ticket) bool {
	terms := model.Terms{Cores: t.Cores, Length: t.Length, Window: s.remaining(t.Window)}
	start, moved, ok := s.calendar().Repack(int64(t.Number), terms, calendar.Earliest)
	if !ok {
		return false
	}
	t.Start = start
	for _, b := range moved {
		s.find(int(b.ID)).Start = b.Start
	}
	return true
}

func (s *schedule) find(number int) *ticket {
	if i := slices.IndexFunc(s.Tickets, func(t *ticket) bool { return t.Number == number }); i >= 0 {
		return s.Tickets[i]
	}
	return nil
}

// noRoom says why terms were rejected.
func (s *schedule) noRoom(terms model.Terms) string {
	free, cores, latest := s.capacity(), model.Count(terms.Cores, "core"), terms.Window.Latest
	terms.Window = model.Window{Earliest: latest, Latest: latest.Add(horizon)}
	next, ok := free.Earliest(terms)
	switch {
	case terms.Cores <= 0 || terms.Length <= 0:
		return "it signs only for a stated number of cores and a stated time; give --time"
	case terms.Cores > s.Size:
		return fmt.Sprintf("it was asked for %s, and has %d", cores, s.Size)
	case !ok:
		return fmt.Sprintf("it was asked for %s, and jobs with no time limit hold %d of its %d", cores, free.Endless, s.Size)
	}
	return fmt.Sprintf("its calendar has no room for %s for %s by then; the first room is %s later",
		cores, model.FormatDuration(terms.Length), model.FormatDuration(max(next.Sub(latest).Round(time.Second), time.Second)))
}

// commit makes the booking with a tag firm, and reports whether there is one.
func (s *schedule) commit(tag string) bool {
	i := slices.IndexFunc(s.Tickets, func(t *ticket) bool { return t.Tag == tag })
	if i < 0 {
		return false
	}
	t := s.Tickets[i]
	if t.tentative() && t.Start.Before(s.now) {
		s.book(t) // its start went by while it was held; with no room for a later one, it keeps that
	}
	t.Expires = time.Time{}
	s.advance()
	return true
}
