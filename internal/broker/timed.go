package broker

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/berth/berth/internal/forecast"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/plan"
)

const (
	// copyRate is the speed at which inputs are assumed to travel, in bytes a second.
	copyRate = 10 << 20
	// overrun is how early a pilot may come up when its job asks for all the time that the queue allows.
	// The job then loses as much at its end, as any may that waits for its grant.
	overrun = 20 * time.Second
)

// timing is how a timed part's plan stands.
type timing struct {
	listedBy time.Time // until when it waits for listings; zero while it does not
	chance   float64   // of being ready in time, once it is reckoned
	reckoned bool
	queuesDo bool // it asks for no contract and no reservation, and its slot may stand all the same
}

// pace is how long a site's bids have lately taken besides their waits, as moving means.
type pace struct {
	handIn  time.Duration // from the making of a bid until the scheduler has it
	warming time.Duration // from a pilot's start until it is ready
	lag     time.Duration // from then until the broker hears of it
}

// smooth follows a rise at once, and a fall slowly.
func smooth(mean *time.Duration, sample time.Duration) {
	sample = min(max(sample, 0), 2*(*mean)+time.Minute) // a broker that was asleep measures nonsense
	*mean = max(sample, *mean+(sample-*mean)/4)
}

func (b *Broker) goal(j *job, parts int) plan.Goal {
	return plan.Goal{
		Now: b.now, Window: j.Spec.Window, Confidence: math.Pow(j.Spec.Confidence, 1/float64(parts)),
		Alone: j.Spec.Unattended && !slices.ContainsFunc(j.bids, (*bid).live),
	}
}

// venues describes the candidates to the planner.
func (b *Broker) venues(j *job) []plan.Venue {
	venues := make([]plan.Venue, len(b.candidates))
	for i := range b.candidates {
		c := &b.candidates[i]
		s := c.site
		request := s.request(demandOf(j.Owner, &j.Spec.Request), c.match.Target.Queue.Partition)
		venues[i] = plan.Venue{
			Site: s.Name, Lag: s.lag, MaxEarly: b.maxEarly(j, c),
			Startup: s.handIn + s.warming + time.Duration(j.Spec.InputBytes/copyRate)*time.Second +
				j.Spec.Window.Latest.Sub(j.Spec.At(s.Speed).Window.Latest),
			Wait:  func(more time.Duration) forecast.Distribution { return b.forecastFor(j, c, more) },
			Usual: b.forecaster(s).Usual(request),
			Guide: func(wait time.Duration) float64 { return b.forecaster(s).QBETS().Within(request, wait) },
		}
	}
	return venues
}

func (b *Broker) forecastFor(j *job, c *candidate, more time.Duration) forecast.Distribution {
	d := demandOf(j.Owner, &j.Spec.At(c.site.Speed).Request)
	d.Time += more
	return b.forecaster(c.site).Forecast(b.now, c.site.request(d, c.match.Target.Queue.Partition))
}

func (c *candidate) partition() *model.Partition {
	return c.site.partition(c.match.Target.Queue.Partition)
}

func (b *Broker) maxEarly(j *job, c *candidate) time.Duration {
	return max(b.longest(j, c)-j.Spec.At(c.site.Speed).Limit(), overrun)
}

// schedule gets a timed part a contract or a reservation, or else makes its bids that are due, and notes its odds.
func (b *Broker) schedule(j *job) {
	g, policy := b.goal(j, len(j.slot.Jobs)), b.timedPolicy(j.Spec)
	j.replanAt = b.planner.Review(&g)
	b.prune(j)
	sharers := b.sharers(j)
	b.survey(j, policy)
	b.keepHope(&sharers)
	if b.awaitListings(j, sharers.queues) {
		return
	}

	live := b.prospects(j, policy)
	signers := b.convene(j, j.slot)
	q := b.planQueues(j, &g, live)
	if j.queuesDo = false; b.seekFirm(j, &g, &signers, &sharers, q.way) {
		return
	}
	for i := range sharers.queues {
		sharers.queues[i].site.tell(j)
	}
	firm := slices.ContainsFunc(j.bids, (*bid).firm)
	if j.slot.Promise.Provisional {
		chance := b.calibrated(j.Spec, q.Chance, q.Ease)
		if lease, _ := b.lastResort(j, chance); lease != nil {
			chance = plan.WithLease(chance)
		}
		j.queuesDo = !firm && j.Part.Provider == "" && chance >= g.Confidence
		if !firm && !j.queuesDo && !j.mayAskAnew() {
			b.refuse(j)
		}
		return
	}

	j.queuesDo = !firm // even with no hope, or the other parts would be held anew without end
	b.bidAsPlanned(j, &g, &q)
	if !j.awaitsUntried() {
		if j.chance = q.Chance; len(live) == 0 {
			j.chance = b.calibrated(j.Spec, j.chance, q.Ease)
		}
		j.chance, j.reckoned = b.fallBack(j, &g, j.chance), true
		b.reckon(j.slot)
	}
}

// seekFirm splits the part, or asks for a contract or a reservation, if one of those is better than what
// the queues offer. It reports whether it did.
func (b *Broker) seekFirm(j *job, g *plan.Goal, signers, sharers *panel, queues plan.Way) bool {
	c, short := b.reservable(j), queues.Chance < g.Confidence
	if c != nil && c.match.Target.Reservation != "" {
		b.reserve(j, g, c)
		return true
	}
	if _, _, whole := b.best(j, signers); !whole && short {
		if d := b.divide(j, sharers); d.shares != nil {
			b.split(j, d)
			return true
		}
	}
	if b.negotiate(j, g, signers, queues) {
		return true
	}
	// A reservation fixes the start, so a job with slack asks for one only if it has to.
	if c != nil && (g.Fixed() || short) {
		b.reserve(j, g, c)
		return true
	}
	return false
}

// mayAskAnew reports whether a site is about to be one that the part can ask.
func (j *job) mayAskAnew() bool {
	return j.awaitsUntried() || slices.ContainsFunc(j.bids, func(d *bid) bool { return d.signed() && d.State == model.BidClosing && d.site.inReach() })
}

// awaitsUntried reports whether a site has yet to answer a new broker, which is no bad news.
func (j *job) awaitsUntried() bool {
	return slices.ContainsFunc(j.waitsAt, func(s *site) bool { return s.state == model.SiteUntried })
}

func (b *Broker) bidAsPlanned(j *job, g *plan.Goal, q *queuePlan) {
	for _, planned := range q.Bids {
		c, venue := &b.candidates[planned.Venue], &q.venues[planned.Venue]
		if planned.At.After(b.now) && !g.Alone {
			b.verdicts[c.verdict].Decision = model.Deferred
			b.verdicts[c.verdict].Detail = fmt.Sprintf("is to be asked %s ahead", model.FormatDuration(g.Latest.Sub(planned.At).Round(time.Second)))
			j.thinkBy(planned.At)
			continue
		}
		d := b.bidAt(j, c, planned.At, model.Bid{Time: b.lengthAt(j, g, c, planned.At), Chance: planned.Chance})
		b.expect(d, venue.Wait(g.Early(planned.At)))
		b.announce(d)
		j.thinkBy(planned.At.Add(venue.Startup + c.site.lag + b.planner.WidenAfter))
		if j.slot.Promise.Warning != "" {
			b.note(j, model.EventAction, d.ID, "another bid is made, at "+d.where())
		}
	}
}

// bidAt makes a bid that joins its queue at a time.
func (b *Broker) bidAt(j *job, c *candidate, at time.Time, draft model.Bid) *bid {
	if at.After(b.now) {
		draft.Begin = at
	}
	b.choose(c)
	return b.newBid(j, c.site, &c.match, draft)
}

// awaitListings asks the sites for listings that are no more than a poll old, and reports whether the
// part should wait for those. It hears of every later change at those sites too.
func (b *Broker) awaitListings(j *job, others []candidate) bool {
	asked, coming := !j.listedBy.IsZero(), false
	if !asked {
		j.listedBy = b.now.Add(loadPatience)
	}
	consult := func(s *site) {
		b.forecaster(s)
		b.enlist(j, s)
		if !asked && s.state == model.SiteUp {
			b.askLoad(s, plan.Listing)
		}
		if s.polling && b.now.Sub(s.askedAt) < loadPatience {
			coming = true
			s.tell(j)
		}
	}
	for i := range b.candidates {
		consult(b.candidates[i].site)
	}
	for i := range others {
		consult(others[i].site)
	}
	for _, d := range j.bids {
		consult(d.site)
	}
	if coming && b.now.Before(j.listedBy) {
		j.thinkBy(j.listedBy)
		return true
	}
	j.listedBy = time.Time{}
	return false
}
