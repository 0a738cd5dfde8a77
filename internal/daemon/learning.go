package daemon

import (
	"errors"
	"fmt"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/forecast"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/plan"
	"github.com/berth/berth/internal/store"
)

// This file keeps what the sites' forecasters learn across restarts.

// savePace starts briskly, so that a broker that never lives long still keeps what it learns.
var savePace = plan.Backoff{First: 5 * time.Second, Most: 2 * time.Minute}

// keepRemoved is how long learning outlasts its site, which may only have been commented out.
const keepRemoved = 90 * model.Day

// loadForecasters starts a site afresh if what was saved can't be read: jobs matter more than forecasts.
func (t *term) loadForecasters() error {
	d := t.daemon
	for _, s := range d.settings.Sites {
		f, err := d.store.Forecaster(t.ctx, s.Name)
		if t.forecasters[s.Name] = f; err != nil {
			d.log.Warn("a site's forecasts start afresh", "site", s.Name, "error", err)
			d.forgotten[s.Name] = fmt.Sprintf("forecasts for %s have started afresh (%v); berth site import %[1]s teaches them again", s.Name, err)
		}
	}
	return d.store.DropForecasters(t.ctx, wallTime().Add(-keepRemoved))
}

// saveForecasters saves those that may have learnt something. One that fails is tried again next time.
func (d *Daemon) saveForecasters() {
	t := d.term
	if t == nil {
		return
	}
	for name, f := range t.forecasters {
		if !t.unsaved[name] {
			continue
		}
		switch err := d.store.SaveForecaster(t.ctx, wallTime(), name, f); {
		case errors.Is(err, store.ErrDeposed):
			d.fail(err)
			return
		case err != nil:
			d.log.Warn("a site's forecasts could not be saved", "site", name, "error", err)
		default:
			delete(t.unsaved, name)
		}
	}
}

func (t *term) learningView(name string) client.Learning {
	view := client.Learning{Notice: stated(t.daemon.forgotten[name])}
	if f := t.forecasters[name]; f != nil {
		held, judged := f.Coverage()
		if view.Waits, view.BoundsJudged = f.Seen(), judged; judged > 0 {
			view.BoundsHeld = new(share(held))
		}
	}
	return view
}

// relearn stores a forecaster in the place of a site's own, and then has the broker use it.
func (t *term) relearn(now time.Time, name string, f *forecast.Site) error {
	if err := t.daemon.store.SaveForecaster(t.ctx, now, name, f); err != nil {
		return err
	}
	t.forecasters[name], t.unsaved[name] = f, true
	delete(t.daemon.forgotten, name)
	t.Relearn(now, name, f)
	return nil
}
