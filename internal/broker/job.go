package broker

import (
	"cmp"
	"slices"
	"time"

	"github.com/berth/berth/internal/model"
)

// job is a job that is not settled: a part of its slot, or a guest in it.
type job struct {
	model.Job
	agendaEntry
	slot  *slot
	bids  []*bid // those that are not settled
	grant *grant // the one that is not final, if any

	replan    bool      // the queues to bid at may have changed
	replanAt  time.Time // when to think again in any case; zero for never
	consulted bool      // the sites have had their chance to show their load
	waitsAt   []*site   // the sites whose backlog it is in

	parties []*party // once they have been looked up
	heldBy  *party   // whose line it waits in

	inLine       bool // it waits in its pool's line
	unaffordable bool // a queue that fits is more than it can pay for

	// What only some kinds of job have.
	family
	timing
	holding

	saved int
}

// noun returns what messages call the job. Its user knows a holder only as a slot.
func (j *job) noun() string {
	if j.Spec.Hold {
		return "the slot"
	}
	return "the job"
}

func (b *Broker) newJob(s *slot, owner string, spec *model.Spec) *job {
	b.last.Job++
	j := &job{Job: model.Job{ID: b.last.Job, Owner: owner, Spec: spec, Slot: s.ID, State: model.JobPending, SubmittedAt: b.now}}
	if spec.Array != nil && spec.Parent == 0 {
		j.Tally = newTally(spec.Array)
	}
	b.addJob(s, j)
	b.saveJob(j)
	b.note(j, model.EventSubmitted, 0, "")
	return j
}

func (b *Broker) addJob(s *slot, j *job) {
	j.slot, j.replan = s, true
	b.jobs[j.ID] = j
	if b.agenda.touch(j); j.State.Final() {
		return
	}
	switch {
	case !j.isGuest():
	case s.Elastic:
		s.members++
	default:
		s.guests = append(s.guests, j)
	}
	if j.isArray() {
		s.arrays = append(s.arrays, j)
	}
	if j.parent = b.jobs[j.Spec.Parent]; j.parent != nil {
		j.parent.children = append(j.parent.children, j)
	}
	if s.Promise != nil && !s.State.Final() && !j.isGuest() {
		b.bookQuotas(s, j)
	}
	if j.awaitsInput() {
		b.awaiting[j.ID] = j
	}
}

// Cancel asks for a job to be ended. It does nothing to one that has ended.
func (b *Broker) Cancel(now time.Time, id model.JobID) {
	b.begin(now)
	if j := b.jobs[id]; j != nil {
		b.cancel(j)
	}
	b.settle()
}

func (b *Broker) cancel(j *job) {
	if j.State == model.JobPending || j.State == model.JobRunning {
		j.State = model.JobCancelling
		b.saveJob(j)
		b.note(j, model.EventCancel, 0, "")
		b.agenda.touch(j)
	}
}

// takeBack closes the bids of a job that is being cancelled. For a holder that is the usual way to end.
func (b *Broker) takeBack(j *job) {
	why := j.noun() + " was cancelled"
	if j.Spec.Hold && j.slot.Elastic {
		why = "it was not needed"
	}
	if g := j.grant; j.Spec.Hold && g != nil && g.holder.Won {
		b.closeBid(g.holder, model.BidFinished, "its machines were given back")
	}
	b.closeBids(j, nil, why)
}

func (j *job) advance(b *Broker) {
	if j.Settled {
		return
	}

	// 1. Take back the bids that the job no longer needs, or make the ones that it lacks.
	switch {
	case j.isArray() && !j.State.Final():
		b.advanceArray(j)
	case j.State == model.JobCancelling:
		b.takeBack(j)
	case j.State == model.JobPending && j.Doubtful:
		b.investigate(j)
	case j.State != model.JobPending:
	case j.Spec.Window.Timed() && b.reached(j, j.Spec.Window.Latest):
		b.lastCall(j)
	case j.acquired():
		b.closeBids(j, j.grant.holder, "the slot was acquired at "+j.grant.holder.where())
	case j.replan || !j.replanAt.IsZero() && b.reached(j, j.replanAt):
		b.place(j)
	}

	// 2. Move each bid along.
	for _, d := range j.bids {
		b.advanceBid(d)
	}

	// 3. Get the grant to where the job will start first, and follow it to its end.
	b.advanceGrant(j)
	if j.State == model.JobCancelling && j.grant == nil && !j.isArray() {
		b.endJob(j, model.JobCancelled, j.Reason)
	}

	// 4. Hold it to its agreement, let the slot follow, and forget what is over.
	if j.slot.Promise != nil && !j.isGuest() {
		b.monitor(j)
	}
	if j.parent != nil {
		b.agenda.touch(j.parent)
	}
	if j.slot.Elastic {
		b.agenda.touch(j.slot)
	} else if !j.isGuest() || j == j.slot.tenant {
		b.advanceSlot(j.slot)
	}
	j.bids = slices.DeleteFunc(j.bids, b.forgetBid)
	if j.State.Final() && len(j.bids) == 0 {
		j.Settled = true
		j.due = 0
		b.saveJob(j)
		delete(b.jobs, j.ID)
		if j.Spec.Window.Timed() { // others leave as the backlogs are served
			b.discharge(j)
		}
	}
}

func (b *Broker) endJob(j *job, state model.JobState, reason string) {
	j.State, j.Reason = state, reason
	j.EndedAt = cmp.Or(j.EndedAt, b.now)
	b.saveJob(j)
	b.note(j, model.EventEnded, 0, string(state))
	b.agenda.touch(j)
	if s := j.slot; j.isGuest() {
		if s.arrays = slices.DeleteFunc(s.arrays, func(a *job) bool { return a == j }); s.Elastic {
			s.members--
		}
	}
	if j.parent != nil {
		b.childEnded(j)
		j.parent = nil
	}
	b.tellDependents(j)
}

// abandon takes back a pending job's bids, and fails it once none of them can start it.
func (b *Broker) abandon(j *job, reason string) {
	if b.closeBids(j, nil, reason); j.grant == nil {
		b.endJob(j, model.JobFailed, reason)
	}
}
