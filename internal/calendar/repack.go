package calendar

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/berth/berth/internal/model"
)

// Packing is NP-hard, and a site must answer at once, so a repack tries only so much.
const (
	maxStarts = 16  // for the new booking
	maxMoves  = 256 // of the others, over all those starts
)

// Repack is Book, but if the terms do not fit it tries to move other bookings out of their way, inside their
// own windows. It returns those with their new starts. It may refuse terms that a longer search would
// have found room for. A refusal changes nothing.
func (c *Calendar) Repack(id int64, t model.Terms, place Placement) (start time.Time, moved []Booking, ok bool) {
	start, ok = c.enter(id, t, func(t model.Terms) (time.Time, bool) {
		if start, ok := c.free.find(t, place); ok {
			return start, true
		}
		r := repacking{free: &c.free, place: place, movable: c.movable(t)}
		for _, start := range c.free.nearMisses(t, place) {
			if moved = r.clear(Booking{id, t, start}); moved != nil {
				return start, true
			}
		}
		return time.Time{}, false
	})
	for _, b := range moved {
		c.bookings[c.index[b.ID]] = b
	}
	return start, moved, ok
}

// movable returns the bookings that may move and may be in the way of the terms, widest first, since
// fewer of those need to.
func (c *Calendar) movable(t model.Terms) (found []Booking) {
	finish := t.Finish()
	for _, b := range c.bookings {
		if b.Start.Before(finish) && b.Window.Earliest.Before(b.Window.Latest) && b.End().After(t.Window.Earliest) {
			found = append(found, b)
		}
	}
	slices.SortFunc(found, func(a, b Booking) int { return cmp.Or(cmp.Compare(b.Cores, a.Cores), cmp.Compare(a.ID, b.ID)) })
	return found
}

// nearMisses returns the starts at which the terms lack the fewest cores, in the order in which to try them.
func (p *profile) nearMisses(t model.Terms, place Placement) []time.Time {
	var steps []model.Step
	p.openings(t, math.MinInt, func(start time.Time, free int) int {
		steps = append(steps, model.Step{From: start, Free: free})
		return math.MinInt
	})
	if last := t.Window.Latest; !steps[len(steps)-1].From.Equal(last) {
		steps = append(steps, model.Step{From: last, Free: p.Least(last, t.Length)})
	}
	slices.SortFunc(steps, func(a, b model.Step) int { return cmp.Or(cmp.Compare(b.Free, a.Free), a.From.Compare(b.From)) })
	starts := make([]time.Time, min(len(steps), maxStarts))
	for i := range starts {
		starts[i] = steps[i].From
	}
	if place == Earliest {
		slices.SortFunc(starts, time.Time.Compare)
	}
	return starts
}

// repacking is one search for room.
type repacking struct {
	free    *profile
	place   Placement
	movable []Booking
	tried   int
}

// clear makes room for a booking in the profile, and returns the bookings that it moved. If it can't, it
// leaves the profile as it was and returns nil.
func (r *repacking) clear(b Booking) []Booking {
	// With the newcomer in place, wherever another one fits is out of its way.
	r.free.take(b)
	defer r.free.give(b)
	var before, after []Booking
	for _, old := range r.movable {
		if r.tried == maxMoves {
			break
		}
		if !r.clash(b, old) {
			continue
		}
		r.tried++
		r.free.give(old)
		start, ok := r.free.find(old.Terms, r.place)
		if !ok {
			r.free.take(old)
			continue
		}
		moved := Booking{old.ID, old.Terms, start}
		r.free.take(moved)
		before, after = append(before, old), append(after, moved)
		if r.free.Least(b.Start, b.Length) >= 0 {
			return after
		}
	}
	for i := range after {
		r.free.give(after[i])
		r.free.take(before[i])
	}
	return nil
}

// clash reports whether the machine is overbooked at some time when both bookings hold cores.
func (r *repacking) clash(a, b Booking) bool {
	from, until := a.Start, a.End()
	if b.Start.After(from) {
		from = b.Start
	}
	if end := b.End(); end.Before(until) {
		until = end
	}
	return from.Before(until) && r.free.Least(from, until.Sub(from)) < 0
}
