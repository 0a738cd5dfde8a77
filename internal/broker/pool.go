package broker

import (
	"cmp"
	"slices"
	"time"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/plan"
)

// A pool is an elastic slot: its parts come and go with its backlog. An array that names neither a slot nor
// a pool has one to itself.

// lookahead is how many of a pool's waiting jobs are looked at, so that a step costs the same however many wait.
const lookahead = 256

type poolName struct{ owner, name string }

// pooling is what an elastic slot has beside its parts.
type pooling struct {
	members int    // its guests that have not ended
	line    []*job // those of them that have no bid, oldest first
	records map[string]siteRecord
}

// siteRecord is how a pool's holders have lately fared at a site.
type siteRecord struct {
	refused string // why the site would not have the last
	barren  int    // those in a row that ran no guest
	// restUntil keeps the pool from asking again and again for pilots that it then gives back.
	restUntil time.Time
}

// poolFor returns the pool of that name, which it makes if there is none; for no name, a new one.
func (b *Broker) poolFor(owner, name string) *slot {
	s := b.pools[poolName{owner, name}]
	if s == nil || s.over() {
		b.last.Slot++
		s = &slot{Slot: model.Slot{ID: b.last.Slot, Owner: owner, Name: name, Booked: true, Elastic: true, State: model.SlotBound}}
		b.addSlot(s)
		b.saveSlot(s)
	}
	return s
}

// lineUpGuest has a pooled job wait for room.
func (b *Broker) lineUpGuest(j *job) {
	if !j.inLine {
		j.inLine, j.slot.line = true, append(j.slot.line, j)
	}
	b.agenda.touch(j.slot)
}

func (s *slot) advance(b *Broker) {
	if s.State.Final() {
		return
	}
	// 1. Forget the holders that have ended, and let the arrays hear of new ones.
	for _, part := range s.parts {
		if part.State.Final() {
			s.remember(part, b.now)
		}
	}
	s.parts = slices.DeleteFunc(s.parts, func(j *job) bool { return j.State.Final() })
	if b.noticeHosts(s) {
		for _, j := range s.arrays {
			b.agenda.touch(j)
		}
	}

	// 2. Send waiting jobs where there is room.
	front := b.serveLine(s)
	stuck := b.relieve(s)

	// 3. Get the pilots that the backlog calls for, and give back the others.
	b.resize(s, b.claims(s, append(stuck, front...), len(s.line)-len(front)))

	state := model.SlotBound
	switch {
	case s.members+len(s.parts) == 0:
		state, s.Fate, s.End = model.SlotReleased, "", b.now
		b.dropSlot(s)
	case slices.ContainsFunc(s.parts, func(j *job) bool { return j.State == model.JobRunning }):
		state, s.Start = model.SlotActive, cmp.Or(s.Start, b.now)
		s.AcquiredAt = s.Start
	}
	if jobs := idsOf(s.parts); state != s.State || !slices.Equal(jobs, s.Jobs) {
		s.State, s.Jobs = state, jobs
		b.saveSlot(s)
	}
}

func idsOf(jobs []*job) (ids []model.JobID) {
	for _, j := range jobs {
		ids = append(ids, j.ID)
	}
	return ids
}

func (s *slot) remember(holder *job, now time.Time) {
	site := holder.Spec.Sites[0]
	var r siteRecord
	if !holder.served {
		r.barren = s.records[site].barren + 1
		r.restUntil = now.Add(plan.Reconnect.After(r.barren))
	}
	if holder.State == model.JobFailed && holder.Attempts == 0 {
		r.refused = holder.Reason
		if i := slices.IndexFunc(holder.Part.Verdicts, func(v model.Verdict) bool { return v.Site == site }); i >= 0 {
			r.refused = holder.Part.Verdicts[i].Detail
		}
	}
	if s.records == nil {
		s.records = map[string]siteRecord{}
	}
	s.records[site] = r
}

// room returns the cores of a host that no guest has asked for.
func (d *bid) room() int { return d.demand.Cores - d.guestCores }

// serveLine sends each job at the front of the line to the roomiest host that can run it, preferring those
// that are up. It returns the jobs that are left at the front.
func (b *Broker) serveLine(s *slot) []*job {
	n := min(len(s.line), lookahead)
	roomy := slices.ContainsFunc(s.parts, func(part *job) bool { return part.hosting != nil && part.hosting.room() > 0 })
	front := slices.DeleteFunc(s.line[:n], func(j *job) bool {
		if j.inLine = j.slot == s && j.State == model.JobPending && !slices.ContainsFunc(j.bids, (*bid).live); !j.inLine || !roomy {
			return !j.inLine
		}
		hosts := slices.DeleteFunc(b.hostsFor(j), func(host *bid) bool { return host.room() < j.Spec.Request.TotalCores() })
		if len(hosts) > 0 {
			b.lodge(j, slices.MaxFunc(hosts, func(x, y *bid) int {
				return cmp.Or(cmp.Compare(x.job.Attempts, y.job.Attempts), cmp.Compare(x.room(), y.room()))
			}))
			j.inLine = false
		}
		return !j.inLine
	})
	if gone := n - len(front); gone > 0 {
		copy(s.line[gone:n], front)
		if s.line = s.line[gone:]; len(s.line) > len(front) {
			b.agenda.touch(s)
		}
	}
	return s.line[:len(front)]
}

// relieve has the jobs that wait at a host that is still queued race at one that is up and has room. It
// returns those for which there is none.
func (b *Broker) relieve(s *slot) (stuck []*job) {
	for _, part := range s.parts {
		queued := part.hosting
		if queued == nil || queued.holdsCores() || queued.guestCores == 0 {
			continue
		}
		for _, d := range queued.site.bids {
			j := d.job
			racing := slices.ContainsFunc(j.bids, func(o *bid) bool { return o != d && o.live() })
			if d.Host.Bid != queued.ID || !d.live() || j.State != model.JobPending || j.isRunner() || racing {
				continue
			}
			hosts := b.hostsFor(j)
			if i := slices.IndexFunc(hosts, func(h *bid) bool { return h.holdsCores() && h.room() >= d.demand.Cores }); i >= 0 {
				b.lodge(j, hosts[i])
			} else {
				stuck = append(stuck, j)
			}
		}
	}
	return stuck
}
