package sitetest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/testbed"
)

// The trials of windows, holders and guests.

// at returns a window that is one instant, so long from now by the broker's clock.
func (t *trial) at(d time.Duration) model.Window {
	start := t.broker.Now().Add(d).Round(0)
	if d > 0 && t.has(Contained) { // on a busy machine it may take longer to come than a pilot may be late
		return model.Window{Earliest: start, Latest: start.Add(2 * time.Minute)}
	}
	return model.Window{Earliest: start, Latest: start}
}

// newHolder submits and grants the holder of a slot.
func (t *trial) newHolder(r model.Request, w model.Window) *bid {
	h := t.newBidFor(&model.Spec{Name: "slot", Hold: true, Request: r, Window: w}, func(b *model.Bid) {
		if w.Timed() {
			b.Time = r.Time + time.Minute
		}
	})
	h.grant(1)
	h.submit()
	return h
}

// newGuest lodges and grants a piece of shell. It runs in a folder that the holder's guests have in common.
func (b *bid) newGuest(r model.Request, script string) *bid {
	g := b.stageGuest(r, script)
	g.lodge()
	return g
}

func (b *bid) stageGuest(r model.Request, script string) *bid {
	spec := &model.Spec{Name: "guest", Request: r, Command: []string{"sh", "-c", script}, Chdir: b.spec.SubmitDir}
	g := b.trial.newBidFor(spec, func(g *model.Bid) { g.Host = model.Host{Bid: b.ID, Folder: b.Place.Folder} })
	g.grant(1)
	return g
}

func (b *bid) lodge() {
	b.trial.must(b.trial.lodger().Lodge(b.trial.Context(), b.Bid, b.spec))
	b.trial.Follow(b.Bid)
}

// file returns what a holder's guests have written to a file, once that is a whole line.
func (b *bid) file(name string) (text string) {
	b.trial.Helper()
	testbed.Eventually(b.trial, "the file "+name, func() bool {
		data, _ := os.ReadFile(filepath.Join(b.spec.SubmitDir, name))
		text = string(data)
		return strings.HasSuffix(text, "\n")
	})
	return strings.TrimSpace(text)
}

func (b *bid) ends(cause model.Cause) {
	b.trial.Helper()
	if r := b.await(model.RecordEnded).Result; r.Cause != cause || cause == model.CauseExit && r.ExitCode != 0 {
		b.trial.Fatalf("%s ended with %+v, want %s; it printed:\n%s", b.ID, r, cause, b.printed())
	}
}

func (b *bid) isTurnedAway(cause model.Cause, detail string) {
	b.trial.Helper()
	b.awaitExit()
	if r := b.look().Records; len(r) != 1 || r[0].Kind != model.RecordLeft || r[0].Cause != cause || !strings.Contains(r[0].Detail, detail) {
		b.trial.Errorf("the records of %s are %+v, want %s: %s", b.ID, r, cause, detail)
	}
}

// awaitDeath waits until the process whose id is in a file of the holder's is gone.
func (b *bid) awaitDeath(name string) {
	b.trial.Helper()
	pid := b.pid(name)
	testbed.Eventually(b.trial, "the process in "+name+" to die", func() bool { return !b.alive(pid) })
}

func keepsToAWindow(t *trial) {
	var bids []*bid
	maxIdle := time.Second
	if t.has(Contained) {
		maxIdle = t.broker.MaxIdle
	}
	for _, off := range []time.Duration{5 * time.Minute, -5 * time.Minute} {
		t := t.with(Broker{Now: func() time.Time { return time.Now().Add(off) }, MaxIdle: maxIdle})
		b := t.newBidFor(&model.Spec{Command: []string{"touch", "ran"}, Window: t.at(3 * time.Second), Chdir: t.TempDir()}, nil)
		b.grant(1)
		b.submit()
		if bids = append(bids, b); t.has(Tethered) { // its pilots call the latest broker
			b.await(model.RecordEnded)
		}
	}
	for _, b := range bids {
		b.ends(model.CauseExit)
		start := b.spec.Window.Earliest
		// The records' times are moved by an estimate of their own, so the job's file is the witness.
		info, err := os.Stat(filepath.Join(b.Place.Dir, "ran"))
		t.must(err)
		const jiffy = 10 * time.Millisecond // files are dated by a coarse clock
		late := info.ModTime().Add(time.Until(b.trial.broker.Now()).Round(time.Minute)).Sub(start)
		if t.Logf("the job ran %v after its time", late); late < -jiffy || b.await(model.RecordStarted).At.Before(start) {
			t.Errorf("the job ran %v early", -late)
		}
	}
}

func missesAWindow(t *trial) {
	b := t.newBidFor(&model.Spec{Command: []string{"true"}, Window: t.at(-model.Lateness - time.Second)}, nil)
	b.grant(1)
	b.submit()
	if left := b.await(model.RecordLeft); left.Cause != model.CauseIdle || b.withdraw(1) {
		t.Errorf("a late pilot left with %+v", left)
	}
}

func runsGuests(t *trial) {
	h := t.newHolder(model.Request{CoresPerTask: 2, Time: time.Hour}, t.at(3*time.Second))
	one, two := model.Request{}, model.Request{CoresPerTask: 2}
	meet := "echo $BERTH_CORES >%s; until [ -e %s ]; do sleep 0.05; done; echo beside >>order"
	guests := []*bid{
		h.newGuest(two, "echo first $BERTH_CORES >>order"),
		h.newGuest(one, fmt.Sprintf(meet, "a", "b")),
		h.newGuest(one, fmt.Sprintf(meet, "b", "a")),
		h.newGuest(two, "echo last >>order"),
	}
	closed := h.stageGuest(one, "echo closed >>order")
	t.must(t.Dismiss(t.Context(), closed.Bid))
	closed.lodge()
	wide := h.newGuest(model.Request{CoresPerTask: 3}, "true")
	long := h.newGuest(model.Request{Time: 2 * time.Hour}, "true")

	for _, g := range guests {
		g.ends(model.CauseExit)
		g.awaitExit()
		g.lodge()
	}
	late := guests[0].await(model.RecordStarted).At.Sub(h.spec.Window.Earliest)
	if t.Logf("the first guest started %v after the slot", late); late < 0 {
		t.Errorf("a guest started %v before its slot", -late)
	}
	wide.isTurnedAway(model.CauseUnfit, "the slot has 2 cores")
	long.isTurnedAway(model.CauseUnfit, "it asks for 2h")
	closed.awaitExit()

	later, lodged := h.stageGuest(two, "echo later >>order"), time.Now()
	later.lodge()
	later.ends(model.CauseExit)
	t.Logf("a later guest started %v after it was lodged", later.await(model.RecordStarted).At.Sub(lodged))
	if order := h.file("order"); order != "first 2\nbeside\nbeside\nlast\nlater" || h.file("a") != "1" {
		t.Errorf("the guests ran as %q, and one had %s cores", order, h.file("a"))
	}
	if up := later.await(model.RecordUp); up.NativeID != "" {
		t.Errorf("a guest gives %q as its own id at the scheduler", up.NativeID)
	}
	later.awaitExit()
	if t.has(Tethered) { // its tether stays with the broker that it has
		return
	}
	if report, err := t.with(t.broker).Look(t.Context(), later.Bid); err != nil || !report.Exited {
		t.Errorf("a new broker sees %+v, %v", report, err)
	}
}

func endsASlot(t *trial) {
	h := t.newBidFor(&model.Spec{Hold: true, Request: model.Request{Time: 4 * time.Second}}, nil)
	if t.has(Tethered) {
		h.submit()
	}
	running := h.stageGuest(model.Request{}, "")
	running.spec.Command, running.spec.Script = []string{"job.sh"}, &model.Script{
		Text:       []byte("#!/bin/sh\ntrap 'echo yes >warned' USR1; setsid sleep 600 & echo $! >stray; wait; wait"),
		Directives: []model.Directive{{Name: "signal", Value: "B:USR1@3"}}, Warning: new(3 * time.Second),
	}
	running.stage()
	running.grant(1)
	running.lodge()
	waiting := h.newGuest(model.Request{}, "true")
	if h.grant(1); !t.has(Tethered) {
		h.submit()
	}
	running.ends(model.CauseTimeLimit)
	h.ends(model.CauseExit)
	h.awaitDeath("stray")
	h.file("warned")
	running.awaitExit()
	waiting.isTurnedAway(model.CauseUnfit, "ended before")
	h.newGuest(model.Request{}, "true").isTurnedAway(model.CauseRevoked, "is over")
	h.awaitPhase(model.PhaseEnded)
	t.must(t.Tidy(t.Context(), h.Bid))
	if left, _ := filepath.Glob(filepath.Join(h.Place.Folder, "../../*", h.Tag, "*")); len(left) > 2 {
		t.Errorf("a holder has left more than its claim and the mark that closes its folder: %q", left)
	}
}

func stopsGuests(t *trial) {
	h := t.newHolder(model.Request{Time: time.Hour}, model.Window{})
	killed := h.newGuest(model.Request{}, "sleep 600 & echo $! >child; kill -KILL $PPID; wait")
	killed.awaitExit()
	h.awaitDeath("child")

	dismissed := h.newGuest(model.Request{}, "exec sleep 600")
	dismissed.await(model.RecordStarted)
	t.must(t.Dismiss(t.Context(), dismissed.Bid))
	dismissed.ends(model.CauseDismissed)

	last := h.newGuest(model.Request{}, "echo up >up; exec sleep 600")
	h.file("up")
	t.must(t.Cancel(t.Context(), h.Handle))
	last.ends(model.CauseRevoked)
	h.ends(model.CauseRevoked)
	last.awaitExit()
}

func keepsALease(t *trial) {
	maxIdle := 2 * time.Second
	if t.has(Contained) {
		maxIdle *= 3
	}
	t = t.with(Broker{Now: time.Now, MaxIdle: maxIdle})
	h := t.newHolder(model.Request{Time: time.Hour}, model.Window{})
	began := h.await(model.RecordStarted).At
	testbed.Eventually(t, "max_idle to pass twice", func() bool { return time.Since(began) > 2*maxIdle })
	if records := h.look().Records; records[len(records)-1].Kind != model.RecordStarted {
		t.Fatalf("a holder that is followed wrote %+v", records)
	}
	t.Unfollow(h.Bid)
	if t.has(Tethered) {
		testbed.Eventually(t, "the holder to leave", func() bool { return h.look().Exited })
	} else {
		h.awaitPhase(model.PhaseEnded)
	}
	t.Follow(h.Bid)
	h.ends(model.CauseIdle)
}

func defersABid(t *trial) {
	whole := func(begin time.Time) *bid {
		b := t.newBidFor(&model.Spec{Command: []string{"true"}, Request: model.Request{Exclusive: true, Time: time.Minute}},
			func(b *model.Bid) { b.Begin = begin })
		b.grant(1)
		b.submit()
		return b
	}
	far, near := whole(time.Now().Add(time.Hour)), whole(time.Now().Add(time.Second))
	if up := near.await(model.RecordUp); up.At.Before(near.Begin) {
		t.Errorf("a bid began %v early", near.Begin.Sub(up.At))
	}
	far.awaitPhase(model.PhaseWaiting)
}
