package model

import (
	"fmt"
	"time"
)

// Window is when a request may start. "As soon as possible" is the zero window, "at ten" one with no
// slack, and "by six" one whose latest start leaves just the time that the request asks for.
type Window struct {
	Earliest time.Time `json:"earliest,omitzero"` // zero for now
	Latest   time.Time `json:"latest,omitzero"`   // zero for any time
}

// Timed reports whether the window can be missed.
func (w Window) Timed() bool { return !w.Latest.IsZero() }

// Fixed reports whether the window is one instant.
func (w Window) Fixed() bool { return w.Timed() && w.Earliest.Equal(w.Latest) }

// Shift returns the window so much later.
func (w Window) Shift(d time.Duration) Window {
	for _, t := range []*time.Time{&w.Earliest, &w.Latest} {
		if !t.IsZero() {
			*t = t.Add(d)
		}
	}
	return w
}

// Lateness is how long after its latest start a pilot that was ready in time may still claim a grant.
const Lateness = 30 * time.Second

// Recurrence repeats a timed request.
type Recurrence struct {
	Every time.Duration `json:"every_ns"`
	// Whole days keep to the clocks of this zone, whatever daylight saving does to them.
	Zone string `json:"zone"`
	// First is the time that the first occurrence's user named: its earliest start, or with Finish, its finish.
	First  time.Time `json:"first"`
	Finish bool      `json:"finish,omitzero"`
}

// MinEvery is the shortest period of a recurrence.
const MinEvery = time.Minute

// After returns the named time of the first occurrence that is later than t. A time that the clocks
// skip is taken an hour later, and one that they show twice is taken once.
func (r *Recurrence) After(t time.Time) (time.Time, error) {
	zone, err := time.LoadLocation(r.Zone)
	if err != nil {
		return time.Time{}, fmt.Errorf("the time zone %q is not known on this machine", r.Zone)
	}
	first := r.First.In(zone)
	for n := max(t.Sub(first)/r.Every, 0); ; n++ {
		at := first.Add(n * r.Every)
		if r.Every%Day == 0 {
			at = first.AddDate(0, 0, int(n*r.Every/Day))
			if at.Hour() == (first.Hour()+23)%24 { // time.Date may settle a skipped time backwards
				at = at.Add(time.Hour)
			}
		}
		if at.After(t) {
			return at, nil
		}
	}
}
