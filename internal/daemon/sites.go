package daemon

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/broker"
	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/courier"
	"github.com/berth/berth/internal/home"
	"github.com/berth/berth/internal/link"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/site"
	"github.com/berth/berth/internal/site/gridengine"
	"github.com/berth/berth/internal/site/host"
	"github.com/berth/berth/internal/site/htcondor"
	"github.com/berth/berth/internal/site/kubernetes"
	"github.com/berth/berth/internal/site/lease"
	"github.com/berth/berth/internal/site/pbs"
	"github.com/berth/berth/internal/site/slurm"
	"github.com/berth/berth/internal/tether"
)

// How long a person is kept waiting for sites to answer.
const (
	surveyPatience    = 10 * time.Second
	reconnectPatience = 5 * time.Minute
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
	if d.links[s.Name] == nil {
		ssh, err := SSH(d.home, s)
		if err != nil {
			return site.Site{}, err
		}
		d.links[s.Name] = &siteLink{link.New(workdir, ssh, d.binaries), s}
		d.links[s.Name].Broken = func() {
			_ = d.do(context.Background(), step(broker.SessionEnded{Site: s.Name})) // the next call finds out otherwise
		}
	}
	l := d.links[s.Name].Link

	shared := courier.Shared{Binaries: d.binaries, Scanner: &d.scanner, Depot: d.depot, Logs: d.logs, Observer: t}
	opened := site.Site{Courier: courier.New(t.ctx, s, l, shared)}
	switch s.Kind {
	case config.KindLocal, config.KindHost:
		opened.Driver = host.New(s, l, d.binaries.Self)
	case config.KindHTCondor:
		opened.Driver = htcondor.New(s, l)
	case config.KindLease:
		here := lease.Here{Records: filepath.Join(d.home.State, "leases", s.Name), Dir: filepath.Dir(d.home.ConfigFile)}
		opened = lease.Open(t.ctx, s, here, shared)
	case config.KindKubernetes:
		return kubernetes.Open(t.ctx, tether.Options{Site: s, Shared: shared, Hub: d.tethers}, filepath.Dir(d.home.ConfigFile))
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
	for name, l := range d.links {
		if !slices.ContainsFunc(sites, func(s config.Site) bool { return reflect.DeepEqual(s, l.settings) }) {
			l.Close()
			delete(d.links, name)
		}
	}
}

// Sites returns the sites. With survey, those that have not been seen lately are contacted first.
func (d *Daemon) Sites(ctx context.Context, survey bool) ([]client.Site, error) {
	settings, err := d.reload(ctx)
	if err == nil && survey {
		surveys := make([]broker.Survey, len(settings.Sites))
		for i, s := range settings.Sites {
			surveys[i].Site = s.Name
		}
		err = d.survey(ctx, surveyPatience, surveys...)
	}
	if err != nil {
		return nil, err
	}
	var views []client.Site
	err = d.do(ctx, func(t *term, _ time.Time) error {
		for _, status := range t.Sites() {
			view := siteView(status, d.links[status.Name].settings)
			view.Forecasts = t.learningView(status.Name)
			views = append(views, view)
		}
		return nil
	})
	for i := range views {
		views[i].Notices = d.siteNotices(views[i])
	}
	return views, err
}

// Reconnect contacts a site now, whatever has failed before.
func (d *Daemon) Reconnect(ctx context.Context, name string) (client.Site, error) {
	if _, err := d.reload(ctx); err != nil {
		return client.Site{}, err
	}
	if err := d.survey(ctx, reconnectPatience, broker.Survey{Site: name, Force: true}); err != nil {
		return client.Site{}, err
	}
	sites, err := d.Sites(ctx, false)
	if i := slices.IndexFunc(sites, func(s client.Site) bool { return s.Name == name }); i >= 0 {
		return sites[i], nil
	}
	return client.Site{}, cmp.Or(err, noSuchSite(name))
}

func noSuchSite(name string) error {
	return fmt.Errorf("site %s: %w; berth site list shows the sites", name, model.ErrNotFound)
}

// survey asks the sites, and waits for their answers or for patience.
func (d *Daemon) survey(ctx context.Context, patience time.Duration, surveys ...broker.Survey) error {
	err := d.do(ctx, func(t *term, now time.Time) error {
		for _, s := range surveys {
			t.Step(now, s)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return d.until(ctx, patience, func(t *term) bool {
		return !slices.ContainsFunc(t.Sites(), func(status broker.SiteStatus) bool {
			return slices.ContainsFunc(surveys, func(s broker.Survey) bool {
				return s.Site == status.Name && (status.Asking || s.List && status.Listing)
			})
		})
	})
}

// siteNotices warns of a build that may not run on a cluster's compute nodes.
func (d *Daemon) siteNotices(s client.Site) []string {
	notices := []string{}
	if s.Kind == config.KindLocal || s.State != client.SiteUp {
		return notices
	}
	binaries, _ := d.binaries.All() // a site that is up has had one of them
	for _, b := range binaries {
		if !b.Static {
			notices = append(notices, "if a node has an older system than this machine, the pilot will not start: "+b.Advice())
		}
	}
	return notices
}
