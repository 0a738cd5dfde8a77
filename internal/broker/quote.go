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
	spec := parts[0]
	q := model.Quote{Probability: 1, Ease: 1, MayReserve: true}
	reserved := true
	for i, part := range parts {
		j := &job{Job: model.Job{Owner: owner, Spec: part}}
		b.survey(j, b.timedPolicy(part))
		b.dropOverbooked(part)
		g := b.goal(j, len(parts))
		if c := b.reservable(j); c != nil && c.match.Target.Reservation != "" {
			at := b.reservationBegins(&g, c)
			q.Plan = append(q.Plan, model.PlannedBid{Part: i, Site: c.site.Name, Queue: c.match.Target.Queue.String(), At: at, Chance: 1})
			q.AddIdle(g.Early(at), part.Request.TotalCores())
			continue
		} else if c == nil {
			q.MayReserve = false
		}

		reserved = false
		schedule := b.planner.Schedule(b.timedPolicy(part), &g, nil, b.venues(j))
		q.Probability, q.Ease = q.Probability*schedule.Chance, q.Ease*schedule.Ease
		q.AddIdle(schedule.Idle, part.Request.TotalCores())
		for _, bid := range schedule.Bids {
			c := &b.candidates[bid.Venue]
			q.Plan = append(q.Plan, model.PlannedBid{Part: i, Site: bid.Site, Queue: c.match.Target.Queue.String(), At: bid.At, Chance: bid.Chance})
			q.Thin = q.Thin || b.forecastFor(j, c, 0).Thin()
		}
	}
	if q.MayReserve = q.MayReserve && !reserved; !reserved {
		q.Probability = b.calibrated(spec, q.Probability, q.Ease)
	}
	if !spec.Unattended {
		q.AttendFrom = spec.Window.Latest
		for _, bid := range q.Plan {
			q.AttendFrom = slices.MinFunc([]time.Time{q.AttendFrom, bid.At}, time.Time.Compare)
		}
		q.AttendFrom = later(q.AttendFrom.Add(-attendance), b.now)
	}
	return q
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
		len(j.Part.Reservations) > 0 || j.blocked() || b.missedTime(j) {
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
