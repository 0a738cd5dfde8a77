package broker

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/berth/berth/internal/model"
)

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
	retrying := j.willRetry(g, b.now)
	b.learnFrom(j, g, state)
	if j.slot.Promise != nil && !j.isGuest() {
		b.judgeAttempt(j, g, reason, retrying)
	}
	if state == model.JobCancelled {
		reason = j.Reason // if the broker stopped it
	}
	if !retrying {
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
