package faults

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/berth/berth/internal/broker"
	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/model"
)

// node is a broker as its users know it: a database, a clock, and whichever process leads.
type node struct {
	*world
	name     string
	settings broker.Settings
	links    []*link
	disk     *disk
	leader   *process // nil while there is none
	gone     bool     // none will ever lead again

	skew  time.Duration // of its clock
	jumps int
}

func newNode(w *world, name string) *node {
	n := &node{world: w, name: name, settings: broker.Settings{Strategy: model.DefaultStrategy()}}
	n.disk = newDisk(n)
	if w.oneIn(3) {
		n.settings.Strategy.Policy = pick(w, model.Policies[1:]) // isolated needs no broker
		n.settings.Strategy.Asking = pick(w, model.Askings)
	}
	return n
}

func (n *node) clock() time.Time { return n.time().Add(n.skew) }

// start has a new process take the lead.
func (n *node) start() {
	if n.gone {
		return
	}
	n.log("%s starts", n.name)
	p := &process{node: n, followed: map[model.BidID]*model.Bid{}, polled: map[*link]time.Duration{}}
	n.leader = p
	p.engine = engine.New(broker.New(n.clock(), n.disk.load(), n.settings, rand.New(rand.NewPCG(n.dice.Uint64(), 0))), p, p)
	p.flush()
}

// serving returns the leader, if it answers.
func (n *node) serving() *process {
	if n.leader == nil || n.now < n.leader.frozenUntil {
		return nil
	}
	return n.leader
}

func (n *node) crash() {
	if n.leader != nil {
		n.count("crash")
		n.leader.die()
	}
}

// freeze stops the leader for long enough that a standby takes over. When it thaws, it carries on with what it
// was doing, until it tries to commit.
func (n *node) freeze() {
	if p := n.serving(); p != nil {
		n.count("failover")
		p.frozenUntil, n.leader = n.now+10*time.Second+n.within(5*time.Minute), nil
		n.after(5*time.Second, n.start)
	}
}

func (n *node) jump(by time.Duration) {
	n.count("clock jump")
	n.skew, n.jumps = n.skew+by, n.jumps+1
	if p := n.leader; p != nil {
		clear(p.polled)
		n.after(n.within(10*time.Second), func() { p.tell(broker.Tick{}) }) // no timer of the daemon's is longer
	}
}

// process is one life of a broker. It implements [engine.Runtime] and [engine.Store].
type process struct {
	*node
	engine      *engine.Engine // nil once it is dead
	frozenUntil time.Duration
	alarm       int // counts its alarms, of which only the last counts
	alarmAt     time.Duration
	followed    map[model.BidID]*model.Bid
	polled      map[*link]time.Duration
}

// awake does something now, or when the process has thawed.
func (p *process) awake(do func()) {
	if p.now < p.frozenUntil {
		p.after(p.frozenUntil-p.now, do)
	} else {
		do()
	}
}

func (p *process) tell(ev broker.Event) {
	p.awake(func() {
		if p.engine != nil {
			p.engine.Step(p.clock(), ev)
			p.flush()
		}
	})
}

// flush commits and acts, and reports whether the process has survived that.
func (p *process) flush() bool {
	if p.engine.Flush(context.Background()) != nil {
		p.die()
	}
	return p.engine != nil
}

func (p *process) die() {
	if p.engine = nil; p.leader == p {
		p.leader = nil
		p.after(pick(p.world, []time.Duration{time.Second, time.Second, time.Minute, 20 * time.Minute}), p.start)
	}
}

func (p *process) Commit(_ context.Context, changed *model.Records, last model.LastIDs) error {
	if p.leader != p {
		p.count("deposed leader's commit")
		return errCommit
	}
	return p.disk.commit(changed, last)
}

func (p *process) WakeAt(at time.Time) {
	due := p.now + at.Sub(p.clock())
	if due == p.alarmAt {
		return
	}
	p.alarm, p.alarmAt = p.alarm+1, due
	if alarm := p.alarm; !at.IsZero() {
		p.after(due-p.now, func() {
			if p.alarm == alarm {
				p.alarmAt = -1
				p.tell(broker.Tick{})
			}
		})
	}
}
