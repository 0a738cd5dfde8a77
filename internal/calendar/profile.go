package calendar

import (
	"slices"
	"sort"
	"time"

	"github.com/berth/berth/internal/model"
)

// profile is a capacity that changes in place. No two steps in a row are equal, and the first, which is
// never changed, is the whole machine from the zero time.
type profile struct{ model.Capacity }

func newProfile(cores int) profile {
	return profile{model.Capacity{Cores: cores, Steps: []model.Step{{Free: cores}}}}
}

func (p *profile) take(b Booking) { p.add(b, -b.Cores) }
func (p *profile) give(b Booking) { p.add(b, b.Cores) }

func (p *profile) add(b Booking, cores int) {
	if b.Length <= 0 {
		return
	}
	from, until := p.cut(b.Start), p.cut(b.End())
	for i := from; i < until; i++ {
		p.Steps[i].Free += cores
	}
	p.join(until)
	p.join(from)
}

// after returns the index of the first step that begins after t, which is never the first of all.
func (p *profile) after(t time.Time) int {
	return 1 + sort.Search(len(p.Steps)-1, func(i int) bool { return p.Steps[i+1].From.After(t) })
}

// cut returns the index of the step that begins at t, making it if need be.
func (p *profile) cut(t time.Time) int {
	i := p.after(t)
	if i > 1 && p.Steps[i-1].From.Equal(t) {
		return i - 1
	}
	p.Steps = slices.Insert(p.Steps, i, model.Step{From: t, Free: p.Steps[i-1].Free})
	return i
}

// join drops a step that changes nothing.
func (p *profile) join(i int) {
	if p.Steps[i].Free == p.Steps[i-1].Free {
		p.Steps = slices.Delete(p.Steps, i, i+1)
	}
}

// find returns where the terms fit.
func (p *profile) find(t model.Terms, place Placement) (start time.Time, ok bool) {
	if place == Earliest {
		return p.Earliest(t)
	}
	p.openings(t, t.Cores, func(at time.Time, free int) int {
		start, ok = at, true
		return free + 1
	})
	return start, ok
}

// openings visits, in one pass, the starts at which the terms could have more room than just before, with
// the cores that are free throughout. It skips those with fewer than the least, which each visit sets anew.
func (p *profile) openings(t model.Terms, least int, visit func(start time.Time, free int) (least int)) {
	steps := p.Steps[p.after(t.Window.Earliest)-1:]
	var lows []int // the steps in view that no later one is as low as, lowest first
	for i, next, starts := 0, 0, p.after(t.Window.Latest)-(len(p.Steps)-len(steps)); i < starts; i++ {
		if steps[i].Free < least || i > 0 && steps[i].Free < steps[i-1].Free {
			continue
		}
		start := steps[i].From
		if i == 0 {
			start = t.Window.Earliest
		}
		if next <= i {
			lows, next = append(lows[:0], i), i+1
		}
		for end := start.Add(t.Length); next < len(steps) && steps[next].From.Before(end); next++ {
			for len(lows) > 0 && steps[lows[len(lows)-1]].Free >= steps[next].Free {
				lows = lows[:len(lows)-1]
			}
			lows = append(lows, next)
		}
		for lows[0] < i {
			lows = lows[1:]
		}
		if free := steps[lows[0]].Free; free >= least {
			least = visit(start, free)
		}
	}
}
