package broker

import (
	"maps"
	"slices"
	"time"

	"github.com/berth/berth/internal/forecast"
	"github.com/berth/berth/internal/match"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/plan"
)

// This file tells each site's forecaster what the broker sees, and asks it for forecasts.

// outlook is the forecast for a bid. It is not stored: after a restart, the next listing gives another.
type outlook struct {
	wait   forecast.Distribution
	madeAt time.Time // zero while there is none
	blind  bool      // it was made without a recent listing, and the next one will better it
}

// key keeps bids apart from the scheduler's own job numbers.
func (d *bid) key() forecast.Key { return forecast.Key(d.ID) | 1<<62 }

func (d *bid) request() forecast.Request { return d.demand.in(d.Target.Queue.Partition) }

// forecaster returns the site's, which it makes if there is none.
func (b *Broker) forecaster(s *site) *forecast.Site {
	if s.waits == nil {
		s.waits = forecast.NewSite(forecast.Options{})
		for _, d := range s.bids {
			b.announce(d)
		}
		b.measure(s)
	}
	return s.waits
}

// announce tells of a bid as soon as it is made, so that the next job does not count on the same cores.
func (b *Broker) announce(d *bid) {
	if waits := d.site.waits; waits != nil && !d.State.Final() {
		waits.Submitted(d.CreatedAt, d.key(), d.request())
		if d.holdsCores() && len(d.Lives) > 0 {
			waits.Started(d.Lives[len(d.Lives)-1].UpAt, d.key())
		}
	}
}

func (b *Broker) expect(d *bid, wait forecast.Distribution) {
	d.outlook = outlook{wait, b.now, b.now.Sub(d.site.othersAt) > plan.QuietPolls*d.site.Poll}
}

// measure passes on the free cores.
func (b *Broker) measure(s *site) {
	if s.waits != nil {
		s.waits.Measured(b.now, b.capacities(s.partitions))
	}
}

func (b *Broker) capacities(load model.Load) []forecast.Capacity {
	b.listing.Queues = b.listing.Queues[:0]
	add := func(name string) {
		b.listing.Queues = append(b.listing.Queues, forecast.Capacity{Queue: name, Cores: load[name].Cores, Free: load[name].FreeCores})
	}
	if len(load) == 1 {
		for name := range load {
			add(name)
		}
		return b.listing.Queues
	}
	for _, name := range slices.Sorted(maps.Keys(load)) { // in an order that can be replayed
		add(name)
	}
	return b.listing.Queues
}

// observe passes on a listing.
func (b *Broker) observe(s *site, snapshot *model.Snapshot) {
	if s.waits == nil {
		return
	}
	b.capacities(snapshot.Load)
	b.listing.Jobs = b.listing.Jobs[:0]
	for i := range snapshot.Others {
		o := &snapshot.Others[i]
		listed := forecast.Listed{
			Key: forecast.Key(o.Key), Submit: b.now.Add(-o.Ran - o.Waited),
			Request: forecast.Request{Queue: o.Partition, Cores: o.Cores, Time: assumed(o.Limit), Owner: o.Owner},
		}
		if o.Running {
			listed.Start = b.now.Add(-o.Ran)
		}
		b.listing.Jobs = append(b.listing.Jobs, listed)
	}
	s.waits.Observe(b.now, b.listing)
	for _, d := range s.bids {
		if (d.blind || d.madeAt.IsZero()) && d.live() && !d.holdsCores() {
			d.outlook = outlook{wait: s.waits.Again(b.now, d.key(), d.request()), madeAt: b.now}
		}
	}
}

// Outlook returns how much longer a bid will wait, unless it has started or no forecast has been made.
func (b *Broker) Outlook(now time.Time, id model.BidID) (forecast.Distribution, bool) {
	d := b.bids[id]
	if d == nil || d.madeAt.IsZero() || !d.live() || d.holdsCores() {
		return forecast.Distribution{}, false
	}
	return d.wait.Given(now.Sub(d.madeAt)), true
}

// QueueForecast is how long a request would wait in one queue, or why there is no saying.
type QueueForecast struct {
	Site, Queue string // the queue is empty where the reason holds for the whole site
	Why         string
	Wait        forecast.Distribution
}

// Forecast returns a forecast for each queue, in the order of the settings. It goes by the latest
// listings: [Survey] gets new ones.
func (b *Broker) Forecast(now time.Time, owner string, spec *model.Spec) (forecasts []QueueForecast) {
	job := demandOf(owner, &spec.Request)
	for _, s := range b.ranked {
		why := match.Settings(spec, &s.Site)
		if why == "" && s.state != model.SiteUp {
			why = s.trouble()
		}
		if why != "" {
			forecasts = append(forecasts, QueueForecast{Site: s.Name, Why: why})
			continue
		}
		for _, m := range b.match(spec, s) {
			f := QueueForecast{Site: s.Name, Queue: m.Target.Queue.String(), Why: m.Misfit}
			if f.Why == "" {
				f.Wait = b.forecaster(s).Forecast(now, job.in(m.Target.Queue.Partition))
			}
			forecasts = append(forecasts, f)
		}
	}
	return forecasts
}
