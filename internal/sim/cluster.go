package sim

import (
	"context"
	"strconv"
	"time"

	"github.com/berth/berth/internal/broker"
	"github.com/berth/berth/internal/format/scenario"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/sim/batch"
	"github.com/berth/berth/internal/site"
)

const partition = "batch"

// cluster is a simulated site. It implements [site.Driver] here, and [site.Courier] in folder.go.
type cluster struct {
	Site
	world   *world
	index   int32
	asSite  site.Site
	machine *batch.Machine

	jobs  []*queued // by the scheduler's Ref
	spare []*queued // those that have ended, to be used again

	folders  map[model.BidID]*folder
	handles  map[string]*queued // of the bids that are queued or running
	accepted int

	linkCuts, schedulerStops int // the outages that are under way

	description model.Description
	snapshot    model.Snapshot // its memory is used again: a site has one poll at a time
}

// queued is a job in the scheduler: one of the site's own, or a bid.
type queued struct {
	batch.Job
	outcome int
	end     func()  // ends one of the site's own
	folder  *folder // of a bid
	handle  string
}

func newCluster(w *world, index int, s Site) *cluster {
	c := &cluster{Site: s, world: w, index: int32(index), folders: map[model.BidID]*folder{}, handles: map[string]*queued{}}
	c.asSite = site.Site{Driver: c, Courier: c}
	c.snapshot.Load = model.Load{}
	c.machine = batch.New(s.Cores, s.Discipline, c.started)
	c.description = model.Description{
		Scheduler:  string(s.Discipline),
		Partitions: []model.Partition{{Name: partition, Default: true, Shapes: []model.Shape{{Count: s.Cores, Cores: 1}}}},
	}
	for _, o := range s.Faults.Outages {
		w.after(o.At, func() { c.outage(o, 1) })
		w.after(o.At+o.For, func() { c.outage(o, -1) })
	}
	return c
}

// outage begins an outage, or with -1 ends it.
func (c *cluster) outage(o scenario.Outage, change int) {
	if o.Link {
		if c.linkCuts += change; c.linkCuts == 0 {
			c.reportAll()
		} else if c.following() {
			c.world.tell(broker.LinkLost{Site: c.Name, Fault: errLinkDown})
		}
		return
	}
	if c.schedulerStops += change; c.schedulerStops == 0 {
		c.machine.Resume(c.world.second())
	} else {
		c.machine.Pause()
	}
}

var (
	errLinkDown      = &model.Fault{Kind: model.FaultUnreachable, Msg: "the link is down"}
	errReplyLost     = &model.Fault{Kind: model.FaultOther, Msg: "the reply was lost"}
	errSchedulerDown = &model.Fault{Kind: model.FaultOther, Msg: "the scheduler does not answer"}
	errRefused       = &model.Fault{Kind: model.FaultBusy, Msg: "the scheduler takes no jobs for now"}
	errVanished      = &model.Fault{Kind: model.FaultVanished, Msg: "the bid's folder has vanished"}
)

// latency returns how long a message takes one way.
func (c *cluster) latency() time.Duration {
	if c.Faults.Delay < 2 {
		return 0
	}
	return time.Duration(c.world.rand.Int64N(int64(c.Faults.Delay / 2)))
}

func (c *cluster) happens(chance float64) bool { return chance > 0 && c.world.rand.Float64() < chance }

// reach returns why a call does not get to the site's scheduler, if it does not.
func (c *cluster) reach() error {
	switch {
	case c.linkCuts > 0:
		return errLinkDown
	case c.schedulerStops > 0:
		return errSchedulerDown
	}
	return nil
}

// reply returns the error of a call that has been carried out.
func (c *cluster) reply() error {
	if c.happens(c.Faults.LostReplies) {
		return errReplyLost
	}
	return nil
}

func (c *cluster) enqueue(outcome int, f *folder) *queued {
	var q *queued
	if n := len(c.spare); n > 0 {
		q, c.spare = c.spare[n-1], c.spare[:n-1]
	} else {
		q = &queued{Job: batch.Job{Ref: len(c.jobs)}}
		q.end = func() { c.dequeue(q) }
		c.jobs = append(c.jobs, q)
	}
	job := c.world.job(outcome)
	q.Cores, q.Limit, q.outcome, q.folder = job.Cores, job.Limit, outcome, f
	if f != nil {
		q.Limit = int64(model.CeilDiv(f.purpose.Length, time.Second))
	}
	c.world.outcomes[outcome].Submissions++
	c.machine.Submit(c.world.second(), &q.Job)
	return q
}

func (c *cluster) dequeue(q *queued) {
	if q.folder != nil {
		delete(c.handles, q.handle)
		q.folder.queued, q.folder = nil, nil
	}
	c.machine.Remove(c.world.second(), &q.Job)
	c.spare = append(c.spare, q)
}

// submitOwn queues a job that does not pass through the broker.
func (c *cluster) submitOwn(outcome int) {
	if c.world.job(outcome).Cores <= c.Cores {
		c.enqueue(outcome, nil)
	}
}

func (c *cluster) started(j *batch.Job) {
	q, w := c.jobs[j.Ref], c.world
	if f := q.folder; f != nil {
		w.after(0, func() { f.launch(q) })
		return
	}
	o, run := &w.outcomes[q.outcome], w.job(q.outcome).Run
	o.Site, o.Start, o.End = c.index, j.Start, j.Start+run
	w.started++
	w.after(seconds(run)-w.now%time.Second, q.end)
}

func (c *cluster) load() model.Load {
	c.snapshot.Load[partition] = model.PartitionLoad{Cores: c.Cores, FreeCores: c.machine.Free()}
	return c.snapshot.Load
}

// Describe implements [site.Driver].
func (c *cluster) Describe(context.Context) (model.Description, error) {
	if err := c.reach(); err != nil {
		return model.Description{}, err
	}
	description := c.description
	description.Load = c.load()
	return description, c.reply()
}

// Submit implements [site.Driver].
func (c *cluster) Submit(_ context.Context, bid *model.Bid, _ *model.Spec) (model.Handle, error) {
	if err := c.reach(); err != nil {
		return model.Handle{}, err
	}
	f := c.folders[bid.ID]
	if f == nil || c.happens(c.Faults.Refusals) {
		return model.Handle{}, errRefused
	}
	c.accepted++
	q := c.enqueue(f.outcome, f)
	q.handle = strconv.Itoa(c.accepted)
	f.queued, c.handles[q.handle] = q, q
	if slot := c.world.slots[f.outcome]; slot != nil {
		slot.Chances = append(slot.Chances, bid.Chance)
	}
	if err := c.reply(); err != nil {
		return model.Handle{}, err
	}
	return model.Handle{ID: q.handle}, nil
}

// Snapshot implements [site.Driver].
func (c *cluster) Snapshot(context.Context, []string) (model.Snapshot, error) {
	if err := c.reach(); err != nil {
		return model.Snapshot{}, err
	}
	s := &c.snapshot
	s.Entries, s.Others, s.Load = s.Entries[:0], s.Others[:0], c.load()
	for _, j := range c.machine.Running() {
		c.list(j, model.PhaseRunning, "running", j.Start)
	}
	for _, j := range c.machine.Waiting() {
		c.list(j, model.PhaseWaiting, "waiting", c.world.second())
	}
	return *s, c.reply()
}

func (c *cluster) list(j *batch.Job, phase model.Phase, state string, waitedUntil int64) {
	s := &c.snapshot
	if q := c.jobs[j.Ref]; q.folder != nil {
		s.Entries = append(s.Entries, model.Entry{Handle: model.Handle{ID: q.handle}, Tag: q.folder.tag, Phase: phase, State: state})
	} else if !c.Private {
		s.Others = append(s.Others, model.Other{
			Key: int64(q.outcome), Partition: partition, Cores: j.Cores, Limit: seconds(j.Limit), Running: j.Running(),
			Waited: seconds(waitedUntil - j.Submit), Ran: seconds(c.world.second() - waitedUntil),
		})
	}
}

// Cancel implements [site.Driver].
func (c *cluster) Cancel(_ context.Context, h model.Handle) error {
	if err := c.reach(); err != nil {
		return err
	}
	if q := c.handles[h.ID]; q != nil && q.folder.life != nil {
		q.folder.life.stop(model.CauseDismissed)
	} else if q != nil {
		c.dequeue(q)
	}
	return c.reply()
}
