package daemon

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/broker"
	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/model"
)

// How long a person is kept waiting for sites to answer.
const (
	surveyPatience    = 10 * time.Second
	reconnectPatience = 5 * time.Minute
)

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
