// Package pilot is the program that a bid runs in its allocation. It says that it is ready, runs the
// job if it can claim a grant, and leaves. It talks through the bid's folder alone, and needs neither
// a network nor a broker that is awake.
//
// The job of a holder is to keep its machines for a slot, and to start the pilots of its guests there.
// That of a runner, which is a guest, is to start a range of an array's tasks in its lanes.
package pilot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"syscall"
	"time"

	"github.com/berth/berth/internal/mailbox"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/pack"
	"github.com/berth/berth/internal/platform"
	"github.com/berth/berth/internal/wire"
)

type pilot struct {
	box     mailbox.Box
	alloc   Allocation
	bid     wire.Bid
	life    string
	journal *mailbox.Journal
	signals chan os.Signal
	began   time.Time

	skew    time.Duration // how far this clock is ahead of the broker's, at most
	renewed time.Time     // when the broker last said so
	nodes   []pack.Node   // of a holder
	lodging *lodging      // of a guest
	image   *image        // of a job that runs in containers
}

// Run is one life of the pilot. It returns the job's exit code, so that the scheduler's accounts and
// mail tell the truth, or 0 if it ran none.
func Run(box mailbox.Box, alloc Allocation) (int, error) {
	runtime.LockOSThread() // the job dies with the thread that started it
	defer runtime.UnlockOSThread()
	p := &pilot{box: box, alloc: alloc, life: mailbox.NewLife(), signals: make(chan os.Signal, 16), began: time.Now()}
	defer p.listen()()
	defer time.AfterFunc(time.Second, platform.Shed).Stop() // a short job is spared the cost

	if box.Closed() {
		return 0, nil
	}
	var err error
	if p.bid, err = box.Bid(); err != nil {
		return 1, err
	}
	p.skew = p.bid.Skew
	// A guest does not give the allocation's id as its own, so that nobody cancels it for the guest's sake.
	up := model.Record{Kind: model.RecordUp, NativeID: alloc.ID()}
	if p.bid.Guest {
		p.lodging = &lodging{Allocation: alloc, began: p.began}
		if p.lodging.share, err = box.Share(); err != nil {
			return 1, err
		}
		p.alloc, up.NativeID, up.Lanes = p.lodging, "", len(p.lodging.share.Lanes)
	}
	if p.journal, err = box.OpenJournal(p.life); err != nil {
		return 1, err
	}
	defer p.journal.Close()
	var cores []int
	up.Nodes, cores = p.alloc.Nodes()
	for _, n := range cores {
		up.Cores += n
	}
	if err := p.record(up); err != nil {
		return 1, err
	}
	defer p.startHeartbeat()()
	defer func() { p.image.close() }()

	move, err := p.getWork()
	if p.bid.Hold && (move.Claim == nil || err != nil) && move.Leave != model.CauseRequeued {
		(&holder{pilot: p}).evict(model.CauseRevoked)
	}
	if err != nil {
		return 1, errors.Join(err, p.record(left(model.CauseBroken, err.Error())))
	}
	if move.Claim == nil {
		return 0, p.record(left(move.Leave, move.Detail))
	}

	grant, run := &move.Claim.Grant, move.Claim.Claims
	work := p.runJob
	if p.bid.Hold {
		work = p.hold
	} else if up.Lanes > 0 && grant.Array != nil {
		work = p.runRange
	}
	result := work(grant, run)
	ended := model.Record{Kind: model.RecordEnded, Grant: grant.ID, Run: run, Result: &result}
	return result.ExitCode, p.insist(ended, left(result.Cause, ""))
}

// getWork makes sure that the job can run here, and waits until it has claimed a grant or must leave.
func (p *pilot) getWork() (Move, error) {
	if view, err := p.look(0); err == nil && view.missed() {
		return Next(view), nil
	}
	if move := p.check(); move.Leave != "" {
		return move, nil
	}
	if p.bid.Hold {
		ctx, cancel := context.WithTimeout(context.Background(), fateTimeout)
		p.nodes = p.alloc.Inventory(ctx)
		cancel()
	}
	if err := p.record(model.Record{Kind: model.RecordReady}); err != nil {
		return Move{}, err
	}
	ready := time.Now()
	for {
		view, err := p.look(time.Since(ready))
		if err != nil {
			return Move{}, err
		}
		if why := p.dismissal(); why != "" {
			return Move{Leave: why}, nil
		}
		move := Next(view)
		if move.Leave != "" {
			return move, nil
		}
		if move.Claim != nil {
			if won, err := p.box.Claim(move.Claim.ID, move.Claim.Claims, p.life); won || err != nil {
				return move, err
			}
		}
		pause := pollInterval(view.waited())
		if move.Early > 0 {
			pause = min(view.Now.Add(move.Early).Sub(p.now()), watchInterval)
		}
		select {
		case <-time.After(pause):
		case sig := <-p.signals:
			if sig == syscall.SIGTERM {
				return p.terminated(), nil
			}
		}
	}
}

// pollInterval is short while a grant is likeliest, and grows to spare the filesystem.
func pollInterval(waited time.Duration) time.Duration {
	return min(max(waited/8, time.Millisecond), 250*time.Millisecond)
}

func (p *pilot) look(idle time.Duration) (View, error) {
	p.refresh()
	v := View{Bid: p.bid, Closed: p.box.Closed(), Limit: p.limit(), Idle: idle, Now: p.now()}
	if v.Closed {
		return v, nil
	}
	var err error
	if v.Offers, err = p.box.Offers(); err != nil || len(v.Offers) == 0 {
		return v, err
	}
	news, err := p.box.Read(mailbox.Cursor{})
	v.Records = news.Records
	return v, err
}

// limit returns the length of the allocation, or 0 if it has no set end.
func (p *pilot) limit() time.Duration { return p.alloc.Limit(cmp.Or(p.bid.Length, p.bid.Time)) }

// now returns the time by the broker's clock, or a little earlier.
func (p *pilot) now() time.Time { return time.Now().Round(0).Add(-p.skew) }

// refresh takes in the broker's latest renewal.
func (p *pilot) refresh() {
	if !p.bid.Renewed() {
		return
	}
	if r, ok := p.box.Renewal(); ok {
		p.skew, p.renewed = r.Skew, r.At
	}
}

// dismissal returns why the pilot must stop its job and leave, or "".
func (p *pilot) dismissal() model.Cause {
	switch {
	case p.box.Closed():
		return model.CauseDismissed
	case p.lodging != nil:
		return p.lodging.over()
	}
	return ""
}

// complain puts an error that stops nothing in the pilot's log.
func complain(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "berth pilot:", err)
	}
}
