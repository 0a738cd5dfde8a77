package broker

import (
	"slices"

	"github.com/berth/berth/internal/model"
)

// restore takes over the records of an earlier broker.
func (b *Broker) restore(state State) {
	for _, p := range state.Promises {
		b.remember(p)
		for i := range p.Contracts {
			if s := b.sites[p.Contracts[i].Site]; s != nil {
				s.standing.Add(&p.Contracts[i])
				s.accesses++
			}
		}
	}
	slots := map[model.SlotID]*slot{}
	for _, record := range state.Slots {
		s := &slot{Slot: *record}
		if slots[s.ID] = s; !s.State.Final() {
			b.addSlot(s)
		}
	}
	for _, record := range state.Jobs {
		j, s := &job{Job: *record}, slots[record.Slot]
		if state.Restored && !j.State.Final() {
			j.Doubtful = true
			b.saveJob(j)
		}
		if b.addJob(s, j); j.ID == s.Tenant {
			s.tenant = j
		} else if !j.isGuest() && (s.Elastic || slices.Contains(s.Jobs, j.ID)) { // or it was split
			s.parts = append(s.parts, j)
			slices.SortStableFunc(s.parts, func(x, y *job) int { return slices.Index(s.Jobs, x.ID) - slices.Index(s.Jobs, y.ID) })
		}
		for _, id := range j.Awaits {
			b.dependents[id] = append(b.dependents[id], j)
		}
	}
	for _, record := range state.Bids {
		j := b.jobs[record.Job]
		d := &bid{Bid: *record}
		b.addBid(j, b.seat(d.Site, d.Seat), d)
		b.announce(d)
		switch {
		case d.State == model.BidSubmitting, d.State == model.BidStaged && j.Doubtful:
			d.Submitted, d.Reason = true, "the broker stopped before the scheduler had answered"
			b.setBid(d, model.BidUnknown)
		case d.State == model.BidStaged && !d.Hosted():
			b.lineUp(d)
		case d.State == model.BidStaging && j.Doubtful:
			b.closeBid(d, model.BidCancelled, "the store was restored from a backup")
		}
	}
	for _, record := range state.Grants {
		if !record.State.Final() {
			b.jobs[record.Job].grant = &grant{Grant: *record, holder: b.bids[record.Bid]}
		}
	}
}

// investigate deals with a job that the store believes pending although it may have run since the
// backup was made. If no folder shows a start, the job is lost: running it again is for its owner
// to decide.
func (b *Broker) investigate(j *job) {
	unread := false
	for _, d := range j.bids {
		if d.live() && d.lookedAt.IsZero() {
			unread = true
			if b.dial(&d.call, d) {
				b.emit(&Look{d.subject()})
			}
		}
	}
	if unread {
		return
	}
	b.closeBids(j, nil, "the store was restored from a backup")
	if j.grant == nil {
		b.endJob(j, model.JobLost, "the store was restored from a backup, and the job may have run since; check, and use berth retry if it did not")
	}
}

// adoptGrant takes over a grant that was issued after the backup was made, now that a pilot's
// record shows it claimed. It returns nil for a job that is in no such doubt.
func (b *Broker) adoptGrant(d *bid, id model.GrantID) *grant {
	j := d.job
	if !j.Doubtful || j.isRunner() || j.State != model.JobPending || d.State.Final() {
		return nil
	}
	if j.grant != nil {
		b.withdrawn(j.grant) // or the later one would not have been issued
	}
	return b.issue(d, id)
}
