package faults

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/pilot"
	"github.com/berth/berth/internal/wire"
)

// life is one start of a pilot. It decides by the real pilot's functions.
type life struct {
	*folder
	name  string
	seq   int
	upAt  time.Duration
	cores int
	host  *life // of a guest

	grant *wire.Grant // once it has claimed one
	run   int
	lanes []*program // what it is running

	rota    *pilot.Rota // of a runner
	longest time.Duration

	end  time.Time     // of a holder's slot
	used time.Duration // when a holder last had a guest, or was renewed
}

// launch starts a pilot on so many cores.
func (f *folder) launch(cores int) {
	f.lives++
	f.life = &life{folder: f, name: strconv.Itoa(f.lives), upAt: f.cluster.now, cores: cores}
	if f.closed || f.vanished {
		f.life.exit(false)
		return
	}
	up := model.Record{Kind: model.RecordUp, Nodes: []string{"node"}, Cores: cores}
	if f.allocation != nil {
		up.NativeID = f.allocation.handle().ID
	} else if f.spec.Lanes > 0 {
		up.Lanes = cores / f.spec.Request.TotalCores()
	}
	f.life.record(up)
	f.life.record(model.Record{Kind: model.RecordReady})
	f.cluster.poke(tick / 10)
}

func (l *life) beats() int {
	if l == nil {
		return 0
	}
	return int((l.cluster.now - l.upAt) / model.HeartbeatInterval)
}

func (l *life) record(r model.Record) {
	l.seq++
	if r.Life, r.Seq, r.At, r.Run = l.name, l.seq, l.cluster.time(), l.run; l.grant != nil {
		r.Grant = l.grant.ID
	}
	l.records = append(l.records, r)
	l.changed()
}

// clock returns the time on the broker's clock, as far as the pilot knows.
func (l *life) clock() time.Time { return l.cluster.time().Add(-l.purpose.Skew) }

// act does whatever is due.
func (l *life) act() {
	c := l.cluster
	if p := c.link.node.serving(); p != nil && p.followed[l.bid] != nil && c.link.cuts == 0 && !l.vanished {
		l.used, l.purpose.Skew = c.now, -p.skew // a renewal
	}
	switch {
	case l.grant == nil:
		l.await()
	case l.closed && !l.vanished:
		l.stop(model.CauseDismissed)
	case l.spec.Hold:
		l.hold()
	case l.rota != nil:
		l.runTasks()
	case c.now >= l.lanes[0].endsAt:
		l.finish(pilot.Ending{ExitCode: l.lanes[0].exit(), FateKnown: true})
	}
}

// await claims a grant, or leaves.
func (l *life) await() {
	c := l.cluster
	if l.vanished {
		l.exit(false)
		return
	}
	view := pilot.View{Bid: l.purpose, Limit: l.purpose.Length, Idle: c.now - l.upAt, Now: l.clock(), Closed: l.closed, Offers: l.offers, Records: l.records}
	if l.host != nil {
		view.Limit = l.host.left() + view.Idle
	}
	switch move := pilot.Next(view); {
	case move.Leave != "":
		l.record(model.Record{Kind: model.RecordLeft, Cause: move.Leave, Detail: move.Detail})
		l.exit(false)
	case move.Claim != nil:
		l.grant, l.run = new(move.Claim.Grant), move.Claim.Claims
		move.Claim.Claims++
		l.record(model.Record{Kind: model.RecordStarted})
		switch l.used = c.now; {
		case l.spec.Hold:
			l.end = pilot.SlotEnd(l.purpose.Window, l.grant.Time, l.clock()).Add(l.purpose.Skew)
		case l.spec.Lanes > 0:
			l.rota = pilot.NewRota(l.grant.Array.Tasks)
		default:
			l.lanes = []*program{c.begin(l, l.spec.Task)}
		}
	}
}

func (l *life) left() time.Duration { return l.end.Sub(l.cluster.time()) }

// hold is the scheduler of a slot's guests.
func (l *life) hold() {
	l.guests = slices.DeleteFunc(l.guests, func(g *folder) bool { return g.exited || g.life == nil && (g.closed || g.vanished) })
	free := l.cores
	for _, g := range l.guests {
		if g.life != nil {
			l.used, free = l.cluster.now, free-g.life.cores
			g.life.act()
		}
	}
	switch {
	case l.left() <= 0:
		l.finish(pilot.Ending{FateKnown: true})
		return
	case l.cluster.now-l.used >= maxIdle:
		l.finish(pilot.Ending{Stopped: model.CauseIdle})
		return
	}
	for _, g := range l.guests {
		why, need := pilot.Overstays(g.spec.Limit(), l.left()), g.spec.Request.TotalCores()
		if g.spec.Lanes > 0 {
			why = pilot.TaskOverstays(g.spec.Limit(), 0, l.left())
		}
		switch {
		case g.decided || l.vanished:
		case why != "":
			g.turnAway(model.CauseUnfit, why)
		case need <= free:
			cores := need * min(max(g.spec.Lanes, 1), free/need)
			g.decided, free = true, free-cores
			if g.launch(cores); g.life != nil {
				g.life.host = l
			}
		}
	}
}

// runTasks ends the tasks that are due, writes a record, and starts those that it claims.
func (l *life) runTasks() {
	c := l.cluster
	l.lanes = slices.DeleteFunc(l.lanes, func(p *program) bool {
		if c.now < p.endsAt {
			return false
		}
		took := c.now - p.began
		l.rota.Finish(model.TaskResult{Task: p.task, ExitCode: p.exit(), Millis: took.Milliseconds()}, took)
		l.longest = max(l.longest, took)
		return true
	})
	if l.recall != nil {
		l.rota.HandBack(*l.recall)
		l.recall = nil
	}
	if !l.rota.Exhausted() && pilot.TaskOverstays(l.grant.Time, l.longest, l.host.left()) != "" {
		l.rota.HandBack(0)
	}
	lanes := l.cores / l.spec.Request.TotalCores()
	lanes = min(lanes, cmp.Or(l.grant.Array.Lanes, lanes))
	if progress, claimed := l.rota.Report(lanes, 3*tick); progress != nil && l.vanished {
		l.stop(model.CauseBroken)
		return
	} else if progress != nil {
		l.record(model.Record{Kind: model.RecordTasks, Progress: progress})
		l.rota.Allow(claimed)
	}
	for len(l.lanes) < lanes {
		task, ok := l.rota.Take()
		if !ok {
			break
		}
		l.lanes = append(l.lanes, c.begin(l, task))
	}
	if l.rota.Exhausted() && len(l.lanes) == 0 {
		l.finish(pilot.Ending{FateKnown: true})
	}
}

// stop ends the pilot in a way that leaves it time to say so.
func (l *life) stop(fate model.Cause) {
	if l.grant == nil {
		l.record(model.Record{Kind: model.RecordLeft, Cause: fate})
		l.exit(fate == model.CauseRequeued)
		return
	}
	for _, p := range l.lanes {
		if l.rota != nil {
			l.rota.Finish(model.TaskResult{Task: p.task, Cause: fate, ExitCode: 143}, l.cluster.now-p.began)
		}
	}
	l.finish(pilot.Ending{ExitCode: 143, Terminated: true, Fate: fate, FateKnown: true})
}

func (l *life) finish(e pilot.Ending) {
	result := pilot.Judge(l.grant, e)
	if l.rota != nil {
		l.record(model.Record{Kind: model.RecordTasks, Progress: l.rota.Last()})
	}
	if l.spec.Hold {
		l.evict(result.Cause)
	}
	l.record(model.Record{Kind: model.RecordEnded, Result: &result})
	l.record(model.Record{Kind: model.RecordLeft, Cause: result.Cause})
	l.exit(result.Cause == model.CauseRequeued)
}

// evict ends a holder's guests, and tells them why.
func (l *life) evict(cause model.Cause) {
	fate, refusal := model.CauseRevoked, model.CauseRevoked
	switch cause {
	case model.CauseExit, model.CauseTimeLimit:
		fate, refusal = model.CauseTimeLimit, model.CauseUnfit
	case model.CauseDismissed:
		fate = cause
	default:
	}
	l.vacate(refusal, "its slot is over")
	for _, g := range l.guests {
		if g.life != nil {
			g.life.stop(fate)
		}
	}
}

// die ends the pilot and its guests without a word.
func (l *life) die(requeue bool) {
	for _, g := range l.guests {
		if g.life != nil {
			g.life.host = nil // which would have marked its folder
			g.life.die(false)
		}
	}
	l.exit(requeue)
}

// exit gives the cores back. A bid that is requeued waits for them again.
func (l *life) exit(requeue bool) {
	for _, p := range l.lanes {
		p.kill()
	}
	l.folder.beats, l.life = l.folder.beats+l.beats(), nil
	switch a := l.allocation; {
	case a == nil:
		l.exited = l.host != nil
		l.changed()
	case requeue:
		l.cluster.requeue(a)
	default:
		l.cluster.remove(a)
	}
}
