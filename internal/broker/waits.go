package broker

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/berth/berth/internal/forecast"
	"github.com/berth/berth/internal/model"
)

// This file tells each site's forecaster what the broker sees, and asks it for forecasts.

// Outlook is the forecast for a bid. It is not stored: after a restart, the next listing gives another.
type Outlook struct {
	Bid    model.BidID
	Wait   forecast.Distribution // from MadeAt on
	MadeAt time.Time             // zero while there is none
	// Provisional is set if it was made without a recent listing. The next one will better it.
	Provisional bool
}

// key keeps bids apart from the scheduler's own job numbers.
func (d *bid) key() forecast.Key { return forecast.Key(d.ID) | 1<<62 }

func (d *bid) request() forecast.Request { return d.site.request(d.demand, d.Target.Queue.Partition) }

func (d *bid) waiting() bool { return d.live() && !d.holdsCores() }

// request returns a demand as the site sees it: from the account that Berth uses there, and with all
// the cores of the nodes that it keeps to itself.
func (s *site) request(d demand, partition string) forecast.Request {
	r := forecast.Request{Queue: partition, Cores: d.Cores, Time: d.Time, Owner: d.owner}
	if s.desc == nil {
		return r
	}
	r.Owner = cmp.Or(s.desc.Owner, r.Owner)
	for i := 0; i < len(s.desc.Partitions) && d.wholeNodes > 0; i++ {
		if p := &s.desc.Partitions[i]; p.Name == partition && len(p.Shapes) > 0 {
			smallest := slices.MinFunc(p.Shapes, func(x, y model.Shape) int { return cmp.Compare(x.Cores, y.Cores) })
			r.Cores = max(r.Cores, d.wholeNodes*smallest.Cores)
		}
	}
	return r
}

// forecaster returns the site's, which it makes if there is none.
func (b *Broker) forecaster(s *site) *forecast.Site {
	if s.waits == nil {
		b.brief(s, forecast.NewSite(forecast.Options{}))
	}
	return s.waits
}

// Relearn replaces a site's forecaster with one that knows only the past.
func (b *Broker) Relearn(now time.Time, name string, waits *forecast.Site) {
	b.begin(now)
	for _, s := range b.ranked {
		if s.Name != name {
			continue
		}
		b.brief(s, waits)
		for _, d := range s.bids {
			d.outlook.Provisional = true
		}
	}
}

// brief gives a site a forecaster, and tells that how things stand.
func (b *Broker) brief(s *site, waits *forecast.Site) {
	if s.waits = waits; !s.othersAt.IsZero() {
		b.showOthers(s, nil)
	}
	for _, d := range s.bids {
		b.announce(d)
	}
	b.measure(s)
}

// announce tells of a bid as soon as it is made, so that the next job does not count on the same cores.
func (b *Broker) announce(d *bid) {
	if waits := d.site.waits; waits != nil && !d.State.Final() && d.competes() {
		waits.Submitted(d.CreatedAt, d.key(), d.request())
		if d.holdsCores() && len(d.Lives) > 0 {
			waits.Started(d.Lives[len(d.Lives)-1].UpAt, d.key())
		}
	}
}

func (b *Broker) expect(d *bid, wait forecast.Distribution) {
	d.outlook = Outlook{d.ID, wait, later(b.now, d.Begin), b.now.Sub(d.site.othersAt) > d.site.Poll}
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

// observe passes on a listing, and makes the forecasts that were waiting for one.
func (b *Broker) observe(s *site, snapshot *model.Snapshot) {
	if s.waits == nil {
		return
	}
	b.showOthers(s, snapshot.Load)
	for _, d := range s.bids {
		started := func(e model.Entry) bool { return e.Tag == d.Tag && e.Phase == model.PhaseRunning }
		switch {
		case !d.waiting(), d.Hosted(), d.reserved(), !d.outlook.Provisional && !d.outlook.MadeAt.IsZero():
		case slices.ContainsFunc(snapshot.Entries, started): // its pilot has yet to say so
			d.outlook = Outlook{}
		default:
			b.expect(d, s.waits.Again(b.now, d.key(), d.request()))
		}
	}
}

// showOthers passes on other people's jobs, as they were last listed.
func (b *Broker) showOthers(s *site, load model.Load) {
	b.capacities(load)
	b.listing.Jobs = b.listing.Jobs[:0]
	for i := range s.others {
		o := &s.others[i]
		listed := forecast.Listed{
			Key: forecast.Key(o.Key), Submit: s.othersAt.Add(-o.Ran - o.Waited),
			Request: forecast.Request{Queue: o.Partition, Cores: o.Cores, Time: assumed(o.Limit), Owner: o.Owner},
		}
		if o.Running {
			listed.Start = s.othersAt.Add(-o.Ran)
		}
		b.listing.Jobs = append(b.listing.Jobs, listed)
	}
	s.waits.Observe(s.othersAt, b.listing)
}

// Outlooks returns the forecasts for the bids of a job, unless one of them has its machines.
func (b *Broker) Outlooks(id model.JobID) (outlooks []Outlook) {
	j := b.jobs[id]
	if j == nil || j.State != model.JobPending || slices.ContainsFunc(j.bids, (*bid).holdsCores) {
		return nil
	}
	for _, d := range j.bids {
		if d.waiting() && !d.outlook.MadeAt.IsZero() {
			outlooks = append(outlooks, d.outlook)
		}
	}
	return outlooks
}

// QueueForecast is how long a request would wait in one queue, or why there is no saying.
type QueueForecast struct {
	Site, Queue string // the queue is empty where the reason holds for the whole site
	Why         string
	Wait        forecast.Distribution
	ListedAt    time.Time
	// Sooner holds requests for less that would start here much sooner than the request would anywhere.
	Sooner []forecast.Alternative

	request forecast.Request
	waits   *forecast.Site
}

// Forecast returns a forecast for each queue of the sites that the job names, in the order of the
// settings. It goes by the latest listings: [Survey] gets new ones.
func (b *Broker) Forecast(now time.Time, owner string, spec *model.Spec) (forecasts []QueueForecast, err error) {
	if err := b.checkSites(spec); err != nil {
		return nil, err
	}
	b.begin(now)
	roster := b.roster(owner, spec)
	for i, s := range roster.sites {
		if len(spec.Sites) == 0 || slices.ContainsFunc(spec.Sites, s.Called) {
			forecasts = append(forecasts, b.forecastAt(s, owner, spec, roster.bars(i, spec))...)
		}
	}
	var best *forecast.Distribution
	for i := range forecasts {
		if f := &forecasts[i]; f.Why == "" && (best == nil || f.Wait.Median() < best.Median()) {
			best = &f.Wait
		}
	}
	for i := range forecasts {
		if f := &forecasts[i]; f.Why == "" {
			f.Sooner = f.waits.Sooner(now, f.request, *best)
		}
	}
	return forecasts, nil
}

func (b *Broker) forecastAt(s *site, owner string, spec *model.Spec, why string) (forecasts []QueueForecast) {
	if why == "" && s.state != model.SiteUp {
		why = s.trouble()
	}
	if why != "" {
		return []QueueForecast{{Site: s.Name, Why: why}}
	}
	for _, m := range s.match(spec) {
		f := QueueForecast{Site: s.Name, Queue: m.Target.Queue.String(), Why: m.Misfit, ListedAt: s.othersAt}
		if f.Why == "" {
			f.request = s.request(demandOf(owner, &spec.Request), m.Target.Queue.Partition)
			f.waits = b.forecaster(s)
			f.Wait = f.waits.Forecast(b.now, f.request)
		}
		forecasts = append(forecasts, f)
	}
	return forecasts
}
