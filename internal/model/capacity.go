package model

import (
	"slices"
	"sort"
	"time"
)

// Capacity is what a signing site has free over time, as it publishes it. Its methods never change it.
type Capacity struct {
	Cores int
	// Steps are in order of time. The first also holds for all time before it, and the last for ever.
	Steps []Step
	// Endless is how many cores are held by jobs with no time limit, and so count as taken for ever.
	Endless int
	// Movable is set when some booking has slack, so that the site may accept what does not seem to fit.
	Movable bool
}

// Step is how many cores are free from a time on.
type Step struct {
	From time.Time
	Free int
}

// at returns the index of the step that holds at t.
func (c Capacity) at(t time.Time) int {
	return max(sort.Search(len(c.Steps), func(i int) bool { return c.Steps[i].From.After(t) })-1, 0)
}

// Least returns how many cores are free throughout a time.
func (c Capacity) Least(from time.Time, length time.Duration) int {
	if len(c.Steps) == 0 {
		return 0
	}
	i, until := c.at(from), from.Add(length)
	least := c.Steps[i].Free
	for i++; i < len(c.Steps) && c.Steps[i].From.Before(until); i++ {
		least = min(least, c.Steps[i].Free)
	}
	return least
}

// Mean returns how many cores are free on average during a time.
func (c Capacity) Mean(from, until time.Time) float64 {
	var sum float64
	for i, t := c.at(from), from; i < len(c.Steps) && t.Before(until); i++ {
		next := until
		if i+1 < len(c.Steps) && c.Steps[i+1].From.Before(until) {
			next = c.Steps[i+1].From
		}
		sum += float64(c.Steps[i].Free) * float64(next.Sub(t))
		t = next
	}
	return sum / float64(max(until.Sub(from), 1))
}

// Earliest returns the first start at which the terms fit, if there is one.
func (c Capacity) Earliest(t Terms) (start time.Time, ok bool) {
	start = t.Window.Earliest
	for i := c.at(start); i < len(c.Steps) && !start.After(t.Window.Latest); i++ {
		switch last := i+1 == len(c.Steps); {
		case c.Steps[i].Free >= t.Cores && (last || !c.Steps[i+1].From.Before(start.Add(t.Length))):
			return start, true
		case c.Steps[i].Free < t.Cores && !last:
			start = c.Steps[i+1].From
		}
	}
	return time.Time{}, false
}

// Less returns the capacity with so many cores taken for a time.
func (c Capacity) Less(cores int, from time.Time, length time.Duration) Capacity {
	if len(c.Steps) == 0 {
		return c
	}
	c.Steps = slices.Clone(c.Steps)
	if !from.After(c.Steps[0].From) {
		c.Steps[0].From = from.Add(-1) // it must go on holding for the time before
	}
	cut := func(t time.Time) int {
		i := c.at(t)
		if !c.Steps[i].From.Equal(t) {
			c.Steps, i = slices.Insert(c.Steps, i+1, Step{t, c.Steps[i].Free}), i+1
		}
		return i
	}
	for i, end := cut(from), cut(from.Add(length)); i < end; i++ {
		c.Steps[i].Free -= cores
	}
	return c
}
