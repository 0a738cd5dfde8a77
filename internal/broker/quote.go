package broker

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/plan"
)

// attendance is how long before its first bid is due a slot wants the broker, which may bid sooner if the
// odds fall.
const attendance = 15 * time.Minute

// Quote returns the odds and the plan for a slot of these parts, or for one job, and books nothing. It
// goes by the latest listings: [Survey] gets new ones. Its errors are those of [Broker.Book].
func (b *Broker) Quote(now time.Time, owner string, parts ...*model.Spec) (model.Quote, error) {
	b.begin(now)
	defer b.settle()
	p, err := b.promise(&Booking{Owner: owner, Parts: parts, Insist: true})
	if p == nil {
		return model.Quote{Probability: 1}, err
	}
	return p.Quote, nil
}

// Refusal returns the error for a provisional slot that got no reservation.
func (b *Broker) Refusal(now time.Time, owner string, parts ...*model.Spec) error {
	b.begin(now)
	q := b.quote(owner, parts)
	q.MayReserve = false
	return b.refusal(owner, parts, q)
}

func (b *Broker) quote(owner string, parts []*model.Spec) model.Quote {
	// Each part takes its cores out of the published capacities, until the quote is made.
	for _, s := range b.ranked {
		if s.free != nil {
			defer func(free *model.Capacity) { s.free = free }(s.free)
		}
	}
	spec := parts[0]
	q := quoting{Quote: model.Quote{Probability: 1, Ease: 1, MayReserve: true}, firm: 1}
	for i, part := range parts {
		q.part = i
		j := &job{Job: model.Job{Owner: owner, Spec: part}}
		g := b.goal(j, len(parts))
		b.quotePart(&q, j, &g)
	}
	if q.MayReserve = q.MayReserve && q.queued; q.queued {
		q.Probability = b.calibrated(spec, q.Probability, q.Ease)
	}
	q.Probability *= q.firm
	slices.SortStableFunc(q.Plan, func(x, y model.PlannedBid) int { return cmp.Or(cmp.Compare(x.Part, y.Part), x.At.Compare(y.At)) })
	if !spec.Unattended {
		q.AttendFrom = spec.Window.Latest
		for _, bid := range q.Plan {
			q.AttendFrom = slices.MinFunc([]time.Time{q.AttendFrom, bid.At}, time.Time.Compare)
		}
		q.AttendFrom = later(q.AttendFrom.Add(-attendance), b.now)
	}
	return q.Quote
}

// quoting is a quote that is being made. Until it is, its probability is that of the parts that go to queues.
type quoting struct {
	model.Quote
	part   int
	queued bool    // some part does
	firm   float64 // the chance of the others
}

// quotePart adds the way that [Broker.schedule] would take.
func (b *Broker) quotePart(q *quoting, j *job, g *plan.Goal) {
	sharers := b.sharers(j)
	b.survey(j, b.timedPolicy(j.Spec))
	signers := b.convene(j, nil)
	b.dropOverbooked(j.Spec)
	queues := b.planQueues(j, g, nil)
	c := b.reservable(j)
	if c != nil && c.match.Target.Reservation != "" {
		at := b.reservationBegins(g, c)
		q.Plan = append(q.Plan, model.PlannedBid{Part: q.part, Site: c.site.Name, Queue: c.match.Target.Queue.String(), At: at, Chance: 1})
		q.AddIdle(g.Early(at), j.Spec.Request.TotalCores())
		q.Price = q.Price.Plus(c.site.meter(j.Spec, c.match.Target.Queue).For(j.Spec.Run(c.site.Speed) + g.Early(at)).Cost)
		return
	}
	if i, contract, whole := b.best(j, &signers); whole && plan.Signs(g, j.Spec.Prefer, contract, queues.way) {
		b.quoteContract(q, &signers.queues[i], j.Spec, signers.providers[i].Terms)
		return
	} else if !whole && queues.Chance < g.Confidence {
		if d := b.divide(j, &sharers); d.shares != nil {
			for _, share := range d.shares {
				b.quoteContract(q, &share.candidate, share.spec, b.termsOf(share.spec, share.spec.Request.TotalCores()))
			}
			return
		}
	}

	odds := b.calibrated(j.Spec, queues.Chance, queues.Ease)
	if lease, at := b.lastResort(j, odds); lease != nil && odds < g.Confidence {
		q.Plan = append(q.Plan, model.PlannedBid{Part: q.part, Site: lease.site.Name, Queue: lease.match.Target.Queue.String(), At: at, Chance: plan.LeaseChance})
		q.firm *= plan.WithLease(odds)
		queues.Chance, queues.Ease, queues.way.Cost = 1, 1, max(queues.way.Cost, lease.cost(j.Spec))
	} else {
		q.queued = true
	}
	q.MayReserve = q.MayReserve && (c != nil || signers.hopeful(j))
	q.Probability, q.Ease, q.Price = q.Probability*queues.Chance, q.Ease*queues.Ease, q.Price.Plus(queues.way.Cost)
	q.AddIdle(queues.Idle, j.Spec.Request.TotalCores())
	for _, bid := range queues.Bids {
		c := &b.candidates[bid.Venue]
		q.Plan = append(q.Plan, model.PlannedBid{Part: q.part, Site: bid.Site, Queue: c.match.Target.Queue.String(), At: bid.At, Chance: bid.Chance})
		q.Thin = q.Thin || queues.venues[bid.Venue].Wait(0).Thin()
	}
}

func (b *Broker) quoteContract(q *quoting, c *candidate, spec *model.Spec, terms model.Terms) {
	s := c.site
	start, _ := s.free.Earliest(terms)
	s.free = new(s.free.Less(terms.Cores, start, terms.Length))
	chance := s.standing.Chance(b.now)
	q.Plan = append(q.Plan, model.PlannedBid{Part: q.part, Site: s.Name, Queue: c.match.Target.Queue.String(), At: start, Chance: chance, Cores: terms.Cores})
	q.firm, q.Price = q.firm*chance, q.Price.Plus(c.cost(spec))
}

// calibrated corrects a chance by the record of past slots. The other policies quote as their paper does.
func (b *Broker) calibrated(spec *model.Spec, chance, ease float64) float64 {
	if b.timedPolicy(spec) != model.Planned || spec.Unattended || chance == 0 {
		return chance
	}
	return b.record.Probability(chance, ease, spec.Window.Latest.Sub(b.now))
}

// judge adds to the record whether a slot got its machines, if its quote rested on that record and the
// broker was there to do its part.
func (b *Broker) judge(s *slot, kept bool) {
	p, j := s.Promise, s.parts[0]
	if p == nil || p.Kept != nil || p.Refused || b.timedPolicy(j.Spec) != model.Planned || j.Spec.Unattended ||
		len(j.Part.Reservations)+p.Attempts > 0 || slices.ContainsFunc(j.bids, func(d *bid) bool { return d.Leased }) || j.blocked() || b.missedTime(j) {
		return
	}
	p.Kept = &kept
	b.saveSlot(s)
	b.remember(p)
}

func (b *Broker) remember(p *model.Promise) {
	if p.Kept != nil {
		b.record.Add(plan.Outcome{Ease: p.Quote.Ease, Ahead: p.Ahead, Kept: *p.Kept})
	}
}

// refusal returns why a request is turned down, with what can be had instead.
func (b *Broker) refusal(owner string, parts []*model.Spec, q model.Quote) error {
	confidence := parts[0].Confidence
	refusal := &model.OddsError{Confidence: confidence, Quote: q}
	offer := func(change model.Change, parts []*model.Spec) bool {
		q := b.quote(owner, parts)
		if q.MayReserve = false; q.Probability >= parts[0].Confidence {
			refusal.Offers = append(refusal.Offers, model.Offer{Change: change, Parts: parts, Quote: q})
		}
		return q.Probability >= parts[0].Confidence
	}

	for _, delay := range delays {
		if parts[0].Repeat == nil && offer(model.Later, shifted(parts, delay)) {
			break
		}
	}
	for _, eighths := range []int{6, 4, 2, 1} {
		narrower := varied(parts, func(s *model.Spec) { s.Request = s.Request.Narrowed(eighths) })
		if narrower[0].Request == parts[0].Request || offer(model.Narrower, narrower) {
			break
		}
	}
	// Asking for less makes for a leaner plan, whose odds may be a little lower again.
	for odds := math.Floor(q.Probability*20) / 20; odds >= 0.05 && odds > q.Probability-0.2; odds -= 0.05 {
		if offer(model.LowerOdds, varied(parts, func(s *model.Spec) { s.Confidence = math.Round(odds*20) / 20 })) {
			break
		}
	}
	return refusal
}

// delays are the later times that a refusal tries.
var delays = []time.Duration{
	5 * time.Minute, 15 * time.Minute, 30 * time.Minute, time.Hour, 2 * time.Hour, 4 * time.Hour,
	8 * time.Hour, 12 * time.Hour, model.Day, 2 * model.Day,
}

func (b *Broker) timedPolicy(spec *model.Spec) model.Policy {
	return cmp.Or(spec.Policy, b.planner.Timed)
}
