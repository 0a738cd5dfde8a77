package report

import (
	"math"

	"github.com/berth/berth/internal/model"
)

const (
	hour = 3600
	day  = 24 * hour

	maxPoints = 240 // of a timeline
)

// Usage is how busy one site was. Utilisation is the share of its cores that ran jobs.
type Usage struct {
	Name        string    `json:"name"`
	Jobs        int       `json:"jobs"` // that ran there
	Utilisation *float64  `json:"utilisation"`
	Timeline    []float64 `json:"timeline"` // the utilisation in each step; the last may be short
}

func (r *Result) sumUpSites(sites []Site, outcomes []Outcome) {
	var arrivals int64
	for i := range outcomes {
		o := &outcomes[i]
		if arrivals = max(arrivals, o.Submit); o.Started() {
			r.Span = max(r.Span, o.Start+o.run())
		}
	}
	// Arrivals are the same under every policy, so their timelines are equally smooth, and comparable,
	// unless one takes far longer to drain.
	r.Step = max(roundStep(arrivals, maxPoints/2), roundStep(r.Span, maxPoints))

	meters := make([]meter, len(sites))
	r.Sites, r.Went = make([]Usage, len(sites)), make([][]int, len(sites))
	for i := range sites {
		meters[i], r.Went[i] = newMeter(r.Span, r.Step), make([]int, len(sites))
	}
	for i := range outcomes {
		if o := &outcomes[i]; o.Started() {
			r.Went[o.Home][o.Site]++
			r.Sites[o.Site].Jobs++
			meters[o.Site].change(o.Start, int64(o.Cores))
			meters[o.Site].change(o.Start+o.run(), -int64(o.Cores))
		}
	}

	var used, capacity int64
	for i, site := range sites {
		u, cores := &r.Sites[i], int64(site.Cores)
		var busy int64
		u.Timeline, busy = meters[i].read(cores)
		u.Name, u.Utilisation = site.Name, ratio(busy, cores*r.Span)
		used, capacity = used+busy, capacity+cores*r.Span
	}
	r.Utilisation = ratio(used, capacity)
}

// roundStep returns the least round time that cuts span into at most n parts.
func roundStep(span, n int64) int64 {
	for _, step := range []int64{1, 5, 15, 60, 300, 900, 1800, hour, 2 * hour, 3 * hour, 6 * hour, 12 * hour} {
		if step*n >= span {
			return step
		}
	}
	for days := int64(day); ; days *= 10 {
		for _, times := range []int64{1, 2, 5} {
			if times*days*n >= span {
				return times * days
			}
		}
	}
}

// A meter adds up core-seconds step by step, at the same cost for a long job as for a short one.
type meter struct {
	span, step int64
	cores      []int64 // how the busy cores change within each step
	seconds    []int64 // what those changes come to by the end of their step
}

func newMeter(span, step int64) meter {
	n := span/step + 1
	return meter{span: span, step: step, cores: make([]int64, n), seconds: make([]int64, n)}
}

func (m *meter) change(at, cores int64) {
	i := at / m.step
	m.cores[i] += cores
	m.seconds[i] += cores * (min((i+1)*m.step, m.span) - at)
}

// read returns the share of so many cores that was busy in each step, and the core-seconds in all.
func (m *meter) read(cores int64) (shares []float64, total int64) {
	shares = make([]float64, model.CeilDiv(m.span, m.step))
	var busy int64
	for i := range shares {
		length := min(m.step, m.span-int64(i)*m.step)
		used := busy*length + m.seconds[i]
		shares[i] = math.Round(1e4*float64(used)/float64(max(cores*length, 1))) / 1e4
		busy, total = busy+m.cores[i], total+used
	}
	return shares, total
}
