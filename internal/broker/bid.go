package broker

import (
	"cmp"

	"github.com/berth/berth/internal/match"
	"github.com/berth/berth/internal/model"
)

// bid is a bid that is not settled.
type bid struct {
	model.Bid
	job     *job
	site    *site
	call    call
	demand  demand
	outlook Outlook
	pilot

	guestCores int        // that the live bids of its guests ask for
	accounts   []*account // that it is to be charged to

	commit bool // its tentative terms are to be made firm
	short  int  // how many of the cores in its terms the site lacks
	unfit  bool // the job's own check has failed there

	aborting  bool // its staging is being cut short
	dismissed bool // CancelBid has been carried out
	sighted   bool // it has ended, yet the scheduler shows it
	followed  bool
	// since is the number of polls that its site had begun when the scheduler last answered for it.
	// Only later listings can tell that it is gone.
	since int
	// listed is the number of the last poll that showed it.
	listed int

	saved int
	copy  *model.Bid // what the effects since its last change share
}

func (d *bid) where() string { return model.Where(d.Site, d.Target.Queue.String()) }

// live reports whether the bid is still in the race, or has won it.
func (d *bid) live() bool { return d.State != model.BidClosing && !d.State.Final() }

// competes reports whether the bid waits its turn in its queue, so that its wait is one to learn from.
func (d *bid) competes() bool { return !d.Hosted() && d.Begin.IsZero() && !d.reserved() }

// held returns the job's grant if this bid holds it.
func (d *bid) held() *grant {
	if g := d.job.grant; g != nil && g.holder == d {
		return g
	}
	return nil
}

// working reports whether the bid has claimed a grant and has no result for it yet.
func (d *bid) working() bool {
	g := d.held()
	return g != nil && g.State == model.GrantClaimed
}

func (d *bid) subject() OnBid {
	if d.copy == nil {
		d.copy = new(d.Bid)
		d.copy.Lives = nil // the one part that the broker changes in place
	}
	return OnBid{Bid: d.copy, Spec: d.job.Spec.At(d.Speed)}
}

// newBid makes a bid from a draft, which has whatever sets it apart from a plain one.
func (b *Broker) newBid(j *job, s *site, m *match.Match, draft model.Bid) *bid {
	b.last.Bid++
	d := &bid{Bid: draft}
	d.ID, d.Owner, d.Job, d.Slot, d.Site, d.Target = b.last.Bid, j.Owner, j.ID, j.Slot, s.Name, m.Target
	d.Seat = s.Seat
	d.Tag, d.State, d.Notices, d.CreatedAt = model.NewTag(j.ID, d.ID, b.rand.Uint64()), model.BidStaging, m.Notices, b.now
	if !d.Hosted() {
		d.Meter, d.Leased = s.meter(j.Spec, m.Target.Queue), s.leases()
		if d.Meter.Most = cmp.Or(d.Time, d.Meter.Most); s.Speed < 1 {
			d.Speed = s.Speed
		}
	}
	b.addBid(j, s, d)
	b.saveBid(d)
	if b.note(j, model.EventBid, d.ID, ""); d.delegated() {
		b.closeBids(j, d, j.noun()+" is handed to "+s.Name)
	}
	return d
}

func (b *Broker) addBid(j *job, s *site, d *bid) {
	d.job, d.site = j, s
	d.demand = demandOf(j.Owner, &j.Spec.Request)
	d.demand.Time = cmp.Or(d.Time, d.demand.Time)
	if !d.Charged && !d.Hosted() {
		d.accounts = b.accounts(j, s)
	}
	for _, a := range d.accounts {
		a.open = append(a.open, d)
	}
	d.demand.Cores *= max(d.Lanes, 1)
	j.lodgedAt = d.Host.Bid
	b.bids[d.ID], b.tags[d.Tag] = d, d
	j.bids = append(j.bids, d)
	s.bids = append(s.bids, d)
	if !d.State.Final() {
		b.count(d, +1)
		b.occupy(j)
	}
	s.noteCluster(d.Handle)
	b.agenda.touch(s)
}

// count adds a bid to the load of its site or its host, or with -1 takes it off. Only its calendar limits
// what a site signs for.
func (b *Broker) count(d *bid, sign int) {
	if !d.Hosted() && !d.signed() {
		d.site.live += sign
	} else if host := b.bids[d.Host.Bid]; host != nil {
		host.guestCores += sign * d.demand.Cores
	}
}

func (b *Broker) setBid(d *bid, state model.BidState) {
	d.State = state
	b.saveBid(d)
	b.agenda.touch(d.job)
}

func (b *Broker) advanceBid(d *bid) {
	if follow := d.Submitted && !d.State.Final(); follow != d.followed {
		b.follow(d, follow)
	}
	if d.Hosted() && !d.State.Final() {
		b.advanceHosted(d)
	}
	switch {
	case d.State == model.BidStaging:
		if b.dial(&d.call, d) {
			b.emit(&StageBid{d.subject()})
		}
	case d.State == model.BidStaged && d.delegated():
		b.agenda.touch(d.site) // the job's other grant may have been withdrawn
	case d.State == model.BidClosing:
		b.advanceClosing(d)
	case d.State.Final():
		b.advanceEnded(d)
	default:
		b.pursueAbsence(d)
		b.watchSpending(d)
	}
}

func (b *Broker) follow(d *bid, on bool) {
	if d.followed = on; on {
		b.emit(&Follow{d.subject()})
	} else {
		b.emit(&Unfollow{d.subject()})
	}
}

func (ev Staged) apply(b *Broker) {
	d := b.bids[ev.Bid]
	if d == nil {
		return
	}
	ok := b.hangUp(&d.call, d, ev.Fault)
	if ok {
		d.Place = ev.Place
		b.saveBid(d)
	}
	switch {
	case d.State != model.BidStaging:
	case ok:
		if b.setBid(d, model.BidStaged); !d.Hosted() {
			b.lineUp(d)
		}
	case ev.Fault.Kind == model.FaultImpossible:
		b.bar(d, ev.Fault.Msg)
		b.closeBid(d, model.BidRefused, ev.Fault.Msg)
	case !ev.Fault.CutsLink() && ev.Fault.Kind != model.FaultAdrift:
		b.blame(d, ev.Fault.Msg)
		b.closeBid(d, model.BidFailed, ev.Fault.Msg)
	}
}

// submit hands a staged bid to its scheduler. The bid never returns to a state that leads here, so
// its tag is submitted once at most.
func (b *Broker) submit(d *bid) {
	if d.Submitted, d.call.busy = true, true; d.delegated() {
		b.handOver(d)
	}
	b.setBid(d, model.BidSubmitting)
	if !d.followed {
		b.follow(d, true)
	}
	b.emit(&SubmitBid{d.subject()})
}

func (ev Submitted) apply(b *Broker) {
	d := b.bids[ev.Bid]
	if d == nil {
		return
	}
	if d.Hosted() {
		b.lodged(d, ev.Fault)
		return
	}
	s := d.site
	s.submitting, s.stirredAt = false, b.now
	b.agenda.touch(s)
	b.hangUp(&d.call, d, ev.Fault)
	d.call, d.since = call{}, s.polls
	b.saveBid(d)

	switch f := ev.Fault; {
	case f == nil:
		d.Handle = ev.Handle
		s.noteCluster(d.Handle)
		if !d.job.Spec.HasInputs() && d.CreatedAt.After(b.wokeAt) {
			smooth(&s.handIn, b.now.Sub(d.CreatedAt))
		}
		d.job.replan = d.job.replan || d.reserved()
		s.changed = s.changed || s.free != nil && !d.signed()
		b.warmUp(s, d.Target.Queue, true)
		b.note(d.job, model.EventQueued, d.ID, d.Handle.ID)
		if d.State == model.BidSubmitting {
			b.setBid(d, model.BidQueued)
		}
	case f.IsRefusal() && len(d.Lives) == 0:
		d.Submitted = false
		b.refused(d, f)
	case d.State == model.BidSubmitting:
		d.Reason, d.job.replan = f.Msg, true
		b.setBid(d, model.BidUnknown)
		if !f.CutsLink() {
			b.coolDown(s, d.Target.Queue, f.Msg, false)
		}
	}
}

func (b *Broker) refused(d *bid, f *model.Fault) {
	switch {
	case d.Reserve: // the queue may take a plain bid all the same
	case d.signed():
		b.rejected(d)
	case f.Kind == model.FaultImpossible:
		b.bar(d, f.Msg)
	case f.Kind == model.FaultBusy:
		b.coolDown(d.site, d.Target.Queue, f.Msg, true)
	default:
		b.blame(d, f.Msg)
	}
	b.closeBid(d, model.BidRefused, f.Msg)
}
