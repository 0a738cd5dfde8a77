package daemon

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/broker"
	"github.com/berth/berth/internal/intake"
	"github.com/berth/berth/internal/logs"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/store"
)

// admitPatience is how long a job that no known queue fits waits for the other sites to answer. After
// that it is taken, and fails later if none fits.
const admitPatience = 20 * time.Second

// Submit takes a job in, durably.
func (d *Daemon) Submit(ctx context.Context, owner string, in client.JobSpec) (client.Submission, error) {
	settings, err := d.reload(ctx)
	if err != nil {
		return client.Submission{}, err
	}
	spec, notices, err := intake.Read(in, settings)
	if err != nil {
		return client.Submission{}, err
	}
	sub := broker.Submission{Owner: owner, Key: in.Key, Spec: spec}
	for deadline := time.Now().Add(admitPatience); ; sub.Insist = time.Now().After(deadline) {
		var id model.JobID
		asking := 0
		err := d.do(ctx, func(t *term, now time.Time) (err error) {
			if id, err = t.submit(now, sub); errors.Is(err, broker.ErrUndecided) {
				asking = t.asking()
			}
			return err
		})
		if !errors.Is(err, broker.ErrUndecided) {
			return client.Submission{ID: id.String(), Notices: notices}, err
		}
		if err := d.until(ctx, min(time.Until(deadline), time.Second), func(t *term) bool { return t.asking() < asking }); err != nil {
			return client.Submission{}, err
		}
	}
}

// submit returns the job that already has the submission's key, or else a new one.
func (t *term) submit(now time.Time, sub broker.Submission) (id model.JobID, err error) {
	key := [2]string{sub.Owner, sub.Key}
	if sub.Key != "" {
		if id = t.keys[key]; id == 0 {
			id, err = t.daemon.store.JobByKey(t.ctx, sub.Owner, sub.Key)
		}
		if id != 0 || err != nil {
			return id, err
		}
	}
	if id, err = t.Submit(now, sub); err == nil {
		t.keys[key] = id
	}
	return id, err
}

// asking counts the sites that are being contacted.
func (t *term) asking() int {
	return len(slices.DeleteFunc(t.Sites(), func(s broker.SiteStatus) bool { return !s.Asking }))
}

// Cancel asks for a job to be ended.
func (d *Daemon) Cancel(ctx context.Context, owner string, id model.JobID) (client.Job, error) {
	if _, err := d.store.Job(ctx, owner, id); err != nil {
		return client.Job{}, err
	}
	err := d.do(ctx, func(t *term, now time.Time) error {
		t.Cancel(now, id)
		return nil
	})
	if err != nil {
		return client.Job{}, err
	}
	return d.Job(ctx, owner, id)
}

// Job returns a job.
func (d *Daemon) Job(ctx context.Context, owner string, id model.JobID) (client.Job, error) {
	// The status is read first, so that the records are no older than it.
	status := d.statuses(ctx, id)[0]
	records, err := d.store.Job(ctx, owner, id)
	if err != nil {
		return client.Job{}, err
	}
	return d.jobView(records, records.Jobs[0], status), nil
}

// statuses returns what only the engine knows of the jobs. While the store is failing, that is all
// there is to say.
func (d *Daemon) statuses(ctx context.Context, ids ...model.JobID) []status {
	statuses := make([]status, len(ids))
	err := d.do(ctx, func(t *term, _ time.Time) error {
		for i, id := range ids {
			statuses[i] = t.status(id)
		}
		return nil
	})
	if err != nil {
		return slices.Repeat([]status{{holdup: err.Error()}}, len(ids))
	}
	return statuses
}

// Jobs returns a page of jobs, newest first.
func (d *Daemon) Jobs(ctx context.Context, filter store.Filter) (client.JobList, error) {
	list := client.JobList{Jobs: []client.Job{}}
	limit := filter.Limit
	filter.Limit++ // one more tells whether there is another page
	records, err := d.store.Jobs(ctx, filter)
	if err != nil {
		return list, err
	}
	jobs := slices.Clone(records.Jobs)
	if slices.Reverse(jobs); len(jobs) > limit {
		jobs, list.Next = jobs[:limit], new(jobs[limit-1].ID.String())
	}
	ids := make([]model.JobID, len(jobs))
	for i, j := range jobs {
		ids[i] = j.ID
	}
	for i, status := range d.statuses(ctx, ids...) {
		list.Jobs = append(list.Jobs, d.jobView(records, jobs[i], status))
	}
	return list, nil
}

// Slot returns a slot.
func (d *Daemon) Slot(ctx context.Context, owner string, id model.SlotID) (client.Slot, error) {
	records, err := d.store.Slot(ctx, owner, id)
	if err != nil {
		return client.Slot{}, err
	}
	return slotView(records.Slots[0], d.jobView(records, records.Jobs[0], status{})), nil
}

// Explain returns a job with its history.
func (d *Daemon) Explain(ctx context.Context, owner string, id model.JobID) (client.Explanation, error) {
	job, err := d.Job(ctx, owner, id)
	if err != nil {
		return client.Explanation{}, err
	}
	events, err := d.store.Events(ctx, id)
	return explanation(job, events), err
}

// Watch calls changed with a job now, and again whenever it may have changed, until it has ended.
func (d *Daemon) Watch(ctx context.Context, owner string, id model.JobID, changed func(client.Job) error) error {
	return d.follow(ctx, id, false, func() (bool, error) {
		job, err := d.Job(ctx, owner, id)
		if err != nil {
			return false, err
		}
		return job.State.Final(), changed(job)
	})
}

// Logs copies a job's output to w from offset on, and with follow, until the job has ended.
func (d *Daemon) Logs(ctx context.Context, owner string, id model.JobID, w io.Writer, stream logs.Stream, offset int64, follow bool) error {
	return d.follow(ctx, id, true, func() (bool, error) {
		// A job ends only after the last of its output has been copied here.
		records, err := d.store.Job(ctx, owner, id)
		if err != nil {
			return false, err
		}
		var attempts []model.BidID
		for _, g := range records.Grants {
			if !g.State.Open() && g.State != model.GrantWithdrawn {
				attempts = append(attempts, g.Bid)
			}
		}
		n, err := d.logs.Copy(w, id, attempts, stream, offset)
		offset += n
		return !follow || records.Jobs[0].State.Final(), err
	})
}

// follow calls look now, and after each change to the job or with output to what it has printed,
// until look is done.
func (d *Daemon) follow(ctx context.Context, id model.JobID, output bool, look func() (done bool, err error)) error {
	changed, cancel := d.watchers.subscribe(id, output)
	defer cancel()
	for {
		if done, err := look(); done || err != nil {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		case <-d.stopping:
			return ErrStopping
		}
	}
}
