package broker

import (
	"cmp"
	"time"

	"github.com/berth/berth/internal/forecast"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/plan"
)

const (
	// loadPatience is how long a job waits for a site to show its load, before it chooses without.
	loadPatience = 3 * time.Second
	// assumedTime stands in for the time limit of a job that states none, or that the site hides.
	assumedTime = 4 * time.Hour
	// slowdownFloor keeps very short jobs from swamping a site's mean slowdown.
	slowdownFloor = 10 * time.Second
)

// load is how busy a site is. Other people's jobs are as the site last showed them; the broker's own
// bids are added as they are now, so that a burst of jobs does not all go for the same free cores.
type load struct {
	partitions model.Load
	foreign    map[string]int // the cores of each that were neither free nor held by our pilots
	loadAt     time.Time
	queued     map[string]plan.Backlog // other people's, in each
	others     []model.Other
	othersAt   time.Time
	slowdown   float64 // less 1, as a moving mean over our jobs there

	askedAt time.Time // when the latest description or listing was asked for
	curious []*job    // those that wait for it
}

func (b *Broker) takeLoad(s *site, partitions model.Load) {
	if partitions == nil {
		return
	}
	if s.foreign == nil {
		s.partitions, s.foreign = model.Load{}, map[string]int{}
	}
	if s.loadAt = b.now; len(partitions) != len(s.partitions) {
		clear(s.partitions)
	}
	for name, p := range partitions {
		s.partitions[name] = p
		busy := p.Cores - p.FreeCores
		for _, d := range s.bids {
			if d.holdsCores() && !d.Hosted() && d.Target.Queue.Partition == name {
				busy -= d.demand.Cores
			}
		}
		s.foreign[name] = max(busy, 0)
	}
}

func (b *Broker) takeOthers(s *site, others []model.Other) {
	if s.queued == nil {
		s.queued = map[string]plan.Backlog{}
	}
	clear(s.queued)
	for i := range others {
		if o := &others[i]; !o.Running {
			backlog := s.queued[o.Partition]
			backlog.Add(o.Cores, assumed(o.Limit))
			s.queued[o.Partition] = backlog
		}
	}
	s.others, s.othersAt = others, b.now
}

func (d *bid) holdsCores() bool {
	return d.State == model.BidRunning || d.State == model.BidReady || d.State == model.BidStarting
}

func (l *load) noteSlowdown(wait, run time.Duration) {
	excess := max(float64(wait+run)/float64(max(run, slowdownFloor))-1, 0)
	l.slowdown += (excess - l.slowdown) / 20
}

// demand is what a bid takes of a queue.
type demand struct {
	Cores      int
	Time       time.Duration
	owner      uint64
	wholeNodes int // that it shares with nobody
}

func demandOf(owner string, r *model.Request) demand {
	d := demand{Cores: r.TotalCores(), Time: assumed(r.Time), owner: forecast.Hash(owner)}
	if r.Exclusive {
		d.wholeNodes = r.MinNodes()
	}
	return d
}

func assumed(limit time.Duration) time.Duration {
	if limit == 0 {
		return assumedTime
	}
	return min(limit, 365*model.Day)
}

// awaitLoad has the sites that a job must choose among show their load, if what the broker has is
// more than a poll old. It reports whether the job should wait for that, which it does once.
func (b *Broker) awaitLoad(j *job, policy model.Policy) bool {
	needs := plan.Needs(policy)
	if j.consulted || needs == plan.Nothing || len(j.bids) > 0 {
		return false
	}
	choices := len(b.candidates)
	for _, s := range j.waitsAt {
		if s.state == model.SiteUntried {
			choices++
		}
	}
	var deadline time.Time
	consult := func(s *site) {
		if since, coming := b.askLoad(s, needs); coming {
			deadline = later(deadline, since.Add(loadPatience))
			s.tell(j)
		}
	}
	for i := 0; i < len(b.candidates) && choices > 1; i++ {
		consult(b.candidates[i].site)
	}
	for _, s := range j.waitsAt {
		if s.state == model.SiteUntried {
			consult(s)
		}
	}
	if choices < 2 || b.reached(j, deadline) {
		j.consulted = len(b.candidates) > 0
		return false
	}
	j.thinkBy(deadline)
	return true
}

// askLoad asks for a site's load unless it is fresh. It returns since when an answer is awaited.
func (b *Broker) askLoad(s *site, needs plan.Need) (since time.Time, coming bool) {
	stale := b.now.Sub(s.loadAt) > s.Poll
	if needs == plan.Listing {
		stale = s.stale(b.now)
	}
	switch {
	case s.state == model.SiteUp && !stale:
		return since, false
	case s.describing || s.polling:
	case needs == plan.Listing && s.state == model.SiteUp:
		b.list(s)
	default:
		s.wanted = true
		b.describe(s)
	}
	return s.askedAt, s.describing || s.polling
}

// tell has a job placed again when the site has answered.
func (l *load) tell(j *job) {
	if n := len(l.curious); n == 0 || l.curious[n-1] != j {
		l.curious = append(l.curious, j)
	}
}

func (b *Broker) answerCurious(s *site) {
	if s.describing || s.polling {
		return
	}
	for _, j := range s.curious {
		j.replan = j.replan || !j.consulted
		b.agenda.touch(j)
	}
	clear(s.curious)
	s.curious = s.curious[:0]
}

func later(x, y time.Time) time.Time {
	if y.After(x) {
		return y
	}
	return x
}

// picture draws an option for each candidate.
func (b *Broker) picture(policy model.Policy, job demand) {
	b.options = b.options[:0]
	for i := range b.candidates {
		s, partition := b.candidates[i].site, b.candidates[i].match.Target.Queue.Partition
		var option plan.Option
		if plan.Needs(policy) != plan.Nothing {
			option = b.tally(s, partition)
		}
		if plan.Forecasts(policy) && !s.leases() {
			option.Forecaster, option.Request, option.Now = b.forecaster(s), s.request(job, partition), b.now
		}
		option.Run, option.Distrust = time.Duration(float64(job.Time)/cmp.Or(s.Speed, 1)), s.standing.Distrust(b.now)
		if s.leases() {
			option.Free, option.Run = option.Cores, option.Run+s.desc.Startup
		}
		b.options = append(b.options, option)
	}
}

// tally sums up a partition as it probably is now.
func (b *Broker) tally(s *site, partition string) plan.Option {
	cores := s.partitions[partition].Cores
	o := plan.Option{Cores: cores, Free: cores - s.foreign[partition], Slowdown: 1 + s.slowdown}
	if b.now.Sub(s.othersAt) <= plan.QuietPolls*s.Poll {
		o.Queued = s.queued[partition]
	}
	for _, d := range s.bids {
		switch {
		case d.Target.Queue.Partition != partition, d.Hosted():
		case d.holdsCores():
			o.Free -= d.demand.Cores
		case d.live() && d.competes():
			o.Queued.Add(d.demand.Cores, d.demand.Time)
		}
	}
	return o
}
