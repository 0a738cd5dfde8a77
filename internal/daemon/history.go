package daemon

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/broker"
	"github.com/berth/berth/internal/forecast"
	"github.com/berth/berth/internal/forecast/backtest"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/site"
)

// maxHistory is how many of the latest jobs are learnt from. Older ones would be forgotten anyway.
const maxHistory = 200_000

// Import has a site's forecaster start over from a history, so that importing one twice is the same as
// once. The work is done outside the loop.
func (d *Daemon) Import(ctx context.Context, in client.History) (client.Import, error) {
	result := client.Import{Site: in.Site, Notices: []string{}}
	status, driver, err := d.contact(ctx, in.Site)
	if err != nil {
		return result, err
	}
	log, notices, err := readHistory(ctx, in, status, driver)
	result.Notices = append(result.Notices, notices...)
	taught := forecast.NewSite(forecast.Options{})
	switch {
	case errors.Is(err, site.ErrNoAccounting):
		result.Outcome = client.ImportNoAccounting
	case err != nil:
		return result, err
	default:
		history := latest(log.History)
		result.Notices = append(result.Notices, fitQueues(history, status)...)
		result.Jobs, result.Outcome = taught.Learn(history), client.ImportEmpty
		if taught.Seen() == 0 && in.Log != nil {
			return result, backtest.NoWaits(in.LogName)
		}
	}

	err = d.do(ctx, func(t *term, now time.Time) error {
		current := t.forecasters[in.Site]
		switch {
		case current == nil:
			return noSuchSite(in.Site)
		case taught.Seen() == 0:
			result.Waits = current.Seen()
		case taught.Seen() < current.Seen() && !in.Force:
			result.Outcome, result.Waits = client.ImportKept, current.Seen()
		default:
			err := t.relearn(now, in.Site, taught)
			result.Outcome, result.Waits = client.ImportLearnt, taught.Seen()
			return err
		}
		return nil
	})
	return result, err
}

// contact gives a site a few seconds to describe itself.
func (d *Daemon) contact(ctx context.Context, name string) (status broker.SiteStatus, driver site.Driver, err error) {
	if _, err = d.reload(ctx); err == nil {
		err = d.survey(ctx, surveyPatience, broker.Survey{Site: name})
	}
	if err != nil {
		return status, nil, err
	}
	err = d.do(ctx, func(t *term, _ time.Time) error {
		for _, status = range t.Sites() {
			if status.Key() == name && !status.Retired {
				driver = t.sites[name].Driver
				return nil
			}
		}
		return noSuchSite(name)
	})
	return status, driver, err
}

func readHistory(ctx context.Context, in client.History, status broker.SiteStatus, driver site.Driver) (*backtest.Log, []string, error) {
	if in.Log != nil {
		return backtest.Load(in.LogName, bytes.NewReader(in.Log), time.Local)
	}
	historian, ok := driver.(site.Historian)
	switch {
	case !ok:
		return nil, nil, site.ErrNoAccounting
	case status.State != model.SiteUp: // a call would try to log in, whatever has failed before
		return nil, nil, fmt.Errorf("%s is not up, so its accounting can't be read; berth site check %[1]s says what to mend", status.Name)
	}
	text, err := historian.History(ctx, maxHistory)
	if err != nil {
		return nil, nil, fmt.Errorf("read the accounting of %s: %w", status.Name, err)
	}
	return backtest.Load("the accounting of "+status.Name, strings.NewReader(text), time.Local)
}

func latest(h forecast.History) forecast.History {
	if extra := len(h.Jobs) - maxHistory; extra > 0 {
		slices.SortStableFunc(h.Jobs, func(a, b forecast.Past) int { return cmp.Compare(a.Submit, b.Submit) })
		h.Jobs = h.Jobs[extra:]
	}
	return h
}

// fitQueues gives the jobs of a history that names none of the site's partitions to the default one.
// SWF and GWF only number their queues.
func fitQueues(h forecast.History, status broker.SiteStatus) (notices []string) {
	if status.Description == nil || len(status.Description.Partitions) == 0 || len(h.Jobs) == 0 {
		return nil
	}
	partitions := status.Description.Partitions
	for _, p := range partitions {
		if slices.ContainsFunc(h.Jobs, func(j forecast.Past) bool { return j.Queue == p.Name }) {
			return nil
		}
	}
	name := status.Description.DefaultPartition()
	for i := range h.Jobs {
		h.Jobs[i].Queue = name
	}
	return []string{fmt.Sprintf("the history names no partition of %s, so its jobs count for %s", status.Name, model.Where(status.Name, name))}
}
