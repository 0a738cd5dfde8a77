package sim

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/pilot"
	"github.com/berth/berth/internal/wire"
)

// idleLook is how often a pilot with no job considers leaving.
const idleLook = 16 * time.Second

// life is one start of a simulated pilot. It decides by the real pilot's functions.
type life struct {
	*folder
	name string
	seq  int
	upAt time.Duration

	grant   *wire.Grant // once it runs the job
	waiting bool        // its next look is planned
}

// launch starts the pilot of a bid that the scheduler has started.
func (f *folder) launch(q *queued) {
	if q.folder != f || !q.Running() || f.life != nil {
		return // it was cancelled in the same instant
	}
	f.lives++
	l := &life{folder: f, name: strconv.Itoa(f.lives), upAt: f.cluster.world.now}
	f.life = l
	if f.closed {
		l.exit()
		return
	}
	if slot := f.cluster.world.slots[f.outcome]; slot != nil {
		slot.Pilots++
	}
	f.records = slices.Grow(f.records, 5) // as many as a life with a job writes
	l.record(model.Record{Kind: model.RecordUp, NativeID: q.handle})
	l.record(model.Record{Kind: model.RecordReady})
	l.decide()
	f.report()
}

func (l *life) over() bool { return l == nil || l.life != l }

func (l *life) beats() int {
	if l == nil {
		return 0
	}
	return int((l.cluster.world.now - l.upAt) / model.HeartbeatInterval)
}

func (l *life) record(r model.Record) {
	l.seq++
	r.Life, r.Seq, r.At = l.name, l.seq, l.cluster.world.time()
	l.records = append(l.records, r)
}

// notice has the pilot see a change in its folder.
func (l *life) notice() {
	switch {
	case l.over():
	case l.grant == nil:
		l.decide()
		l.report()
	case l.closed:
		l.stop(model.CauseDismissed)
	}
}

func (l *life) decide() {
	w := l.cluster.world
	move := pilot.Next(pilot.View{
		Bid: l.purpose, Limit: l.purpose.Length, Idle: w.now - l.upAt, Now: w.time(),
		Closed: l.closed, Offers: l.offers, Records: l.records,
	})
	switch {
	case move.Claim != nil:
		l.grant = new(move.Claim.Grant)
		move.Claim.Claims++
		l.startJob()
	case move.Leave != "":
		l.record(model.Record{Kind: model.RecordLeft, Cause: move.Leave, Detail: move.Detail})
		l.exit()
	case !l.waiting:
		l.waiting = true
		w.after(cmp.Or(move.Early, idleLook), func() {
			l.waiting = false
			l.notice()
		})
	}
}

// startJob runs the job for as long as its log says, even if the pilot's idling takes that a few
// seconds past the allocation's limit, as Slurm's half-minute checks would allow.
func (l *life) startJob() {
	w := l.cluster.world
	o, run := &w.outcomes[l.outcome], w.job(l.outcome).Run
	if !o.Started() {
		w.started++
	}
	o.Site, o.Start, o.End, o.Lost = l.cluster.index, w.second(), w.second()+run, false
	o.Idle += int64((w.now - l.upAt) / time.Second)
	if slot := w.slots[l.outcome]; slot != nil {
		slot.Acquired = int64(l.upAt / time.Second)
	}
	l.record(model.Record{Kind: model.RecordStarted, Grant: l.grant.ID})
	fails := l.cluster.fails(l.outcome)
	if fails {
		w.failures, run = append(w.failures, l.outcome), w.rand.Int64N(run+1)
	}
	w.after(seconds(run), func() {
		if !l.over() && fails {
			l.stop(model.CauseRevoked)
		} else if !l.over() {
			l.endJob(pilot.Ending{FateKnown: true})
		}
	})
}

// stop has the scheduler end the allocation.
func (l *life) stop(fate model.Cause) {
	if l.grant == nil {
		l.record(model.Record{Kind: model.RecordLeft, Cause: fate})
		l.exit()
		l.report()
		return
	}
	o := &l.cluster.world.outcomes[l.outcome]
	o.End, o.Lost = l.cluster.world.second(), true
	l.endJob(pilot.Ending{ExitCode: 143, Terminated: true, Fate: fate, FateKnown: true})
}

func (l *life) endJob(e pilot.Ending) {
	result := pilot.Judge(l.grant, e)
	l.record(model.Record{Kind: model.RecordEnded, Grant: l.grant.ID, Result: &result})
	l.record(model.Record{Kind: model.RecordLeft, Cause: result.Cause})
	l.report()
	l.exit()
}

// exit gives the cores back.
func (l *life) exit() {
	c, q := l.cluster, l.queued
	if l.grant == nil {
		c.world.outcomes[l.outcome].Idle += int64((c.world.now - l.upAt) / time.Second)
	}
	l.folder.beats += l.beats()
	l.life = nil
	c.dequeue(q)
}
