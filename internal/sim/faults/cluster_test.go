package faults

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/berth/berth/internal/calendar"
	"github.com/berth/berth/internal/model"
)

const (
	clusterCores = 8
	partition    = "batch"
	// tick is how often a scheduler and its pilots look around unprompted.
	tick = 10 * time.Second
	// overrun is how long after its time limit a scheduler ends an allocation.
	overrun = 30 * time.Second
)

var errSchedulerDown = &model.Fault{Kind: model.FaultOther, Msg: "the scheduler does not answer"}

// cluster is a site with one node. It implements [site.Driver] here, and [site.Courier] in folder_test.go.
type cluster struct {
	*world
	silence
	link      *link
	signs     bool
	downUntil time.Duration
	tickAt    time.Duration // of the next that is planned, if that is to come

	calendar    *calendar.Calendar // of all that runs, and all that is signed for
	allocations []*allocation
	accepted    int64
	folders     []*folder // that have not been tidied
	byBid       map[model.BidID]*folder
}

// allocation is a job in the scheduler: somebody else's, or a bid.
type allocation struct {
	id     int64
	folder *folder // nil for somebody else's
	cores  int
	length time.Duration
	begin  time.Time
	signed bool
	expiry time.Time // of a tentative hold
	end    time.Time // once it runs
}

func newCluster(n *node, name string, signs bool) *cluster {
	c := &cluster{world: n.world, signs: signs, calendar: calendar.New(clusterCores), byBid: map[model.BidID]*folder{}}
	n.clusters = append(n.clusters, c)
	for range n.dice.IntN(12) {
		n.after(n.within(faultsLast), func() {
			c.log("%s gets somebody else's job", name)
			c.enqueue(&allocation{cores: 1 + c.dice.IntN(clusterCores), length: time.Minute + c.within(20*time.Minute)})
		})
	}
	return c
}

func (c *cluster) attach(l *link) { c.link = l }

func (c *cluster) enqueue(a *allocation) {
	c.accepted++
	a.id, c.allocations = c.accepted, append(c.allocations, a)
	c.poke(time.Second)
}

func (c *cluster) remove(a *allocation) {
	c.calendar.Remove(a.id)
	c.allocations = slices.DeleteFunc(c.allocations, func(b *allocation) bool { return a == b })
	if a.folder != nil {
		a.folder.allocation = nil
	}
	c.poke(time.Second)
}

func (c *cluster) requeue(a *allocation) {
	c.calendar.Remove(a.id)
	a.end = time.Time{}
}

// poke has the site look around within so long.
func (c *cluster) poke(within time.Duration) {
	if at := c.now + within/2 + c.within(within/2); c.tickAt <= c.now || at < c.tickAt {
		c.tickAt = at
		c.after(at-c.now, func() {
			if c.tickAt == at {
				c.schedule()
			}
		})
	}
}

// schedule starts what fits, ends what is overdue, and lets the pilots act.
func (c *cluster) schedule() {
	now := c.time()
	for _, a := range slices.Clone(c.allocations) {
		switch f := a.folder; {
		case !a.expiry.IsZero() && now.After(a.expiry), f == nil && !a.end.IsZero() && now.After(a.end):
			c.remove(a)
		case a.end.IsZero():
			c.consider(a, now)
		case f != nil && now.After(a.end.Add(overrun)):
			f.life.stop(model.CauseTimeLimit)
		case f != nil:
			f.life.act()
		}
	}
	if len(c.allocations) > 0 {
		c.poke(tick)
	}
}

func (c *cluster) consider(a *allocation, now time.Time) {
	booking, _ := c.calendar.Get(a.id)
	switch {
	case c.now < c.downUntil, !a.expiry.IsZero(), a.signed && now.Before(booking.Start):
		return
	case !a.signed && (now.Before(a.begin) || c.calendar.Least(now, a.length) < a.cores):
		return
	}
	terms := model.Terms{Cores: a.cores, Length: a.length, Window: model.Window{Earliest: now, Latest: now}}
	c.calendar.Put(calendar.Booking{ID: a.id, Terms: terms, Start: now})
	if a.end = now.Add(a.length); a.folder != nil {
		a.folder.launch(a.cores)
	}
}

func (c *cluster) load() model.Load {
	return model.Load{partition: {Cores: clusterCores, FreeCores: max(c.calendar.Least(c.time(), time.Second), 0)}}
}

// free returns what a site that signs publishes, by the broker's clock.
func (c *cluster) free() *model.Capacity {
	if !c.signs {
		return nil
	}
	free := c.calendar.Capacity()
	for i := 1; i < len(free.Steps); i++ {
		free.Steps[i].From = free.Steps[i].From.Add(c.link.node.skew)
	}
	return &free
}

func (c *cluster) reach() error {
	if c.now < c.downUntil {
		return errSchedulerDown
	}
	return nil
}

func (c *cluster) Describe(context.Context) (model.Description, error) {
	shapes := []model.Shape{{Count: 1, Cores: clusterCores}}
	return model.Description{Partitions: []model.Partition{{Name: partition, Default: true, MaxTime: 2 * time.Hour, Shapes: shapes}}, Load: c.load(), Free: c.free()}, c.reach()
}

func (c *cluster) Snapshot(context.Context, []string) (model.Snapshot, error) {
	s := model.Snapshot{Load: c.load(), Free: c.free(), Exact: c.signs}
	for _, a := range c.allocations {
		phase := model.PhaseRunning
		if a.end.IsZero() {
			phase = model.PhaseWaiting
		}
		if a.folder != nil {
			s.Entries = append(s.Entries, model.Entry{Handle: a.handle(), Tag: a.folder.tag, Phase: phase})
		} else {
			s.Others = append(s.Others, model.Other{Key: a.id, Partition: partition, Cores: a.cores, Limit: a.length, Running: phase == model.PhaseRunning})
		}
	}
	return s, c.reach()
}

func (a *allocation) handle() model.Handle { return model.Handle{ID: strconv.FormatInt(a.id, 10)} }

func (c *cluster) Submit(_ context.Context, bid *model.Bid, spec *model.Spec) (model.Handle, error) {
	f, skew := c.byBid[bid.ID], c.link.node.skew
	if c.auditSubmission(c.link.node, f); c.reach() != nil {
		return model.Handle{}, errSchedulerDown
	}
	if c.suffers("refusal", 25) {
		return model.Handle{}, model.Faultf(model.FaultBusy, "the scheduler takes no jobs for now")
	}
	a := &allocation{folder: f, cores: spec.Request.TotalCores(), length: f.purpose.Length, begin: bid.Begin.Add(-skew), signed: bid.Terms != nil}
	if a.signed {
		terms := *bid.Terms
		if terms.Window = terms.Window.Shift(-skew); terms.Window.Earliest.Before(c.time()) {
			terms.Window.Earliest = c.time()
		}
		if _, _, ok := c.calendar.Repack(c.accepted+1, terms, calendar.Earliest); !ok {
			return model.Handle{}, model.Faultf(model.FaultBusy, "its calendar is full")
		}
		if bid.Hold > 0 {
			a.expiry = c.time().Add(bid.Hold)
		}
	}
	f.allocation = a
	c.enqueue(a)
	return a.handle(), nil
}

func (c *cluster) Commit(_ context.Context, bid *model.Bid) error {
	switch a := c.byBid[bid.ID].allocation; {
	case c.reach() != nil:
		return errSchedulerDown
	case a == nil:
		return model.Faultf(model.FaultRefused, "the hold has expired")
	default:
		c.seen["tentative terms committed"]++
		a.expiry = time.Time{}
		return nil
	}
}

func (c *cluster) Cancel(_ context.Context, h model.Handle) error {
	i := slices.IndexFunc(c.allocations, func(a *allocation) bool { return a.handle() == h })
	switch {
	case c.reach() != nil || i < 0:
	case c.allocations[i].folder.life != nil:
		c.allocations[i].folder.life.stop(model.CauseDismissed)
	default:
		c.remove(c.allocations[i])
	}
	return c.reach()
}
