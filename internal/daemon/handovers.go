package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/intake"
	"github.com/berth/berth/internal/ledger"
	"github.com/berth/berth/internal/model"
)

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
