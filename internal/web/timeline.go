package web

import (
	"cmp"
	"slices"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/model"
)

// timeline shows bids against time. The bids of one job or slot lie together, so that their race can be seen.
type timeline struct {
	Races []race
	Ticks []tick
	Now   string // its position; empty if it is off the chart

	from, to time.Time
}

type race struct {
	ID, Link, Name, State string
	Lanes                 []lane
}

// lane is one bid.
type lane struct {
	Where, Outcome string
	Won            bool
	Bars           []bar
}

// bar is one phase of a bid: queued, idle, running, lost (queued in vain) or booked (yet to come).
type bar struct {
	Phase, X, Width, Title string

	from, to time.Time
}

type tick struct{ X, Label string }

// maxLanes is how many of its latest bids a race shows, beside others and by itself.
const maxLanes, maxOwnLanes = 6, 40

func (v *visit) jobRace(j client.Job, most int) race {
	return race{j.ID, "/jobs/" + j.ID, j.Name, string(j.State), v.lanes(j.Bids, most)}
}

func (v *visit) slotRace(s client.Slot, most int) race {
	r := race{s.ID, "/slots/" + s.ID, model.Count(s.Cores, "core"), string(s.State), v.lanes(s.Bids, most)}
	if s.Name != nil {
		r.Name = *s.Name
	}
	if start := cmp.Or(s.Start, s.LatestStart); start != nil && s.TimeS != nil && !s.State.Final() {
		booked := bar{Phase: "booked", from: later(*start, v.Now), to: start.Add(time.Duration(*s.TimeS * float64(time.Second)))}
		if i := slices.IndexFunc(r.Lanes, func(l lane) bool { return l.Outcome == "ready" || l.Outcome == "running" || l.Outcome == "signed" }); i >= 0 {
			r.Lanes[i].Bars = append(r.Lanes[i].Bars, booked)
		} else {
			r.Lanes = append(r.Lanes, lane{Where: "planned", Bars: []bar{booked}})
		}
	}
	return r
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func (v *visit) lanes(bids []client.Bid, most int) (lanes []lane) {
	raced := slices.ContainsFunc(bids, func(b client.Bid) bool { return b.StartedAt != nil })
	for _, b := range bids[max(len(bids)-most, 0):] {
		l, end := lane{Where: model.Where(b.Site, b.Queue), Outcome: b.State, Won: b.StartedAt != nil}, cmp.Or(b.EndedAt, &v.Now)
		if b.Queue == "default" {
			l.Where = b.Site
		}
		waiting := "queued"
		switch {
		case b.EndedAt != nil && !l.Won:
			if waiting = "lost"; raced && b.State == "cancelled" {
				l.Outcome = "lost the race"
			}
		case b.SignedCores > 0 && b.State == "queued":
			l.Outcome = "signed"
		}
		add := func(phase string, from, to *time.Time) {
			if from != nil {
				l.Bars = append(l.Bars, bar{Phase: phase, from: *from, to: later(*from, *to)})
			}
		}
		add(waiting, &b.CreatedAt, cmp.Or(b.UpAt, end))
		add("idle", b.UpAt, cmp.Or(b.StartedAt, end))
		add("running", b.StartedAt, end)
		lanes = append(lanes, l)
	}
	return lanes
}

// draw fits the races into one chart. What is booked may stretch it by no more than as much again, or the present
// would shrink to nothing.
func (v *visit) draw(races ...race) timeline {
	t := timeline{Races: slices.DeleteFunc(races, func(r race) bool { return len(r.Lanes) == 0 }), from: v.Now}
	var bars []*bar
	for _, r := range t.Races {
		for _, l := range r.Lanes {
			for i := range l.Bars {
				bars = append(bars, &l.Bars[i])
			}
		}
	}
	for _, b := range bars {
		if t.to = later(t.to, b.to); b.from.Before(t.from) {
			t.from = b.from
		}
	}
	if furthest := v.Now.Add(max(v.Now.Sub(t.from), time.Minute)); t.to.After(furthest) {
		t.to = furthest
	}
	t.to = t.from.Add(max(t.to.Sub(t.from), 2*time.Second) * 21 / 20)
	for _, b := range bars {
		b.X, b.Width = position(t.at(b.from)), position(max(min(t.at(b.to), 1)-t.at(b.from), 0.004))
		b.Title = b.Phase + " for " + span(b.to.Sub(b.from).Seconds()) + " from " + v.Clock(b.from)
	}
	if v.Now.Before(t.to) {
		t.Now = position(t.at(v.Now))
	}
	t.Ticks = t.ticks(v.Zone)
	return t
}

func (t *timeline) at(moment time.Time) float64 {
	return float64(moment.Sub(t.from)) / float64(t.to.Sub(t.from))
}

var steps = []time.Duration{
	time.Second, 2 * time.Second, 5 * time.Second, 10 * time.Second, 15 * time.Second, 30 * time.Second, time.Minute, 2 * time.Minute, 5 * time.Minute,
	15 * time.Minute, 30 * time.Minute, time.Hour, 3 * time.Hour, 6 * time.Hour, model.Day, 7 * model.Day, 30 * model.Day,
}

// ticks returns at most four, which a phone has room for.
func (t *timeline) ticks(zone *time.Location) (ticks []tick) {
	step, layout := t.to.Sub(t.from)/4, "15:04"
	if i := slices.IndexFunc(steps, func(d time.Duration) bool { return d >= step }); i >= 0 {
		step = steps[i]
	}
	if step < time.Minute {
		layout = time.TimeOnly
	} else if step >= model.Day {
		layout = "2 Jan"
	}
	_, offset := t.from.In(zone).Zone()
	shift := time.Duration(offset) * time.Second
	for at := t.from.Add(shift).Truncate(step).Add(step - shift); t.at(at) < 0.93; at = at.Add(step) {
		if t.at(at) > 0.07 {
			ticks = append(ticks, tick{position(t.at(at)), at.In(zone).Format(layout)})
		}
	}
	return ticks
}
