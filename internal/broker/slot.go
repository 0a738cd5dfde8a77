package broker

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/berth/berth/internal/model"
)

// slot is a slot with a job that is not settled. Its state follows from those of its parts.
type slot struct {
	model.Slot
	agendaEntry // only a pool is a subject of its own
	pooling
	parts   []*job // all of them, until the slot is being given up
	guests  []*job // those that have not ended, unless it is a pool
	arrays  []*job // those of them that are arrays
	tenant  *job
	parties []*party // whose quotas it takes room in
	budget  *account // nil until a bid needs it

	saved int
}

func (b *Broker) addSlot(s *slot) {
	if b.slots[s.ID] = s; s.Elastic && s.Name != "" {
		b.pools[poolName{s.Owner, s.Name}] = s
	}
}

func (b *Broker) dropSlot(s *slot) {
	delete(b.slots, s.ID)
	b.unbookQuotas(s)
	if name := (poolName{s.Owner, s.Name}); b.pools[name] == s {
		delete(b.pools, name)
	}
	for i := 0; i < len(b.ranked) && s.Elastic; i++ {
		b.ranked[i].pools = slices.DeleteFunc(b.ranked[i].pools, func(pool *slot) bool { return pool == s })
	}
}

// over reports whether the slot has ended, or is being given up.
func (s *slot) over() bool { return s.Fate != "" || s.State.Final() }

// Release gives a booked slot back, and cancels the jobs in it. For another slot, it cancels its job.
func (b *Broker) Release(now time.Time, id model.SlotID) {
	b.begin(now)
	if s := b.slots[id]; s != nil {
		b.release(s)
	}
	b.settle()
}

// EndSeries books no more occurrences of a series, and releases those from the slot first on.
func (b *Broker) EndSeries(now time.Time, series, first model.SlotID) {
	b.begin(now)
	for _, id := range slices.Sorted(maps.Keys(b.slots)) {
		if s := b.slots[id]; s.Series == series && id >= first {
			s.Last = true
			b.saveSlot(s)
			b.release(s)
		}
	}
	b.settle()
}

func (b *Broker) release(s *slot) {
	jobs := slices.Concat(s.guests, s.parts)
	if s.Elastic {
		s.Fate, jobs = model.SlotReleased, slices.SortedFunc(maps.Values(b.jobs), func(x, y *job) int { return cmp.Compare(x.ID, y.ID) })
		b.saveSlot(s)
	}
	for _, j := range jobs {
		if j.slot == s {
			b.cancel(j)
		}
	}
}

// advanceSlot brings a slot into line with its parts.
func (b *Broker) advanceSlot(s *slot) {
	if s.State.Final() {
		return
	}
	if t := s.tenant; t != nil && t.State.Final() && s.Fate == "" {
		b.release(s)
	}
	ending := slices.IndexFunc(s.parts, func(j *job) bool { return j.State.Final() || j.State == model.JobCancelling })
	every := func(is func(*job) bool) bool {
		return !slices.ContainsFunc(s.parts, func(j *job) bool { return !is(j) })
	}
	switch {
	case s.Fate != "":
	case ending >= 0:
		b.giveUp(s, s.parts[ending])
	case every(func(j *job) bool { return j.State == model.JobRunning }):
		b.activate(s)
	case every((*job).acquired):
		b.setSlot(s, model.SlotAcquired)
	default:
		b.setSlot(s, model.SlotBound)
	}
	if s.Promise != nil {
		b.repeat(s)
	}
	if s.Fate != "" && every(func(j *job) bool { return j.State.Final() }) {
		b.endSlot(s)
	}
	if s.Booked {
		b.rehouse(s)
	}
}

// acquired reports whether a part has its machines: it has begun, or a pilot that is ready waits with its
// grant for the time to come.
func (j *job) acquired() bool {
	g := j.grant
	return j.State == model.JobRunning ||
		g != nil && g.State == model.GrantWritten && g.holder.State == model.BidReady && !j.Spec.Window.Earliest.IsZero()
}

func (b *Broker) setSlot(s *slot, state model.SlotState) {
	if s.State == state {
		return
	}
	s.State, s.AcquiredAt = state, time.Time{}
	if state != model.SlotBound {
		for _, j := range s.parts {
			s.AcquiredAt = later(s.AcquiredAt, cmp.Or(j.grant.holder.ReadyAt, b.now))
		}
	}
	if state == model.SlotAcquired {
		b.note(s.parts[0], model.EventAcquired, s.parts[0].grant.Bid, "")
	}
	b.saveSlot(s)
	b.reckon(s)
}

func (b *Broker) activate(s *slot) {
	j := s.parts[0]
	b.setSlot(s, model.SlotActive)
	if !j.Spec.Window.Fixed() && !s.Start.Equal(j.StartedAt) {
		if s.Start = j.StartedAt; s.Booked {
			s.End = s.Start.Add(j.Spec.Limit())
		}
		b.saveSlot(s)
	}
	b.judge(s, true)
}

// giveUp decides the fate of a slot, one of whose parts is ending. The others go with it.
func (b *Broker) giveUp(s *slot, cause *job) {
	cancelled := cause.State == model.JobCancelling || cause.State == model.JobCancelled
	switch {
	case s.State == model.SlotActive, cancelled && s.State == model.SlotAcquired:
		s.Fate = model.SlotReleased
	case cancelled:
		s.Fate = model.SlotCancelled
	default:
		s.Fate, s.AcquiredAt = model.SlotMissed, time.Time{}
		b.judge(s, false)
		b.judgeMiss(s, cause)
	}
	if s.Booked || s.Fate == model.SlotMissed {
		s.Reason = cause.Reason
	}
	b.saveSlot(s)
	for _, j := range s.parts {
		// Parts that have had their time end by themselves, which tells their guests why.
		if cause.State != model.JobSucceeded {
			b.cancel(j)
		}
	}
}

func (b *Broker) endSlot(s *slot) {
	if s.Fate == model.SlotCancelled && len(s.parts) == 1 && s.parts[0].Part.Winner != 0 {
		s.Fate = model.SlotReleased // its pilot claimed the grant before that could be withdrawn
	}
	if s.State, s.Fate = s.Fate, ""; s.State == model.SlotReleased {
		// A broker that was away hears of the end only later.
		s.End = slices.MaxFunc(s.parts, func(x, y *job) int { return x.EndedAt.Compare(y.EndedAt) }).EndedAt
	}
	b.saveSlot(s)
	b.dropSlot(s)
}
