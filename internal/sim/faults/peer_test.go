package faults

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/berth/berth/internal/broker"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/site/delegate"
)

// peer is the lender as the borrower sees it. It answers as the daemon does.
type peer struct {
	silence
	lender    *node
	link      *link
	handed    []*model.Bid
	withdrawn map[string]bool // by tag
}

func newPeer(borrower, lender *node) *peer {
	p := &peer{lender: lender, withdrawn: map[string]bool{}}
	lender.disk.watch = func(j *model.Job) {
		if i := slices.IndexFunc(p.handed, func(b *model.Bid) bool { return b.Tag == j.Key }); i >= 0 {
			borrower.link("lender").report(p.handed[i].ID)
		}
	}
	return p
}

func (p *peer) attach(l *link) { p.link, l.Delegate = l, true }

// job returns the lender's job for a tag, or nil.
func (p *peer) job(tag string) *model.Job {
	if id := p.lender.disk.keys[tag]; id != 0 && tag != "" {
		return p.lender.disk.job(id)
	}
	return nil
}

// ask has the lender's leader do something, and commit it.
func (p *peer) ask(do func(*process)) error {
	leader := p.lender.serving()
	if leader == nil {
		return errLinkDown
	}
	if do(leader); !leader.flush() {
		return errNoAnswer
	}
	return nil
}

func (p *peer) up() error { return p.ask(func(*process) {}) }

func (p *peer) Describe(ctx context.Context) (model.Description, error) {
	d, _ := p.lender.links[0].far.Describe(ctx)
	d.Peer, d.Free = &model.Peer{Name: "lender", Price: p.link.Price}, &model.Capacity{Cores: clusterCores, Steps: []model.Step{{Free: clusterCores}}, Movable: true}
	return d, p.up()
}

func (p *peer) Snapshot(ctx context.Context, _ []string) (model.Snapshot, error) {
	d, err := p.Describe(ctx)
	s := model.Snapshot{Load: d.Load, Free: d.Free}
	for _, bid := range p.handed {
		if j := p.job(bid.Tag); j != nil && !j.State.Final() {
			entry := model.Entry{Handle: model.Handle{ID: j.ID.String()}, Tag: bid.Tag, Phase: model.PhaseRunning}
			if j.State == model.JobPending {
				entry.Phase = model.PhaseWaiting
			}
			s.Entries = append(s.Entries, entry)
		}
	}
	return s, err
}

func (p *peer) Submit(_ context.Context, bid *model.Bid, spec *model.Spec) (model.Handle, error) {
	sent := spec.ForPeer()
	if sent.Window = (model.Window{}); bid.Terms != nil {
		sent.Window = bid.Terms.Window
	}
	if p.withdrawn[bid.Tag] {
		return model.Handle{}, model.Faultf(model.FaultImpossible, "it has been withdrawn")
	}
	var id model.JobID
	var refusal error
	p.handed = append(p.handed, bid)
	err := p.ask(func(leader *process) {
		id, refusal = leader.engine.Submit(leader.clock(), broker.Submission{Key: bid.Tag, Spec: sent, Insist: true})
	})
	switch _, odds := errors.AsType[*model.OddsError](refusal); {
	case err != nil:
		return model.Handle{}, err
	case odds:
		return model.Handle{}, model.Faultf(model.FaultBusy, "%v", refusal)
	case refusal != nil:
		return model.Handle{}, model.Faultf(model.FaultImpossible, "%v", refusal)
	}
	p.lender.seen["handover"]++
	return model.Handle{ID: id.String()}, nil
}

func (p *peer) Look(_ context.Context, bid *model.Bid) (model.Report, error) {
	var status delegate.Status
	report, skew := model.Report{Bid: bid.ID}, p.link.node.skew
	if j := p.job(bid.Tag); j != nil {
		if status.ID, status.Reason = j.ID.String(), j.Reason; begun(j) {
			status.StartedAt = cmp.Or(j.StartedAt, j.SubmittedAt).Add(skew)
		}
		if j.State.Final() {
			status.EndedAt, status.Result = j.EndedAt.Add(skew), j.Result
		} else {
			report.Beat = int(p.lender.now / model.HeartbeatInterval)
		}
	}
	report.Records = delegate.Records(bid, status)
	return report, p.up()
}

func begun(j *model.Job) bool { return j.Attempts > 0 || j.State == model.JobLost }

func (p *peer) Withdraw(_ context.Context, bid *model.Bid, _ model.GrantID) (bool, error) {
	err := p.ask(func(leader *process) {
		if j := p.job(bid.Tag); j == nil {
			p.withdrawn[bid.Tag] = true
		} else if j.Attempts == 0 {
			leader.engine.Cancel(leader.clock(), j.ID)
		}
	})
	switch j := p.job(bid.Tag); {
	case err != nil || j == nil:
		return false, err
	case !j.State.Final() && j.Attempts == 0:
		return false, model.Faultf(model.FaultOther, "the job's site has yet to give it back; ask again")
	default:
		return begun(j), nil
	}
}

func (p *peer) Cancel(_ context.Context, h model.Handle) error {
	id, _ := model.ParseJobID(h.ID)
	return p.ask(func(leader *process) { leader.engine.Cancel(leader.clock(), id) })
}

func (p *peer) Dismiss(ctx context.Context, bid *model.Bid) error {
	if j := p.job(bid.Tag); j != nil && bid.Handle.ID == "" {
		return p.Cancel(ctx, model.Handle{ID: j.ID.String()})
	}
	return p.up()
}

func (p *peer) Stage(context.Context, *model.Bid, *model.Spec) (model.Place, error) {
	return model.Place{Folder: "-"}, nil
}

func (p *peer) Collect(context.Context, *model.Bid, *model.Spec, model.Harvest) (model.Delivery, error) {
	return model.Delivery{}, p.up()
}

func (p *peer) Tidy(context.Context, *model.Bid) error { return p.up() }
func (*peer) Commit(context.Context, *model.Bid) error { return nil }
