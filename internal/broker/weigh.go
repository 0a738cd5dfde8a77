package broker

import (
	"cmp"
	"slices"
	"time"

	"github.com/berth/berth/internal/ledger"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/plan"
)

// queuePlan is what the best-effort queues offer a timed part. Its venues are the candidates, in their order.
type queuePlan struct {
	plan.Schedule
	venues []plan.Venue
	way    plan.Way
}

// planQueues plans a part's bids at the candidates, and passes over those that it can't pay for, or that
// are dearer than it needs.
func (b *Broker) planQueues(j *job, g *plan.Goal, live []plan.Prospect) (q queuePlan) {
	draw := func() {
		q.venues = b.venues(j)
		q.Schedule = b.planner.Schedule(b.timedPolicy(j.Spec), g, live, q.venues)
	}
	cheaper := func(x, y candidate) int { return cmp.Compare(x.cost(j.Spec), y.cost(j.Spec)) }
	if all := b.candidates; j.Spec.Prefer == model.Cheapest {
		slices.SortStableFunc(all, cheaper)
		for n := 1; n < len(all) && len(b.candidates) == len(all); n++ {
			if cheaper(all[n-1], all[n]) < 0 {
				b.candidates = all[:n]
				if draw(); q.Chance < g.Confidence {
					b.candidates = all
				}
			}
		}
		if enough := len(b.candidates); enough < len(all) {
			b.candidates = all
			tooDear := all[enough]
			b.passOver("it fits, but cheaper queues reach the odds", func(c *candidate) bool { return cheaper(*c, tooDear) >= 0 })
		}
	}
	for draw(); !b.bearsAll(j, g, q.Bids); draw() {
		worst := slices.MinFunc(q.Bids, func(x, y plan.Bid) int { return cmp.Compare(x.Chance, y.Chance) })
		verdict := b.candidates[worst.Venue].verdict
		b.passOver("it fits, but the budget or allowance does not stretch to another bid", func(c *candidate) bool { return c.verdict == verdict })
	}

	q.way.Chance = q.Chance
	for _, bid := range q.Bids {
		c := &b.candidates[bid.Venue]
		run := j.Spec.Run(c.site.Speed)
		q.way.Cost = max(q.way.Cost, c.site.meter(j.Spec, c.match.Target.Queue).For(run+q.Idle).Cost)
		start := g.Earliest
		if v := &q.venues[bid.Venue]; !g.Fixed() {
			start = later(start, bid.At.Add(v.Startup+v.Wait(0).Typical()))
		}
		if finish := start.Add(run); q.way.Finish.IsZero() || finish.Before(q.way.Finish) {
			q.way.Finish = finish
		}
	}
	return q
}

// bearsAll reports whether the part's budget and the sites' allowances can bear all of some bids at once,
// beside those that are out.
func (b *Broker) bearsAll(j *job, g *plan.Goal, bids []plan.Bid) bool {
	stakes := map[*account][]ledger.Stake{}
	for _, bid := range bids {
		c := &b.candidates[bid.Venue]
		for _, a := range b.accounts(j, c.site) {
			m := c.site.meter(j.Spec, c.match.Target.Queue)
			m.Most = cmp.Or(b.lengthAt(j, g, c, bid.At), m.Most)
			stakes[a] = append(stakes[a], stakeAt(c.site, j.ID, j.Spec, m))
		}
	}
	for a, more := range stakes {
		if !a.bears(more...) {
			return false
		}
	}
	return true
}

// lengthAt returns how long an allocation must be that joins its queue at a time, and lasts to the slot's
// end however soon it starts. It is zero if the job's own time will do.
func (b *Broker) lengthAt(j *job, g *plan.Goal, c *candidate, at time.Time) time.Duration {
	if early := g.Early(at); early > 0 {
		return min(j.Spec.At(c.site.Speed).Limit()+early, b.longest(j, c))
	}
	return 0
}

// longest returns the longest allocation that the queue allows, and the job can pay for.
func (b *Broker) longest(j *job, c *candidate) time.Duration {
	longest := cmp.Or(c.partition().MaxTime, model.MaxDuration)
	if len(b.accounts(j, c.site)) > 0 {
		longest = min(longest, b.affordable(j, c.site, c.site.meter(j.Spec, c.match.Target.Queue)))
	}
	return longest
}
