// Package lease makes a site of machines that the user's own commands rent, one for each bid. Staging a
// bid acquires its machine, and tidying it gives the machine back. In between it is a host like any other,
// with a guard that ends it if the broker forgets it.
package lease

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/courier"
	"github.com/berth/berth/internal/link"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/platform"
	"github.com/berth/berth/internal/relay"
	"github.com/berth/berth/internal/site"
	"github.com/berth/berth/internal/site/host"
	"github.com/berth/berth/internal/site/plain"
)

const (
	partition = "default"
	// nameVariable tells the user's commands, and the job, what the lease is called: its bid's tag.
	nameVariable   = "BERTH_LEASE"
	releaseTimeout = 5 * time.Minute
)

// Here is what a lease site needs of this machine.
type Here struct {
	Records string           // the folder of the site's leases
	Dir     string           // where the user's commands run
	Now     func() time.Time // for the links; nil for the real time
}

// Site implements [site.Driver], [site.Reserver] and [site.Courier].
type Site struct {
	*courier.Mux
	ctx      context.Context
	settings config.Site
	here     Here
	binaries *link.Binaries

	mu       sync.Mutex
	machines map[string]*machine // by tag
}

// machine is a lease that has been acquired.
type machine struct {
	*host.Driver
	link   *link.Link
	stop   func()
	lostAt time.Time // since when the listings have found it out of reach
}

// Open returns the site, which keeps its machines from expiring until ctx ends.
func Open(ctx context.Context, settings config.Site, here Here, shared courier.Shared) site.Site {
	s := &Site{ctx: ctx, settings: settings, here: here, binaries: shared.Binaries, machines: map[string]*machine{}}
	s.Mux = courier.NewMux(ctx, settings, shared, func(tag string) (*link.Link, error) {
		m, err := s.machine(tag)
		if err != nil {
			return nil, err
		}
		return m.link, nil
	})
	return site.Site{Driver: s, Courier: s}
}

// Enter returns the allocation of a pilot on a leased machine.
func Enter() *plain.Allocation {
	a := host.Enter()
	a.Job = os.Getenv(nameVariable)
	return a
}

func (s *Site) rental(tag string) rental {
	return rental(filepath.Join(s.here.Records, filepath.Base(tag)))
}

func (s *Site) machine(tag string) (*machine, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if m := s.machines[tag]; m != nil {
		return m, nil
	}
	r := s.rental(tag)
	settings := config.Site{Name: s.settings.Name, Kind: config.KindHost, SSH: r.destination(), Cores: s.settings.Cores, Env: map[string]string{nameVariable: tag}}
	if settings.SSH == "" || r.outcome(releasing) == nil {
		return nil, model.Faultf(model.FaultVanished, "its machine has been given back")
	}
	if _, err := settings.Resolve(); err != nil {
		return nil, model.Faultf(model.FaultVanished, "the last line that acquire printed is no destination: %v", err)
	}
	ssh := &link.SSH{Target: settings.SSH, Options: s.settings.SSHOptions, Dir: s.here.Dir}
	if len(ssh.Options) == 0 { // a new machine has a new key, and often an old address
		ssh.Options = []string{"-o", "StrictHostKeyChecking=accept-new", "-o", fmt.Sprintf("UserKnownHostsFile=%q", r.path("known_hosts"))}
	}
	l := link.New(cmp.Or(s.settings.Workdir, "~/.berth"), ssh, s.binaries)
	if s.here.Now != nil {
		l.Now = s.here.Now
	}
	ctx, stop := context.WithCancel(s.ctx)
	context.AfterFunc(ctx, l.Close)
	m := &machine{Driver: host.New(settings, l, ""), link: l, stop: stop}
	s.machines[tag] = m
	go s.keepAlive(ctx, tag, m)
	return m, nil
}

func (s *Site) guard(ctx context.Context, tag string, m *machine) error {
	_, err := relay.Guard.Call(ctx, m.link, relay.Guarding{Lease: tag, Idle: s.settings.MaxIdle, Expire: s.settings.Expire, Env: []string{nameVariable + "=" + tag}})
	return err
}

// keepAlive tells a machine's guard that the broker is still there.
func (s *Site) keepAlive(ctx context.Context, tag string, m *machine) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(min(s.settings.MaxIdle/4, time.Minute)):
		}
		if m.link.Connected() {
			_ = s.guard(ctx, tag, m) // the listings notice a machine that is lost
		}
	}
}

// Describe implements [site.Driver]. It rents nothing, so it can tell only that the commands are there.
func (s *Site) Describe(context.Context) (model.Description, error) {
	for _, step := range [][2]string{{acquiring, s.settings.Acquire}, {releasing, s.settings.Release}} {
		// Only a plain first word is certain to name a program.
		if word := strings.Fields(step[1])[0]; !strings.ContainsAny(word, "=$`'\"(){};&|<>#~!\\") {
			cmd := exec.Command("/bin/sh", "-c", `command -v "$1"`, "berth", word)
			if cmd.Dir, cmd.Env = s.here.Dir, s.environ(""); cmd.Run() != nil {
				return model.Description{}, fmt.Errorf("%s: %s is not a program that can be run here; install it, or give its path", step[0], word)
			}
		}
	}
	shape := model.Shape{Count: 1, Cores: s.settings.Cores}
	if s.settings.GPUs > 0 {
		shape.GPUs = map[string]int{"": s.settings.GPUs}
	}
	return model.Description{
		Scheduler: "leased machines", Endless: true, Startup: s.settings.Startup, Load: s.load(),
		Partitions: []model.Partition{{Name: partition, Default: true, Shapes: []model.Shape{shape}}},
	}, nil
}

// load is that of the next machine.
func (s *Site) load() model.Load {
	return model.Load{partition: {Cores: s.settings.Cores, FreeCores: s.settings.Cores}}
}

func (s *Site) environ(tag string, more ...string) []string {
	return platform.Env(os.Environ()).With(s.settings.Environ()...).With(nameVariable+"="+tag, "BERTH_SITE="+s.settings.Name).With(more...)
}

// Stage implements [site.Courier]. For a bid that is no guest's it first gets the machine.
func (s *Site) Stage(ctx context.Context, bid *model.Bid, spec *model.Spec) (model.Place, error) {
	if !bid.Hosted() {
		if err := s.acquire(ctx, bid); err != nil {
			return model.Place{}, err
		}
	}
	return s.Mux.Stage(ctx, bid, spec)
}

// patience is how long acquire may take, and then how long the machine may take to come up.
func (s *Site) patience() time.Duration { return 2*s.settings.Startup + time.Minute }

// acquire rents a bid's machine, once, and waits until that can be reached and is guarded.
func (s *Site) acquire(ctx context.Context, bid *model.Bid) error {
	r, patience := s.rental(bid.Tag), s.patience()
	if err := errors.Join(os.MkdirAll(string(r), 0o700), platform.SyncDir(s.here.Records)); err != nil {
		return fmt.Errorf("record the lease: %w", err)
	}
	lock, err := r.lock(ctx, patience)
	if err != nil {
		return err
	}
	if err = r.outcome(acquiring); !r.begun(acquiring) {
		var seconds string
		if most := bid.Meter.Most; most > 0 {
			seconds = fmt.Sprint(int64((most + s.settings.MaxIdle).Seconds()))
		}
		err = r.run(ctx, lock, acquiring, s.settings.Acquire, s.here.Dir, s.environ(bid.Tag, "BERTH_LEASE_SECONDS="+seconds), patience)
	}
	if lock.Close(); err != nil {
		return err
	}
	if r.destination() == "" {
		return errors.New("acquire printed nothing; its last line must be the machine's ssh destination, such as me@203.0.113.7")
	}
	m, err := s.machine(bid.Tag)
	if err != nil {
		return errors.New(err.Error()) // it is the command that is at fault, and no folder that has vanished
	}
	for deadline, pause := time.Now().Add(patience), 100*time.Millisecond; ; pause = min(2*pause, 5*time.Second) {
		switch err := s.guard(ctx, bid.Tag, m); {
		case err == nil || ctx.Err() != nil:
			return err
		case time.Now().After(deadline):
			return fmt.Errorf("%s did not come up in %s: %s", r.destination(), model.FormatDuration(patience), err.Error())
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

// Submit implements [site.Driver].
func (s *Site) Submit(ctx context.Context, bid *model.Bid, spec *model.Spec) (model.Handle, error) {
	m, err := s.machine(bid.Tag)
	if err != nil {
		return model.Handle{}, model.Faultf(model.FaultRefused, "%v", err)
	}
	_, err = m.Submit(ctx, bid, spec)
	return model.Handle{ID: bid.Tag}, courier.Adrift(err)
}

// Snapshot implements [site.Driver]. A machine that has been out of reach for twice max_idle is given back,
// which makes it certain that it runs nothing more.
func (s *Site) Snapshot(ctx context.Context, _ []string) (model.Snapshot, error) {
	rentals, err := os.ReadDir(s.here.Records)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return model.Snapshot{}, err
	}
	entries := make([][]model.Entry, len(rentals))
	var listings sync.WaitGroup
	for i, r := range rentals {
		listings.Go(func() { entries[i] = s.list(ctx, r.Name()) })
	}
	listings.Wait()
	snapshot := model.Snapshot{Load: s.load(), Exact: true}
	for _, found := range entries {
		snapshot.Entries = append(snapshot.Entries, found...)
	}
	return snapshot, nil
}

// list returns the entry of a lease's pilot, if that may be running.
func (s *Site) list(ctx context.Context, tag string) []model.Entry {
	m, err := s.machine(tag)
	if err != nil {
		return nil
	}
	entry, err := m.entry(ctx, tag)
	s.mu.Lock()
	if err == nil {
		m.lostAt = time.Time{}
	} else {
		m.lostAt = cmp.Or(m.lostAt, time.Now())
		entry = &model.Entry{Tag: tag, State: "out of reach", Reason: err.Error()}
	}
	lost := err != nil && time.Since(m.lostAt) > 2*max(s.settings.MaxIdle, s.settings.Startup)
	s.mu.Unlock()
	if entry == nil || lost && s.release(ctx, tag) == nil {
		return nil
	}
	entry.Handle = model.Handle{ID: tag}
	return []model.Entry{*entry}
}

// entry returns the machine's own listing of a bid, or nil.
func (m *machine) entry(ctx context.Context, tag string) (*model.Entry, error) {
	snapshot, err := m.Snapshot(ctx, nil)
	for _, e := range snapshot.Entries {
		if e.Tag == tag {
			return &e, nil
		}
	}
	return nil, err
}

// Cancel implements [site.Driver]. It ends the pilot, and leaves the machine until its output has been fetched.
func (s *Site) Cancel(ctx context.Context, h model.Handle) error {
	m, err := s.machine(h.ID)
	if err != nil {
		return nil
	}
	entry, err := m.entry(ctx, h.ID)
	if entry != nil {
		err = m.Cancel(ctx, entry.Handle)
	}
	return courier.Adrift(err)
}

// Unreserve implements [site.Reserver]. It gives the bid's machine back.
func (s *Site) Unreserve(ctx context.Context, bid *model.Bid) error { return s.release(ctx, bid.Tag) }

// release runs the user's command if the machine may exist, whatever acquire has said, and then forgets the lease.
func (s *Site) release(ctx context.Context, tag string) error {
	r := s.rental(tag)
	if !r.exists() {
		return nil
	}
	lock, err := r.lock(ctx, max(s.patience(), releaseTimeout))
	if err != nil {
		return err
	}
	defer lock.Close()
	if r.begun(acquiring) && r.outcome(releasing) != nil {
		if err := r.run(ctx, lock, releasing, s.settings.Release, s.here.Dir, s.environ(tag, "BERTH_LEASE_HOST="+r.destination()), releaseTimeout); err != nil {
			return err
		}
	}
	s.mu.Lock()
	if m := s.machines[tag]; m != nil {
		m.stop()
		delete(s.machines, tag)
	}
	s.mu.Unlock()
	s.Drop(tag)
	return os.RemoveAll(string(r))
}
