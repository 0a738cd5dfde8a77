package broker

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/berth/berth/internal/match"
	"github.com/berth/berth/internal/model"
)

// A runner gets all the tasks that wait, so that it needs no broker for a long while. One that comes up
// later gets its share of those that another has yet to start, once that one has handed them back.

const (
	// maxRange bounds the tasks of one grant, and so the journal of one pilot.
	maxRange = 1 << 16
	// worthSharing is the least time that the rest of a range must take, for another runner to get some.
	worthSharing = 3 * time.Second
	// maxWave is the most runners that are sent to one host at once.
	maxWave = 32
)

// dispatch sends runners where there is room, and finds tasks for those that are ready.
func (b *Broker) dispatch(j *job) {
	idle := 0 // the lanes of the runners that are ready, and have no grant
	for _, c := range j.children {
		if d := c.ready(); d != nil && c.grant == nil {
			idle += d.Lanes
			if j.Tally.Waiting() > 0 && j.allowed() > 0 {
				b.agenda.touch(c)
			}
		}
	}
	spare := j.spare()
	if idle > 0 && (j.Tally.Waiting() == 0 || j.allowed() == 0) {
		b.share(j, idle)
	}
	coming := slices.ContainsFunc(j.children, func(c *job) bool { return c.grant != nil && c.grant.yielding() })
	if spare == 0 && !coming {
		for _, c := range j.children {
			if c.grant == nil {
				b.cancel(c)
			}
		}
		return
	}

	hosts := b.hostsFor(j)
	if !j.slot.Elastic && !hopeful(b.verdicts) {
		b.dropPending(j, &j.Tally.Cancelled, (&model.NoQueueError{Verdicts: b.verdicts}).Error())
	}
	for _, host := range hosts {
		b.sendRunners(j, host, spare)
	}
}

// ready returns the bid of a runner that waits for tasks.
func (j *job) ready() *bid {
	if d := favourite(j); d != nil && d.State == model.BidReady {
		return d
	}
	return nil
}

// dormant reports whether the grant waits at a runner that is not up, and could be withdrawn.
func (g *grant) dormant() bool {
	return (g.State == model.GrantIssued || g.State == model.GrantWritten) && progress(g.holder) == 0 &&
		g.holder.site.inReach() && !g.holder.vanished
}

// yielding reports whether tasks of the grant are about to come back.
func (g *grant) yielding() bool {
	return g.holder.site.inReach() && (g.State == model.GrantWithdrawing || g.State == model.GrantClaimed && g.Range.Recall != nil)
}

// lanes returns how many of the grant's tasks may run at once.
func (g *grant) lanes() int {
	most := cmp.Or(g.Range.Lanes, math.MaxInt32)
	return min(most, cmp.Or(g.holder.Lanes, most))
}

// unstarted returns how many tasks the grant's runner has not begun, as far as is known.
func (g *grant) unstarted() int { return g.Range.Tasks.Len() - g.Range.Tasks.Before(g.Range.Next) }

// shareable returns how many tasks a runner could usefully hand back.
func (j *job) shareable(g *grant) int {
	if g.State != model.GrantClaimed || g.Range.Reach == 0 || g.Range.Recall != nil || !g.holder.live() || !g.holder.site.inReach() {
		return 0
	}
	n := g.unstarted()
	if mean := j.Tally.Mean(); mean > 0 && float64(n)*float64(mean) < float64(g.lanes())*float64(worthSharing) {
		return 0
	}
	return n
}

// allowed returns how many more lanes the array's throttle allows.
func (j *job) allowed() int {
	n := j.Spec.Array.Throttle
	if n == 0 {
		return math.MaxInt32
	}
	for _, c := range j.children {
		if g := c.grant; g != nil && g.State != model.GrantEnded {
			n -= g.lanes()
		}
	}
	return max(n, 0)
}

// spare returns how many tasks another runner could be running at once.
func (j *job) spare() int {
	tasks, lanes := j.Tally.Waiting(), j.allowed()
	for _, c := range j.children {
		switch g := c.grant; {
		case g == nil:
		case g.dormant():
			tasks, lanes = tasks+g.Range.Tasks.Len(), lanes+g.Range.Lanes
		default:
			tasks += j.shareable(g)
		}
	}
	return min(tasks, lanes)
}

// share gets tasks back for so many idle lanes: all those of a runner that is not up, or else a part of
// the longest range.
func (b *Broker) share(j *job, idle int) {
	var richest *grant
	for _, c := range j.children {
		switch g := c.grant; {
		case g == nil:
		case g.yielding():
			return
		case g.dormant():
			b.setGrant(g, model.GrantWithdrawing)
			return
		case j.shareable(g) > 0 && (richest == nil || g.unstarted() > richest.unstarted()):
			richest = g
		}
	}
	if idle = min(idle, j.allowed()); richest != nil && idle > 0 {
		r := richest.Range
		back := model.CeilDiv(richest.unstarted()*idle, idle+richest.lanes())
		r.Recall, richest.recalled = new(r.Tasks.Nth(r.Tasks.Len()-back)), false
		b.saveGrant(richest)
		b.agenda.touch(richest.holder.job)
	}
}

// sendRunners sends a host a runner for each node that has none of the array's, if it has room. A host that
// is still queued gets one only if the array has no other, so that it can begin with no broker present.
func (b *Broker) sendRunners(j *job, host *bid, spare int) {
	there := 0
	for _, c := range j.children {
		if len(c.bids) > 0 && c.bids[0].Host.Bid == host.ID {
			if there++; c.grant == nil || progress(c.bids[0]) == 0 && !c.bids[0].Won {
				return
			}
		}
	}
	if !host.holdsCores() && (len(j.children) > 0 || j.Spec.Attended) {
		return
	}
	for range min(max(len(host.Nodes)-there, 1), spare, maxWave, host.room()/j.Spec.Request.TotalCores()) {
		spec := j.childSpec()
		spec.Lanes, spec.Retries = spare, 0
		if j.slot.Private() {
			spec.Check = "" // its holder has passed that
		}
		c := b.newJob(j.slot, j.Owner, spec)
		b.lodge(c, host)
	}
}

func (b *Broker) lodge(j *job, host *bid) {
	b.newBid(j, host.site, &match.Match{Target: model.Target{Queue: host.Target.Queue}}, model.Bid{Host: model.Host{Bid: host.ID, Folder: host.Place.Folder}})
	b.agenda.touch(j)
}

// allot takes a range for a runner from the tasks that wait, or returns nil. One that is not ready gets
// its range in advance only if no other runner could use it.
func (b *Broker) allot(d *bid) *model.Range {
	j := d.job.parent
	t, lanes, others := j.Tally, j.allowed(), 0
	for _, c := range j.children {
		switch ready := c.ready(); {
		case c == d.job || c.State.Final():
		case d.State != model.BidReady && (c.grant != nil || ready != nil):
			return nil
		case ready != nil && c.grant == nil:
			others += ready.Lanes
		}
	}
	attempt := t.NextAttempt()
	if attempt < 0 || lanes == 0 || j.State == model.JobCancelling || j.Doubtful {
		return nil
	}

	r := &model.Range{Attempt: attempt}
	if j.Spec.Array.Throttle > 0 {
		r.Lanes = min(lanes, cmp.Or(d.Lanes, lanes))
	}
	waiting, own := t.Pending[attempt], max(d.Lanes, 1)
	n := min(max(model.CeilDiv(waiting.Len()*own, own+others), min(own, lanes)), maxRange)
	r.Tasks, t.Pending[attempt] = waiting.Split(waiting.Nth(n))
	b.saveJob(j)
	return r
}

// advanceRange asks a runner for the tasks that have been recalled.
func (b *Broker) advanceRange(g *grant) {
	if d := g.holder; g.Range.Recall != nil && !g.recalled && d.live() && !d.vanished && b.dial(&g.call, d) {
		b.emit(&RecallTasks{d.subject(), g.ID, *g.Range.Recall})
	}
}

func (ev Recalled) apply(b *Broker) {
	if g, ok := b.answered(ev.Bid, ev.Grant, ev.Fault); ok && g.Range.Recall != nil {
		g.recalled = *g.Range.Recall == ev.From
	}
}

// takeProgress takes in a runner's results, and the tasks that it has handed back.
func (b *Broker) takeProgress(d *bid, record *model.Record) {
	g, p := d.held(), record.Progress
	if g == nil || g.ID != record.Grant || g.Range == nil || p == nil {
		return
	}
	j, r := d.job.parent, g.Range
	results, busy := make([]model.TaskResult, 0, len(p.Done)), time.Duration(0)
	for _, result := range p.Done {
		if !r.Tasks.Remove(result.Task) {
			continue
		}
		results, busy = append(results, result), busy+time.Duration(result.Millis)*time.Millisecond
		switch one := (model.Span{From: result.Task, To: result.Task + 1}); {
		case result.Cause == model.CauseDismissed:
			j.Tally.Cancelled.Add(one)
		case !result.Succeeded() && j.mayRepeat(r):
			j.Tally.Wait(r.Attempt+1, model.Tasks{one})
		default:
			j.Tally.Count(&result)
		}
	}
	if len(results) > 0 {
		b.serve(d, busy)
		b.out.Changed.Batches = append(b.out.Changed.Batches, model.Batch{Job: j.ID, Child: d.Job, Bid: d.ID, Results: results})
		j.Part.Strikes = slices.DeleteFunc(j.Part.Strikes, func(s model.Strike) bool { return s.Host == d.Host.Bid && !s.Barred })
	}

	if r.Next, r.Reach = p.Next, p.Reach; p.Limit != nil {
		var back model.Tasks
		r.Tasks, back = r.Tasks.Split(*p.Limit)
		j.Tally.Wait(r.Attempt, back)
		if r.Recall != nil && *p.Limit <= max(*r.Recall, p.Next) {
			r.Recall = nil
		}
	}
	b.saveGrant(g)
	b.saveJob(j)
}

// mayRepeat reports whether a task of the range that has failed, or been lost, is to be started again.
func (j *job) mayRepeat(r *model.Range) bool {
	return r.Attempt < j.Spec.Retries && j.State != model.JobCancelling && !j.Doubtful && !j.slot.over()
}

// closeRange accounts for the tasks that a grant ends with. Those within its runner's reach may have run.
// A folder that has vanished may have held a farther reach.
func (b *Broker) closeRange(g *grant) {
	j, r := g.holder.job.parent, g.Range
	doubtful, unstarted := r.Tasks.Split(r.Reach)
	if g.State == model.GrantLost && g.holder.vanished {
		doubtful, unstarted = r.Tasks, nil
	}
	j.Tally.Wait(r.Attempt, unstarted)
	switch {
	case len(doubtful) == 0:
	case j.mayRepeat(r):
		j.Tally.Wait(r.Attempt+1, doubtful)
	case j.State == model.JobCancelling && !g.holder.vanished:
		j.Tally.Cancelled = j.Tally.Cancelled.Union(doubtful)
	default:
		j.Tally.Lost, j.Reason = j.Tally.Lost.Union(doubtful), cmp.Or(j.Reason, g.Reason)
	}
	r.Tasks, r.Recall = nil, nil
	b.saveJob(j)
}

// maxRunnerStrikes is how many runners in a row may fail at a host, or hosts at a site, before an array
// gives that up.
const maxRunnerStrikes = 3

// runnerEnded holds it against a host if its runner came to nothing.
func (b *Broker) runnerEnded(c *job) {
	j, host := c.parent, b.bids[c.lodgedAt]
	if host == nil || c.State == model.JobCancelled || c.State == model.JobSucceeded && c.reached {
		return
	}
	strike := j.addStrike(host.Site, host.Target.Queue, host.ID, cmp.Or(c.Reason, "its pilot could start no task"))
	strike.Barred = strike.Barred || !c.reached || strike.Count >= maxRunnerStrikes
}
