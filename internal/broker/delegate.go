package broker

import (
	"fmt"
	"slices"
	"time"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/plan"
)

// A delegate, such as another broker, is handed the job itself and runs no pilot of ours. Nothing there
// waits for a grant, so the submission is the grant: the two are committed together, once the job's other
// grant is withdrawn, and the bid is never raced. The courier tells of the job in a pilot's records.

// delegated reports whether submitting the bid hands its job over.
func (d *bid) delegated() bool { return d.Grant != 0 || d.site.Delegate && !d.Hosted() }

// maySubmit reports whether a staged bid can go to its site now.
func (d *bid) maySubmit() bool {
	return d.site.cool(d.Target.Queue) == nil && (!d.delegated() || d.job.grant == nil && d.job.State == model.JobPending && !d.job.Doubtful)
}

// handOver issues the grant that a delegated bid's submission is.
func (b *Broker) handOver(d *bid) {
	b.last.Grant++
	d.Grant = b.last.Grant
	b.setGrant(b.issue(d, d.Grant), model.GrantWritten)
}

// holdDelegates takes out of the candidates those that would race a delegate.
func (b *Broker) holdDelegates(j *job) {
	for _, d := range j.bids {
		switch {
		case !d.delegated() || !d.live():
		case !d.Submitted && (d.site.state != model.SiteUp || d.site.cool(d.Target.Queue) != nil) && len(b.candidates) > 0:
			b.closeBid(d, model.BidCancelled, "the site could not take the job")
		default:
			b.passOver(fmt.Sprintf("the job is handed to %s, which is never raced", d.Site), func(*candidate) bool { return true })
			return
		}
	}
	if earliest := j.Spec.Window.Earliest; earliest.After(b.now) && !j.Spec.Window.Timed() && b.hasDelegate() {
		b.passOver("is not handed the job before it may start", (*candidate).delegates)
		j.thinkBy(earliest)
	}
}

func (c *candidate) delegates() bool { return c.site.Delegate }

func (b *Broker) hasDelegate() bool {
	return slices.ContainsFunc(b.candidates, func(c candidate) bool { return c.delegates() })
}

// keepRacing keeps a race to the queues that can be raced, unless only a delegate has room. A job that waits
// in them looks at the delegates again after each poll.
func (b *Broker) keepRacing(j *job) {
	raced := func(v model.Verdict) bool { return v.Decision != model.Rejected && !b.siteFor(j, v.Site).Delegate }
	if !b.hasDelegate() || !slices.ContainsFunc(b.verdicts, raced) {
		return
	}
	roomy := func(c *candidate) bool {
		o := b.tally(c.site, c.match.Target.Queue.Partition)
		return o.Free-o.Queued.Cores >= j.Spec.Request.TotalCores()
	}
	if slices.ContainsFunc(b.candidates, func(c candidate) bool { return !c.delegates() && roomy(&c) }) {
		b.passOver("it fits, but a queue that can be raced has room", (*candidate).delegates)
		j.thinkBy(b.now.Add(b.planner.WidenAfter))
		return
	}
	b.passOver("has no room now, and would end the race", func(c *candidate) bool {
		s := c.site
		if !s.Delegate {
			return false
		}
		if b.now.Sub(s.askedAt) > s.Poll {
			b.askLoad(s, plan.FreeCores)
		}
		if s.describing {
			j.consulted = false
			s.tell(j)
			return true
		}
		j.thinkBy(later(later(s.askedAt, s.loadAt).Add(s.Poll), b.now).Add(time.Millisecond))
		return !roomy(c)
	})
}
