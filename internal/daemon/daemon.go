// Package daemon runs the engine in real time, on real sites, and answers the API's questions.
//
// One goroutine owns the engine. Everything else hands it functions to run, and is answered after
// the commit that follows them; what arrives during one commit shares the next.
package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/berth/berth/internal/broker"
	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/failover"
	"github.com/berth/berth/internal/held"
	"github.com/berth/berth/internal/home"
	"github.com/berth/berth/internal/link"
	"github.com/berth/berth/internal/logs"
	"github.com/berth/berth/internal/metrics"
	"github.com/berth/berth/internal/notify"
	"github.com/berth/berth/internal/remote"
	"github.com/berth/berth/internal/stage"
	"github.com/berth/berth/internal/store"
	"github.com/berth/berth/internal/tether"
	"github.com/berth/berth/internal/vault"
)

// ErrStopping is returned once the daemon has begun to stop.
var ErrStopping = errors.New("the broker is stopping")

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

// Options are what a daemon is started with.
type Options struct {
	Home     home.Home
	Settings *config.Source
	Binaries *link.Binaries
	Tethers  *tether.Hub
	Log      *slog.Logger
	Metrics  *metrics.Metrics // may be nil
	// Tenure is set where other servers share the database. The daemon stops dead when it is over.
	Tenure *failover.Tenure
}

// Daemon is a running broker.
type Daemon struct {
	name     string // by which peers know it
	home     home.Home
	files    string // the folder of the jobs' files
	source   *config.Source
	store    *store.Store
	log      *slog.Logger
	metrics  *metrics.Metrics
	tenure   *failover.Tenure
	binaries *link.Binaries
	scanner  stage.Scanner
	depot    *stage.Depot
	held     *held.Files
	logs     logs.Dir
	vault    vault.Vault
	post     *notify.Post
	watchers watchers
	tethers  *tether.Hub

	applied atomic.Pointer[config.Config] // the settings that the loop has
	failing atomic.Pointer[error]         // failure, for other goroutines

	inbox    chan task
	stopping chan struct{}
	stopped  chan struct{}
	stopOnce sync.Once

	// Owned by the loop.
	settings  *config.Config
	term      *term // nil while the store is failing
	failure   error // why
	links     map[string]*siteLink
	waiting   []*waiter
	alarm     *time.Timer
	forgotten map[string]string // why a site's forecasts have started afresh
}

// task is a function for the loop, and who is waiting to hear that it has been committed.
type task struct {
	run  func(t *term, now time.Time) error
	done chan<- error // may be nil
	err  error
}

// Start opens the store, and carries on with its jobs until Stop. The caller holds the home's lock.
func Start(ctx context.Context, o Options) (*Daemon, error) {
	h, settings := o.Home, o.Settings.Current()
	db, err := store.OpenIn(ctx, h.State, cmp.Or(h.Database, settings.Database))
	if err != nil {
		return nil, err
	}
	if o.Tenure != nil {
		db.WriteAs(o.Tenure.Holder)
	}
	files := Files(h, settings)
	d := &Daemon{
		home: h, files: files, source: o.Settings, store: db, log: o.Log, metrics: o.Metrics, tenure: o.Tenure, binaries: o.Binaries, tethers: o.Tethers,
		logs: logs.Dir(filepath.Join(files, "logs")), held: &held.Files{Dir: filepath.Join(files, "users")},
		vault: vault.Vault(cmp.Or(h.Resolve(settings.KeyFile), filepath.Join(files, "secret.key"))),
		inbox: make(chan task, maxBatch), stopping: make(chan struct{}), stopped: make(chan struct{}),
		settings: settings, links: map[string]*siteLink{}, alarm: time.NewTimer(0), forgotten: map[string]string{},
	}
	d.depot = &stage.Depot{Dir: filepath.Join(files, "transfers"), Client: remote.New(), Policy: d.Policy, Room: d.room}
	d.post = &notify.Post{Store: db, Home: h, Settings: o.Settings.Current, Policy: d.Policy, Vault: d.vault, Log: o.Log}
	d.applied.Store(settings)
	if d.name, err = db.Name(ctx); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	if d.beginTerm(); d.term == nil {
		return nil, errors.Join(d.failure, db.Close())
	}
	go d.loop()
	return d, nil
}

// Files returns the folder of the jobs' files, which the servers of one database share.
func Files(h home.Home, settings *config.Config) string {
	return cmp.Or(h.Resolve(settings.Files), h.State)
}

// Failure tells why nothing can be committed for now, if so.
func (d *Daemon) Failure() error {
	if err := d.failing.Load(); err != nil {
		return *err
	}
	return nil
}

// lifetime is done when the daemon may do nothing more.
func (d *Daemon) lifetime() context.Context {
	if d.tenure == nil {
		return context.Background()
	}
	return d.tenure
}

// Store returns the store, for the records that are no part of the engine.
func (d *Daemon) Store() *store.Store { return d.store }

// Stop begins to stop the daemon. Jobs carry on without it.
func (d *Daemon) Stop() { d.stopOnce.Do(func() { close(d.stopping) }) }

// Stopping is closed when the daemon begins to stop.
func (d *Daemon) Stopping() <-chan struct{} { return d.stopping }

// Close waits for a daemon that is stopping, and closes its store.
func (d *Daemon) Close() error {
	<-d.stopped
	if errors.Is(d.failure, store.ErrDeposed) {
		return errors.Join(d.failure, d.store.Close())
	}
	return d.store.Close()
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
			d.runBatch(task{run: step(broker.Tick{})})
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
		go debug.FreeOSMemory()
	}
}

func step(ev broker.Event) func(*term, time.Time) error {
	return func(t *term, now time.Time) error {
		t.Step(now, ev)
		return nil
	}
}

// runBatch runs a task and those that are waiting behind it, commits, and answers them all.
func (d *Daemon) runBatch(first task) {
	batch := []task{first}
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
	if d.failure == nil || d.failure.Error() != err.Error() {
		d.log.Error("the store failed; nothing more is done until it works again", "error", err)
	}
	d.endTerm()
	d.failure = err
	d.failing.Store(&err)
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
	case d.inbox <- task{run: f, done: done}:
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
