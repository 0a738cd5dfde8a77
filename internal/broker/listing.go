package broker

import (
	"slices"
	"time"

	"github.com/berth/berth/internal/model"
)

// firstPollAfter lets a scheduler give its reason, and a submission that was under way land, before
// the listing of a whole poll interval is spent.
const firstPollAfter = time.Second

// poll asks for a listing when one is due and some bid needs it.
func (b *Broker) poll(s *site) {
	if s.polling || !s.inReach() {
		return
	}
	if !slices.ContainsFunc(s.bids, b.listable) {
		s.pollAt = time.Time{}
		return
	}
	if s.pollAt.IsZero() {
		s.pollAt = b.now.Add(firstPollAfter)
	}
	if !b.reached(s, s.pollAt) || !b.reached(s, s.polledAt.Add(s.Poll)) {
		return
	}
	var clusters []string
	for _, d := range s.bids {
		if c := d.Handle.Cluster; c != "" && !slices.Contains(clusters, c) {
			clusters = append(clusters, c)
		}
	}
	s.polling = true
	s.polls++
	b.emit(Poll{OnSite{s.Name}, clusters})
}

// listable reports whether a listing can tell something about the bid.
func (b *Broker) listable(d *bid) bool {
	if d.State.Final() {
		return d.SweepUntil.After(b.now)
	}
	return d.Submitted && d.State != model.BidSubmitting
}

func (ev Polled) apply(b *Broker) {
	s := b.sites[ev.Site]
	s.polling, s.polledAt = false, b.now
	if !b.heardFrom(s, ev.Fault) {
		return // a failed poll says nothing about any job
	}
	if ev.Snapshot.Load != nil {
		s.load, s.loadAt = ev.Snapshot.Load, b.now
	}

	byTag := make(map[string]*model.Entry, len(ev.Snapshot.Entries))
	byHandle := make(map[model.Handle]*model.Entry)
	for i := range ev.Snapshot.Entries {
		if e := &ev.Snapshot.Entries[i]; e.Tag != "" {
			byTag[e.Tag] = e
		} else {
			byHandle[e.Handle] = e // some sites overwrite the comment
		}
	}
	for _, d := range s.bids {
		if !b.listable(d) || d.since >= s.polls {
			continue
		}
		e := byTag[d.Tag]
		if e == nil {
			e = byHandle[d.Handle]
		}
		if e == nil && ev.Snapshot.Exact {
			e = &model.Entry{Handle: d.Handle, Phase: model.PhaseEnded}
		}
		b.takeEntry(d, e)
		b.agenda.touch(d.job)
	}
}

// takeEntry takes in what a listing shows of a bid. e is nil if it shows nothing.
func (b *Broker) takeEntry(d *bid, e *model.Entry) {
	if e == nil {
		if !d.absent() {
			d.absentSince, d.NativeState = b.now, ""
		}
		return
	}
	if d.Handle.ID == "" && e.Handle.ID != "" {
		b.adopt(d, e.Handle)
	}
	if d.State.Final() {
		if d.sighted = e.Phase != model.PhaseEnded; !d.sighted {
			d.SweepUntil = time.Time{}
			b.saveBid(d)
		}
		return
	}
	if d.NativeState != e.State || d.State == model.BidQueued && d.Reason != e.Reason {
		if d.NativeState = e.State; d.State == model.BidQueued {
			d.Reason = e.Reason
		}
		b.saveBid(d)
	}

	waiting := e.Phase == model.PhaseWaiting
	switch {
	case d.left:
	case e.Phase == model.PhaseEnded, waiting && d.vanished:
		if !d.dead {
			d.absentSince, d.dead = b.now, true
		}
	case waiting && d.working() && !d.mayRunAgain():
		// It was requeued, as after a node's failure, and its next life will not start the job.
		if !d.absent() {
			d.absentSince = b.now
		}
	case waiting && e.Hopeless && d.live() && !d.Won:
		why := "would wait for ever: " + e.Reason
		b.bar(d, why)
		b.closeBid(d, model.BidRefused, why)
	default:
		d.absentSince, d.dead = time.Time{}, false
	}
}

// mayRunAgain reports whether the bid's next life may carry on with the job.
func (d *bid) mayRunAgain() bool {
	script := d.job.Spec.Script
	return d.State == model.BidQueued || d.State == model.BidStarting || script != nil && script.Restartable
}
