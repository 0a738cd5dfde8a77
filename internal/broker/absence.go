package broker

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/berth/berth/internal/model"
)

// A pilot that dies says nothing, and a listing can be wrong. So a pilot that its scheduler no
// longer runs is only absent. It is gone once it has stayed silent for long enough, and a fresh look
// into its folder has found nothing new.

func (p *pilot) absent() bool { return !p.absentSince.IsZero() }

// patience returns how long an absent pilot is waited for.
func (d *bid) patience() time.Duration {
	var wait time.Duration
	if d.site.desc != nil && (d.Won || len(d.Lives) == 0) {
		wait = d.site.desc.Lag // its last words may still be on their way
	}
	if !d.dead && (d.Won || len(d.Lives) > 0 || d.vanished) {
		wait += 5 * model.HeartbeatInterval / 2
	}
	return wait
}

func (b *Broker) pursueAbsence(d *bid) {
	if d.absent() && b.reached(d.job, d.absentSince.Add(d.patience())) && b.dial(&d.call, d) {
		b.emit(&Look{d.subject()})
	}
}

func (ev Looked) apply(b *Broker) {
	d := b.bids[ev.Bid]
	if d == nil || !b.hangUp(&d.call, d, ev.Fault) {
		return
	}
	d.lookedAt = b.now
	alive := b.takeReport(d, &ev.Report)
	if !alive && d.absent() && !b.now.Before(d.absentSince.Add(d.patience())) {
		b.gone(d, ev.Log)
	}
}

// gone acts on the certainty that a bid will run nothing more.
func (b *Broker) gone(d *bid, log string) {
	var why string
	switch {
	case d.vanished:
		why = fmt.Sprintf("its folder at %s has vanished, perhaps in a purge: %s", d.Site, d.Place.Folder)
	case d.Hosted():
		why = strings.TrimSuffix(fmt.Sprintf("its pilot in %s is gone: %s", d.Slot, strings.TrimSpace(log)), ": ")
	case d.Handle.ID == "":
		why = "the submission did not reach the scheduler"
	default:
		why = fmt.Sprintf("its pilot at %s is gone (%s)", d.Site, cmp.Or(d.NativeState, "no longer listed"))
		if d.left {
			why = fmt.Sprintf("its pilot at %s left no result", d.Site)
		}
		if log = strings.TrimSpace(log); log != "" {
			why += ": " + log
		}
	}

	g := d.held()
	switch {
	case d.working() || g != nil && g.State.Open() && d.vanished:
		b.lose(g, why)
	case d.Won:
		b.closeBid(d, model.BidFinished, "")
	case d.Hold > 0:
		b.closeBid(d, model.BidExpired, holdExpired)
	case d.live() && (d.Handle.ID != "" || d.Hosted()) && !d.vanished:
		b.blame(d, why)
	}
	b.closeBid(d, model.BidFailed, why) // which withdraws a grant that nobody has claimed
}

// vanish records that a bid's folder is gone. With it went the marks that say who has the grant, so
// a bid that holds one is left alone until its scheduler shows that it is not running.
func (b *Broker) vanish(d *bid) {
	if d.vanished {
		return
	}
	d.vanished, d.site.stirredAt = true, b.now
	b.agenda.touch(d.site)
	b.agenda.touch(d.job)
	if d.held() == nil {
		b.closeBid(d, model.BidFailed, fmt.Sprintf("its folder has vanished, perhaps in a purge: %s", d.Place.Folder))
	}
}
