package faults

import (
	"time"

	"github.com/berth/berth/internal/model"
)

// strike does one harm. Messages and commits have theirs done to them as they pass.
func (w *world) strike() {
	n := w.home
	if w.oneIn(4) {
		n = w.lender
	}
	switch kind := w.dice.IntN(16); kind {
	case 0:
		n.crash()
	case 1:
		n.freeze()
	case 2:
		w.count("full disk")
		n.disk.fullUntil = w.now + w.within(10*time.Minute)
	case 3:
		w.home.jump(w.within(2*time.Hour) - time.Hour)
	case 4, 5:
		pick(w, n.links).cut(w.within(20 * time.Minute))
	case 6:
		w.count("scheduler down")
		pick(w, w.clusters).downUntil = w.now + w.within(20*time.Minute)
	case 7:
		if w.oneIn(8) {
			w.count("broker gone for good")
			w.home.gone = true
			w.home.crash()
		}
	default:
		if c := pick(w, w.clusters); len(c.folders) > 0 {
			pick(w, c.folders).strike()
		}
	}
}

// strike does some harm to one bid.
func (f *folder) strike() {
	w, a := f.cluster.world, f.allocation
	switch kind := w.dice.IntN(6); {
	case kind == 0:
		w.count("purge")
		f.harm()
		f.vanished = true
		f.changed()
	case f.life == nil:
		if a != nil && kind == 1 {
			w.count("bid removed")
			f.harm()
			f.cluster.remove(a)
		}
	case kind == 1:
		w.count("allocation revoked")
		f.harm()
		f.life.stop(model.CauseRevoked)
	case kind == 2 && a != nil && !f.cluster.signs:
		w.count("requeue")
		f.harm()
		f.life.stop(model.CauseRequeued)
	default: // as when its node fails, after which the scheduler may requeue the bid
		w.count("pilot killed")
		f.harm()
		f.life.die(kind == 3 && !f.cluster.signs)
	}
}

// harm excuses the failure of whatever the bid is for, and of its guests.
func (f *folder) harm() {
	for _, o := range f.cluster.orders {
		o.harmed = o.harmed || o.spec.Name == f.spec.Name || f.spec.Hold && o.spec.Pool == f.spec.Name
	}
	for _, guest := range f.guests {
		guest.harm()
	}
}
