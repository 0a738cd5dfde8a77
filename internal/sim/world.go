package sim

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/berth/berth/internal/broker"
	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/format/joblog"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/sim/report"
	"github.com/berth/berth/internal/site"
)

// world is a set-up in motion. It implements [engine.Runtime].
type world struct {
	Setup
	clock
	sites  []*cluster
	byName map[string]*cluster
	peers  []*peer

	// Who is brokered is drawn apart from all else, so that every policy gets the same jobs.
	pick, rand *rand.Rand

	store  engine.Store
	engine *engine.Engine
	wake   time.Duration

	specify   func(*joblog.Job) *model.Spec
	cursors   []int // the next job of each workload
	arriving  int   // the workload whose job comes next
	arrivesAt time.Duration
	outcomes  []report.Outcome
	slots     map[int]*report.Slot // by outcome
	started   int
	failures  []int   // the outcome of each attempt that an unreliable site has failed
	submitted []int32 // the index of each brokered job's outcome, by its id
}

func newWorld(setup Setup, store engine.Store) *world {
	w := &world{
		Setup: setup, store: store, wake: never, byName: map[string]*cluster{},
		pick: rand.New(rand.NewPCG(setup.Seed, 1)), rand: rand.New(rand.NewPCG(setup.Seed, 2)),
		specify: specify, slots: map[int]*report.Slot{}, cursors: make([]int, len(setup.Workloads)),
	}
	for i, s := range setup.Sites {
		w.sites = append(w.sites, newCluster(w, i, s))
		w.byName[s.Name] = w.sites[i]
	}
	w.outcomes = make([]report.Outcome, 0, setup.jobs())
	w.findArrival()
	w.startBroker()
	return w
}

func (w *world) startBroker() {
	settings := broker.Settings{Strategy: w.Strategy}
	for _, s := range w.Sites {
		settings.Sites = append(settings.Sites, model.Site{Name: s.Name, Capabilities: s.Capabilities, Poll: s.Poll, MaxBids: cmp.Or(s.MaxBids, math.MaxInt)})
	}
	for _, p := range w.peers {
		settings.Sites = append(settings.Sites, model.Site{Name: p.name(), Delegate: true, Poll: DefaultPoll, MaxBids: math.MaxInt})
	}
	w.engine = engine.New(broker.New(w.time(), broker.State{}, settings, w.rand), w.store, w)
	w.flush()
}

// step makes the next thing happen, and reports whether there was one. Within one instant, jobs end
// before the broker wakes, and it wakes before jobs arrive.
func (w *world) step() bool {
	switch next := w.next(); {
	case next == never && w.wake == never && w.arrivesAt == never:
		return false
	case next <= w.wake && next <= w.arrivesAt:
		w.advance()
	case w.wake <= w.arrivesAt:
		w.now, w.wake = max(w.now, w.wake), never
		w.tell(broker.Tick{})
	default:
		w.now = w.arrivesAt
		w.arrive()
	}
	return true
}

func (w *world) findArrival() {
	w.arrivesAt = never
	for i, load := range w.Workloads {
		if next := w.cursors[i]; next < len(load.Jobs) {
			if at := seconds(load.Jobs[next].Submit) + load.Shift; at < w.arrivesAt {
				w.arriving, w.arrivesAt = i, at
			}
		}
	}
}

func (w *world) arrive() {
	load, index := &w.Workloads[w.arriving], w.cursors[w.arriving]
	w.outcomes = append(w.outcomes, report.Outcome{
		Home: int32(load.Home), Workload: int32(w.arriving), Index: int32(index), Site: -1,
		Cores: int32(load.Jobs[index].Cores), Submit: w.second(),
		Brokered: load.Brokered >= 1 || load.Brokered > 0 && w.pick.Float64() < load.Brokered,
	})
	w.cursors[w.arriving]++
	w.findArrival()
	switch i := len(w.outcomes) - 1; {
	case load.Ahead > 0:
		w.book(i, load.Ahead)
	case w.outcomes[i].Brokered && w.Strategy.Policy != model.Isolated:
		w.submit(i, w.specify(w.job(i)))
	default:
		w.sites[load.Home].submitOwn(i)
	}
}

func (w *world) job(outcome int) *joblog.Job { return w.Job(&w.outcomes[outcome]) }

// specify returns what a user would submit for a job. Its cores may be on any nodes, as in the logs.
func specify(job *joblog.Job) *model.Spec {
	return &model.Spec{Request: model.Request{Tasks: job.Cores, Time: seconds(job.Limit)}}
}

// submit hands a job to the broker.
func (w *world) submit(outcome int, spec *model.Spec) {
	id, err := w.engine.Submit(w.time(), broker.Submission{Spec: spec, Insist: true})
	if err == nil { // otherwise no site is large enough, and it never starts
		w.submitted = append(w.submitted[:id-1], int32(outcome))
	}
	w.flush()
}

func (w *world) tell(ev broker.Event) {
	w.engine.Step(w.time(), ev)
	w.flush()
}

func (w *world) flush() {
	_ = w.engine.Flush(context.Background()) // no store here fails; package faults has those that do
}

// Site implements [engine.Runtime].
func (w *world) Site(name string) site.Site {
	if c := w.byName[name]; c != nil {
		return c.asSite
	}
	p := w.peers[slices.IndexFunc(w.peers, func(p *peer) bool { return p.name() == name })]
	return site.Site{Driver: p, Courier: p}
}

// Go implements [engine.Runtime].
func (w *world) Go(name string, call engine.Call) (abort func()) {
	c := w.byName[name]
	if c == nil {
		w.after(peerLatency, func() { w.tell(call(context.Background(), w.Site(name))) })
		return func() {}
	}
	w.after(c.latency(), func() {
		answer := call(context.Background(), c.asSite)
		if c.Faults.Delay > 0 {
			w.after(c.latency(), func() { w.tell(answer) })
		} else {
			w.tell(answer)
		}
	})
	return func() {}
}

// WakeAt implements [engine.Runtime].
func (w *world) WakeAt(at time.Time) {
	if w.wake = never; !at.IsZero() {
		w.wake = at.Sub(epoch)
	}
}
