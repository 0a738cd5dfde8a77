package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/broker"
	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/courier"
	"github.com/berth/berth/internal/intake"
	"github.com/berth/berth/internal/ledger"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/site"
	"github.com/berth/berth/internal/site/delegate"
	"github.com/berth/berth/internal/site/peer"
	"github.com/berth/berth/internal/site/tesservice"
)

// This file is both ends of a peering: the sites that are other brokers, and the jobs that those hand over.

// offerPatience is how long an offer waits for the sites' loads.
const offerPatience = 3 * time.Second

func (d *Daemon) openDelegate(t *term, s config.Site, shared courier.Shared) site.Site {
	s.TokenFile = d.home.Resolve(s.TokenFile)
	if s.Kind == config.KindTES {
		return delegate.Open(t.ctx, s, tesservice.New(s, shared), shared)
	}
	return delegate.Open(t.ctx, s, peer.New(s, d.name, shared), shared)
}

// PeerOffer sums up the sites that are open to a peer. Those that are peers themselves are left out, or capacity
// would be counted twice.
func (d *Daemon) PeerOffer(ctx context.Context, owner string) (offer client.PeerOffer, err error) {
	_, _ = d.reload(ctx) // its caller is on the network
	surveys, err := d.surveys(ctx, owner, "", broker.Survey{}, func(s *model.Site) bool { return !s.Delegate })
	if err := cmp.Or(err, d.survey(ctx, offerPatience, surveys...)); err != nil {
		return offer, err
	}
	err = d.do(ctx, func(t *term, _ time.Time) error {
		offer = sumUp(t.SitesFor(owner, ""))
		if q := t.Quota(owner, false); q.Cores > 0 {
			offer.Lent.FreeCores = max(min(offer.Lent.FreeCores, q.Cores-q.CoresInUse), 0)
		}
		return nil
	})
	jobs, failed := d.store.Handed(ctx, owner)
	offer.Name, offer.Jobs = d.name, []client.Handover{}
	for _, j := range jobs {
		offer.Jobs = append(offer.Jobs, handoverView(j))
	}
	return offer, cmp.Or(err, failed)
}

func sumUp(sites []broker.SiteStatus) (offer client.PeerOffer) {
	lent := client.Partition{Name: "all", Default: true, Shapes: []client.Shape{}}
	var price model.Price
	var longest, slowdown float64
	for _, s := range sites {
		if s.Denied != "" || s.Delegate || s.Description == nil {
			continue
		}
		view := siteView(s, config.Site{})
		offer.Slurm, offer.Capabilities = offer.Slurm || s.Description.Slurm, append(offer.Capabilities, view.Capabilities...)
		for _, p := range view.Partitions {
			listed := slices.ContainsFunc(s.Queues, func(q model.Queue) bool { return q.Partition == p.Name || q.Partition == "" && p.Default })
			if !listed && (len(s.Queues) > 0 || p.Name != s.Description.DefaultPartition()) {
				continue
			}
			if s.State == model.SiteUp {
				lent.FreeCores += p.FreeCores
			}
			lent.Cores, lent.Shapes, slowdown = lent.Cores+p.Cores, append(lent.Shapes, p.Shapes...), slowdown+s.Slowdown*float64(p.Cores)
			longest = max(longest, *cmp.Or(p.MaxTimeS, new(model.MaxDuration.Seconds())))
		}
		for _, p := range append(slices.Collect(maps.Values(s.Prices)), s.Price) {
			price = model.Price{CoreHour: max(price.CoreHour, p.CoreHour), GPUHour: max(price.GPUHour, p.GPUHour)}
		}
	}
	if longest < model.MaxDuration.Seconds() {
		lent.MaxTimeS = stated(longest)
	}
	offer.Lent, offer.Price, offer.Slowdown = lent, priceView(price), max(slowdown/float64(max(lent.Cores, 1)), 1)
	offer.Capabilities = list(model.Capabilities(offer.Capabilities...))
	return offer
}

// TakeHandover takes a job from a peer, once.
func (d *Daemon) TakeHandover(ctx context.Context, owner string, in client.Handing) (client.Handover, error) {
	if view, err := d.Handover(ctx, owner, in.Tag, ""); !errors.Is(err, model.ErrNotFound) {
		return view, err
	}
	settings, _ := d.reload(ctx) // its caller is on the network
	r := &request{owner: owner, in: client.JobSpec{Key: model.HandoverKey + in.Tag, Upload: in.Upload}}
	err := d.lodge(owner, &r.in)
	if err == nil {
		r.Job, err = intake.Handed(in.Spec, r.in.SubmitDir, settings.Strategy)
	}
	switch {
	case err != nil:
	case slices.Contains(r.Job.Origin.Route, d.name):
		err = model.Invalidf("%s has been at this broker already", r.Job.Origin.Global)
	case r.Job.Window.Timed():
		err = d.listFor(ctx, owner, r.Job)
	}
	if err == nil {
		err = d.confine(owner, r.in, r.Job, settings)
	}
	if err == nil {
		_, err = d.place(ctx, r)
	}
	if err != nil {
		return client.Handover{}, err
	}
	return d.Handover(ctx, owner, in.Tag, "")
}

func (d *Daemon) handed(ctx context.Context, owner, tag string) (model.Records, error) {
	id, _, err := d.store.JobByKey(ctx, owner, model.HandoverKey+tag)
	if err != nil || id == 0 {
		return model.Records{}, cmp.Or(err, fmt.Errorf("the job with the tag %.100s: %w", tag, model.ErrNotFound))
	}
	return d.store.Job(ctx, owner, id)
}

// awaitHanded calls look with a peer's job after each change, until it has seen enough or time is up.
func (d *Daemon) awaitHanded(ctx context.Context, owner, tag string, patience time.Duration, look func(model.Records) (enough bool)) (model.Records, error) {
	records, err := d.handed(ctx, owner, tag)
	if err != nil || look(records) {
		return records, err
	}
	wait, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	id := records.Jobs[0].ID
	err = d.follow(wait, subject{jobs: []model.JobID{id}}, func() (_ bool, err error) {
		records, err = d.store.Job(ctx, owner, id)
		return err != nil || look(records), err
	})
	if errors.Is(err, context.DeadlineExceeded) {
		err = ctx.Err()
	}
	return records, err
}

// billedState is a job's state, in which it has not ended until all that it held is in the ledger.
func billedState(r model.Records) model.JobState {
	j := r.Jobs[0]
	switch {
	case !j.State.Final() || !slices.ContainsFunc(r.Bids, func(b *model.Bid) bool { return len(b.Lives) > 0 && !b.Charged }):
		return j.State
	case j.Attempts > 0:
		return model.JobRunning
	}
	return model.JobPending
}

// Handover returns what has become of a peer's job. It waits a little for it to leave the state unless.
func (d *Daemon) Handover(ctx context.Context, owner, tag string, unless client.JobState) (client.Handover, error) {
	records, err := d.awaitHanded(ctx, owner, tag, model.HeartbeatInterval, func(r model.Records) bool { return client.JobState(billedState(r)) != unless })
	if err != nil {
		return client.Handover{}, err
	}
	j := records.Jobs[0]
	view := handoverView(j)
	if view.State = client.JobState(billedState(records)); !view.State.Final() {
		return view, nil
	}
	var bill model.Bill
	err = d.store.Charges(ctx, ledger.Filter{Owner: owner, Slot: j.Slot, Since: j.SubmittedAt.Add(-time.Hour)}, func(c model.Charge) {
		bill = model.Bill{Used: bill.Used.Plus(c.Used), Idle: bill.Idle.Plus(c.Idle), Cost: bill.Cost.Plus(c.Cost)}
	})
	view.UsedCoreMS, view.UsedGPUMS, view.IdleCoreMS, view.IdleGPUMS, view.Cost = bill.Used.CoreMS, bill.Used.GPUMS, bill.Idle.CoreMS, bill.Idle.GPUMS, bill.Cost.String()
	return view, err
}

func handoverView(j *model.Job) client.Handover {
	view := client.Handover{
		Tag: strings.TrimPrefix(j.Key, model.HandoverKey), ID: j.ID.String(), State: client.JobState(j.State), Reason: j.Reason, Site: j.Site,
		Now: wallTime(), StartedAt: j.StartedAt, EndedAt: j.EndedAt, Cost: "0", Notices: list(j.Delivery.Notices), ResultsIncomplete: j.Delivery.Incomplete,
	}
	if j.State == model.JobLost || j.Attempts > 0 { // one that is lost may have started
		view.StartedAt = cmp.Or(j.StartedAt, j.SubmittedAt)
	}
	if j.Result != nil {
		view.Cause, view.ExitCode = string(j.Result.Cause), j.Result.ExitCode
	}
	return view
}

// withdrawPatience is how long a withdrawal waits for the job's own grant to be taken back.
const withdrawPatience = 20 * time.Second

// Withdraw sees to it that a peer's job never starts, unless it has.
func (d *Daemon) Withdraw(ctx context.Context, owner, tag string) (w client.Withdrawal, err error) {
	key := model.HandoverKey + tag
	err = d.do(ctx, func(t *term, now time.Time) error {
		if d.flush(); d.term != t { // the job may have come in this very batch
			return d.failure
		}
		switch records, err := d.handed(t.ctx, owner, tag); {
		case errors.Is(err, model.ErrNotFound):
			if _, w.Claimed, err = d.store.Handover(t.ctx, owner, key); err != nil {
				return err
			}
			return d.store.Withdraw(t.ctx, owner, key)
		case err != nil:
			return err
		case records.Jobs[0].Attempts == 0:
			t.Cancel(now, records.Jobs[0].ID)
		}
		w.Known = true
		return nil
	})
	if err != nil || !w.Known {
		return w, err
	}
	settled := func(r model.Records) bool { return r.Jobs[0].State.Final() || r.Jobs[0].Attempts > 0 }
	records, err := d.awaitHanded(ctx, owner, tag, withdrawPatience, settled)
	if err != nil || !settled(records) {
		return w, cmp.Or(err, errors.New("the job's site has yet to give it back; ask again"))
	}
	w.Claimed = !handoverView(records.Jobs[0]).StartedAt.IsZero()
	return w, nil
}

// DropHandedFiles removes what is held for a peer's job that has ended.
func (d *Daemon) DropHandedFiles(ctx context.Context, owner, tag string) (client.Handover, error) {
	records, err := d.handed(ctx, owner, tag)
	if err != nil {
		return client.Handover{}, err
	}
	j := records.Jobs[0]
	if !j.State.Final() {
		return client.Handover{}, model.Invalidf("%s is %s; cancel it first", j.ID, j.State)
	}
	return handoverView(j), errors.Join(os.RemoveAll(j.Spec.SubmitDir), os.RemoveAll(j.Spec.ResultDir))
}
