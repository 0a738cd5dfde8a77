package daemon

import (
	"context"
	"crypto/rand"
	"log/slog"
	mathrand "math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/internal/broker"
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
	cramped  int                 // the calls that wait for room for output
	lookout  lookout

	credentials []*model.Credential

	forecasters map[string]*forecast.Site
	unsaved     map[string]bool // the sites that have been heard from since their forecasters were saved
}

// beginTerm loads the store and starts an engine on it.
func (d *Daemon) beginTerm() {
	t := &term{
		daemon: d, sites: map[string]site.Site{}, keys: map[orderKey]placed{},
		forecasters: map[string]*forecast.Site{}, unsaved: map[string]bool{},
	}
	t.ctx, t.cancel = context.WithCancel(d.lifetime())
	d.term = t
	if err := t.load(); err != nil {
		d.fail(err)
		return
	}
	d.failure = nil
	d.failing.Store(nil)
	d.flush()
}

func (t *term) load() error {
	d := t.daemon
	state, err := d.store.Lead(t.ctx, *d.settings)
	if err != nil {
		return err
	}
	if state.Restored {
		d.log.Warn("the database is older than one that has been in use; its unfinished jobs will not be started")
	}
	sites, err := t.openSites(state.Bids)
	if err != nil {
		return err
	}
	if err := t.loadForecasters(); err != nil {
		return err
	}

	var seed [32]byte
	rand.Read(seed[:])
	told := broker.Settings{Sites: sites, Quotas: d.settings.Quotas, Strategy: d.settings.Strategy, Forecasters: t.forecasters}
	t.Engine = engine.New(broker.New(wallTime(), state, told, mathrand.New(mathrand.NewChaCha8(seed))), t, t)
	t.watchExpiries(wallTime())
	return nil
}

// openSites opens the sites in the settings and their seats, and those that have left while bids are still there.
func (t *term) openSites(bids []*model.Bid) ([]model.Site, error) {
	d := t.daemon
	known, err := d.store.Sites(t.ctx)
	if err != nil {
		return nil, err
	}
	inUse := map[string]bool{} // by key
	for _, b := range bids {
		inUse[b.Site], inUse[b.At()] = true, true
	}
	settings, retired := slices.Clone(d.settings.Sites), map[string]bool{}
	for _, s := range known {
		if _, current := d.settings.Site(s.Name); !current && inUse[s.Name] {
			settings, retired[s.Name] = append(settings, *s), true
		}
	}
	if t.credentials, err = d.store.Credentials(t.ctx, model.Anyone); err != nil {
		return nil, err
	}
	settings = append(settings, t.seats(settings, inUse, retired)...)

	d.closeLinksExcept(settings)
	sites := make([]model.Site, len(settings))
	for i, s := range settings {
		sites[i] = s.Model()
		sites[i].Retired = retired[s.Key()]
		if t.sites[s.Key()], err = d.openSite(t, s); err != nil {
			return nil, err
		}
		if c, ok := t.sites[s.Key()].Courier.(*tether.Courier); ok {
			c.Keep(bids)
		}
	}
	return sites, nil
}

func (d *Daemon) endTerm() {
	if d.term != nil {
		d.term.cancel()
		d.term = nil
	}
}

// Commit implements [engine.Store], and tells those who watch.
func (t *term) Commit(ctx context.Context, changed *model.Records, last model.LastIDs) error {
	began := time.Now()
	changed.Letters = letters(changed.Events, t.daemon.settings.Notify)
	err := t.daemon.store.Commit(ctx, changed, last)
	if t.daemon.metrics.Committed(began, changed, err); err != nil {
		return err
	}
	if len(changed.Letters) > 0 {
		t.daemon.post.Wake()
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
		t.daemon.log.Log(ctx, level, string(e.Kind), of, "user", e.Owner, "bid", e.Bid, "detail", e.Detail)
	}
	return nil
}

// Ended implements [engine.Archive].
func (t *term) Ended(ctx context.Context, tag string, by time.Time) (bool, error) {
	return t.daemon.store.Ended(ctx, tag, by)
}

// Site implements [engine.Runtime].
func (t *term) Site(name string) site.Site { return t.sites[name] }

// Go implements [engine.Runtime].
func (t *term) Go(name string, call engine.Call) (abort func()) {
	ctx, cancel := context.WithCancel(t.ctx)
	t.calls++
	go func() {
		defer cancel()
		if tenure := t.daemon.tenure; tenure != nil && !tenure.Held() {
			return // it has thawed after a freeze, and the next leader sees to this
		}
		answer := call(ctx, t.sites[name])
		for t.daemon.lacksRoom(answer) && t.awaitRoom(ctx) {
			answer = call(ctx, t.sites[name])
		}
		t.post(func(now time.Time) {
			t.calls--
			learner, _, _ := strings.Cut(name, "@") // a seat teaches its site
			t.unsaved[learner] = true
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
	case t.daemon.inbox <- errand{run: run}:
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
