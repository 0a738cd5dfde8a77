package daemon

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/store"
)

// Cancel asks for a job to be ended, and with one that repeats, its later occurrences.
func (d *Daemon) Cancel(ctx context.Context, owner string, id model.JobID) (client.Job, error) {
	records, err := d.store.Job(ctx, owner, id)
	if err != nil {
		return client.Job{}, err
	}
	err = d.do(ctx, func(t *term, now time.Time) error {
		if s := records.Slots[0]; s.Series != 0 && madeFor(s) == id {
			t.EndSeries(now, s.Series, s.ID)
		}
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
	j, s := records.Jobs[0], records.Slots[0]
	view := d.jobView(records, j, status)
	if madeFor(s) == id && s.Promise != nil || j.Spec.Budget != nil {
		if view.News, err = d.news(ctx, s.ID, id, view.Bids); err != nil {
			return view, err
		}
	}
	return view, d.addPilots(ctx, &view, j, s)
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

// Explain returns a job with its history.
func (d *Daemon) Explain(ctx context.Context, owner string, id model.JobID) (client.Explanation, error) {
	job, err := d.Job(ctx, owner, id)
	if err != nil {
		return client.Explanation{}, err
	}
	events, err := d.store.Events(ctx, id)
	if err == nil && job.Array != nil {
		events, err = d.withPilots(ctx, job, id, events)
	}
	return explanation(job, events), err
}

// Watch calls changed with a job now, and again whenever it may have changed, until it has ended.
func (d *Daemon) Watch(ctx context.Context, owner string, id model.JobID, changed func(client.Job) error) error {
	records, err := d.store.Job(ctx, owner, id)
	if err != nil {
		return err
	}
	j := records.Jobs[0]
	of := subject{jobs: []model.JobID{id}, slot: j.Slot, pilots: records.Slots[0].Elastic, paced: j.Tally != nil}
	return d.follow(ctx, of, func() (bool, error) {
		job, err := d.Job(ctx, owner, id)
		if err != nil {
			return false, err
		}
		return job.State.Final(), changed(job)
	})
}

// Counts counts an owner's jobs.
func (d *Daemon) Counts(ctx context.Context, owner string) (client.Counts, error) {
	found, err := d.store.CountJobs(ctx, owner)
	counts := client.Counts{Jobs: map[client.JobState]int{}}
	for state, n := range found {
		counts.Jobs[client.JobState(state)] = n
	}
	return counts, err
}

// OwnerOf returns whose the job, the slot or the agreement with an id is, or "" if there is none.
func (d *Daemon) OwnerOf(ctx context.Context, id string) (string, error) {
	id, _, _ = strings.Cut(id, ".") // of a contract
	job, _ := model.ParseJobID(id)
	slot, _ := model.ParseSlotID(id)
	agreement, _ := model.ParseAgreementID(id)
	return d.store.OwnerOf(ctx, job, cmp.Or(slot, model.SlotID(agreement)))
}
