// Package pilot is the program that a bid runs in its allocation. It says that it is ready, runs the
// job if it can claim a grant, and leaves. It talks through the bid's folder alone, and needs neither
// a network nor a broker that is awake.
package pilot

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/berth/berth/internal/mailbox"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/wire"
)

// Allocation is the machines that a pilot finds itself on. Each kind of site has its own.
type Allocation interface {
	// ID returns the scheduler's name for the allocation.
	ID() string
	// Nodes returns its nodes, the pilot's own first, and the cores held on each.
	Nodes() (names []string, cores []int)
	// Limit returns how long the scheduler lets an allocation last that was asked for so long, or 0
	// if it sets no end.
	Limit(asked time.Duration) time.Duration
	// Env returns the variables that a command needs here, besides those that it is given.
	Env(given []string, g *wire.Grant) []string
	// Fate asks the scheduler whether it is ending the allocation, and why. It returns "" if not.
	Fate(ctx context.Context) (model.Cause, error)
}

// forwarded are the signals that a job may ask its scheduler for.
var forwarded = []os.Signal{
	syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGABRT, syscall.SIGUSR1, syscall.SIGUSR2,
	syscall.SIGALRM, syscall.SIGTERM, syscall.SIGXCPU, syscall.SIGTSTP, syscall.SIGWINCH,
}

type pilot struct {
	box     mailbox.Box
	alloc   Allocation
	bid     wire.Bid
	life    string
	journal *mailbox.Journal
	signals chan os.Signal
}

// Run is one life of the pilot. It returns the job's exit code, so that the scheduler's accounts and
// mail tell the truth, or 0 if it ran none.
func Run(box mailbox.Box, alloc Allocation) (int, error) {
	runtime.LockOSThread() // the job dies with the thread that started it
	defer runtime.UnlockOSThread()
	p := &pilot{box: box, alloc: alloc, life: strings.ToLower(rand.Text()[:12]), signals: make(chan os.Signal, 16)}
	signal.Notify(p.signals, forwarded...)
	defer signal.Stop(p.signals)

	if box.Closed() {
		return 0, nil
	}
	var err error
	if p.bid, err = box.Bid(); err != nil {
		return 1, err
	}
	if p.journal, err = box.OpenJournal(p.life); err != nil {
		return 1, err
	}
	defer p.journal.Close()
	nodes, _ := alloc.Nodes()
	if err := p.record(model.Record{Kind: model.RecordUp, NativeID: alloc.ID(), Nodes: nodes}); err != nil {
		return 1, err
	}
	defer p.startHeartbeat()()

	move, err := p.getWork()
	if err != nil {
		return 1, errors.Join(err, p.record(left(model.CauseBroken, err.Error())))
	}
	if move.Claim == nil {
		return 0, p.record(left(move.Leave, move.Detail))
	}

	grant, run := &move.Claim.Grant, move.Claim.Claims
	result := p.runJob(grant, run)
	ended := model.Record{Kind: model.RecordEnded, Grant: grant.ID, Run: run, Result: &result}
	return result.ExitCode, p.insist(ended, left(result.Cause, ""))
}

// getWork makes sure that the job can run here, and waits until it has claimed a grant or must leave.
func (p *pilot) getWork() (Move, error) {
	if move := p.check(); move.Leave != "" {
		return move, nil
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
		move := Next(view)
		if move.Leave != "" {
			return move, nil
		}
		if move.Claim != nil {
			if won, err := p.box.Claim(move.Claim.ID, move.Claim.Claims, p.life); won || err != nil {
				return move, err
			}
		}
		select {
		case <-time.After(pollInterval(view.Idle)):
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
	v := View{Bid: p.bid, Closed: p.box.Closed(), Limit: p.alloc.Limit(p.bid.Time), Idle: idle}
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

// terminated returns the move of a pilot that got SIGTERM before it had a job.
func (p *pilot) terminated() Move {
	if p.box.Closed() {
		return Move{Leave: model.CauseDismissed}
	}
	if fate, _ := p.fate(); fate == model.CauseRequeued {
		return Move{Leave: fate}
	}
	return Move{Leave: model.CauseRevoked}
}

// fateTimeout bounds the wait for a scheduler that the node may have no route to.
const fateTimeout = 3 * time.Second

func (p *pilot) fate() (cause model.Cause, known bool) {
	ctx, cancel := context.WithTimeout(context.Background(), fateTimeout)
	defer cancel()
	cause, err := p.alloc.Fate(ctx)
	return cause, err == nil
}

func left(cause model.Cause, detail string) model.Record {
	return model.Record{Kind: model.RecordLeft, Cause: cause, Detail: detail}
}

func (p *pilot) record(records ...model.Record) error {
	if err := p.journal.Append(time.Now(), records...); err != nil {
		return fmt.Errorf("write the journal: %w", err)
	}
	return nil
}

// insist writes the job's result, and keeps trying for as long as it may idle: a disk that the job
// filled may be freed.
func (p *pilot) insist(records ...model.Record) error {
	err := p.record(records...)
	for deadline := time.Now().Add(p.bid.MaxIdle); err != nil && time.Now().Before(deadline); err = p.record() {
		time.Sleep(time.Second)
	}
	return err
}

func (p *pilot) startHeartbeat() (stop func()) {
	done := make(chan struct{})
	go func() {
		ticker := time.NewTicker(model.HeartbeatInterval)
		defer ticker.Stop()
		for count := 1; ; count++ {
			select {
			case <-done:
				return
			case now := <-ticker.C:
				_ = p.box.Beat(count) // a beat that is missed only makes the broker look closer
				if count%int(time.Hour/model.HeartbeatInterval) == 0 {
					p.box.Freshen(now)
				}
			}
		}
	}()
	return func() { close(done) }
}
