package sim

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/berth/berth/internal/broker"
	"github.com/berth/berth/internal/format/joblog"
	"github.com/berth/berth/internal/format/scenario"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/sim/batch"
)

const (
	chaosJobs = 25
	// chaosLasts is when the faults stop, so that every job can come to an end.
	chaosLasts = 3 * time.Hour
)

// chaos is a small world in which everything goes wrong, by a seed.
type chaos struct {
	*world
	dice *rand.Rand
	disk *disk
	// tamper changes what a restarted broker loads, to plant a bug.
	tamper func(*broker.State)

	harmed    map[int]bool // the jobs, by outcome, that a fault may rightly have ended
	cancelled map[int]bool
	crashes   int
	down      bool // a restart is planned
}

func newChaos(seed uint64) *chaos {
	dice := rand.New(rand.NewPCG(seed, 4))
	within := func(d time.Duration) time.Duration { return time.Duration(dice.Int64N(int64(d))) }

	setup := Setup{Seed: seed, Strategy: model.DefaultStrategy(), Reaction: within(3 * time.Second)}
	if dice.IntN(3) == 0 {
		setup.Strategy.Policy = model.Policies[1+dice.IntN(len(model.Policies)-1)] // isolated needs no broker
	}
	for i := range 3 {
		s := Site{
			Name: fmt.Sprint("site", i), Cores: 8, Discipline: batch.EASY, Poll: 30 * time.Second, MaxBids: 3 + dice.IntN(20),
			Private: dice.IntN(3) == 0,
			Faults:  scenario.Faults{Refusals: dice.Float64() / 10, LostReplies: dice.Float64() / 10, Delay: within(20 * time.Second)},
		}
		for range dice.IntN(5) {
			s.Faults.Outages = append(s.Faults.Outages, scenario.Outage{At: within(chaosLasts), For: within(20 * time.Minute), Link: dice.IntN(2) == 0})
		}
		setup.Sites = append(setup.Sites, s)
		setup.Workloads = append(setup.Workloads, Workload{Home: i, Jobs: shortJobs(dice, 15)})
	}
	setup.Workloads = append(setup.Workloads, Workload{Jobs: shortJobs(dice, chaosJobs), Brokered: 1})

	c := &chaos{dice: dice, tamper: func(*broker.State) {}, harmed: map[int]bool{}, cancelled: map[int]bool{}}
	c.disk = newDisk(func() bool { return c.world != nil && c.now < chaosLasts && dice.IntN(150) == 0 }, dice)
	c.world = newWorld(setup, c.disk)
	c.specify = func(job *joblog.Job) *model.Spec {
		spec := specify(job)
		spec.Attended, spec.Retries = dice.IntN(5) == 0, dice.IntN(6)/5
		if dice.IntN(5) == 0 {
			spec.Script = &model.Script{Restartable: true}
		}
		if dice.IntN(3) == 0 { // at a set time, or by one
			spec.Window.Latest, spec.Confidence, spec.BestEffort = c.time().Add(within(time.Hour)), 0.9, true
			if dice.IntN(3) > 0 {
				spec.Window.Earliest = spec.Window.Latest
			}
			spec.Policy = model.TimedPolicies[dice.IntN(len(model.TimedPolicies))]
		}
		return spec
	}
	for range 25 {
		c.after(within(chaosLasts), c.strike)
	}
	return c
}

func shortJobs(dice *rand.Rand, n int) []joblog.Job {
	jobs := make([]joblog.Job, n)
	var at int64
	for i := range jobs {
		at += dice.Int64N(2 * 2 * 3600 / int64(n))
		run := 1 + dice.Int64N(1200)
		jobs[i] = joblog.Job{Submit: at, Run: run, Limit: run + dice.Int64N(600), Cores: 1 + dice.IntN(8)}
	}
	return jobs
}

// step is the world's, and brings a broker that has crashed back: at once, or hours later.
func (c *chaos) step() bool {
	more := c.world.step()
	if c.engine == nil && !c.down {
		c.crashes++
		c.down = true
		c.after([]time.Duration{0, time.Second, time.Minute, 20 * time.Minute}[c.dice.IntN(4)], c.restart)
		return true
	}
	return more
}

func (c *chaos) restart() {
	c.down = false
	state := c.disk.load()
	c.tamper(&state)
	unacknowledged := slices.Clone(c.submitted[state.Last.Job:])
	c.submitted = c.submitted[:state.Last.Job]
	c.startBroker(state)
	for _, outcome := range unacknowledged {
		c.submit(int(outcome), c.specify(c.job(int(outcome))))
	}
}

// strike does some harm to one bid, or has its user cancel the job.
func (c *chaos) strike() {
	site := c.sites[c.dice.IntN(len(c.sites))]
	ids := slices.Sorted(maps.Keys(site.folders))
	if len(ids) == 0 {
		return
	}
	switch f, kind := site.folders[ids[c.dice.IntN(len(ids))]], c.dice.IntN(6); {
	case kind == 0 && c.engine != nil:
		c.cancelled[f.outcome] = true
		c.engine.Cancel(c.time(), model.JobID(1+slices.Index(c.submitted, int32(f.outcome))))
		c.flush()
	case kind == 1: // a purge
		c.harmed[f.outcome], f.vanished = true, true
		f.report()
	case f.life == nil:
		if kind == 2 && f.queued != nil { // an administrator removes the bid
			site.dequeue(f.queued)
		}
	default:
		c.harmed[f.outcome] = c.harmed[f.outcome] || f.life.grant != nil
		switch kind {
		case 2:
			f.life.stop(model.CauseRevoked)
		case 3: // preemption
			f.life.stop(model.CauseRequeued)
		default: // the node fails, and the scheduler may requeue the bid
			f.life.exit(kind == 4)
		}
	}
}

var errCrash = errors.New("the broker was killed")

// disk is a store that keeps its records as JSON, and may kill the broker on either side of a commit.
type disk struct {
	crash func() bool
	dice  *rand.Rand

	last   model.LastIDs
	jobs   map[model.JobID]*model.Job
	slots  map[model.SlotID]*model.Slot
	bids   map[model.BidID]*model.Bid
	grants map[model.GrantID]*model.Grant
}

func newDisk(crash func() bool, dice *rand.Rand) *disk {
	return &disk{
		crash: crash, dice: dice,
		jobs: map[model.JobID]*model.Job{}, slots: map[model.SlotID]*model.Slot{},
		bids: map[model.BidID]*model.Bid{}, grants: map[model.GrantID]*model.Grant{},
	}
}

func (d *disk) Commit(_ context.Context, changed *model.Records, last model.LastIDs) error {
	crash := d.crash()
	if crash && d.dice.IntN(2) == 0 {
		return errCrash
	}
	d.last = last
	for _, r := range changed.Jobs {
		d.jobs[r.ID] = reread(r)
		d.jobs[r.ID].Spec = r.Spec
	}
	for _, r := range changed.Slots {
		d.slots[r.ID] = reread(r)
	}
	for _, r := range changed.Bids {
		d.bids[r.ID] = reread(r)
	}
	for _, r := range changed.Grants {
		d.grants[r.ID] = reread(r)
	}
	if crash {
		return errCrash
	}
	return nil
}

func (d *disk) load() broker.State {
	state := broker.State{Last: d.last}
	state.Jobs = unsettled(d, d.jobs, func(r *model.Job) model.JobID { return r.ID })
	state.Slots = unsettled(d, d.slots, func(r *model.Slot) model.JobID { return r.Jobs[0] })
	state.Bids = unsettled(d, d.bids, func(r *model.Bid) model.JobID { return r.Job })
	state.Grants = unsettled(d, d.grants, func(r *model.Grant) model.JobID { return r.Job })
	for _, j := range state.Jobs {
		j.Spec = d.jobs[j.ID].Spec
	}
	return state
}

func unsettled[ID ~int64, R any](d *disk, table map[ID]*R, job func(*R) model.JobID) (records []*R) {
	for _, id := range slices.Sorted(maps.Keys(table)) {
		if !d.jobs[job(table[id])].Settled {
			records = append(records, reread(table[id]))
		}
	}
	return records
}

func reread[R any](record *R) *R {
	data, err := json.Marshal(record)
	copied := new(R)
	if err := errors.Join(err, json.Unmarshal(data, copied)); err != nil {
		panic(err)
	}
	return copied
}
