// Package calendar keeps a machine's bookings over time. It has no I/O and no clock: a caller that
// does not want bookings in the past moves the earliest start of their windows up to the present.
package calendar

import (
	"cmp"
	"slices"
	"time"

	"github.com/berth/berth/internal/model"
)

// Booking is terms with a start. One that has begun, or may not move, has a window of that one instant.
type Booking struct {
	ID int64
	model.Terms
	Start time.Time
}

// End returns when the booking gives its cores back.
func (b Booking) End() time.Time { return b.Start.Add(b.Length) }

// Placement says which of the starts that fit a booking gets.
type Placement int

// The placements.
const (
	Earliest Placement = iota
	Roomiest           // the first of those that leave the most cores free throughout
)

// Calendar is the bookings of one machine. It is not safe for concurrent use.
type Calendar struct {
	free     profile
	bookings []Booking     // in no order
	index    map[int64]int // of each in bookings
}

// New returns the empty calendar of a machine.
func New(cores int) *Calendar { return &Calendar{free: newProfile(cores), index: map[int64]int{}} }

// Put enters a booking at its start, even if that overbooks the machine. It replaces any with its ID.
func (c *Calendar) Put(b Booking) {
	c.Remove(b.ID)
	b.Start, b.Terms = b.Start.Round(0), byWallClock(b.Terms)
	c.index[b.ID], c.bookings = len(c.bookings), append(c.bookings, b)
	c.free.take(b)
}

// byWallClock drops monotonic readings: times with them and without have no one order.
func byWallClock(t model.Terms) model.Terms {
	t.Window = model.Window{Earliest: t.Window.Earliest.Round(0), Latest: t.Window.Latest.Round(0)}
	return t
}

// Book accepts terms that fit with nothing moved. If the ID is booked already, they replace that booking.
// A refusal changes nothing.
func (c *Calendar) Book(id int64, t model.Terms, place Placement) (start time.Time, ok bool) {
	return c.enter(id, t, func(t model.Terms) (time.Time, bool) { return c.free.find(t, place) })
}

// enter books the terms at the start that find gives, which does not see an earlier booking with that ID.
func (c *Calendar) enter(id int64, t model.Terms, find func(model.Terms) (time.Time, bool)) (start time.Time, ok bool) {
	t = byWallClock(t)
	if t.Cores <= 0 || t.Cores > c.free.Cores || t.Length <= 0 || t.Window.Latest.Before(t.Window.Earliest) {
		return time.Time{}, false
	}
	old, had := c.Get(id)
	c.Remove(id)
	if start, ok = find(t); ok {
		c.Put(Booking{id, t, start})
	} else if had {
		c.Put(old)
	}
	return start, ok
}

// Move gives a booking another start, if that is inside its window and there is room.
func (c *Calendar) Move(id int64, start time.Time) bool {
	b, ok := c.Get(id)
	if start = start.Round(0); !ok || start.Before(b.Window.Earliest) || start.After(b.Window.Latest) {
		return false
	}
	_, ok = c.enter(id, b.Terms, func(t model.Terms) (time.Time, bool) { return start, c.Least(start, t.Length) >= t.Cores })
	return ok
}

// Remove takes a booking out, if it is there.
func (c *Calendar) Remove(id int64) {
	i, ok := c.index[id]
	if !ok {
		return
	}
	c.free.give(c.bookings[i])
	last := len(c.bookings) - 1
	c.bookings[i], c.index[c.bookings[last].ID] = c.bookings[last], i
	c.bookings = c.bookings[:last]
	delete(c.index, id)
}

// Get returns a booking.
func (c *Calendar) Get(id int64) (Booking, bool) {
	i, ok := c.index[id]
	if !ok {
		return Booking{}, false
	}
	return c.bookings[i], true
}

// Bookings returns a copy of the bookings, by start and then by ID.
func (c *Calendar) Bookings() []Booking {
	return slices.SortedFunc(slices.Values(c.bookings), func(a, b Booking) int {
		return cmp.Or(a.Start.Compare(b.Start), cmp.Compare(a.ID, b.ID))
	})
}

// Least returns how many cores are free throughout a time. It is below 0 where the machine is overbooked.
func (c *Calendar) Least(from time.Time, length time.Duration) int {
	return c.free.Least(from.Round(0), length)
}

// Capacity returns a copy of what is free over time. Its first step is from the zero time, and where
// the machine is overbooked, less than nothing is free.
func (c *Calendar) Capacity() model.Capacity {
	movable := slices.ContainsFunc(c.bookings, func(b Booking) bool { return !b.Window.Fixed() })
	return model.Capacity{Cores: c.free.Cores, Steps: slices.Clone(c.free.Steps), Movable: movable}
}
