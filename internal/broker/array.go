package broker

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/berth/berth/internal/model"
)

// An array makes no bid of its own. It hands its tasks to children, and keeps the tally.

// maxApart is how many tasks that need pilots of their own are out at once. The others wait in the tally.
const maxApart = 256

// family ties an array to its children, for as long as they have not ended.
type family struct {
	parent   *job
	children []*job
	lodgedAt model.BidID // the host of a runner
	reached  bool        // a runner has claimed a task
}

func (j *job) isArray() bool  { return j.Tally != nil }
func (j *job) isRunner() bool { return j.Spec.Lanes > 0 }

func newTally(a *model.Array) *model.Tally {
	return &model.Tally{Pending: []model.Tasks{{{From: 0, To: a.Len()}}}, Apart: a.Apart}
}

func (b *Broker) advanceArray(j *job) {
	t, s := j.Tally, j.slot
	j.children = slices.DeleteFunc(j.children, func(c *job) bool { return c.State.Final() })
	switch {
	case j.State == model.JobCancelling:
		b.dropPending(j, &t.Cancelled, "")
		for _, c := range j.children {
			b.cancel(c)
		}
	case j.Doubtful:
		b.dropPending(j, &t.Lost, "the store was restored from a backup, and they may have run since")
	case s.over():
		b.dropPending(j, &t.Cancelled, j.whyHomeless())
	case j.blocked() || !b.reached(j, j.Spec.Window.Earliest):
	case t.Apart:
		b.sendApart(j)
	default:
		b.dispatch(j)
	}

	running := 0
	for _, c := range j.children {
		running += c.running()
	}
	if running != t.Running {
		t.Running = running
		b.saveJob(j)
	}
	if len(j.children) == 0 && t.Waiting() == 0 {
		b.endArray(j)
	}
}

// running returns how many tasks a child is running.
func (j *job) running() int {
	switch g := j.grant; {
	case g == nil || g.State != model.GrantClaimed:
		return 0
	case g.Range == nil:
		return 1
	default:
		return g.Range.Tasks.Before(g.Range.Next)
	}
}

// dropPending gives up the tasks that are with no child.
func (b *Broker) dropPending(j *job, into *model.Tasks, why string) {
	if t := j.Tally; t.Waiting() > 0 {
		for _, tasks := range t.Pending {
			*into = into.Union(tasks)
		}
		t.Pending, j.Reason = nil, cmp.Or(j.Reason, why)
		b.saveJob(j)
		b.agenda.touch(j)
	}
}

// childSpec returns what a child of the array is to run.
func (j *job) childSpec() *model.Spec {
	spec := *j.Spec
	spec.Parent, spec.After, spec.WaitFor, spec.Window = j.ID, nil, "", model.Window{}
	return &spec
}

// sendApart makes a child for each task, within the throttle. The child has the task's retries.
func (b *Broker) sendApart(j *job) {
	t := j.Tally
	for t.Waiting() > 0 && len(j.children) < min(cmp.Or(j.Spec.Array.Throttle, maxApart), maxApart) {
		spec := j.childSpec()
		attempt := t.NextAttempt()
		spec.Task, spec.Retries = t.Pending[attempt][0].From, spec.Retries-attempt
		t.Pending[attempt].Remove(spec.Task)
		if spec.Slot != 0 || spec.Pool != "" {
			b.newJob(j.slot, j.Owner, spec)
		} else {
			b.bind(&Booking{Owner: j.Owner, Parts: []*model.Spec{spec}}, nil)
		}
		b.saveJob(j)
	}
}

// childStarted notes that an array has begun.
func (b *Broker) childStarted(c *job) {
	if j := c.parent; j.StartedAt.IsZero() {
		j.StartedAt, j.Site, j.Attempts = b.now, c.Site, j.Attempts+1
		if j.State == model.JobPending {
			j.State = model.JobRunning
		}
		b.saveJob(j)
		b.note(j, model.EventStarted, c.Part.Winner, "")
	}
}

// maxNotices bounds what an array repeats of its children's notices.
const maxNotices = 10

// childEnded takes in the outcome of a child. A runner's tasks have been accounted for with its grant.
func (b *Broker) childEnded(c *job) {
	j, t := c.parent, c.parent.Tally
	j.Delivery.Incomplete = j.Delivery.Incomplete || c.Delivery.Incomplete
	for _, notice := range c.Delivery.Notices {
		if len(j.Delivery.Notices) < maxNotices && !slices.Contains(j.Delivery.Notices, notice) {
			j.Delivery.Notices = append(j.Delivery.Notices, notice)
		}
	}
	b.saveJob(j)
	b.agenda.touch(j)
	if c.isRunner() {
		b.runnerEnded(c)
		return
	}

	one := model.Span{From: c.Spec.Task, To: c.Spec.Task + 1}
	result := model.TaskResult{Task: one.From, Cause: model.CauseBroken, Detail: c.Reason}
	if r := c.Result; r != nil {
		result.Cause, result.ExitCode, result.Millis = r.Cause, r.ExitCode, c.EndedAt.Sub(c.StartedAt).Milliseconds()
		if r.Cause == model.CauseExit {
			result.Cause = ""
		}
	}
	switch {
	case c.State == model.JobCancelled:
		t.Cancelled.Add(one)
	case c.State == model.JobLost:
		t.Lost.Add(one)
	case c.Attempts == 0: // what could not start one task can start none
		t.Cancelled.Add(one)
		b.dropPending(j, &t.Cancelled, c.Reason)
		j.Reason = cmp.Or(j.Reason, c.Reason)
	default:
		t.Count(&result)
	}
	if c.Attempts > 0 {
		b.out.Changed.Batches = append(b.out.Changed.Batches,
			model.Batch{Job: j.ID, Child: c.ID, Bid: c.Part.Winner, Whole: true, Results: []model.TaskResult{result}})
	}
}

func (b *Broker) endArray(j *job) {
	t, total := j.Tally, j.Spec.Array.Len()
	of := func(n int) string { return fmt.Sprintf("%d of %s", n, model.Count(total, "task")) }
	switch {
	case t.Succeeded == total:
		j.Result = &model.Result{Cause: model.CauseExit}
		b.endJob(j, model.JobSucceeded, "")
	case j.State == model.JobCancelling && len(t.Cancelled) > 0:
		b.endJob(j, model.JobCancelled, j.Reason)
	case t.Culprit != nil:
		c := t.Culprit
		j.Result = &model.Result{Cause: cmp.Or(c.Cause, model.CauseExit), ExitCode: c.ExitCode, Detail: c.Detail}
		b.endJob(j, model.JobFailed, fmt.Sprintf("%s failed, the first of them task %d; berth retry %s runs them again", of(t.Failed.Len()), j.Spec.Array.ID(c.Task), j.ID))
	case len(t.Lost) > 0:
		b.endJob(j, model.JobLost, fmt.Sprintf("%s got lost (%s); berth retry %s runs them again", of(t.Lost.Len()), cmp.Or(j.Reason, "their pilots are gone"), j.ID))
	default:
		b.endJob(j, model.JobFailed, fmt.Sprintf("%s did not run: %s", of(t.Cancelled.Len()), cmp.Or(j.Reason, "their slot was released")))
	}
}

// needs returns how much time must be left for the job, or for one of its tasks, to be started.
func (j *job) needs() time.Duration {
	if j.isArray() {
		return cmp.Or(j.Spec.Limit(), 2*j.Tally.Longest)
	}
	return j.Spec.Limit()
}
