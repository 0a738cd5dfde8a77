// Package daemon runs the engine in real time, on real sites, and answers the API's questions.
//
// One goroutine owns the engine. Everything else hands it functions to run, and is answered after
// the commit that follows them; what arrives during one commit shares the next.
package daemon

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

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

	inbox    chan errand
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
	files := h.Files(settings.Files)
	d := &Daemon{
		home: h, files: files, source: o.Settings, store: db, log: o.Log, metrics: o.Metrics, tenure: o.Tenure, binaries: o.Binaries, tethers: o.Tethers,
		logs: logs.Dir(filepath.Join(files, "logs")), held: &held.Files{Dir: filepath.Join(files, "users")},
		vault: vault.Vault(cmp.Or(h.Resolve(settings.KeyFile), filepath.Join(files, "secret.key"))),
		inbox: make(chan errand, maxBatch), stopping: make(chan struct{}), stopped: make(chan struct{}),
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
