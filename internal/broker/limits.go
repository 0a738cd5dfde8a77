package broker

import (
	"fmt"
	"slices"
	"time"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/plan"
)

// limits keeps the broker a good guest at one site: few live bids, one submission at a time, and
// none at a queue that has just said no.
type limits struct {
	submitting bool
	line       []*bid // staged, and waiting to be submitted

	cooling []cooldown

	backlog line    // jobs that would bid here if they could
	pools   []*slot // those that would
	review  bool    // something has changed that the whole backlog should hear of
	crowded bool    // some of the backlog waits only for room
}

type cooldown struct {
	queue    model.Queue
	failures int
	until    time.Time // zero once it has passed
	why      string
	limit    bool // a submit limit was reached, rather than something broken
}

func (l *limits) cooldown(queue model.Queue) *cooldown {
	for i := range l.cooling {
		if l.cooling[i].queue == queue {
			return &l.cooling[i]
		}
	}
	return nil
}

// cool returns the queue's cooldown while it lasts.
func (l *limits) cool(queue model.Queue) *cooldown {
	if c := l.cooldown(queue); c != nil && !c.until.IsZero() {
		return c
	}
	return nil
}

func (b *Broker) coolDown(s *site, queue model.Queue, why string, limit bool) {
	c := s.cooldown(queue)
	if c == nil {
		s.cooling = append(s.cooling, cooldown{queue: queue})
		c = &s.cooling[len(s.cooling)-1]
	}
	if c.until.IsZero() { // bids that fail together count once
		c.failures++
		c.until = b.now.Add(plan.Cooldown.After(c.failures))
		b.touchJobs(s)
	}
	c.why, c.limit = why, limit
	b.agenda.touch(s)
}

// warmUp forgives a queue that has shown that it works: an accepted submission clears a limit, and a
// ready pilot clears anything else.
func (b *Broker) warmUp(s *site, queue model.Queue, limit bool) {
	if c := s.cooldown(queue); c != nil && c.limit == limit {
		c.failures = 0
	}
}

// obstacle returns why a job can't ask a queue now, or "".
func (b *Broker) obstacle(j *job, s *site, queue model.Queue) string {
	if s.state != model.SiteUp {
		return s.trouble()
	}
	if c := s.cool(queue); c != nil {
		return "cooling down after: " + c.why
	}
	if s.live >= s.MaxBids && (s.free == nil || !j.Spec.Window.Timed()) {
		s.crowded = true
		return fmt.Sprintf("has %s of Berth's, which is its max_bids", model.Count(s.MaxBids, "live bid"))
	}
	return ""
}

func (b *Broker) lineUp(d *bid) {
	d.site.line = append(d.site.line, d)
	b.agenda.touch(d.site)
}

// submitNext submits the first staged bid whose queue is not cooling down.
func (b *Broker) submitNext(s *site) {
	for i := range s.cooling {
		if c := &s.cooling[i]; !c.until.IsZero() && b.reached(s, c.until) {
			c.until, s.review = time.Time{}, true
		}
	}
	if s.submitting || s.state != model.SiteUp {
		return
	}
	s.line = slices.DeleteFunc(s.line, func(d *bid) bool { return d.State != model.BidStaged })
	if i := slices.IndexFunc(s.line, (*bid).maySubmit); i >= 0 {
		s.submitting = true
		b.submit(s.line[i])
	}
}

// enlist has the job placed again when the site can take more.
func (b *Broker) enlist(j *job, s *site) {
	if j.ID != 0 && !slices.Contains(j.waitsAt, s) { // a job with no id is only being quoted
		j.waitsAt = append(j.waitsAt, s)
		s.backlog.push(j)
		b.agenda.touch(s)
	}
}

// discharge takes a job out of the backlogs, so that no site is contacted for its sake.
func (b *Broker) discharge(j *job) {
	for _, s := range j.waitsAt {
		s.backlog.drop(j)
	}
	j.waitsAt = nil
}

// serveBacklog places the waiting jobs again, in turn: all of them after a change at the site,
// and otherwise as many as there is room for.
func (b *Broker) serveBacklog(s *site) {
	all := s.review
	if s.review = false; !all && !s.crowded {
		return
	}
	if all || s.live < s.MaxBids {
		for _, pool := range s.pools {
			b.agenda.touch(pool)
		}
		s.pools = nil
	}
	waiting := s.backlog
	s.backlog = line{} // for those that have to wait again
	for waiting.len > 0 && (all || s.live < s.MaxBids) {
		j := waiting.first(b)
		waiting.drop(j)
		j.waitsAt = slices.DeleteFunc(j.waitsAt, func(at *site) bool { return at == s })
		if j.replan = true; j.State == model.JobPending && !j.Doubtful && !j.Spec.Window.Timed() && !j.acquired() {
			b.place(j) // now, so that it counts against the room
		}
		b.agenda.touch(j)
	}
	waiting.join(&s.backlog)
	s.backlog = waiting
	s.crowded = s.backlog.len+len(s.pools) > 0 && s.live >= s.MaxBids
}
