package broker

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/internal/model"
)

// ErrUndecided is returned for a job that no queue is known to fit while some site has yet to say
// what it has. Those sites are being asked: submit it again when they have answered.
var ErrUndecided = errors.New("no site that could run the job has answered yet")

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

	parent    *job        // of a child that has not ended
	children  []*job      // of an array: those that have not ended
	lodgedAt  model.BidID // the host of a runner
	reached   bool        // a runner has claimed a task
	inLine    bool        // it waits in its pool's line
	idleSince time.Time   // of a pool's holder that has no guest
	served    bool        // it has run one

	// Of a timed part.
	listedBy time.Time // until when it waits for listings; zero while it does not
	chance   float64   // of being ready in time, once it is reckoned
	reckoned bool
	hosting  *bid // the host that the slot's guests last heard of
	hostUp   bool

	saved int
}

// noun returns what messages call the job. Its user knows a holder only as a slot.
func (j *job) noun() string {
	if j.Spec.Hold {
		return "the slot"
	}
	return "the job"
}

// Submission is a job that a user hands in.
type Submission struct {
	Owner string
	Key   string
	Spec  *model.Spec
	// Outcomes has those of the jobs in Spec.After that have ended. They must all be the owner's.
	Outcomes Outcomes
	// Insist takes the job even while it is undecided whether any queue fits.
	Insist bool
}

// Submit takes a job in. It changes no record if it returns an error: a *model.NoQueueError if no queue
// can ever serve the job, or a *model.OddsError if its confidence can't be reached.
func (b *Broker) Submit(now time.Time, sub Submission) (model.JobID, error) {
	b.begin(now)
	defer b.settle()
	if err := b.knowsAll(sub.Spec, sub.Outcomes); err != nil {
		return 0, err
	}
	s, err := b.homeFor(sub)
	if err != nil {
		return 0, err
	}
	var j *job
	if s != nil {
		j = b.newJob(s, sub.Owner, sub.Spec)
		j.Key = sub.Key
	} else {
		booking := bookingFor(sub)
		promise, err := b.promise(&booking)
		if err != nil {
			return 0, err
		}
		j = b.bind(&booking, promise).job()
	}
	b.await(j, sub.Outcomes)
	return j.ID, nil
}

// homeFor returns the slot that a job is to be a guest in, or nil if it needs one of its own.
func (b *Broker) homeFor(sub Submission) (*slot, error) {
	switch spec := sub.Spec; {
	case spec.Slot != 0:
		return b.admitGuest(sub)
	case spec.Pool == "" && spec.Array == nil:
		return nil, nil
	}
	if err := b.admit(sub.Spec, sub.Insist); err != nil {
		return nil, err
	}
	return b.poolFor(sub.Owner, sub.Spec.Pool), nil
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

func (j *job) advance(b *Broker) {
	if j.Settled {
		return
	}

	// 1. Take back the bids that the job no longer needs, or make the ones that it lacks.
	switch {
	case j.isArray() && !j.State.Final():
		b.advanceArray(j)
	case j.State == model.JobCancelling:
		b.closeBids(j, nil, j.noun()+" was cancelled")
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

	// 4. Let the slot follow, and forget what is over.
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
		j.due = time.Time{}
		b.saveJob(j)
		delete(b.jobs, j.ID)
		b.discharge(j)
	}
}

// startAttempt records that a pilot has claimed the job's grant.
func (b *Broker) startAttempt(j *job, winner *bid) {
	j.Attempts++
	j.Site, j.Dir, j.StartedAt = winner.Site, winner.Place.Dir, b.now
	j.Result, j.Reason, j.Delivery = nil, "", model.Delivery{}
	if j.State == model.JobPending {
		j.State = model.JobRunning
	}
	j.Part.Winner = winner.ID
	b.saveJob(j)
	b.closeBids(j, winner, j.noun()+" started at "+winner.where())
	if host := b.bids[winner.Host.Bid]; host != nil {
		host.job.served = true
	}
	if j.parent != nil {
		b.childStarted(j)
	}
	if !j.isGuest() && !j.slot.Elastic { // at once, since the job may have ended before it is next looked at
		b.advanceSlot(j.slot)
	}
}

// endAttempt gives the job the outcome of its grant, or another attempt if it is allowed one.
func (b *Broker) endAttempt(j *job, g *grant) {
	state, reason := outcome(g, j.State == model.JobCancelling)
	j.Result = g.Result
	if g.holder.competes() {
		g.holder.site.noteSlowdown(j.StartedAt.Sub(g.holder.CreatedAt), cmp.Or(j.EndedAt, b.now).Sub(j.StartedAt))
	}
	if !j.willRetry(g, b.now) {
		b.endJob(j, state, reason)
		return
	}
	if reason == "" {
		reason = fmt.Sprintf("exit code %d", g.Result.ExitCode)
	}
	b.note(j, model.EventRetrying, g.Bid, fmt.Sprintf("attempt %d of %d: %s", j.Attempts-j.Forgiven+1, j.Spec.Retries+1, reason))
	j.State, j.Result, j.EndedAt, j.replan = model.JobPending, nil, time.Time{}, true
	j.Part.Winner = 0
	b.saveJob(j)
	b.agenda.touch(j)
}

// willRetry reports whether the attempt that has ended is to be followed by another.
func (j *job) willRetry(g *grant, now time.Time) bool {
	tooLate := j.Spec.Window.Timed() && !now.Before(j.Spec.Window.Latest) || j.slot.over()
	if j.Attempts-j.Forgiven > j.Spec.Retries || j.State == model.JobCancelling || j.Doubtful || tooLate {
		return false
	}
	state, _ := outcome(g, false)
	return state != model.JobSucceeded
}

// outcome says what an ended grant means for its job. Only the pilot's record proves success.
func outcome(g *grant, cancelling bool) (state model.JobState, reason string) {
	switch r := g.Result; {
	case r != nil && r.Cause == model.CauseExit && r.ExitCode == 0:
		return model.JobSucceeded, ""
	case r != nil && r.Cause == model.CauseExit:
		return model.JobFailed, r.Detail
	case cancelling && !g.holder.vanished:
		return model.JobCancelled, ""
	case r == nil:
		return model.JobLost, g.Reason
	case r.Cause == model.CauseTimeLimit:
		return model.JobFailed, "it reached its time limit"
	case r.Cause == model.CauseIdle:
		return model.JobFailed, "its machines were given back, since they had no work and no broker renewed them"
	case r.Cause == model.CauseRequeued:
		return model.JobFailed, g.holder.Site + " requeued it, and it may start only once; allow more with #SBATCH --requeue or --retries"
	default:
		return model.JobFailed, strings.TrimSuffix(g.holder.Site+" ended its allocation: "+r.Detail, ": ")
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
