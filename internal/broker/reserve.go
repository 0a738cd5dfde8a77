package broker

import (
	"cmp"
	"slices"
	"time"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/plan"
)

// A bid in a reservation is certain, whether the reservation exists or is made for it. A part has one such
// bid at a time, and tries each site once. If its pilot is overdue all the same, the part bids at queues.

func (d *bid) reserved() bool {
	return d.Reserve || d.Target.Reservation != "" || d.signed() || d.Leased
}

// joins returns when the scheduler may first start the bid.
func (d *bid) joins() time.Time { return cmp.Or(d.Begin, d.CreatedAt) }

// reservable returns the candidate whose reservation the part should ask for next, if any.
func (b *Broker) reservable(j *job) *candidate {
	if j.secured() {
		return nil
	}
	var found *candidate
	for i := range b.candidates {
		switch c := &b.candidates[i]; {
		case slices.Contains(j.Part.Reservations, c.site.Name):
		case c.match.Target.Reservation != "":
			return c
		case c.site.desc.MayReserve && found == nil:
			found = c
		}
	}
	return found
}

// reservationBegins returns when a bid in a reservation should join its queue.
func (b *Broker) reservationBegins(g *plan.Goal, c *candidate) time.Time {
	if c.match.Target.Reservation != "" && !g.Fixed() {
		return later(g.Earliest, b.now)
	}
	return later(g.Latest.Add(-plan.ReservationLead), b.now)
}

func (b *Broker) reserve(j *job, g *plan.Goal, c *candidate) {
	at := later(b.reservationBegins(g, c), g.Earliest.Add(-b.maxEarly(j, c)))
	draft := model.Bid{Time: b.lengthAt(j, g, c, at), Chance: 1, Reserve: c.match.Target.Reservation == ""}
	if draft.Reserve { // it must last to the end of the latest run
		draft.Time = min(j.Spec.At(c.site.Speed).End().Sub(at), b.longest(j, c))
	}
	b.bidAt(j, c, at, draft)
	j.Part.Reservations = append(j.Part.Reservations, c.site.Name)
	b.saveJob(j)
	j.thinkBy(b.now.Add(b.planner.WidenAfter))
}

// refuse turns down a provisional slot, one of whose parts has nothing firm left to ask for.
func (b *Broker) refuse(j *job) {
	s := j.slot
	s.Promise.Provisional, s.Promise.Refused = false, true
	b.saveSlot(s)
	b.closeBids(j, nil, "the slot was refused")
	j.replan = true
	b.agenda.touch(j)
}

// needsUnreserving reports whether a reservation or a lease that was made for the bid may still hold machines.
func (d *bid) needsUnreserving(now time.Time) bool {
	return d.Leased || d.Reserve && now.Before(d.joins().Add(d.Time))
}
