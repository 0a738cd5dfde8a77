package broker

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/berth/berth/internal/model"
)

// rig is a broker with a disk, whose effects a test answers by hand. Unless it holds them back, it
// answers them as a healthy, full site would.
type rig struct {
	testing.TB
	broker   *Broker
	settings Settings
	now      time.Time
	wake     time.Time

	disk    model.Records // the latest copy of each record
	last    model.LastIDs
	effects []Effect // all so far
	held    []Effect
	hold    func(Effect) bool

	missesEnds bool

	reserves map[string]bool          // the sites where the user may make reservations
	startups map[string]time.Duration // of the sites that lease
	free     map[string]int           // cores, by site
	listing  map[string][]model.Entry // nil to list every bid that was accepted as waiting
	seq      map[string]int           // of the last record of each life
	signers  map[string]*signer       // the sites that keep calendars
}

const rigCores = 16

func newRig(tb testing.TB, sites ...string) *rig {
	tb.Helper()
	h := &rig{
		TB: tb, now: time.Date(2027, 1, 5, 9, 0, 0, 0, time.UTC), hold: func(Effect) bool { return false },
		reserves: map[string]bool{}, free: map[string]int{}, listing: map[string][]model.Entry{}, seq: map[string]int{},
	}
	h.settings.Strategy = model.DefaultStrategy()
	for _, name := range sites {
		h.settings.Sites = append(h.settings.Sites, model.Site{Name: name, Poll: time.Minute, MaxBids: 100})
	}
	h.restart(false)
	return h
}

// restart replaces the broker with one that knows only what is on the disk.
func (h *rig) restart(restored bool) {
	state := State{Records: *copyOf(&h.disk), Last: h.last, Restored: restored}
	for i, j := range state.Jobs {
		j.Spec = h.disk.Jobs[i].Spec
	}
	state.Jobs = slices.DeleteFunc(state.Jobs, func(j *model.Job) bool { return j.Settled })
	state.Bids = slices.DeleteFunc(state.Bids, func(b *model.Bid) bool { return h.job(b.Job).Settled })
	state.Grants = slices.DeleteFunc(state.Grants, func(g *model.Grant) bool { return h.job(g.Job).Settled })
	state.Spent = map[string]model.Spending{}
	for _, c := range h.disk.Charges {
		state.Spent[c.Site] = state.Spent[c.Site].Plus(model.Spending{Usage: c.Used.Plus(c.Idle), Cost: c.Cost})
	}
	for _, s := range state.Slots {
		if s.Promise != nil {
			state.Promises = append(state.Promises, s.Promise)
		}
	}
	h.held = nil
	h.broker = New(h.now, state, h.settings, rand.New(rand.NewPCG(uint64(len(h.effects)), 0)))
	h.flush()
}

func copyOf[R any](record *R) *R {
	data, _ := json.Marshal(record)
	copied := new(R)
	_ = json.Unmarshal(data, copied)
	return copied
}

func store[R any](disk *[]*R, changed []*R, same func(x, y *R) bool) {
	for _, r := range changed {
		if i := slices.IndexFunc(*disk, func(old *R) bool { return same(old, r) }); i >= 0 {
			(*disk)[i] = copyOf(r)
		} else {
			*disk = append(*disk, copyOf(r))
		}
	}
}

func (h *rig) flush() {
	out := h.broker.Output()
	h.disk.Events, h.disk.Charges = append(h.disk.Events, out.Changed.Events...), append(h.disk.Charges, out.Changed.Charges...)
	h.last, h.wake = out.Last, out.Wake
	store(&h.disk.Jobs, out.Changed.Jobs, func(x, y *model.Job) bool { return x.ID == y.ID })
	store(&h.disk.Slots, out.Changed.Slots, func(x, y *model.Slot) bool { return x.ID == y.ID })
	store(&h.disk.Bids, out.Changed.Bids, func(x, y *model.Bid) bool { return x.ID == y.ID })
	store(&h.disk.Grants, out.Changed.Grants, func(x, y *model.Grant) bool { return x.ID == y.ID })
	for _, j := range out.Changed.Jobs {
		h.job(j.ID).Spec = j.Spec
	}
	effects := slices.Clone(out.Effects)
	h.effects = append(h.effects, effects...)
	for _, e := range effects {
		if h.hold(e) {
			h.held = append(h.held, e)
		} else if answer := h.answer(e); answer != nil {
			h.step(answer)
		}
	}
}

func (h *rig) step(ev Event) {
	h.broker.Step(h.now, ev)
	h.flush()
}

func (h *rig) answer(effect Effect) Event {
	if s := h.signers[effect.At()]; s != nil {
		if answer := s.answer(h, effect); answer != nil {
			return answer
		}
	}
	load := model.Load{"batch": {Cores: rigCores, FreeCores: h.free[effect.At()]}}
	switch e := effect.(type) {
	case Describe:
		return Described{Site: e.Site, Description: model.Description{Slurm: true, MissesEnds: h.missesEnds, MayReserve: h.reserves[e.Site], Startup: h.startups[e.Site], Load: load, Lag: time.Minute, Partitions: []model.Partition{
			{Name: "batch", MaxTime: model.Day, Shapes: []model.Shape{{Count: 1, Cores: rigCores}}},
		}}}
	case Poll:
		entries, set := h.listing[e.Site]
		for _, b := range h.disk.Bids {
			if !set && b.Site == e.Site && b.Handle.ID != "" && !b.State.Final() {
				entries = append(entries, model.Entry{Handle: b.Handle, Tag: b.Tag, State: "PENDING", Reason: "Priority"})
			}
		}
		return Polled{Site: e.Site, Snapshot: model.Snapshot{Entries: entries, Load: load}}
	case *StageBid:
		return Staged{Bid: e.Bid.ID, Place: model.Place{Folder: "/" + e.Bid.Tag}}
	case *SubmitBid:
		return Submitted{Bid: e.Bid.ID, Handle: model.Handle{ID: e.Bid.ID.String()}}
	case *Look:
		return Looked{Report: model.Report{Bid: e.Bid.ID}}
	case *CancelBid:
		return BidCancelled{Bid: e.Bid.ID, Handle: e.Bid.Handle}
	case *TidyBid:
		return Tidied{Bid: e.Bid.ID}
	case *SendGrant:
		return GrantSent{Bid: e.Bid.ID, Grant: e.Grant}
	case *WithdrawGrant:
		return Withdrawal{Bid: e.Bid.ID, Grant: e.Grant}
	case *Collect:
		return Collected{Bid: e.Bid.ID, Grant: e.Grant}
	}
	return nil
}

// pass lets time go by.
func (h *rig) pass(d time.Duration) {
	end := h.now.Add(d)
	for !h.wake.IsZero() && !h.wake.After(end) {
		h.now = h.wake
		h.step(Tick{})
	}
	h.now = end
}

func (h *rig) submit(spec model.Spec) model.JobID {
	h.Helper()
	id, err := h.broker.Submit(h.now, Submission{Spec: &spec, Insist: true})
	if err != nil {
		h.Fatal(err)
	}
	h.flush()
	return id
}

func (h *rig) cancel(id model.JobID) {
	h.broker.Cancel(h.now, id)
	h.flush()
}

// write has a life of a bid's pilot write records.
func (h *rig) write(b *model.Bid, life string, records ...model.Record) {
	for i := range records {
		h.seq[b.Tag+life]++
		records[i].Life, records[i].Seq, records[i].At = life, h.seq[b.Tag+life], h.now
	}
	h.step(Reported{model.Report{Bid: b.ID, Records: records}})
}

func (h *rig) ready(b *model.Bid, life string) {
	h.write(b, life, model.Record{Kind: model.RecordUp, NativeID: b.ID.String()}, model.Record{Kind: model.RecordReady})
}

// start has a bid's pilot come up and claim the grant that it is then offered.
func (h *rig) start(b *model.Bid) {
	h.Helper()
	h.ready(b, "first")
	if g := h.grant(); g.Bid != b.ID || g.State != model.GrantWritten {
		h.Fatalf("the latest grant is %s for %s, want it written for %s", g.State, g.Bid, b.ID)
	}
	h.write(b, "first", model.Record{Kind: model.RecordStarted, Grant: h.grant().ID})
}

func (h *rig) end(b *model.Bid, life string, run int, result model.Result) {
	h.write(b, life,
		model.Record{Kind: model.RecordEnded, Grant: h.grant().ID, Run: run, Result: &result},
		model.Record{Kind: model.RecordLeft, Cause: result.Cause})
}

func (h *rig) job(id model.JobID) *model.Job { return h.disk.Jobs[id-1] }

// grant returns the latest grant.
func (h *rig) grant() *model.Grant { return h.disk.Grants[len(h.disk.Grants)-1] }

// bid returns the latest bid at a site, or nil.
func (h *rig) bid(site string) *model.Bid {
	for _, b := range slices.Backward(h.disk.Bids) {
		if b.Site == site {
			return b
		}
	}
	return nil
}

func want[T comparable](h *rig, what string, got, wanted T) {
	h.Helper()
	if got != wanted {
		h.Fatalf("%s: got %v, want %v", what, got, wanted)
	}
}

// holdBack keeps the effects of one type from being answered at a site.
func holdBack[E Effect](h *rig, site string) {
	others := h.hold
	h.hold = func(e Effect) bool {
		_, ok := e.(E)
		return ok && e.At() == site || others(e)
	}
}

// take returns the oldest effect of a type that has been held back.
func take[E Effect](h *rig) E {
	h.Helper()
	for i, e := range h.held {
		if e, ok := e.(E); ok {
			h.held = slices.Delete(h.held, i, i+1)
			return e
		}
	}
	var none E
	h.Fatalf("no %T is waiting for an answer", none)
	return none
}

// release answers all that was held back, and holds nothing back any more.
func (h *rig) release() {
	held := h.held
	h.held, h.hold = nil, func(Effect) bool { return false }
	for _, e := range held {
		h.step(h.answer(e))
	}
}

// count returns how many effects of a type there have been at a site.
func count[E Effect](h *rig, site string) (n int) {
	for _, e := range h.effects {
		if _, ok := e.(E); ok && e.At() == site {
			n++
		}
	}
	return n
}

func fault(kind model.FaultKind, msg string) *model.Fault { return &model.Fault{Kind: kind, Msg: msg} }
