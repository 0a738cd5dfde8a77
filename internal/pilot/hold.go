package pilot

import (
	"cmp"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/pack"
	"github.com/berth/berth/internal/platform"
	"github.com/berth/berth/internal/wire"
)

// resultGrace is how long a guest's pilot has to write its result, once its job has been killed.
const resultGrace = 5 * time.Second

// holder is a pilot that holds a slot, and is the scheduler of its guests.
type holder struct {
	*pilot
	end      time.Time // by this machine's clock, so that no jump of the broker's cuts a job short; zero for none
	used     time.Time // when the slot began, or last had a guest running
	stirred  time.Time // when it began, or a guest last came or went
	onServer bool      // its folder is on a network filesystem

	known            map[model.BidID]bool
	waiting, running []*lodger
	exits            chan *lodger
	unmarked         []*lodger // those whose folders could not be marked yet
}

// hold holds the machines from the claim until the slot is over.
func (p *pilot) hold(g *wire.Grant, run int) model.Result {
	h := &holder{
		pilot: p, end: SlotEnd(p.bid.Window, g.Time, p.now()), used: time.Now(), stirred: time.Now(),
		known: map[model.BidID]bool{}, exits: make(chan *lodger), onServer: platform.NetworkFilesystem(string(p.box)) != "",
	}
	if !h.end.IsZero() {
		h.end = h.end.Add(p.skew)
	}
	_ = p.record(model.Record{Kind: model.RecordStarted, Grant: g.ID, Run: run}) // as for a job
	result, why := h.serve()
	if result.Cause != model.CauseExit {
		_ = p.record(model.Record{Kind: model.RecordEnding, Grant: g.ID, Run: run, Cause: result.Cause})
	}
	h.evict(why)
	return result
}

// serve runs guests until the slot is over. It returns the holder's result, and what ends its guests.
func (h *holder) serve() (model.Result, model.Cause) {
	for {
		if len(h.running) > 0 {
			h.used = time.Now()
		}
		h.refresh()
		idle := min(time.Since(h.used), time.Since(h.renewed))
		switch {
		case h.left() <= 0:
			return model.Result{Cause: model.CauseExit}, model.CauseTimeLimit
		case h.box.Closed():
			return model.Result{Cause: model.CauseDismissed}, model.CauseDismissed
		}
		if h.receive(); len(h.running) == 0 && idle >= h.bid.MaxIdle {
			detail := fmt.Sprintf("it had no job, and no word from the broker, for %s", model.FormatDuration(h.bid.MaxIdle))
			return model.Result{Cause: model.CauseIdle, Detail: detail}, model.CauseRevoked
		}

		select {
		case l := <-h.exits:
			h.exited(l)
		case <-time.After(min(h.pause(), h.left())):
		case sig := <-h.signals:
			if sig == syscall.SIGTERM {
				return h.revoked()
			}
		}
	}
}

// pause returns how long to wait before looking for new guests. It is short while one could start at
// once, unless that would keep a file server busy.
func (h *holder) pause() time.Duration {
	switch pause := pollInterval(time.Since(h.stirred)); {
	case len(h.waiting) > 0:
		return watchInterval
	case h.onServer:
		return pause
	default:
		return min(pause, watchInterval/8)
	}
}

// revoked is serve's answer to SIGTERM.
func (h *holder) revoked() (model.Result, model.Cause) {
	if h.box.Closed() {
		return model.Result{Cause: model.CauseDismissed}, model.CauseDismissed
	}
	switch fate, known := h.fate(); {
	case (fate == model.CauseTimeLimit || !known) && h.left() <= lateness(h.bid.Time):
		return model.Result{Cause: model.CauseExit}, model.CauseTimeLimit
	case fate != model.CauseTimeLimit:
		return model.Result{Cause: cmp.Or(fate, model.CauseRevoked)}, model.CauseRevoked
	default:
		return model.Result{Cause: fate}, fate
	}
}

func (h *holder) left() time.Duration {
	if h.end.IsZero() {
		return pack.Forever
	}
	return time.Until(h.end)
}

// receive takes in new guests, turns away those that can't run, and starts those that have room.
func (h *holder) receive() {
	for _, g := range h.box.Guests(func(id model.BidID) bool { return h.known[id] }) {
		h.known[g.Bid], h.stirred = true, time.Now()
		if l, why := (&lodger{Guest: g}), pack.Misfit(h.nodes, g.Request); why != "" {
			h.turnAway(l, model.CauseUnfit, why)
		} else {
			h.waiting = append(h.waiting, l)
		}
	}
	h.discharge()

	left := h.left()
	var waiting []pack.Waiting
	h.waiting = slices.DeleteFunc(h.waiting, func(l *lodger) bool {
		why := Overstays(l.Time, left)
		if l.Lanes > 0 {
			why = TaskOverstays(l.Time, 0, left)
		}
		// Only the first can hold others up. The rest are looked at when their turn comes.
		if why != "" || len(waiting) == 0 && l.box().Closed() {
			h.turnAway(l, model.CauseUnfit, why)
			return true
		}
		waiting = append(waiting, pack.Waiting{Request: l.Request, Limit: l.limit(), Lanes: l.Lanes})
		return false
	})
	if len(waiting) == 0 {
		return
	}
	running := make([]pack.Running, len(h.running))
	for i, l := range h.running {
		if running[i] = (pack.Running{Share: l.held(), Left: pack.Forever}); l.limit() != pack.Forever {
			running[i].Left = l.Time - time.Since(l.began)
		}
	}
	for i, share := range pack.Next(h.nodes, running, waiting, left) {
		if share != nil {
			h.admit(h.waiting[i], share)
		}
	}
	h.waiting = slices.DeleteFunc(h.waiting, func(l *lodger) bool { return l.share != nil })
}

// admit starts a guest's pilot, unless that has been decided before.
func (h *holder) admit(l *lodger, share pack.Share) {
	l.share, l.began = share, time.Now()
	given := wire.Share{Host: string(h.box), ID: h.alloc.ID() + "-" + l.Bid.String(), Request: l.Request, Nodes: share, End: h.end}
	if l.Lanes > 0 {
		given.Nodes, given.Lanes = share[:1], share
	}
	admitted, err := l.box().Admit(given)
	if admitted && err == nil {
		if err = h.launch(l); err == nil {
			h.running = append(h.running, l)
			return
		}
	}
	if err != nil {
		complain(fmt.Errorf("start the pilot of %s: %w", l.Bid, err))
	}
	h.discharge(l)
}

func (h *holder) exited(l *lodger) {
	h.used, h.stirred = time.Now(), time.Now()
	h.running = slices.DeleteFunc(h.running, func(r *lodger) bool { return r == l })
	h.discharge(l)
}

func (h *holder) turnAway(l *lodger, cause model.Cause, why string) {
	_, err := l.box().TurnAway(cause, why, time.Now())
	complain(err)
	h.discharge(l)
}

// discharge marks the folders of guests that are over, and of those that it failed to mark before.
func (h *holder) discharge(over ...*lodger) {
	h.unmarked = slices.DeleteFunc(append(h.unmarked, over...), func(l *lodger) bool { return h.box.Discharge(l.Guest) == nil })
}

// evict ends the slot. The guests' pilots read why, stop their jobs and write their results.
func (h *holder) evict(why model.Cause) {
	signalAll := func(sig syscall.Signal) {
		for _, l := range h.running {
			_ = syscall.Kill(l.pid, sig) // it may have just ended
		}
	}
	if err := h.box.Vacate(why); err != nil {
		complain(err)
		signalAll(syscall.SIGTERM)
	}
	cause, detail := model.CauseRevoked, "its slot was given up before it could start"
	if why == model.CauseTimeLimit {
		cause, detail = model.CauseUnfit, "its slot ended before there was room for it"
	}
	for _, g := range h.box.Guests(func(id model.BidID) bool { return h.known[id] }) {
		h.waiting = append(h.waiting, &lodger{Guest: g})
	}
	for _, l := range h.waiting {
		h.turnAway(l, cause, detail)
	}
	for overdue := time.After(killGrace + resultGrace); len(h.running) > 0; {
		select {
		case l := <-h.exits:
			h.exited(l)
		case <-overdue:
			signalAll(syscall.SIGKILL)
		}
	}
}
