package broker

import (
	"cmp"
	"slices"
	"time"

	"github.com/berth/berth/internal/agreement"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/plan"
)

// A site that keeps a calendar is asked by a bid with terms, and its answer to the submission is its
// signature. A part asks one site at a time. In a slot of several parts the terms are tentative, and are
// committed once every part has its machines promised.

// roundRest is how long a part that all have rejected waits at first, before it asks again where there is room.
const roundRest = 15 * time.Second

// panel is the signing sites that a part could ask.
type panel struct {
	providers []agreement.Provider
	queues    []candidate // of each
}

// convene takes the signing sites out of the candidates. One stays a candidate too if only jobs with no
// time limit are in the way, which makes it a queue like any other. One that has
// fallen short of a contract for the slot, which is nil for a quote, is not asked again.
func (b *Broker) convene(j *job, in *slot) (p panel) {
	b.passOver("has fallen short of its contract", func(c *candidate) bool {
		return in != nil && slices.ContainsFunc(in.Promise.Violations, func(v model.Violation) bool {
			return v.Breach == model.FewerResources && v.Site == c.site.Name
		})
	})
	b.passOver("has no room in its calendar", func(c *candidate) bool {
		s := c.site
		if s.free == nil {
			return false
		}
		spec := j.Spec.At(s.Speed)
		terms := b.termsOf(spec, s.meter(j.Spec, c.match.Target.Queue).Cores)
		provider := agreement.Provider{
			Name: s.Name, Terms: terms, Free: *s.free, Cost: c.cost(j.Spec), Accesses: s.accesses, Distrust: s.standing.Distrust(b.now),
		}
		p.providers, p.queues = append(p.providers, provider), append(p.queues, *c)
		terms.Cores -= s.free.Endless
		_, hope := s.free.Earliest(terms)
		return provider.Fits() || !hope || s.live >= s.MaxBids || s.Delegate
	})
	for i := range p.providers {
		if p.providers[i].Fits() {
			b.verdicts[p.queues[i].verdict].Detail = "it could sign, but the plan does without it"
		}
	}
	return p
}

// termsOf returns what a timed spec needs, from now on.
func (b *Broker) termsOf(spec *model.Spec, cores int) model.Terms {
	w := spec.Window
	if w.Earliest.Before(b.now) && b.now.Before(w.Latest) {
		w.Earliest = b.now
	}
	w.Earliest = cmp.Or(w.Earliest, w.Latest)
	return model.Terms{Cores: cores, Length: spec.Limit(), Window: w}
}

// hopeful reports whether a provider that has not rejected the part may make room by moving its bookings.
func (p *panel) hopeful(j *job) bool {
	return slices.ContainsFunc(p.providers, func(p agreement.Provider) bool {
		t := p.Terms
		return p.Free.Movable && p.Free.Cores-p.Free.Endless >= t.Cores && !slices.Contains(j.Part.Asked, p.Name)
	})
}

// best returns the provider that bestfit would ask, if its published capacity has room. Another order of
// asking comes to one that has in the end.
func (b *Broker) best(j *job, p *panel) (i int, way plan.Way, ok bool) {
	i = agreement.Coordinator{Order: model.BestFit}.Next(p.providers, j.Part.Asked, cmp.Or(j.Spec.Prefer, model.Soonest))
	if i < 0 {
		return 0, way, false
	}
	s := p.queues[i].site
	start, ok := s.free.Earliest(p.providers[i].Terms)
	return i, plan.Way{Chance: s.standing.Chance(b.now), Cost: p.providers[i].Cost, Finish: start.Add(j.Spec.Run(s.Speed)), Secondhand: s.Delegate}, ok
}

// negotiate asks the next signing site, if a contract would be better than what the queues offer. It
// reports whether it did.
func (b *Broker) negotiate(j *job, g *plan.Goal, p *panel, queues plan.Way) bool {
	if len(p.providers) == 0 || j.secured() {
		return false
	}
	fits := slices.ContainsFunc(p.providers, func(p agreement.Provider) bool { return p.Fits() })
	if again := j.Part.AskedAt.Add(j.rest(len(p.providers))); len(j.Part.Asked) > 0 && fits && !j.slot.Promise.Provisional {
		if b.now.Before(again) {
			j.thinkBy(again)
		} else if _, _, ok := b.best(j, p); !ok {
			j.Part.Asked = nil
		}
	}

	_, contract, ok := b.best(j, p)
	switch {
	case ok && (j.Part.Provider != "" || plan.Signs(g, j.Spec.Prefer, contract, queues)):
	case !ok && queues.Chance < g.Confidence && p.hopeful(j):
	default:
		for i := 0; i < len(p.queues) && !ok; i++ {
			p.queues[i].site.tell(j) // its next listing may show room
		}
		return false
	}

	i := slices.IndexFunc(p.providers, func(p agreement.Provider) bool { return p.Name == j.Part.Provider })
	if i < 0 || slices.Contains(j.Part.Asked, j.Part.Provider) {
		prefer := j.Spec.Prefer
		if b.planner.Asking == model.BestFit {
			prefer = cmp.Or(prefer, model.Soonest)
		}
		i = agreement.Coordinator{Order: b.planner.Asking, Rand: b.rand}.Next(p.providers, j.Part.Asked, prefer)
	}
	if i >= 0 {
		b.ask(j, &p.queues[i], p.providers[i].Terms)
	}
	return i >= 0
}

// rest returns how long the part waits between rounds. It doubles with each, up to 16 minutes or half of
// the time that is left.
func (j *job) rest(providers int) time.Duration {
	rounds := j.slot.Promise.Attempts / (providers * len(j.slot.parts))
	return max(roundRest, min(roundRest<<min(max(rounds-1, 0), 6), j.Spec.Window.Latest.Sub(j.Part.AskedAt)/2))
}

// secured reports whether the part has no need of another contract or reservation.
func (j *job) secured() bool {
	return slices.ContainsFunc(j.bids, func(d *bid) bool {
		if d.signed() && progress(d) == 0 {
			return d.sound()
		}
		return d.live() && d.site.state == model.SiteUp && (d.reserved() && d.State != model.BidUnknown || progress(d) > 0)
	})
}

func (b *Broker) ask(j *job, c *candidate, terms model.Terms) {
	s := c.site
	start, fits := s.free.Earliest(terms)
	if fits { // so that the next request does not count on the same cores
		s.free = new(s.free.Less(terms.Cores, start, terms.Length))
		s.free.Movable = s.free.Movable || !terms.Window.Fixed()
	}
	draft := model.Bid{Terms: &terms, Begin: cmp.Or(start, terms.Window.Latest), Chance: s.standing.Chance(b.now)}
	if len(j.slot.parts) > 1 {
		draft.Hold = b.planner.Hold
	}
	b.newBid(j, s, &c.match, draft)
	b.choose(c)
	s.accesses++
	j.slot.Promise.Attempts++
	b.saveSlot(j.slot)
}

// rejected notes that a site will not sign for a part.
func (b *Broker) rejected(d *bid) {
	j := d.job
	j.Part.Asked, j.Part.AskedAt = append(slices.Clip(j.Part.Asked), d.Site), b.now
	b.saveJob(j)
}

// prune takes back the terms that a part has no use for: those that a site in trouble has yet to sign, and
// where it has two contracts, the one that falls short or else the later.
func (b *Broker) prune(j *job) {
	var kept *bid
	for _, d := range j.bids {
		switch {
		case !d.signed() || !d.live() || d.held() != nil:
		case d.absent() && d.contract() == nil:
			b.closeBid(d, model.BidExpired, holdExpired)
		case !d.sound() && d.contract() == nil:
			b.rejected(d)
			b.closeBid(d, model.BidCancelled, "the site did not answer in time")
		case d.sound() && kept != nil:
			b.closeBid(d, model.BidCancelled, kept.Site+" is back, and keeps its contract")
		case d.sound():
			kept = d
		}
	}
	for _, d := range j.bids {
		if d.short > 0 && d.held() == nil && kept != nil && kept.contract() != nil {
			b.closeBid(d, model.BidCancelled, kept.Site+" has signed in its place")
		}
	}
}
