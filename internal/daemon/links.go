package daemon

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/berth/berth/internal/broker"
	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/courier"
	"github.com/berth/berth/internal/home"
	"github.com/berth/berth/internal/link"
	"github.com/berth/berth/internal/site"
	"github.com/berth/berth/internal/site/delegate"
	"github.com/berth/berth/internal/site/gridengine"
	"github.com/berth/berth/internal/site/host"
	"github.com/berth/berth/internal/site/htcondor"
	"github.com/berth/berth/internal/site/kubernetes"
	"github.com/berth/berth/internal/site/lease"
	"github.com/berth/berth/internal/site/pbs"
	"github.com/berth/berth/internal/site/peer"
	"github.com/berth/berth/internal/site/slurm"
	"github.com/berth/berth/internal/site/tesservice"
	"github.com/berth/berth/internal/tether"
)

// siteLink is a link with the settings that it was made for. It outlives terms, so that a change to
// one site logs in to none of the others again.
type siteLink struct {
	*link.Link
	settings config.Site
}

// SSH returns how a site is reached, or nil for one on this machine. Relative paths in its options
// start from the folder of config.yaml.
func SSH(h home.Home, s config.Site) (*link.SSH, error) {
	if s.SSH == "" {
		return nil, nil
	}
	if id := s.Identity; id != nil {
		socket, err := h.AgentSocket(s.Key())
		as := &link.Account{Login: id.Login, PrivateKey: id.PrivateKey, Certificate: id.Certificate, Socket: socket, Err: id.Err}
		return &link.SSH{Target: s.SSH, Options: s.SSHOptions, Dir: filepath.Dir(h.ConfigFile), As: as}, err
	}
	control, err := h.ControlSocket(strings.Join(append([]string{s.Name, s.SSH}, s.SSHOptions...), "\x00"))
	return &link.SSH{Target: s.SSH, Options: s.SSHOptions, Dir: filepath.Dir(h.ConfigFile), Control: control}, err
}

func (d *Daemon) workdir(s config.Site) string {
	if s.Kind == config.KindLocal && s.Workdir == "" {
		return filepath.Join(d.home.State, "sites", s.Name)
	}
	return cmp.Or(s.Workdir, "~/.berth")
}

func (d *Daemon) openSite(t *term, s config.Site) (site.Site, error) {
	workdir := d.workdir(s)
	if d.links[s.Key()] == nil {
		ssh, err := SSH(d.home, s)
		if err != nil {
			return site.Site{}, err
		}
		d.links[s.Key()] = &siteLink{link.New(workdir, ssh, d.binaries), s}
		d.links[s.Key()].Broken = func() {
			_ = d.do(context.Background(), step(broker.SessionEnded{Site: s.Key()})) // the next call finds out otherwise
		}
	}
	l := d.links[s.Key()].Link

	shared := courier.Shared{Binaries: d.binaries, Scanner: &d.scanner, Depot: d.depot, Logs: d.logs, Observer: t}
	opened := site.Site{Courier: courier.New(t.ctx, s, l, shared)}
	switch s.Kind {
	case config.KindLocal, config.KindHost:
		opened.Driver = host.New(s, l, d.binaries.Self)
	case config.KindHTCondor:
		opened.Driver = htcondor.New(s, l)
	case config.KindLease:
		here := lease.Here{Records: filepath.Join(d.files, "leases", s.Name), Dir: filepath.Dir(d.home.ConfigFile)}
		opened = lease.Open(t.ctx, s, here, shared)
	case config.KindKubernetes:
		return kubernetes.Open(t.ctx, tether.Options{Site: s, Shared: shared, Hub: d.tethers}, filepath.Dir(d.home.ConfigFile))
	case config.KindBerth, config.KindTES:
		return d.openDelegate(t, s, shared), nil
	case config.KindGridEngine:
		opened.Driver = gridengine.New(s, l)
	case config.KindPBS:
		opened.Driver = pbs.New(s, l)
	case config.KindSlurm:
		opened.Driver = slurm.New(s, l)
	default:
		return opened, fmt.Errorf("the site %s is of the kind %q, which this version lacks", s.Name, s.Kind)
	}
	if s.Tethered() && slices.Contains(config.BatchKinds, s.Kind) {
		var err error
		opened.Courier, err = tether.Open(t.ctx, tether.Options{Site: s, Shared: shared, Hub: d.tethers, Driver: opened.Driver, Login: l})
		return opened, err
	}
	return opened, nil
}

func (d *Daemon) closeLinksExcept(sites []config.Site) {
	staying := map[string]config.Site{}
	for _, s := range sites {
		staying[s.Key()] = s
	}
	for key, l := range d.links {
		if !reflect.DeepEqual(staying[key], l.settings) {
			l.Close()
			delete(d.links, key)
		}
	}
}

func (d *Daemon) openDelegate(t *term, s config.Site, shared courier.Shared) site.Site {
	s.TokenFile = d.home.Resolve(s.TokenFile)
	if s.Kind == config.KindTES {
		return delegate.Open(t.ctx, s, tesservice.New(s, shared), shared)
	}
	return delegate.Open(t.ctx, s, peer.New(s, d.name, shared), shared)
}
