package daemon

import (
	"context"
	"errors"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/broker"
	"github.com/berth/berth/internal/model"
)

// Retry starts a job again that has ended without success.
func (d *Daemon) Retry(ctx context.Context, owner string, id model.JobID) (client.Job, error) {
	if _, err := d.reload(ctx); err != nil {
		return client.Job{}, err
	}
	err := d.do(ctx, func(t *term, now time.Time) error {
		// The store must not be behind the engine, which may just have let go of a job.
		if d.flush(); d.term != t {
			return d.failure
		}
		records, err := d.store.Job(t.ctx, owner, id)
		if err != nil {
			return err
		}
		j := records.Jobs[0]
		outcomes, err := t.outcomes(owner, j.Spec.After, j.Attempts > 0)
		if err != nil {
			return err
		}
		return t.Retry(now, j, outcomes)
	})
	if err != nil {
		return client.Job{}, err
	}
	return d.Job(ctx, owner, id)
}

// outcomes returns how those of an owner's jobs ended that have. With passed, they are known to have
// succeeded, even if they have been pruned since.
func (t *term) outcomes(owner string, ids []model.JobID, passed bool) (broker.Outcomes, error) {
	outcomes := broker.Outcomes{}
	for _, id := range ids {
		switch state, err := t.daemon.store.State(t.ctx, owner, 0, id); {
		case passed:
			outcomes[id] = model.JobSucceeded
		case errors.Is(err, model.ErrNotFound):
			return nil, model.Invalidf("--after %s: there is no such job; berth list shows the jobs", id)
		case err != nil:
			return nil, err
		case state.Final():
			outcomes[id] = state
		}
	}
	return outcomes, nil
}
