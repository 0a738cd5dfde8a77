package faults

import (
	"fmt"
	"slices"
	"time"

	"github.com/berth/berth/internal/model"
)

// auditor checks the promises from outside the brokers: by what the sites have run, and by what is on the disks.
type auditor struct {
	deeds  map[work]*deeds
	broken error
}

// work is a job, or one task of an array.
type work struct {
	name string
	task int
}

// deeds is what has really happened to some work.
type deeds struct {
	starts, running   int
	succeeded, failed bool
}

// program is one run of some work.
type program struct {
	*deeds
	task          int
	began, endsAt time.Duration
	code          int
	over          bool
}

func (p *program) kill() {
	if !p.over {
		p.over, p.running = true, p.running-1
	}
}

func (p *program) exit() (code int) {
	p.kill()
	p.succeeded, p.failed = p.succeeded || p.code == 0, p.failed || p.code != 0
	return p.code
}

func (w *world) breaks(promise, format string, args ...any) {
	if w.broken == nil {
		w.broken = fmt.Errorf("%s: %s", promise, fmt.Sprintf(format, args...))
	}
}

func (w *world) done(name string, task int) *deeds {
	if w.deeds[work{name, task}] == nil {
		w.deeds[work{name, task}] = &deeds{}
	}
	return w.deeds[work{name, task}]
}

func (w *world) orderOf(name string) *order {
	return w.orders[slices.IndexFunc(w.orders, func(o *order) bool { return o.spec.Name == name })]
}

func tasks(spec *model.Spec) int {
	if spec.Array == nil {
		return 1
	}
	return spec.Array.Len()
}

func (w *world) running(spec *model.Spec) (n int) {
	for task := range tasks(spec) {
		n += w.done(spec.Name, task).running
	}
	return n
}

// begin starts some work in a pilot.
func (w *world) begin(l *life, task int) *program {
	o := w.orderOf(l.spec.Name)
	spec := o.spec
	p := &program{deeds: w.done(spec.Name, task), task: task, began: w.now, endsAt: w.now + w.within(spec.Limit()-2*time.Minute), code: w.dice.IntN(12) / 11}
	w.log("%s starts task %d of %s at %s", l.bid, task, spec.Name, l.cluster.link.Name)
	fmt.Fprint(w.history, w.now, spec.Name, task)
	if p.running++; l.run > 0 {
		if spec.Script == nil || !spec.Script.Restartable {
			w.breaks("once", "%s runs again after a requeue", spec.Name)
		}
		return p
	}
	early, late := w.time().Before(spec.Window.Earliest), spec.Window.Timed() && w.time().After(spec.Window.Latest.Add(model.Lateness))
	switch p.starts++; {
	case p.starts > 1+spec.Retries:
		w.breaks("once", "task %d of %s has started %d times", task, spec.Name, p.starts)
	case p.starts > 1 && !p.failed && !o.harmed && o.in == nil:
		w.breaks("once", "task %d of %s is retried for no reason", task, spec.Name)
	case (early || late) && o.node.jumps == 0:
		w.breaks("on time", "%s has started outside its window", spec.Name)
	case len(spec.After) > 0 && !w.done(o.after.spec.Name, 0).succeeded:
		w.breaks("on time", "%s has started before %s succeeded", spec.Name, o.after.spec.Name)
	case spec.Array != nil && spec.Array.Throttle > 0 && w.running(spec) > spec.Array.Throttle && !o.harmed:
		w.breaks("good guest", "%s runs %d tasks at once", spec.Name, w.running(spec))
	}
	return p
}

// auditGrant sees a double run coming, even if the second pilot never gets to start.
func (w *world) auditGrant(to *folder) {
	claimable := func(f *folder) bool {
		return f.allocation != nil && !f.closed && !f.vanished && len(f.offers) > 0 && f.offers[len(f.offers)-1].Claims == 0
	}
	for _, c := range w.clusters {
		for _, f := range c.folders {
			if f != to && f.spec.Name == to.spec.Name && f.spec.Task == to.spec.Task && !f.spec.Hold && claimable(f) && claimable(to) {
				w.breaks("once", "%s can be claimed by %s and by %s", f.spec.Name, f.tag, to.tag)
			}
		}
	}
}

func (w *world) auditSubmission(n *node, f *folder) {
	switch {
	case f.submitted:
		w.breaks("once", "%s is submitted twice", f.tag)
	case n.disk.bids[f.bid] == nil:
		w.breaks("nothing left behind", "%s is submitted before it is recorded", f.tag)
	}
	f.submitted = true
}

// auditPoll excepts the sites that sign, whose calendars are read again after each change. A broker does not know
// when the one before it polled.
func (p *process) auditPoll(l *link) {
	c, _ := l.far.(*cluster)
	if last, ok := p.polled[l]; ok && p.leader == p && c != nil && !c.signs && p.now-last < l.Poll {
		p.breaks("good guest", "%s is listed twice in %s", l.Name, p.now-last)
	}
	p.polled[l] = p.now
}

func (w *world) auditCommit(n *node, changed *model.Records) {
	for _, j := range changed.Jobs {
		if j.Spec.Hidden() || !j.State.Final() {
			continue
		}
		switch o := w.orderOf(j.Spec.Name); {
		case j.State == model.JobSucceeded && !w.done(o.spec.Name, 0).succeeded:
			w.breaks("nothing lost", "%s is said to have succeeded, and has not", o.spec.Name)
		case j.State == model.JobCancelled && o.node == n && w.running(o.spec) > 0 && j.Settled && !o.harmed:
			w.breaks("nothing left behind", "%s is said to be cancelled, and still runs", o.spec.Name)
		}
	}
	for _, b := range changed.Bids {
		if b.State != model.BidStaging || b.Hosted() || b.Terms != nil {
			continue
		}
		live := 0
		for _, r := range n.disk.bids {
			if other := &r.shallow; other.Site == b.Site && !other.State.Final() && !other.Hosted() && other.Terms == nil {
				live++
			}
		}
		if live > n.link(b.Site).MaxBids {
			w.breaks("good guest", "%s has %d live bids", b.Site, live)
		}
	}
}

func (w *world) auditEnd() {
	for _, c := range w.clusters {
		if len(c.allocations) > 0 || len(c.calendar.Bookings()) > 0 {
			w.breaks("nothing left behind", "%s still has %d allocations", c.link.Name, len(c.allocations))
		}
	}
	for _, n := range []*node{w.home, w.lender} {
		if !n.gone {
			n.auditRecords()
		}
	}
	for _, o := range w.orders {
		if o.job != 0 && o.parts == 0 && !o.node.gone {
			w.auditOutcome(o, o.node.disk.job(o.job))
		}
	}
}

// auditRecords checks that all has come to an end, and is in the ledger once.
func (n *node) auditRecords() {
	for _, j := range n.disk.jobs.where(func(j *model.Job) bool { return !j.Settled }) {
		n.breaks("nothing lost", "%s's %s is stuck, %s", n.name, j.ID, j.State)
	}
	for _, s := range n.disk.slots.where(func(*model.Slot) bool { return true }) {
		if !s.State.Final() {
			n.breaks("nothing lost", "%s's %s is stuck, %s", n.name, s.ID, s.State)
		}
		if s.Promise == nil {
			continue
		}
		n.seen["agreement "+string(s.AgreementState())]++
		if slices.ContainsFunc(s.Promise.Contracts, func(c model.Contract) bool { return c.State == model.AgreementActive }) {
			n.breaks("nothing lost", "a contract of %s's %s is never judged", n.name, s.ID)
		}
	}
	charged, paid := map[model.BidID]int{}, map[model.SlotID]int{}
	for _, c := range n.disk.charges {
		switch {
		case c.Cost < 0 || c.Used.CoreMS < 0 || c.Idle.CoreMS < 0:
			n.breaks("ledger", "%s is charged less than nothing: %+v", c.Bid, c)
		case c.Breach == "":
			charged[c.Bid]++
		case c.Site == "" && c.Penalty > 0:
			paid[c.Slot]++
		}
		if charged[c.Bid] > 1 || paid[c.Slot] > 1 {
			n.breaks("ledger", "%s of %s is charged twice", c.Bid, c.Slot)
		}
	}
}

// auditOutcome compares what a user is told with what has happened.
func (w *world) auditOutcome(o *order, j *model.Job) {
	spec := o.spec
	w.seen["job "+string(j.State)]++
	excused := o.harmed || o.cancelled || o.in != nil || spec.Window.Timed() ||
		len(spec.After) > 0 && o.node.disk.job(o.after.job).State != model.JobSucceeded
	for task := range tasks(spec) {
		d, succeeded := w.done(spec.Name, task), j.State == model.JobSucceeded
		if t := j.Tally; t != nil {
			succeeded = !t.Failed.Has(task) && !t.Lost.Has(task) && !t.Cancelled.Has(task)
		}
		switch {
		case succeeded && !d.succeeded:
			w.breaks("nothing lost", "task %d of %s is said to have succeeded, and has not", task, spec.Name)
		case !succeeded && !excused && (d.succeeded || d.starts != 1+spec.Retries || !d.failed):
			w.breaks("nothing lost", "task %d of %s is %s for no reason: %s", task, spec.Name, j.State, j.Reason)
		case j.Tally == nil && d.starts > j.Attempts:
			w.breaks("nothing lost", "%s has started %d times, and %d are known", spec.Name, d.starts, j.Attempts)
		}
	}
	if t := j.Tally; t != nil && t.Succeeded+t.Failed.Len()+t.Lost.Len()+t.Cancelled.Len() != tasks(spec) {
		w.breaks("nothing lost", "the tally of %s does not add up: %+v", spec.Name, *t)
	}
}
