package broker

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/berth/berth/internal/model"
)

// farm plays the pilots of a rig's bids, by a seed: holders, their guests and their runners. Records and
// answers are late at random, and with faults, pilots are killed and the broker restarts.
type farm struct {
	*rig
	dice   *rand.Rand
	faults bool
	turns  int
	fails  func(task, start int) bool
	pilots map[model.BidID]*farmPilot

	starts map[int]int // by task
	busy   int         // tasks
	most   int
}

type farmPilot struct {
	bid                       *model.Bid
	spec                      *model.Spec
	up, gone, closed, claimed bool
	grant                     model.GrantID
	withdrawn                 []model.GrantID
	records                   []model.Record
	heard                     int

	lanes   int
	tasks   model.Tasks // that it has yet to start
	running []int
	model.Progress
}

func newFarm(h *rig, seed uint64) *farm {
	f := &farm{rig: h, dice: rand.New(rand.NewPCG(seed, 6)), pilots: map[model.BidID]*farmPilot{}, starts: map[int]int{}}
	f.fails = func(int, int) bool { return false }
	h.hold = func(e Effect) bool {
		switch e.(type) {
		case *SendGrant, *WithdrawGrant, *RecallTasks, *CancelBid, *Look, Poll:
			return true
		}
		return false
	}
	return f
}

// run plays until the broker has nothing left in memory.
func (f *farm) run() {
	f.Helper()
	for step := 0; len(f.broker.jobs)+len(f.broker.slots) > 0; step++ {
		if step > 20_000 {
			for _, d := range f.broker.bids {
				f.Logf("%s of %s (%s) is %s at %s, with the grant %+v", d.ID, d.Job, d.job.State, d.State, d.Host.Bid, d.held())
			}
			f.Fatal("it does not end")
		}
		f.turn()
	}
}

func (f *farm) turn() {
	f.pass(time.Duration(f.dice.IntN(200)) * time.Millisecond)
	for len(f.held) > 0 && f.dice.IntN(4) > 0 {
		e := f.held[0]
		f.held = f.held[1:]
		f.step(f.carryOut(e))
	}
	for _, b := range slices.Clone(f.disk.Bids) {
		if b.Submitted && f.dice.IntN(2) == 0 {
			p := f.pilot(b.ID)
			f.play(p)
			if !b.State.Final() && (p.heard < len(p.records) || p.gone && b.Hosted()) && f.dice.IntN(2) == 0 {
				f.step(Reported{p.report()})
			}
		}
	}
	if f.turns++; f.faults && f.turns < 600 && f.dice.IntN(60) == 0 { // in the end a broker stays long enough to miss a pilot
		f.restart(false)
	}
}

func (f *farm) pilot(id model.BidID) *farmPilot {
	if f.pilots[id] == nil {
		b := f.disk.Bids[id-1]
		f.pilots[id] = &farmPilot{bid: b, spec: f.job(b.Job).Spec}
	}
	return f.pilots[id]
}

func (p *farmPilot) report() model.Report {
	p.heard = len(p.records)
	return model.Report{Bid: p.bid.ID, Records: p.records, Exited: p.gone && p.bid.Hosted()}
}

func (f *farm) record(p *farmPilot, r model.Record) {
	r.Life, r.Seq, r.At, r.Grant = "x", len(p.records)+1, f.now, p.grant
	p.records = append(p.records, r)
}

func (f *farm) carryOut(effect Effect) Event {
	switch e := effect.(type) {
	case *SendGrant:
		if p := f.pilot(e.Bid.ID); p.grant == 0 && !slices.Contains(p.withdrawn, e.Grant) {
			if p.grant = e.Grant; e.Range != nil {
				p.tasks, p.lanes = e.Range.Tasks, e.Range.Lanes
			}
		}
	case *WithdrawGrant:
		p := f.pilot(e.Bid.ID)
		if !p.claimed {
			p.grant, p.withdrawn = 0, append(p.withdrawn, e.Grant)
		}
		return Withdrawal{Bid: e.Bid.ID, Grant: e.Grant, Claimed: p.claimed}
	case *RecallTasks:
		if p := f.pilot(e.Bid.ID); !p.gone {
			p.Limit = new(max(e.From, p.Next))
			p.tasks, _ = p.tasks.Split(*p.Limit)
			p.Reach = min(p.Reach, *p.Limit)
			f.account(p)
		}
		return Recalled{Bid: e.Bid.ID, Grant: e.Grant, From: e.From}
	case *CancelBid:
		f.pilot(e.Bid.ID).closed = true
	case *Look:
		return Looked{Report: f.pilot(e.Bid.ID).report()}
	case Poll:
		f.listing[e.Site] = nil
		for _, b := range f.disk.Bids {
			if b.Site == e.Site && b.Handle.ID != "" && !f.pilot(b.ID).gone {
				f.listing[e.Site] = append(f.listing[e.Site], model.Entry{Handle: b.Handle, Tag: b.Tag})
			}
		}
	}
	return f.answer(effect)
}

func (f *farm) account(p *farmPilot) {
	f.record(p, model.Record{Kind: model.RecordTasks, Progress: new(p.Progress)})
	p.Done = nil
}

func (f *farm) play(p *farmPilot) {
	var host *farmPilot
	if p.bid.Hosted() {
		host = f.pilot(p.bid.Host.Bid)
	}
	switch {
	case p.gone:
	case host != nil && host.gone, f.faults && f.turns < 600 && p.up && f.dice.IntN(200) == 0:
		p.gone, f.busy = true, f.busy-len(p.running)
	case p.closed:
		f.leave(p, model.CauseDismissed)
	case !p.up:
		if host == nil && f.dice.IntN(10) == 0 || host != nil && host.claimed {
			p.up = true
			f.record(p, model.Record{Kind: model.RecordUp, Nodes: []string{"n"}, Lanes: min(p.spec.Lanes, 4)})
			f.record(p, model.Record{Kind: model.RecordReady})
		}
	case !p.claimed:
		if p.claimed = p.grant != 0; p.claimed {
			f.record(p, model.Record{Kind: model.RecordStarted})
		}
	case p.spec.Lanes > 0:
		f.work(p)
	case p.spec.Hold:
	case len(p.running) == 0:
		f.begin(p, p.spec.Task)
	default:
		f.leave(p, model.CauseExit)
	}
}

func (f *farm) begin(p *farmPilot, task int) {
	f.starts[task]++
	p.running, f.busy = append(p.running, task), f.busy+1
	f.most = max(f.most, f.busy)
}

func (f *farm) end(p *farmPilot, cause model.Cause) {
	r := model.TaskResult{Task: p.running[0], Cause: cause, Millis: 1000}
	if f.fails(r.Task, f.starts[r.Task]) {
		r.ExitCode = 3
	}
	p.running, p.Done, f.busy = p.running[1:], append(p.Done, r), f.busy-1
}

func (f *farm) work(p *farmPilot) {
	for len(p.running) > 0 && f.dice.IntN(3) > 0 {
		f.end(p, "")
	}
	lanes := min(p.spec.Lanes, 4)
	if p.lanes > 0 {
		lanes = min(lanes, p.lanes)
	}
	for len(p.tasks) > 0 && p.tasks[0].From < p.Reach && len(p.running) < lanes {
		task := p.tasks[0].From
		p.tasks.Remove(task)
		f.begin(p, task)
		p.Next = task + 1
	}
	p.Reach = max(p.Reach, p.tasks.Nth(lanes))
	if f.account(p); len(p.tasks)+len(p.running) == 0 {
		f.leave(p, model.CauseExit)
	}
}

func (f *farm) leave(p *farmPilot, cause model.Cause) {
	for len(p.running) > 0 {
		f.end(p, cause)
	}
	result := &model.Result{Cause: cause}
	if p.Reach = p.Next; p.claimed && p.spec.Lanes > 0 {
		f.account(p)
	} else if len(p.Done) > 0 {
		result.ExitCode = p.Done[0].ExitCode
	}
	if p.claimed {
		f.record(p, model.Record{Kind: model.RecordEnded, Result: result})
	}
	f.record(p, model.Record{Kind: model.RecordLeft, Cause: cause})
	p.gone = true
}
