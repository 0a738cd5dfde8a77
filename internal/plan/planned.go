package plan

import (
	"math"
	"slices"
	"time"

	"github.com/berth/berth/internal/forecast"
	"github.com/berth/berth/internal/model"
)

// leads are how long before its latest start a bid may be made, and when a slot's plan is made anew.
// Doing that every minute would only put bids off, since a plan assumes that queues stay as they are.
var leads = []time.Duration{
	time.Minute, 2 * time.Minute, 3 * time.Minute, 5 * time.Minute, 450 * time.Second, 10 * time.Minute,
	15 * time.Minute, 30 * time.Minute, time.Hour, 2 * time.Hour, 4 * time.Hour, 8 * time.Hour,
	16 * time.Hour, 32 * time.Hour, 64 * time.Hour,
}

const (
	// submission is the idle time that one more submission is counted as.
	submission = time.Minute
	// worth is the most idle time that is spent to make a lost slot a certain one, short of the confidence.
	worth = 3 * time.Hour
	// sure is the most that is believed of any one bid: sites fail in ways that no queue shows.
	sure = 0.995
	// A forecast is for a bid that is made now. For one that is made later it gives way to the queue's usual
	// waits, mostly within settling. Where it has seen only a few, the forecast loses up to drift instead.
	settling = 90 * time.Minute
	few      = 10
	drift    = 0.03
	// fallback is the longest lead of the bids that a plan is taken to fall back on.
	fallback = 15 * time.Minute
	// rescue is how often a part looks again in its last minute, and reviews the most time between two looks.
	rescue  = 10 * time.Second
	reviews = 6 * time.Hour
)

// Review returns when a part's plan should next be made anew, if nothing happens before.
func (p *Planner) Review(g *Goal) time.Time {
	left := g.Latest.Sub(g.Now)
	i, _ := slices.BinarySearch(leads, left)
	if i == 0 {
		return g.Now.Add(min(rescue, left))
	}
	return g.Now.Add(min(left-leads[i-1], reviews))
}

// planned chooses the leads that reach the confidence at the least cost. It takes, again and again, the
// option that lowers the log of the chance of failure most for its cost, and then drops what has
// become needless.
func planned(g *Goal, live []Prospect, options []Bid) (bids []Bid) {
	if g.Alone {
		return alone(g, options)
	}

	allowed := 1 - g.Confidence
	failure := func(bids []Bid) float64 {
		odds := oddsOf(live)
		for _, bid := range bids {
			odds.add(bid.Prospect)
		}
		return odds.failure()
	}
	reachable := failure(options) <= allowed
	for odds := oddsOf(live); odds.failure() > allowed; {
		best, bestValue, f := -1, 0.0, odds.failure()
		for i, o := range options {
			had := odds.at(o.Site)
			if o.Chance <= had {
				continue
			}
			after, price := max(f*(1-o.Chance)/(1-had), allowed), max(cost(o)-costAt(bids, o.Site), 1)
			if value := math.Log(f/after) / price; value > bestValue && (reachable || (f-after)*worth.Seconds() > price) {
				best, bestValue = i, value
			}
		}
		if best < 0 {
			break
		}
		chosen := options[best]
		bids = append(slices.DeleteFunc(bids, func(b Bid) bool { return b.Site == chosen.Site }), chosen)
		odds.add(chosen.Prospect)
	}
	if len(bids)+len(live) == 0 { // a slot that was booked gets one bid, however poor
		return alone(g, options)
	}

	for i := range slices.Backward(bids) {
		if rest := slices.Delete(slices.Clone(bids), i, i+1); failure(rest) <= allowed {
			bids = rest
		}
	}
	return bids
}

// alone returns the cheapest option that reaches the confidence, or else the best for its cost.
func alone(g *Goal, options []Bid) []Bid {
	if len(options) == 0 {
		return nil
	}
	i := highest(options, func(o *Bid) float64 {
		if o.Chance >= g.Confidence {
			return worth.Seconds() + 1/cost(*o)
		}
		return o.Chance*worth.Seconds() - cost(*o)
	})
	return options[i : i+1]
}

func cost(b Bid) float64 { return (submission + b.Idle).Seconds() }

func costAt(bids []Bid, site string) float64 {
	if i := slices.IndexFunc(bids, func(b Bid) bool { return b.Site == site }); i >= 0 {
		return cost(bids[i])
	}
	return 0
}

// appendOptions appends the ways of bidding at a venue, from the shortest lead up.
func appendOptions(options []Bid, g *Goal, v *Venue, index int) []Bid {
	if g.Latest.Sub(g.Now) <= v.Startup+v.Lag {
		return options
	}
	var wait forecast.Distribution
	forecastFor := time.Duration(-1)
	for _, lead := range leads {
		// Where there is slack, a bid is made by the time that it could start: it then idles for nothing.
		at := g.Now
		if !g.Earliest.IsZero() {
			at = latest(at, g.Earliest.Add(-min(lead+v.Startup, v.MaxEarly)))
		}
		early := g.Early(at)
		if forecastFor < 0 || early > 2*forecastFor+5*time.Minute { // a few minutes more change little
			wait, forecastFor = v.Wait(early), early
		}
		stale := -math.Expm1(-float64(at.Sub(g.Now)) / float64(settling))
		usual := stale * float64(v.Usual.Seen) / float64(v.Usual.Seen+few)
		blend := func(of func(forecast.Distribution) float64) float64 { return (1-usual)*of(wait) + usual*of(v.Usual) }
		chance := min(blend(func(d forecast.Distribution) float64 { return d.Within(g.Latest.Sub(at) - v.Startup) }), sure)
		idle := blend(func(d forecast.Distribution) float64 { return float64(idleOf(d, early-v.Startup)) })
		options = append(options, Bid{Prospect{v.Site, chance * (1 - drift*(stale-usual))}, index, at, time.Duration(idle)})
		if at.Equal(g.Now) || early >= v.MaxEarly || chance == sure {
			break
		}
	}
	return options
}

// ReservationLead is how long before its slot a reservation begins. Slurm may take a minute to notice
// that it has, and the rest is for bidding elsewhere if it doesn't.
const ReservationLead = 2 * time.Minute

// Reserved returns the chance of a bid in a reservation that begins then, and until when that holds. It is
// certain until its pilot is overdue.
func Reserved(now, begin time.Time, w model.Window) (chance float64, until time.Time) {
	until = begin.Add(min(70*time.Second, w.Latest.Sub(begin)/2))
	if now.Before(until) {
		return 1, until
	}
	return 0, time.Time{}
}
