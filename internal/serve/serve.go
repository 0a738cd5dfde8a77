// Package serve is the broker's process: its listeners, its turns as the leader, and its signals.
package serve

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/berth/berth/internal/auth"
	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/daemon"
	"github.com/berth/berth/internal/failover"
	"github.com/berth/berth/internal/home"
	"github.com/berth/berth/internal/link"
	"github.com/berth/berth/internal/metrics"
	"github.com/berth/berth/internal/store"
	"github.com/berth/berth/internal/tether"
)

// Options are what the command line says.
type Options struct {
	Home    home.Home
	Listen  config.Listen // goes before the settings
	Version string
	Log     *slog.Logger
	// Embedded leaves the signals to the program that it is a part of.
	Embedded bool
}

// process is one server.
type process struct {
	Options
	settings *config.Source
	files    string
	database string // empty for SQLite
	binaries *link.Binaries
	metrics  *metrics.Metrics

	network net.Listener // nil if it has none
	door    tether.Door
	board   failover.Switchboard
	leading atomic.Pointer[daemon.Daemon]
	stop    context.CancelCauseFunc
	servers []*http.Server
}

var errStopped = errors.New("it was told to stop")

// Run serves until ctx is done, a signal comes or a client stops it.
func Run(ctx context.Context, o Options) error {
	unlock, err := o.Home.Lock()
	if err != nil {
		return err
	}
	defer unlock()
	p := &process{Options: o, metrics: metrics.New(o.Version)}
	if err := p.prepare(); err != nil {
		return err
	}
	if p.network != nil {
		defer p.network.Close()
	}
	ctx, p.stop = context.WithCancelCause(ctx)
	defer p.stop(nil)
	if !o.Embedded {
		signals := make(chan os.Signal, 1)
		signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
		go p.obey(ctx, signals)
	}

	if p.database == "" {
		err = p.lead(ctx, nil)
	} else {
		err = p.stand(ctx)
	}
	if p.shutDown(); p.servers != nil {
		p.Log.Info("stopped")
	}
	if cause := context.Cause(ctx); !errors.Is(cause, errStopped) && !errors.Is(cause, context.Canceled) {
		err = errors.Join(err, cause)
	}
	return err
}

func (p *process) prepare() (err error) {
	if p.settings, err = config.Open(p.Home.ConfigFile); err != nil {
		return err
	}
	settings := p.settings.Current()
	p.files, p.database = p.Home.Files(settings.Files), cmp.Or(p.Home.Database, settings.Database)
	p.Home.Database = p.database // a reload does not change it
	self, err := os.Executable()
	if err := cmp.Or(err, os.MkdirAll(p.files, 0o700)); err != nil {
		return err
	}
	p.binaries = link.FindBinaries(self, p.Version)
	if p.Listen, err = listenSettings(p.Home, settings.Listen, p.Listen); err == nil && p.Listen.Address != "" {
		p.network, p.door, err = listenNetwork(p.Listen, p.files)
	}
	return err
}

// obey stops at a signal. On the network, where no terminal is to be lost, SIGHUP reloads the settings instead.
func (p *process) obey(ctx context.Context, signals chan os.Signal) {
	defer signal.Stop(signals) // so that a second one ends it at once
	for {
		select {
		case <-ctx.Done():
			return
		case s := <-signals:
			if s != syscall.SIGHUP || p.network == nil {
				p.stop(errStopped)
			} else if err := p.reload(ctx); err != nil {
				p.Log.Error("the settings stay as they were", "error", err)
			}
		}
	}
}

func (p *process) reload(ctx context.Context) error {
	if d := p.leading.Load(); d != nil {
		return d.Reload(ctx)
	}
	err := p.settings.Reload()
	p.metrics.Reloaded(err)
	return err
}

// stand takes part in the election among the servers of a PostgreSQL database.
func (p *process) stand(ctx context.Context) error {
	db, err := store.Open(ctx, p.database)
	if err != nil {
		return err
	}
	defer db.Close()
	lease, err := store.OpenLease(p.database)
	if err != nil {
		return err
	}
	defer lease.Close()
	election := failover.Election{Lease: lease, Pin: p.door.Pin, Log: p.Log, Follow: p.board.Follow, Lead: func(t *failover.Tenure) error {
		err := p.lead(ctx, t)
		if store.Passing(err) && ctx.Err() == nil {
			return store.ErrDeposed // and so it stands again
		}
		return err
	}}
	if p.network != nil { // url may be a name that they all share
		if election.URL, err = (config.Listen{Address: p.Listen.Address}).Advertised(); err != nil {
			return err
		}
	}
	if err := p.open(db); err != nil {
		return err
	}
	return election.Run(ctx)
}

// lead runs a daemon until it or the process stops. tenure is nil where there is no other server.
func (p *process) lead(ctx context.Context, tenure *failover.Tenure) error {
	if tenure != nil {
		_ = p.reload(ctx) // a mistake leaves the settings as they were
	}
	tethers := &tether.Hub{Dir: filepath.Join(p.files, "tethers"), Door: p.door}
	d, err := daemon.Start(ctx, daemon.Options{
		Home: p.Home, Settings: p.settings, Binaries: p.binaries, Tethers: tethers, Log: p.Log, Metrics: p.metrics, Tenure: tenure,
	})
	if err != nil {
		return err
	}
	trail := &auth.Trail{Store: d.Store(), Log: p.Log}
	p.leading.Store(d)
	p.metrics.Leading(true)
	p.board.Serve(p.service(d, tenure, tethers, trail))
	if tenure == nil { // only now that the bids are loaded, or their pilots would be turned away
		err = p.open(d.Store())
	}
	if err == nil {
		select {
		case <-ctx.Done():
		case <-d.Stopping():
		}
	}
	d.Stop()
	if deposed := errors.Is(d.Failure(), store.ErrDeposed); tenure == nil || !deposed {
		p.stop(errStopped)
		p.shutDown()
	}
	p.board.Serve(nil)
	p.leading.Store(nil)
	p.metrics.Leading(false)
	last, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = trail.Flush(last) // or else it is in the log
	return errors.Join(err, d.Close())
}

// open begins to answer on the listeners.
func (p *process) open(db *store.Store) error {
	socket, err := listenSocket(p.Home)
	if err != nil {
		return err
	}
	start := func(l net.Listener, s *http.Server) {
		s.ErrorLog = slog.NewLogLogger(p.Log.Handler(), slog.LevelDebug)
		p.servers = append(p.servers, s)
		go func() { p.stop(s.Serve(l)) }()
	}
	start(socket, &http.Server{Handler: p.socketRoutes(db), ReadHeaderTimeout: time.Minute, IdleTimeout: time.Minute})
	p.Log.Info("serving", "socket", socket.Addr(), "version", p.Version, "pid", os.Getpid())
	if p.network != nil {
		start(p.network, &http.Server{Handler: p.networkRoutes(db), ReadHeaderTimeout: 20 * time.Second, IdleTimeout: time.Minute, MaxHeaderBytes: 64 << 10})
		p.Log.Info("listening", "address", p.network.Addr(), "url", p.door.URL, "key", p.door.Pin)
	}
	return nil
}

// shutDown lets the requests that are under way finish. A client that has stopped reading is not waited for.
func (p *process) shutDown() {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	for _, s := range p.servers {
		_ = s.Shutdown(ctx)
		s.Close()
	}
}
