package daemon

import (
	"context"
	"crypto/rand"
	"log/slog"
	mathrand "math/rand/v2"
	"reflect"
	"slices"
	"time"

	"github.com/berth/berth/internal/broker"
	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/forecast"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/site"
	"github.com/berth/berth/internal/tether"
)

// maxSleep bounds a timer, which does not count the time that a laptop is closed.
const maxSleep = 10 * time.Second

// term is the life of one engine: from loading the store until a commit fails, the settings change or
// the daemon stops. All three are then the same as a restart. It implements [engine.Runtime].
type term struct {
	*engine.Engine
	daemon *Daemon
	ctx    context.Context
	cancel func()

	sites    map[string]site.Site
	calls    int                 // under way
	keys     map[orderKey]placed // the orders that are not committed yet
	outdated bool                // the settings have changed
	lookout  lookout

	forecasters map[string]*forecast.Site
	unsaved     map[string]bool // the sites that have been heard from since their forecasters were saved
}

// beginTerm loads the store and starts an engine on it.
func (d *Daemon) beginTerm() {
	t := &term{
		daemon: d, sites: map[string]site.Site{}, keys: map[orderKey]placed{},
		forecasters: map[string]*forecast.Site{}, unsaved: map[string]bool{},
	}
	t.ctx, t.cancel = context.WithCancel(context.Background())
	d.term = t
	if err := t.load(); err != nil {
		d.fail(err)
		return
	}
	d.failure = nil
	d.flush()
}

func (t *term) load() error {
	d := t.daemon
	state, err := d.store.Lead(t.ctx, d.settings.Sites)
	if err != nil {
		return err
	}
	if state.Restored {
		d.log.Warn("the database is older than one that has been in use; its unfinished jobs will not be started")
	}
	known, err := d.store.Sites(t.ctx)
	if err != nil {
		return err
	}

	settings := slices.Clone(d.settings.Sites)
	for _, s := range known {
		_, current := d.settings.Site(s.Name)
		if !current && slices.ContainsFunc(state.Bids, func(b *model.Bid) bool { return b.Site == s.Name }) {
			settings = append(settings, *s)
		}
	}
	d.closeLinksExcept(settings)
	sites := make([]model.Site, len(settings))
	for i, s := range settings {
		sites[i] = s.Model()
		sites[i].Retired = i >= len(d.settings.Sites)
		if t.sites[s.Name], err = d.openSite(t, s); err != nil {
			return err
		}
		if c, ok := t.sites[s.Name].Courier.(*tether.Courier); ok {
			c.Keep(state.Bids)
		}
	}

	if err := t.loadForecasters(); err != nil {
		return err
	}

	var seed [32]byte
	rand.Read(seed[:])
	told := broker.Settings{Sites: sites, Strategy: d.settings.Strategy, Forecasters: t.forecasters}
	t.Engine = engine.New(broker.New(wallTime(), state, told, mathrand.New(mathrand.NewChaCha8(seed))), t, t)
	return nil
}

func (d *Daemon) endTerm() {
	if d.term != nil {
		d.term.cancel()
		d.term = nil
	}
}

// reload takes up config.yaml if it has changed, and returns the settings.
func (d *Daemon) reload(ctx context.Context) (config.Config, error) {
	settings, err := config.Load(d.home.ConfigFile)
	if err != nil {
		return settings, err
	}
	return settings, d.do(ctx, func(t *term, _ time.Time) error {
		if !reflect.DeepEqual(settings, d.settings) {
			d.log.Info("the settings have changed")
			d.settings, t.outdated = settings, true
			d.enforce(settings)
		}
		return nil
	})
}

// Commit implements [engine.Store], and tells those who watch.
func (t *term) Commit(ctx context.Context, changed *model.Records, last model.LastIDs) error {
	if err := t.daemon.store.Commit(ctx, changed, last); err != nil {
		return err
	}
	clear(t.keys)
	t.daemon.watchers.committed(changed, t.ParentOf)
	for _, e := range changed.Events {
		level, of := slog.LevelInfo, slog.Any("job", e.Job)
		if e.Kind == model.EventAtRisk || e.Kind == model.EventViolation {
			level = slog.LevelWarn
		}
		if e.Holds != 0 {
			of = slog.Any("slot", e.Holds)
		}
		t.daemon.log.Log(ctx, level, string(e.Kind), of, "bid", e.Bid, "detail", e.Detail)
	}
	return nil
}

// Site implements [engine.Runtime].
func (t *term) Site(name string) site.Site { return t.sites[name] }

// Go implements [engine.Runtime].
func (t *term) Go(name string, call engine.Call) (abort func()) {
	ctx, cancel := context.WithCancel(t.ctx)
	t.calls++
	go func() {
		defer cancel()
		answer := call(ctx, t.sites[name])
		t.post(func(now time.Time) {
			t.calls--
			t.unsaved[name] = true
			t.Step(now, answer)
		})
	}()
	return cancel
}

// WakeAt implements [engine.Runtime].
func (t *term) WakeAt(at time.Time) {
	if at.IsZero() {
		t.daemon.alarm.Stop()
	} else {
		t.daemon.alarm.Reset(min(at.Sub(wallTime()), maxSleep))
	}
}

// post runs f in the loop, unless the term is over by then.
func (t *term) post(f func(now time.Time)) {
	run := func(current *term, now time.Time) error {
		if current == t {
			f(now)
		}
		return nil
	}
	select {
	case t.daemon.inbox <- task{run: run}:
	case <-t.ctx.Done():
	}
}

// Reported implements [courier.Observer].
func (t *term) Reported(r model.Report) {
	t.post(func(now time.Time) { t.Step(now, broker.Reported{Report: r}) })
}

// LinkLost implements [courier.Observer].
func (t *term) LinkLost(name string, err error) {
	t.post(func(now time.Time) { t.Step(now, broker.LinkLost{Site: name, Fault: model.AsFault(err)}) })
}

// Copying implements [courier.Observer].
func (t *term) Copying(job model.JobID, bid model.BidID, done, total int64) {
	t.daemon.watchers.copying(job, bid, done, total)
}

// Printed implements [courier.Observer].
func (t *term) Printed(job model.JobID) { t.daemon.watchers.printed(job) }
