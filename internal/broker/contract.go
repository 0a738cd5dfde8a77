package broker

import (
	"fmt"
	"slices"

	"github.com/berth/berth/internal/agreement"
	"github.com/berth/berth/internal/model"
)

const holdExpired = "its tentative hold has expired"

// signing is what is known of a site's calendar.
type signing struct {
	free     *model.Capacity // nil where it keeps none
	changed  bool            // our own bids have changed that since it was published
	accesses int
	standing *agreement.Standing
}

func (d *bid) signed() bool { return d.Terms != nil }

// sound reports whether the bid has terms that can be counted on, or is asking for them.
func (d *bid) sound() bool {
	return d.signed() && d.live() && d.State != model.BidUnknown && d.short == 0 && !d.absent() &&
		(d.site.state == model.SiteUp || d.site.state == model.SiteUntried)
}

// conclude commits a slot's tentative terms once all of its parts are provided for. When none is
// tentative any more, the slot stands.
func (b *Broker) conclude(s *slot) {
	p := s.Promise
	if s.over() || p.Refused || slices.ContainsFunc(s.parts, func(j *job) bool { return !j.provided() }) {
		return
	}
	tentative, contracted := false, 0
	for _, j := range s.parts {
		for _, d := range j.bids {
			if d.sound() && d.Hold > 0 {
				if tentative = true; !d.commit {
					d.commit = true
					b.agenda.touch(j)
				}
			}
		}
		if slices.ContainsFunc(j.bids, func(d *bid) bool { return d.contract() != nil }) {
			contracted++
		}
	}
	if contracted == len(s.parts) && p.AgreedAt.IsZero() {
		p.AgreedAt = b.now
		b.saveSlot(s)
	}
	if p.Provisional && !tentative {
		p.Provisional = false
		b.saveSlot(s)
		for _, j := range s.parts {
			j.replan = true
			b.agenda.touch(j)
		}
	}
}

// provided reports whether a site has accepted the part's terms or made its reservation, or the part
// does without.
func (j *job) provided() bool {
	return j.Attempts > 0 || j.queuesDo || slices.ContainsFunc(j.bids, func(d *bid) bool { return d.firm() && d.Handle.ID != "" })
}

// firm reports whether the bid has, or is asking for, a contract or a reservation.
func (d *bid) firm() bool {
	if d.signed() {
		return d.sound()
	}
	return d.live() && d.reserved() && d.State != model.BidUnknown
}

// advanceSigned commits a bid's terms when its slot says so, and records the contract.
func (b *Broker) advanceSigned(d *bid) {
	j, p := d.job, d.job.slot.Promise
	switch {
	case d.Handle.ID == "" || !d.live() && !d.Won || d.contract() != nil:
	case d.Hold > 0:
		if d.commit && b.dial(&d.call, d) {
			b.emit(&CommitBid{d.subject()})
		}
	default:
		price := d.Meter.For(j.Spec.Run(d.site.Speed)).Cost
		p.Contracts = append(p.Contracts, model.Contract{
			Bid: d.ID, Site: d.Site, Terms: *d.Terms, Price: price, Penalty: d.site.Penalty.On(price), SignedAt: b.now, State: model.AgreementActive,
		})
		b.saveSlot(j.slot)
		b.note(j, model.EventSigned, d.ID, fmt.Sprintf("%s has signed for %s", d.Site, model.Count(d.Terms.Cores, "core")))
		if len(p.Warned)+len(p.Violations) > 0 {
			b.note(j, model.EventAction, d.ID, d.Site+" stands in for the machines that were at risk")
		}
		j.Part.Asked, j.replan = nil, true
		b.saveJob(j)
		b.agenda.touch(j)
	}
}

// contract returns the bid's, if its site has made one.
func (d *bid) contract() *model.Contract {
	if !d.signed() {
		return nil
	}
	contracts := d.job.slot.Promise.Contracts
	if i := slices.IndexFunc(contracts, func(c model.Contract) bool { return c.Bid == d.ID }); i >= 0 {
		return &contracts[i]
	}
	return nil
}

func (ev Committed) apply(b *Broker) {
	switch d := b.bids[ev.Bid]; {
	case d == nil:
	case b.hangUp(&d.call, d, ev.Fault):
		d.Hold = 0
		b.saveBid(d)
	case ev.Fault.IsRefusal():
		b.closeBid(d, model.BidExpired, ev.Fault.Msg)
	}
}
