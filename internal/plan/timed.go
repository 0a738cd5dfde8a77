package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/berth/berth/internal/forecast"
	"github.com/berth/berth/internal/model"
)

// Goal is what one part of a timed slot needs.
type Goal struct {
	Now time.Time
	model.Window
	Confidence float64
	// Alone is set when one bid must do, because no broker may be there to choose among several.
	Alone bool
}

// Early returns how long before the earliest start a bid that joins its queue then may get its machines.
func (g *Goal) Early(at time.Time) time.Duration {
	if g.Earliest.IsZero() {
		return 0
	}
	return max(g.Earliest.Sub(at), 0)
}

// Venue is a queue that a timed request could bid at.
type Venue struct {
	Site string
	// Startup is what a bid takes besides its wait: copying, submitting, and its pilot's getting ready.
	Startup time.Duration
	// Lag is how long the broker takes to hear of a pilot. No bid is made with less time than that to go.
	Lag time.Duration
	// MaxEarly is how early a pilot may come up, and still see the slot through within the queue's limit.
	MaxEarly time.Duration
	// Wait forecasts the wait of a bid that asks for so much more time than the slot lasts.
	Wait func(more time.Duration) forecast.Distribution
	// Usual is how long such bids wait on the whole.
	Usual forecast.Distribution
	// Guide returns QBETS's chance that a bid waits no longer than that.
	Guide func(wait time.Duration) float64
}

// Prospect is the chance that a bid is ready in time.
type Prospect struct {
	Site   string
	Chance float64
}

// Bid is a bid that a schedule calls for.
type Bid struct {
	Prospect
	Venue int       // its index
	At    time.Time // when it joins the queue
	Idle  time.Duration
}

// Schedule is the bids that a part is to make, beside those that it has.
type Schedule struct {
	Bids   []Bid   // in order of time
	Chance float64 // that any is ready in time
	// Ease is what that chance would be with a late bid at every other site too. It tells a slot that has
	// much to fall back on from one that has not.
	Ease float64
	// Idle is the expected sum of their idle times. A bid is skipped if an earlier one has started.
	Idle time.Duration
}

// Schedule plans the bids for a goal that already has the live ones.
func (p *Planner) Schedule(policy model.Policy, g *Goal, live []Prospect, venues []Venue) Schedule {
	var bids, options []Bid
	switch policy {
	case model.GRS, model.Everywhere:
		bids = p.guided(g, live, venues, policy == model.Everywhere)
	default:
		for i := range venues {
			options = appendOptions(options, g, &venues[i], i)
		}
		bids = planned(g, live, options)
	}
	slices.SortStableFunc(bids, func(x, y Bid) int { return x.At.Compare(y.At) })

	s := Schedule{Bids: bids}
	odds := oddsOf(live)
	for _, bid := range bids {
		s.Idle += time.Duration(float64(bid.Idle) * odds.failure())
		odds.add(bid.Prospect)
	}
	s.Chance = 1 - odds.failure()
	for _, o := range options {
		if g.Early(o.At) <= fallback {
			odds.add(o.Prospect)
		}
	}
	s.Ease = 1 - odds.failure()
	return s
}

// odds holds the best prospect at each site. Sites are taken to be independent. The queues of one site
// are not: they share its machines, its controller and its login, so only the best of them counts.
type odds []Prospect

func oddsOf(prospects []Prospect) (o odds) {
	for _, p := range prospects {
		o.add(p)
	}
	return o
}

func (o odds) at(site string) float64 {
	if i := slices.IndexFunc(o, func(p Prospect) bool { return p.Site == site }); i >= 0 {
		return o[i].Chance
	}
	return 0
}

func (o *odds) add(p Prospect) {
	if i := slices.IndexFunc(*o, func(q Prospect) bool { return q.Site == p.Site }); i >= 0 {
		(*o)[i].Chance = max((*o)[i].Chance, p.Chance)
	} else {
		*o = append(*o, p)
	}
}

func (o odds) failure() float64 {
	f := 1.0
	for _, p := range o {
		f *= 1 - p.Chance
	}
	return f
}

// guided is guided redundant submission: at one offset before the start, the fewest queues whose chances
// reach the confidence together, leaving out those below the cutoff. With all, it takes every queue.
func (p *Planner) guided(g *Goal, live []Prospect, venues []Venue, all bool) (bids []Bid) {
	var options []Bid
	for i := range venues {
		v := &venues[i]
		at := latest(g.Now, g.Latest.Add(-p.Offset), g.Earliest.Add(-v.MaxEarly))
		if lead := g.Latest.Sub(at); lead > v.Lag+v.Startup {
			idle := idleOf(v.Wait(g.Early(at)), g.Early(at)-v.Startup)
			options = append(options, Bid{Prospect{v.Site, v.Guide(lead - v.Startup)}, i, at, idle})
		}
	}
	slices.SortStableFunc(options, func(x, y Bid) int { return cmp.Compare(y.Chance, x.Chance) })
	odds := oddsOf(live)
	for _, o := range options {
		needed := odds.failure() > 1-g.Confidence && o.Chance >= p.Cutoff && o.Chance > odds.at(o.Site)
		if all || needed || len(odds) == 0 { // a slot that was booked gets one bid, however poor
			bids = append(bids, o)
			odds.add(o.Prospect)
		}
		if g.Alone {
			break
		}
	}
	return bids
}

// idleOf returns how long a bid is expected to have held its machines when so much time has passed.
func idleOf(wait forecast.Distribution, passed time.Duration) time.Duration {
	const steps = 4
	var sum float64
	for i := range time.Duration(steps) {
		sum += wait.Within(passed * (2*i + 1) / (2 * steps))
	}
	return time.Duration(sum / steps * float64(max(passed, 0)))
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }
