package broker

import (
	"cmp"
	"slices"
	"time"

	"github.com/berth/berth/internal/model"
)

// pilot is what the broker has seen of a bid's pilot since it started. It is not stored: the folder
// and the scheduler tell it again.
type pilot struct {
	beat     int
	left     bool      // it has said that it left for good
	vanished bool      // its folder is gone
	lookedAt time.Time // when Look was last answered

	absentSince time.Time // when it last showed life, if the scheduler no longer runs it
	dead        bool      // the scheduler, or the pilot itself, says that it has ended
}

func (ev Reported) apply(b *Broker) {
	if d := b.bids[ev.Bid]; d != nil {
		b.takeReport(d, &ev.Report)
	}
}

// takeReport takes in what is new in a report, and reports whether that shows the pilot alive.
func (b *Broker) takeReport(d *bid, report *model.Report) (alive bool) {
	if report.Vanished {
		b.vanish(d)
		return false
	}
	if d.vanished { // it was only out of sight, as when a filesystem is remounted
		d.vanished = false
		b.agenda.touch(d.job)
	}
	alive, d.beat = report.Beat != d.beat, report.Beat
	for i := range report.Records {
		r := &report.Records[i]
		if life := d.life(r); r.Seq > life.Seq {
			life.Seq, alive = r.Seq, true
			b.saveBid(d)
			b.agenda.touch(d.job)
			b.takeRecord(d, life, r)
		}
	}
	if report.Exited && !d.dead {
		d.dead = true
		b.miss(d)
	}
	if alive && d.absent() && !d.dead {
		d.absentSince = b.now
	}
	return alive
}

// life returns the life that wrote a record.
func (d *bid) life(r *model.Record) *model.Life {
	i := slices.IndexFunc(d.Lives, func(l model.Life) bool { return l.Name == r.Life })
	if i < 0 {
		i, d.Lives = len(d.Lives), append(d.Lives, model.Life{Name: r.Life, UpAt: r.At})
	}
	return &d.Lives[i]
}

// endIdling ends the idle time of the lives that began before at.
func (d *bid) endIdling(at time.Time) {
	for i := range d.Lives {
		if life := &d.Lives[i]; life.IdleUntil.IsZero() && life.UpAt.Before(at) {
			life.IdleUntil = at
		}
	}
}

func (b *Broker) takeRecord(d *bid, life *model.Life, r *model.Record) {
	// The records of a life that has been succeeded can arrive late. They no longer speak for the bid.
	current := !slices.ContainsFunc(d.Lives, func(l model.Life) bool { return l.UpAt.After(life.UpAt) })

	switch r.Kind {
	case model.RecordUp:
		d.endIdling(r.At)
		if current {
			b.pilotUp(d, r)
		}
	case model.RecordReady:
		if !d.Hosted() {
			b.warmUp(d.site, d.Target.Queue, false)
			smooth(&d.site.warming, r.At.Sub(life.UpAt))
			if r.At.After(b.wokeAt) {
				smooth(&d.site.lag, b.now.Sub(r.At))
			}
		}
		if current && d.State == model.BidStarting && !d.Won {
			d.ReadyAt = b.clamp(r.At, d.CreatedAt)
			b.setBid(d, model.BidReady)
			b.note(d.job, model.EventReady, d.ID, "")
		}
	case model.RecordStarted:
		life.IdleUntil = r.At
		b.jobStarted(d, r)
	case model.RecordTasks:
		b.takeProgress(d, r)
	case model.RecordEnding:
		if g := d.held(); g != nil && g.ID == r.Grant && r.Run == g.Run {
			g.Ending = r.Cause
			b.saveGrant(g)
		}
	case model.RecordEnded:
		life.BusyUntil, d.Bill = r.At, r.Bill
		b.jobEnded(d, r)
	case model.RecordLeft:
		life.IdleUntil, life.LeftAt = cmp.Or(life.IdleUntil, r.At), r.At
		if current {
			b.pilotLeft(d, r)
		}
	}
}

func (b *Broker) pilotUp(d *bid, r *model.Record) {
	if d.Nodes = r.Nodes; d.signed() && r.Cores > 0 {
		b.fallShort(d, d.Terms.Cores-r.Cores)
	}
	if d.job.isRunner() && d.Lanes == 0 && !d.State.Final() {
		b.count(d, -1)
		d.Lanes = max(r.Lanes, 1)
		d.demand.Cores *= d.Lanes
		b.count(d, +1)
	}
	if waits := d.site.waits; waits != nil && d.competes() {
		waits.Started(b.clamp(r.At, d.CreatedAt), d.key())
	}
	d.absentSince, d.dead, d.since = time.Time{}, false, d.site.polls
	if d.Handle.ID == "" {
		b.adopt(d, model.Handle{ID: r.NativeID})
	}
	if d.live() {
		d.Reason = ""
		b.setBid(d, model.BidStarting)
	}
}

// adopt gives a bid the handle that its submission did not return.
func (b *Broker) adopt(d *bid, h model.Handle) {
	d.Handle, d.dismissed = h, false
	if d.State == model.BidUnknown {
		d.State, d.Reason = model.BidQueued, ""
		b.note(d.job, model.EventQueued, d.ID, h.ID)
	}
	b.setBid(d, d.State)
}

func (b *Broker) jobStarted(d *bid, r *model.Record) {
	j := d.job
	g := d.held()
	if g == nil || g.ID != r.Grant {
		if g = b.adoptGrant(d, r.Grant); g == nil {
			return
		}
	}
	if g.State.Open() {
		b.claimed(g)
	}
	if r.Run == 0 {
		j.StartedAt = b.clamp(r.At, j.SubmittedAt)
		b.saveJob(j)
	}
	if g.State != model.GrantClaimed || r.Run < g.Run {
		return
	}
	g.Run, g.Ending = r.Run, ""
	g.Files = slices.Clip(g.Files)
	for _, file := range r.Files {
		if !slices.Contains(g.Files, file) {
			g.Files = append(g.Files, file)
		}
	}
	b.saveGrant(g)
	b.note(j, model.EventStarted, d.ID, "")
	if d.live() {
		b.setBid(d, model.BidRunning)
	}
}

func (b *Broker) jobEnded(d *bid, r *model.Record) {
	g := d.held()
	if !d.working() || g.ID != r.Grant || r.Run < g.Run || r.Result == nil {
		return
	}
	if r.Result.Continues {
		g.Ending = ""
		b.saveGrant(g)
		b.note(d.job, model.EventRequeued, d.ID, "")
		return
	}
	g.Result = r.Result
	b.setGrant(g, model.GrantEnded)
	d.job.EndedAt = b.clamp(r.At, d.job.StartedAt)
	b.saveJob(d.job)
}

func (b *Broker) pilotLeft(d *bid, r *model.Record) {
	if r.Cause == model.CauseRequeued {
		switch {
		case d.Won && !d.working():
			b.closeBid(d, model.BidFinished, "requeued, with no further run allowed")
		case d.live():
			d.since = d.site.polls
			b.setBid(d, model.BidQueued)
		}
		return
	}

	d.left, d.dead, d.absentSince = true, true, b.now
	if !d.live() {
		return
	}
	switch {
	case d.Won && !d.working():
		b.closeBid(d, model.BidFinished, "")
	case r.Cause == model.CauseIdle:
		b.closeBid(d, model.BidExpired, r.Detail)
	case r.Cause == model.CauseUnfit:
		d.unfit = true
		b.bar(d, r.Detail)
		b.closeBid(d, model.BidFailed, r.Detail)
	default:
		why := cmp.Or(r.Detail, "the site ended the pilot")
		b.blame(d, why)
		b.closeBid(d, model.BidFailed, why)
	}
}

// clamp keeps a time from a site's clock between earliest and now.
func (b *Broker) clamp(t, earliest time.Time) time.Time {
	switch {
	case t.Before(earliest):
		return earliest
	case t.After(b.now):
		return b.now
	}
	return t
}
