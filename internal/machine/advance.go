package machine

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/berth/berth/internal/calendar"
	"github.com/berth/berth/internal/model"
)

// How long a ticket that waits may go without looking at the schedule.
const (
	napPerCore = 20 * time.Millisecond // that must be freed before its turn
	napInLine  = time.Second
	napAhead   = 20 * time.Second // of its time. A timer stands still while the machine sleeps, so not for ever
)

const inLine = "waiting for cores"

// advance starts all that may start now, and tells the others why they wait.
func (s *schedule) advance() {
	var bookings, line []*ticket
	for _, t := range s.Tickets {
		switch {
		case t.Started:
		case t.booked():
			bookings = append(bookings, t)
		default:
			line = append(line, t)
		}
	}
	byStart := func(x, y *ticket) int { return x.Start.Compare(y.Start) }
	s.expectShortage(bookings)
	slices.SortStableFunc(bookings, byStart)
	slices.SortStableFunc(line, byStart)
	c := s.calendar()
	for _, t := range bookings {
		s.advanceBooking(c, t)
	}
	s.advanceLine(c, line)
}

// expectShortage works out how many cores each waiting booking will lack. Those that were signed first
// are served first.
func (s *schedule) expectShortage(bookings []*ticket) {
	c := calendar.New(s.Size)
	for _, t := range s.Tickets {
		if t.Started && !t.endless() && s.now.Sub(t.Start.Add(t.Length)) > overdue {
			c.Put(s.entry(t))
		} else if t.Started && !t.endless() {
			c.Put(pinned(t.Number, t.given(), t.Start, t.Length))
		}
	}
	endless := s.count((*ticket).endless)
	for _, t := range bookings {
		free := c.Least(t.Start, t.Length)
		if t.Start.Sub(s.now) <= endlessNotice {
			free -= endless
		}
		if t.Short = t.Cores - min(max(free, 0), t.Cores); t.Short < t.Cores {
			c.Put(pinned(t.Number, t.Cores-t.Short, t.Start, t.Length))
		}
	}
}

func (s *schedule) advanceBooking(c *calendar.Calendar, t *ticket) {
	opens := t.Window.Earliest.Sub(s.now)
	if t.Window.Fixed() {
		opens -= lead
	}
	switch due := t.Start.Sub(s.now); {
	case t.tentative():
		t.reason, t.nap = "held until the agreement is committed", min(max(opens, 5*napPerCore), t.Expires.Sub(s.now), napAhead)
	case opens > 0:
		t.reason, t.nap = "booked, and waiting for its time", min(opens, napAhead)
	case t.Window.Fixed():
		t.Started = true
	case s.roomNow(c, t):
		t.Started, t.Start, t.Short = true, s.now, 0
	case due > 0:
		t.reason, t.nap = "booked, and waiting for cores", min(due, napInLine/4)
	case s.idle() >= t.Cores, due <= -patience:
		t.Started = true // it keeps its place in the calendar, so that one late start does not move all others
	default:
		t.reason, t.nap = "booked, and waiting for a job to end", napPerCore
	}
	c.Put(s.entry(t))
}

// roomNow reports whether a booking could have its cores from now on. It takes it out of the calendar.
func (s *schedule) roomNow(c *calendar.Calendar, t *ticket) bool {
	c.Remove(int64(t.Number))
	return c.Least(s.now, t.Length) >= t.Cores
}

// advanceLine starts the jobs that have no booking, in order. One that a coming booking holds up is
// pencilled in after it, and those behind it may use the time until then.
func (s *schedule) advanceLine(c *calendar.Calendar, line []*ticket) {
	coming := calendar.New(s.Size)
	for _, t := range s.Tickets {
		if t.booked() && (!t.Started || t.Start.After(s.now)) {
			coming.Put(s.entry(t))
		}
	}
	excess := 0 // the cores that must be freed for the line to move up to here
	for _, t := range line {
		cores, length := min(t.Cores, s.Size), cmp.Or(t.Length, endlessRoom)
		switch {
		case t.Start.After(s.now):
			t.reason, t.nap = "waiting for its time", min(t.Start.Sub(s.now), napAhead)
		case excess > 0:
			excess += cores
			t.reason, t.nap = inLine, min(time.Duration(excess)*napPerCore, napInLine)
		case c.Least(s.now, length) >= cores:
			t.Started, t.Start, t.Cores = true, s.now, cores
			c.Put(pinned(t.Number, cores, s.now, cmp.Or(t.Length, horizon)))
		case coming.Least(s.now, length) < cores || s.idle() >= cores:
			t.reason, t.nap = s.behindBooking(c, t, cores), napInLine
			whenever := model.Window{Earliest: s.now, Latest: s.now.Add(horizon)}
			c.Book(int64(t.Number), model.Terms{Cores: cores, Length: length, Window: whenever}, calendar.Earliest)
		default:
			excess = cores - s.idle()
			t.reason, t.nap = inLine, min(time.Duration(excess)*napPerCore, napInLine)
		}
	}
}

// behindBooking says why a job waits that would run into a booking, and what would fit before that.
func (s *schedule) behindBooking(c *calendar.Calendar, t *ticket, cores int) string {
	why := "waiting for cores: it would run into a booking"
	if t.Length == 0 {
		why = "waiting for cores: with no time limit, it needs an hour that is free of bookings"
	}
	steps := c.Capacity().Steps
	i := slices.IndexFunc(steps, func(step model.Step) bool { return step.From.After(s.now) && step.Free < cores })
	if i < 0 || c.Least(s.now, time.Minute) < cores {
		return why
	}
	return fmt.Sprintf("%s; with a --time of %s or less it would start now", why, model.FormatDuration(steps[i].From.Sub(s.now).Truncate(time.Minute)))
}
