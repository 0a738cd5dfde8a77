package sim

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/berth/berth/internal/broker"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/sim/report"
	"github.com/berth/berth/internal/site/delegate"
)

// peerLatency is how long a call on a peer takes.
const peerLatency = 100 * time.Millisecond

// RunPeers is [Run] with a broker of its own in front of each site. Each gets its site's brokered jobs, and has
// the others as peers, which lend it their sites and hand nothing on.
func RunPeers(ctx context.Context, setup Setup, progress Progress) ([]report.Outcome, error) {
	members := make([]*member, len(setup.Sites))
	for i := range members {
		own := setup
		own.Sites, own.Workloads, own.Seed = setup.Sites[i:i+1], slices.Clone(setup.Workloads), setup.Seed+uint64(i)
		m := &member{index: int32(i), guests: map[model.JobID]*guest{}}
		m.world = newWorld(own, m)
		for k := range own.Workloads {
			if load := &own.Workloads[k]; load.Home != i {
				m.cursors[k] = len(load.Jobs)
			}
			own.Workloads[k].Home = 0
		}
		m.findArrival()
		members[i] = m
	}
	for _, m := range members {
		for _, other := range members {
			if other != m {
				m.peers = append(m.peers, &peer{from: m, to: other, handed: map[model.BidID]*guest{}})
			}
		}
		m.startBroker()
	}

	due := func(m *member) time.Duration { return min(m.next(), m.wake, m.arrivesAt) }
	for n := 0; slices.MinFunc(members, func(x, y *member) int { return cmp.Compare(due(x), due(y)) }).step(); n++ {
		if n%(1<<16) != 0 {
			continue
		}
		started := 0
		for _, m := range members {
			if started += m.started; ctx.Err() != nil || m.now > 2*longest {
				return nil, cmp.Or(ctx.Err(), errEndless)
			}
		}
		progress(started, setup.jobs())
	}
	var all []report.Outcome
	for _, m := range members {
		all = append(all, m.ownOutcomes()...)
	}
	slices.SortStableFunc(all, func(x, y report.Outcome) int { return cmp.Compare(x.Submit, y.Submit) })
	return all, nil
}

// member is one broker with its site.
type member struct {
	*world
	index  int32
	guests map[model.JobID]*guest // the jobs that it has been handed
}

// guest is a job that was handed over.
type guest struct {
	*peer
	bid         *model.Bid
	id          model.JobID
	home, there int // its outcomes
	status      delegate.Status
}

// Commit implements [engine.Store]. It tells the peers of their jobs.
func (m *member) Commit(_ context.Context, changed *model.Records, _ model.LastIDs) error {
	for _, j := range changed.Jobs {
		g := m.guests[j.ID]
		if g == nil {
			continue
		}
		if g.status.StartedAt, g.status.Result = j.StartedAt, j.Result; j.State.Final() {
			g.status.EndedAt = j.EndedAt
		}
		news := g.report()
		g.from.now = m.now
		g.from.after(peerLatency, func() { g.from.tell(broker.Reported{Report: news}) })
	}
	return nil
}

func (g *guest) report() model.Report {
	return model.Report{Bid: g.bid.ID, Records: delegate.Records(g.bid, g.status), Beat: int(g.to.now / model.HeartbeatInterval)}
}

// ownOutcomes returns those of the jobs that were submitted here, wherever they ran.
func (m *member) ownOutcomes() (own []report.Outcome) {
	ran := map[int]report.Outcome{}
	for _, p := range m.peers {
		for _, g := range p.handed {
			if o := p.to.outcomes[g.there]; o.Started() {
				o.Site = p.to.index
				ran[g.home] = o
			}
		}
	}
	for i, o := range m.outcomes {
		if there, handed := ran[i]; handed {
			o.Site, o.Start, o.End = there.Site, there.Start, there.End
		} else if o.Started() {
			o.Site = m.index
		}
		if o.Home == 0 {
			o.Home = m.index
			own = append(own, o)
		}
	}
	return own
}

// peer is one member as another sees it. It is a driver and a courier.
type peer struct {
	from, to *member
	handed   map[model.BidID]*guest
}

func (p *peer) name() string { return p.to.Sites[0].Name }

func (p *peer) Describe(ctx context.Context) (model.Description, error) {
	p.to.now = p.from.now
	d, err := p.to.sites[0].Describe(ctx)
	d.Peer = &model.Peer{Name: p.name(), Slowdown: p.to.engine.Sites()[0].Slowdown}
	return d, err
}

func (p *peer) Snapshot(ctx context.Context, _ []string) (s model.Snapshot, err error) {
	for _, g := range p.to.guests {
		if g.peer == p && g.status.EndedAt.IsZero() {
			phase := model.PhaseRunning
			if g.status.StartedAt.IsZero() {
				phase = model.PhaseWaiting
			}
			s.Entries = append(s.Entries, model.Entry{Handle: model.Handle{ID: g.status.ID}, Tag: g.bid.Tag, Phase: phase})
		}
	}
	slices.SortFunc(s.Entries, func(x, y model.Entry) int { return cmp.Compare(x.Tag, y.Tag) })
	d, err := p.Describe(ctx)
	s.Load = d.Load
	return s, err
}

func (p *peer) Submit(_ context.Context, bid *model.Bid, spec *model.Spec) (model.Handle, error) {
	to, sent := p.to, spec.ForPeer()
	g := &guest{peer: p, bid: bid, home: int(p.from.submitted[bid.Job-1]), there: len(to.outcomes), id: model.JobID(len(to.submitted) + 1)}
	o := p.from.outcomes[g.home]
	o.Home, sent.Sites = -1, []string{p.name()}
	to.now, to.outcomes, g.status.ID = p.from.now, append(to.outcomes, o), g.id.String()
	p.handed[bid.ID], to.guests[g.id] = g, g
	to.submit(g.there, sent)
	return model.Handle{ID: g.status.ID}, nil
}

func (p *peer) Look(_ context.Context, bid *model.Bid) (model.Report, error) {
	if g := p.handed[bid.ID]; g != nil {
		p.to.now = p.from.now
		return g.report(), nil
	}
	return model.Report{}, nil
}

// Withdraw reports a claim, since nothing here cancels a job.
func (p *peer) Withdraw(_ context.Context, bid *model.Bid, _ model.GrantID) (bool, error) {
	return p.handed[bid.ID] != nil, nil
}

func (p *peer) Tidy(_ context.Context, bid *model.Bid) error {
	if g := p.handed[bid.ID]; g != nil {
		delete(p.to.guests, g.id)
	}
	return nil
}

func (*peer) Stage(context.Context, *model.Bid, *model.Spec) (model.Place, error) {
	return model.Place{Folder: "-"}, nil
}

func (*peer) Collect(context.Context, *model.Bid, *model.Spec, model.Harvest) (model.Delivery, error) {
	return model.Delivery{}, nil
}

func (*peer) Grant(context.Context, *model.Bid, model.GrantID, *model.Spec) error { return nil }
func (*peer) Cancel(context.Context, model.Handle) error                          { return nil }
func (*peer) Dismiss(context.Context, *model.Bid) error                           { return nil }
func (*peer) Follow(*model.Bid)                                                   {}
func (*peer) Unfollow(*model.Bid)                                                 {}
