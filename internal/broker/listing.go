package broker

import (
	"cmp"
	"slices"
	"time"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/plan"
)

// firstPollAfter lets a scheduler give its reason, and a submission that was under way land, before
// the listing of a whole poll interval is spent.
const firstPollAfter = time.Second

// lingering is how long a scheduler is given to see for itself that a pilot has left. Its accounts then tell how.
const lingering = 15 * time.Second

// listings paces a site's polls.
type listings struct {
	polls      int // begun
	polling    bool
	pollAt     time.Time // not before; zero while no bid needs a listing
	polledAt   time.Time
	stirredAt  time.Time // when the broker last did something there that a listing would show
	lastLookAt time.Time // when a listing would show that the bids which have ended are gone; zero once one has
	listWanted bool      // a person waits for a listing
	clusters   []string  // others that submissions have been routed to
}

func (l *listings) noteCluster(h model.Handle) {
	if h.Cluster != "" && !slices.Contains(l.clusters, h.Cluster) {
		l.clusters = append(l.clusters, h.Cluster)
	}
}

// poll asks for a listing when one is due, and some bid needs it or has ended since the last.
func (b *Broker) poll(s *site) {
	if s.polling || !s.inReach() {
		return
	}
	if s.listWanted {
		if !s.releasing() {
			b.list(s)
		}
		return
	}
	if !slices.ContainsFunc(s.bids, b.listable) {
		s.pollAt = time.Time{}
	} else if s.pollAt.IsZero() {
		s.pollAt = b.now.Add(firstPollAfter)
	}
	due := s.pollAt
	if due.IsZero() {
		// A scheduler that stays down is given up on.
		if due = s.lastLookAt; due.IsZero() || b.now.Sub(due) > sweepFor {
			return
		}
	}
	if b.reached(s, due) && b.reached(s, s.polledAt.Add(plan.PollEvery(s.Poll, s.polledAt.Sub(s.stirredAt), s.live))) {
		b.list(s)
	}
}

// stale reports whether the site's last listing is too old to go by. A calendar is read again as soon
// as we have changed it.
func (s *site) stale(now time.Time) bool { return s.changed || now.Sub(s.polledAt) > s.Poll }

// releasing reports whether a site's calendar is about to get cores back.
func (s *site) releasing() bool {
	return s.free != nil && slices.ContainsFunc(s.bids, func(d *bid) bool {
		g := d.held()
		return !d.Hosted() && d.call.failures == 0 && (d.State == model.BidClosing || d.Won && !d.State.Final() && (g == nil || g.State == model.GrantEnded))
	})
}

func (b *Broker) list(s *site) {
	s.polling, s.listWanted, s.changed, s.askedAt = true, false, false, b.now
	s.polls++
	b.emit(Poll{OnSite{s.Key()}, slices.Clip(s.clusters)})
}

// listable reports whether a listing can tell something about the bid.
func (b *Broker) listable(d *bid) bool {
	if d.State.Final() {
		return d.SweepUntil.After(b.now)
	}
	return d.Submitted && d.State != model.BidSubmitting && !d.Hosted()
}

func (ev Polled) apply(b *Broker) {
	s := b.sites[ev.Site]
	s.polling, s.polledAt = false, b.now
	if !b.heardFrom(s, ev.Fault) {
		return // a failed poll says nothing about any job
	}
	if !b.now.Before(s.lastLookAt) {
		s.lastLookAt = time.Time{}
	}
	b.takeLoad(s, ev.Snapshot.Load)
	b.takeOthers(s, ev.Snapshot.Others)
	s.free = cmp.Or(ev.Snapshot.Free, s.free)
	b.observe(s, &ev.Snapshot)

	// Only a listing that began after a bid's submission had been answered can tell about it.
	awaited := func(d *bid) bool { return d.listed != s.polls && d.since < s.polls && d.site == s && b.listable(d) }
	for i := range ev.Snapshot.Entries {
		e := &ev.Snapshot.Entries[i]
		d := b.listedAs(s, e)
		if d == nil && e.Tag != "" && (e.Phase == model.PhaseWaiting || e.Phase == model.PhaseRunning) {
			// A scheduler that crashes can miss the end of a bid, or bring one back and hold it.
			b.emit(SweepStray{OnSite{s.Key()}, e.Tag, e.Handle, b.now.Add(-lingering)})
		}
		if d != nil && awaited(d) {
			d.listed = s.polls
			// The tag is surer than the id, which a site's wrapper may have printed a number in place of.
			confirms := func(o model.Entry) bool { return o.Tag == e.Tag && o.Handle.ID == d.Handle.ID }
			if e.Handle.ID != "" && e.Handle.ID != d.Handle.ID && !slices.ContainsFunc(ev.Snapshot.Entries, confirms) {
				b.adopt(d, e.Handle)
			}
			b.takeEntry(d, e)
		}
	}
	for _, d := range s.bids {
		switch {
		case !awaited(d):
		case ev.Snapshot.Exact:
			b.takeEntry(d, &model.Entry{Handle: d.Handle, Phase: model.PhaseEnded})
		case !d.absent():
			d.NativeState = ""
			b.miss(d)
		}
		// A scheduler that has lost a submission gives its id to the next, which must not be cancelled in its place.
		reused := func(e model.Entry) bool { return e.Tag != "" && e.Tag != d.Tag && e.Handle == d.Handle }
		if d.Handle.ID != "" && d.State != model.BidUnknown && awaited(d) && slices.ContainsFunc(ev.Snapshot.Entries, reused) {
			b.adopt(d, model.Handle{})
		}
	}
}

// listedAs returns the bid that an entry shows, if any.
func (b *Broker) listedAs(s *site, e *model.Entry) *bid {
	if e.Tag != "" {
		return b.tags[e.Tag]
	}
	// Some sites overwrite the comment.
	if at := slices.IndexFunc(s.bids, func(d *bid) bool { return d.Handle == e.Handle }); at >= 0 {
		return s.bids[at]
	}
	return nil
}

// miss notes that the scheduler no longer runs a bid.
func (b *Broker) miss(d *bid) {
	d.absentSince = b.now
	b.agenda.touch(d.job)
}

// takeEntry takes in what a listing shows of a bid.
func (b *Broker) takeEntry(d *bid, e *model.Entry) {
	if d.State.Final() {
		if d.sighted = e.Phase != model.PhaseEnded; !d.sighted {
			d.SweepUntil = time.Time{}
			b.saveBid(d)
		}
		b.agenda.touch(d.job)
		return
	}
	if d.NativeState != e.State || d.State == model.BidQueued && d.Reason != e.Reason {
		if d.NativeState = e.State; d.State == model.BidQueued {
			d.Reason = e.Reason
		}
		b.saveBid(d)
	}

	waiting := e.Phase == model.PhaseWaiting
	if waiting && len(d.Lives) == 0 {
		b.fallShort(d, e.Short)
	}
	switch {
	case d.left:
	case e.Phase == model.PhaseEnded, waiting && d.vanished:
		if !d.dead {
			d.dead = true
			b.miss(d)
		}
	case waiting && !d.mayRunAgain() && d.working():
		// It was requeued, as after a node's failure, and its next life will not start the job.
		if !d.absent() {
			b.miss(d)
		}
	case waiting && e.Hopeless && d.live() && !d.Won:
		why := "would wait for ever: " + e.Reason
		b.bar(d, why)
		b.closeBid(d, model.BidRefused, why)
	case d.absent():
		d.absentSince, d.dead = time.Time{}, false
		b.agenda.touch(d.job)
	}
}

// mayRunAgain reports whether the bid's next life may carry on with the job.
func (d *bid) mayRunAgain() bool {
	script := d.job.Spec.Script
	return d.State == model.BidQueued || d.State == model.BidStarting || script != nil && script.Restartable
}
