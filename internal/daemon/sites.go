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

// sitesOf returns the sites as an owner has them, and then the retired ones.
func (t *term) sitesOf(owner string) []broker.SiteStatus {
	retired := slices.DeleteFunc(t.Sites(), func(s broker.SiteStatus) bool { return !s.Retired || s.Seat != (model.Seat{}) })
	return append(t.SitesFor(owner, ""), retired...)
}

// surveys returns how to ask those of the sites that are open to an owner, and are wanted.
func (d *Daemon) surveys(ctx context.Context, owner, credential string, how broker.Survey, wanted func(*model.Site) bool) (surveys []broker.Survey, err error) {
	err = d.do(ctx, func(t *term, _ time.Time) error {
		for _, s := range t.SitesFor(owner, credential) {
			if how.Site = s.Key(); s.Denied == "" && wanted(&s.Site) {
				surveys = append(surveys, how)
			}
		}
		return nil
	})
	return surveys, err
}

// Sites returns the sites as an owner has them. With survey, those that have not been seen lately are contacted first.
func (d *Daemon) Sites(ctx context.Context, owner string, survey bool) ([]client.Site, error) {
	_, err := d.reload(ctx)
	if err == nil && survey {
		var surveys []broker.Survey
		if surveys, err = d.surveys(ctx, owner, "", broker.Survey{}, func(*model.Site) bool { return true }); err == nil {
			err = d.survey(ctx, surveyPatience, surveys...)
		}
	}
	if err != nil {
		return nil, err
	}
	var views []client.Site
	err = d.do(ctx, func(t *term, _ time.Time) error {
		for _, status := range t.sitesOf(owner) {
			view := siteView(status, d.links[status.Key()].settings)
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
func (d *Daemon) Reconnect(ctx context.Context, owner, name string) (client.Site, error) {
	if _, err := d.reload(ctx); err != nil {
		return client.Site{}, err
	}
	// Only the broker's own account may have its login tried at will, or others could get it locked.
	surveys, err := d.surveys(ctx, owner, "", broker.Survey{Force: true}, func(s *model.Site) bool {
		return s.Name == name && (s.Seat.Owner == owner || owner == model.LocalUser)
	})
	if len(surveys) == 0 && owner == model.LocalUser {
		surveys = []broker.Survey{{Site: name, Force: true}} // it may be retired
	}
	if err := cmp.Or(err, d.survey(ctx, reconnectPatience, surveys...)); err != nil {
		return client.Site{}, err
	}
	sites, err := d.Sites(ctx, owner, false)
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
				return s.Site == status.Key() && (status.Asking || s.List && status.Listing)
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
