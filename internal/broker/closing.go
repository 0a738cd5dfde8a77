package broker

import (
	"slices"
	"time"

	"github.com/berth/berth/internal/ledger"
	"github.com/berth/berth/internal/model"
)

// sweepFor is how long a submission whose answer was lost is looked out for, after its bid has
// ended. One that turns up later still finds its folder closed, and leaves at once.
const sweepFor = 30 * time.Minute

// closeBids takes back all of the job's bids but one.
func (b *Broker) closeBids(j *job, except *bid, reason string) {
	for _, d := range j.bids {
		if d != except {
			b.closeBid(d, model.BidCancelled, reason)
		}
	}
}

// closeBid begins to take a bid back. It will end in the state fate.
func (b *Broker) closeBid(d *bid, fate model.BidState, reason string) {
	if !d.live() {
		return
	}
	if d.State == model.BidStaging && d.call.busy && !d.aborting {
		d.aborting = true
		b.emit(&AbortStaging{d.subject()})
	}
	d.Fate, d.Reason = fate, reason
	b.setBid(d, model.BidClosing)
}

func (b *Broker) advanceClosing(d *bid) {
	g := d.held()
	switch open := g != nil && g.State.Open(); {
	case d.call.busy:
	case open && d.vanished && d.job.State == model.JobCancelling:
		b.gone(d, "")
	case open && d.vanished:
		b.pursueAbsence(d)
	case open: // a bid is swept only once its grant is withdrawn
	case d.Submitted && !d.dismissed && !d.left:
		if b.dial(&d.call, d) {
			b.emit(&CancelBid{d.subject()})
		}
	case d.working():
		b.pursueAbsence(d)
	default:
		b.endBid(d)
	}
}

func (ev BidCancelled) apply(b *Broker) {
	if d := b.bids[ev.Bid]; d != nil && b.hangUp(&d.call, d, ev.Fault) {
		// A handle that turned up meanwhile has not been cancelled yet.
		d.site.stirredAt = b.now
		b.agenda.touch(d.site)
		d.dismissed, d.sighted = ev.Handle == d.Handle, ev.Handle != d.Handle && d.State.Final()
	}
}

func (b *Broker) endBid(d *bid) {
	d.EndedAt = b.now
	d.endIdling(b.now)
	if waits := d.site.waits; waits != nil {
		waits.Left(b.now, d.key())
	}
	if d.Submitted && d.Handle.ID == "" && !d.Hosted() {
		d.SweepUntil = b.now.Add(sweepFor)
	}
	if d.Submitted && !d.Hosted() && d.site.desc != nil && d.site.desc.MissesEnds {
		d.site.lastLookAt = b.now.Add(lingering)
	}
	b.setBid(d, d.Fate)
	b.note(d.job, model.EventBidEnded, d.ID, d.Reason)
	d.job.replan = true
	b.count(d, -1)
	b.occupy(d.job)
	d.site.changed = d.site.changed || d.site.free != nil && !d.Hosted()
	b.agenda.touch(d.site)
	b.touchGuests(d)
	if host := b.bids[d.Host.Bid]; host != nil && host.State.Final() { // it may be charged now
		b.agenda.touch(host.job)
	}
	if d.Hosted() && !d.job.isRunner() {
		_, busy := ledger.Times(&d.Bid, b.now)
		b.serve(d, busy)
	}
	if d.Hosted() { // it has made room
		for _, array := range d.job.slot.arrays {
			b.agenda.touch(array)
		}
	}
	b.charge(d)
}

// advanceEnded sweeps and tidies after a bid.
func (b *Broker) advanceEnded(d *bid) {
	switch b.charge(d); {
	case d.sighted:
		if b.dial(&d.call, d) {
			b.emit(&CancelBid{d.subject()})
		}
	case d.Tidied || d.held() != nil:
	case d.keepsEvidence() && !d.Reserve && !d.Leased:
		d.Tidied = true
		b.saveBid(d)
	case b.dial(&d.call, d):
		b.emit(&TidyBid{d.subject(), d.keepsEvidence()})
	}
}

// keepsEvidence reports whether the bid's folder may hold the only copy of a result.
func (d *bid) keepsEvidence() bool {
	j := d.job
	return j.Doubtful || j.Part.Winner == d.ID && (j.State == model.JobLost || j.Delivery.Incomplete)
}

func (ev Tidied) apply(b *Broker) {
	if d := b.bids[ev.Bid]; d != nil && (b.hangUp(&d.call, d, ev.Fault) || d.call.failures >= maxTries && !d.needsUnreserving(b.now)) {
		d.Tidied, d.call = true, call{}
		b.saveBid(d)
	}
}

// forgetBid drops a bid that nothing more can come of, and reports whether it did.
func (b *Broker) forgetBid(d *bid) bool {
	if !d.Tidied || !d.Charged || d.sighted || d.followed || d.call.busy || !b.reached(d.job, d.SweepUntil) {
		return false
	}
	delete(b.bids, d.ID)
	delete(b.tags, d.Tag)
	if i := slices.Index(d.site.bids, d); i >= 0 {
		d.site.bids = slices.Delete(d.site.bids, i, i+1)
	}
	return true
}
