package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/berth/berth/internal/broker"
	"github.com/berth/berth/internal/platform"
	"github.com/berth/berth/internal/store"
)

const (
	// maxBatch bounds the inputs of one commit.
	maxBatch = 256
	// recoverAfter is the pause before the store is loaded again after a failure.
	recoverAfter = time.Second
	// restAfter is how long nothing must have happened for the broker to count as idle.
	restAfter = time.Second
	// drainTimeout is how long calls that are under way may delay a stop.
	drainTimeout = 10 * time.Second
)

// errand is a function for the loop, and who is waiting to hear that it has been committed.
type errand struct {
	run  func(t *term, now time.Time) error
	done chan<- error // may be nil
	err  error
}

func (d *Daemon) loop() {
	defer close(d.stopped)
	var posting sync.WaitGroup
	defer posting.Wait()
	ctx, cancel := context.WithCancel(d.lifetime())
	defer cancel()
	posting.Go(func() { d.post.Run(ctx) })
	defer func() {
		d.saveForecasters()
		d.endTerm()
		for _, l := range d.links {
			l.Close()
		}
	}()

	// A stop lets the calls that are under way finish, and those that follow from them, so that
	// "berth submit; berth stop" leaves the bids placed.
	stopping := d.stopping
	var overdue <-chan time.Time
	save, saves := time.NewTimer(savePace.First), 1
	rest := time.NewTimer(restAfter)
	for stopping != nil || d.term != nil && d.term.calls > 0 {
		select {
		case t := <-d.inbox:
			d.runBatch(t)
			rest.Reset(restAfter)
		case <-rest.C:
			d.rest()
		case <-d.alarm.C:
			if d.term == nil {
				d.beginTerm()
			}
			d.runBatch(errand{run: step(broker.Tick{})})
		case <-save.C:
			d.saveForecasters()
			saves++
			save.Reset(savePace.After(saves))
			rest.Reset(restAfter)
		case <-stopping:
			stopping, overdue = nil, time.After(drainTimeout)
		case <-overdue:
			return
		case <-ctx.Done():
			d.fail(store.ErrDeposed)
			return
		}
	}
}

// rest gives memory back once no bid is out. The runtime would take minutes to, and a broker is mostly idle.
func (d *Daemon) rest() {
	if d.term != nil && !slices.ContainsFunc(d.term.Sites(), func(s broker.SiteStatus) bool { return s.InUse }) {
		go platform.Shed()
	}
}

func step(ev broker.Event) func(*term, time.Time) error {
	return func(t *term, now time.Time) error {
		t.Step(now, ev)
		return nil
	}
}

// runBatch runs an errand and those that are waiting behind it, commits, and answers them all.
func (d *Daemon) runBatch(first errand) {
	batch := []errand{first}
	for len(batch) < maxBatch && len(d.inbox) > 0 {
		batch = append(batch, <-d.inbox)
	}
	for i := 0; i < len(batch) && d.term != nil; i++ {
		batch[i].err = batch[i].run(d.term, wallTime())
	}
	d.flush()
	for _, t := range batch {
		if t.done != nil {
			t.done <- cmp.Or(d.failure, t.err)
		}
	}
	d.waiting = slices.DeleteFunc(d.waiting, d.wake)

	if d.term != nil && d.term.outdated {
		d.saveForecasters()
		d.endTerm()
		d.beginTerm()
	}
}

func (d *Daemon) flush() {
	if d.term == nil {
		return
	}
	if err := d.term.Flush(d.term.ctx); err != nil {
		d.fail(err)
		return
	}
	d.watchers.refresh(d.term)
	d.term.lookout.look(d.term)
}

// fail gives up what is in memory, which may be ahead of the store.
func (d *Daemon) fail(err error) {
	if trouble, ok := errors.AsType[*store.Error](err); ok {
		err = trouble // it says all, whichever step has met it
	}
	if d.failure == nil || d.failure.Error() != err.Error() {
		d.log.Error("the store failed; nothing more is done until it works again", "error", err)
	}
	d.endTerm()
	d.failure = err
	d.failing.Store(&err)
	d.watchers.failed(err)
	d.alarm.Reset(recoverAfter)
	if errors.Is(err, store.ErrDeposed) {
		d.Stop()
	}
}

// wallTime has no monotonic reading, which stands still while a laptop sleeps.
func wallTime() time.Time { return time.Now().Round(0) }

// do runs f in the loop, and returns when what it did is durable.
func (d *Daemon) do(ctx context.Context, f func(t *term, now time.Time) error) error {
	done := make(chan error, 1)
	select {
	case d.inbox <- errand{run: f, done: done}:
	case <-d.stopped:
		return ErrStopping
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case err := <-done:
		return err
	case <-d.stopped:
		return ErrStopping
	}
}

// waiter is a caller that waits for the engine to reach some state.
type waiter struct {
	ctx     context.Context
	reached func(*term) bool
}

func (d *Daemon) wake(w *waiter) bool {
	return w.ctx.Err() != nil || d.term != nil && w.reached(d.term)
}

// until waits until cond holds, or for patience. cond runs in the loop.
func (d *Daemon) until(ctx context.Context, patience time.Duration, cond func(*term) bool) error {
	wait, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err := d.do(ctx, func(*term, time.Time) error {
		d.waiting = append(d.waiting, &waiter{wait, func(t *term) bool {
			if cond(t) {
				cancel()
			}
			return wait.Err() != nil
		}})
		return nil
	})
	if err != nil {
		return fmt.Errorf("wait for the sites: %w", err)
	}
	select {
	case <-wait.Done():
		return ctx.Err()
	case <-d.stopping:
		return ErrStopping
	}
}
