package daemon

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/broker"
	"github.com/berth/berth/internal/match"
	"github.com/berth/berth/internal/model"
)

// horizons are the waits for which a forecast states its odds.
var horizons = []time.Duration{time.Minute, 5 * time.Minute, 15 * time.Minute, time.Hour, 4 * time.Hour, 12 * time.Hour, model.Day, 3 * model.Day}

// Forecast says how long a job would wait. It first lists the sites whose last listing is more than a poll old.
func (d *Daemon) Forecast(ctx context.Context, owner string, in client.JobSpec) (client.Forecast, error) {
	settings, err := d.reload(ctx)
	if err != nil {
		return client.Forecast{}, err
	}
	if in.Script == nil {
		in.Command = []string{"true"} // the wait does not depend on it
	}
	spec, notices, err := d.readJob(owner, in, settings)
	if err != nil {
		return client.Forecast{}, err
	}
	if err := d.listFor(ctx, owner, spec); err != nil {
		return client.Forecast{}, err
	}

	view := client.Forecast{Cores: spec.Request.TotalCores(), TimeS: limitView(spec.Request.Time), Queues: []client.QueueForecast{}, Notices: notices}
	err = d.do(ctx, func(t *term, now time.Time) error {
		forecasts, err := t.Forecast(now, owner, spec)
		for _, f := range forecasts {
			view.Queues = append(view.Queues, queueForecastView(f, spec.Request))
		}
		for _, s := range settings.Sites {
			if notice := d.forgotten[s.Name]; notice != "" && match.Settings(spec, new(s.Model())) == "" {
				view.Notices = append(view.Notices, notice)
			}
		}
		return err
	})
	return view, err
}

func limitView(limit time.Duration) *float64 {
	if limit == model.Unlimited {
		return nil
	}
	return stated(limit.Seconds())
}

// share drops the digits of a probability that mean nothing.
func share(p float64) float64 { return math.Round(p*1e4) / 1e4 }

func queueForecastView(f broker.QueueForecast, asked model.Request) client.QueueForecast {
	view := client.QueueForecast{Site: f.Site, Queue: stated(f.Queue), Reason: stated(f.Why), Hints: []client.Hint{}}
	if f.Why != "" {
		return view
	}
	view.Wait = &client.Wait{
		MedianS: f.Wait.Median().Seconds(), BoundS: f.Wait.Bound().Seconds(), LittleHistory: f.Wait.Thin(), ListedAt: instant(f.ListedAt),
	}
	for _, h := range horizons {
		view.Wait.Odds = append(view.Wait.Odds, client.Odds{WithinS: h.Seconds(), Probability: share(f.Wait.Within(h))})
	}
	for _, less := range f.Sooner {
		hint := client.Hint{Cores: less.Cores, TimeS: limitView(asked.Time), MedianS: less.Wait.Median().Seconds(), BoundS: less.Wait.Bound().Seconds()}
		if less.Shorter {
			hint.Cores, hint.TimeS = asked.TotalCores(), limitView(less.Time)
		} else if asked.Exclusive {
			continue // fewer cores would take the same nodes
		}
		view.Hints = append(view.Hints, hint)
	}
	return view
}

func outlookView(o broker.Outlook, now, earliest time.Time) *client.Outlook {
	// A bid may join its queue only later, and its job then waits for its own time.
	latest := func(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }
	wait, from := o.Wait.Given(now.Sub(o.MadeAt)), latest(now.Truncate(time.Second).Add(time.Second), o.MadeAt)
	return &client.Outlook{
		ExpectedStart: *instant(latest(from.Add(wait.Median()), earliest)), StartBound: *instant(latest(from.Add(wait.Bound()), earliest)),
		LittleHistory: wait.Thin(), Provisional: o.Provisional,
	}
}

// soonest returns the outlook of a job with both of these bids, of which either may have none. It takes no
// credit for racing, since queues tend to be busy at the same times.
func soonest(a, b *client.Outlook) *client.Outlook {
	if a == nil || b != nil && b.ExpectedStart.Before(a.ExpectedStart) {
		a, b = b, a
	}
	if b == nil || !b.StartBound.Before(a.StartBound) {
		return a
	}
	return &client.Outlook{
		ExpectedStart: a.ExpectedStart, StartBound: b.StartBound,
		LittleHistory: a.LittleHistory || b.LittleHistory, Provisional: a.Provisional || b.Provisional,
	}
}
