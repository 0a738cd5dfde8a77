package lease

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/link"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/relay"
	"github.com/berth/berth/internal/site/host"
)

// machine is a lease that has been acquired.
type machine struct {
	*host.Driver
	link   *link.Link
	stop   func()
	lostAt time.Time // since when the listings have found it out of reach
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
