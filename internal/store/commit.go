package store

import (
	"context"
	"database/sql"
	"errors"
	"slices"

	"github.com/berth/berth/internal/broker"
	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/plan"
)

// ErrDeposed is returned by Commit once another broker has taken the lead.
var ErrDeposed = errors.New("another broker has taken over this database")

const (
	advance   = `UPDATE broker SET commits = $1, last_job = $2, last_slot = $3, last_bid = $4, last_grant = $5, restored = FALSE WHERE epoch = $6`
	updateJob = `UPDATE jobs SET state = $1, settled = $2, slot = $3, site = $4, submitted_at = $5, record = $6 WHERE id = $7`
	insertJob = `INSERT INTO jobs (id, owner, idempotency_key, slot, holder, parent, state, settled, name, pool, site, submitted_at, record)
		VALUES ($1, $2, NULLIF($3, ''), $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)`
	putSpec   = `INSERT INTO specs (job, record) VALUES ($1, $2)`
	putSlot   = `INSERT INTO slots (id, owner, booked, timed, state, record) VALUES ($1, $2, $3, $4, $5, $6)` + orUpdate + `, state = excluded.state`
	putBid    = `INSERT INTO bids (id, owner, job, record) VALUES ($1, $2, $3, $4)` + orUpdate
	putGrant  = `INSERT INTO grants (id, owner, job, record) VALUES ($1, $2, $3, $4)` + orUpdate
	putEvent  = `INSERT INTO events (owner, job, record) VALUES ($1, NULLIF(CAST($2 AS BIGINT), 0), $3)`
	putBatch  = `INSERT INTO batches (job, first_task, last_task, record) VALUES ($1, $2, $3, $4)`
	putSite   = `INSERT INTO sites (name, epoch, record) VALUES ($1, $2, $3) ON CONFLICT (name) DO UPDATE SET epoch = excluded.epoch, record = excluded.record`
	putTrials = `INSERT INTO trials (site, property, record) VALUES ($1, $2, $3) ON CONFLICT (site, property) DO UPDATE SET record = excluded.record`
	orUpdate  = ` ON CONFLICT (id) DO UPDATE SET record = excluded.record`
)

var writes = []string{advance, updateJob, insertJob, putSpec, putSlot, putBid, putGrant, putEvent, putBatch, putCharge, putLetter, putAct, putSite, putForecaster, dropForecasters}

// Lead makes this store the only one that may commit, remembers the sites' settings, and returns
// what a broker needs to carry on.
func (s *Store) Lead(ctx context.Context, settings config.Config) (broker.State, error) {
	var state broker.State
	last := &state.Last
	var epoch int64
	err := s.writeAs(ctx, "load", func(w *writer) error {
		tx := w.tx
		err := tx.QueryRowContext(ctx, `UPDATE broker SET epoch = epoch + 1 WHERE holder = $1
			RETURNING epoch, commits, restored, last_job, last_slot, last_bid, last_grant, (SELECT COALESCE(MAX(id), 0) FROM jobs)`, s.holder).
			Scan(&epoch, &s.commits, &state.Restored, &last.Job, &last.Slot, &last.Bid, &last.Grant, &s.newestJob)
		if errors.Is(err, sql.ErrNoRows) {
			return ErrDeposed
		} else if err != nil {
			return err
		}
		// A database never goes back by itself, so one that is behind its mark was put back from a backup.
		// Ids carry on from the mark: the lost ones still name logs here and folders at the sites.
		if commits, marked := s.mark(); commits > s.commits {
			s.commits, state.Last, state.Restored = commits, marked, true
			w.queue(`UPDATE broker SET commits = $1, last_job = $2, last_slot = $3, last_bid = $4, last_grant = $5, restored = TRUE`,
				commits, last.Job, last.Slot, last.Bid, last.Grant)
		}
		for _, site := range settings.Sites {
			w.queue(putSite, site.Name, epoch, encode(w, site))
		}
		if w.flush() != nil {
			return w.err
		}
		timed, err := records[model.Slot](ctx, tx, `SELECT record FROM slots WHERE timed ORDER BY id DESC LIMIT $1`, plan.MaxOutcomes)
		if err != nil {
			return err
		}
		for _, slot := range slices.Backward(timed) {
			state.Promises = append(state.Promises, slot.Promise)
		}
		if err := loadSpending(ctx, tx, settings, &state); err != nil {
			return err
		}
		if state.Records, err = load(ctx, tx, `SELECT id FROM jobs WHERE NOT settled`); err != nil {
			return err
		}
		if trials, err := values[model.Trials](ctx, tx, `SELECT record FROM trials`); err != nil || len(trials) > 0 {
			state.Trials = trials
			return err
		}
		return nil
	})
	if err != nil {
		return state, err
	}
	s.epoch = epoch
	return state, nil
}

// Commit implements [engine.Store].
func (s *Store) Commit(ctx context.Context, changed *model.Records, last model.LastIDs) error {
	err := s.write(ctx, func(w *writer) error {
		w.queueOr(deposed, advance, s.commits+1, last.Job, last.Slot, last.Bid, last.Grant, s.epoch)
		w.jobs(changed.Jobs)
		for _, r := range changed.Slots {
			w.queue(putSlot, r.ID, r.Owner, r.Booked, r.Promise != nil, r.State, encode(w, r))
		}
		for _, r := range changed.Bids {
			w.queue(putBid, r.ID, r.Owner, r.Job, encode(w, r))
		}
		for _, r := range changed.Grants {
			w.queue(putGrant, r.ID, r.Owner, r.Job, encode(w, r))
		}
		for _, batch := range changed.Batches {
			byTask := func(x, y model.TaskResult) int { return x.Task - y.Task }
			w.queue(putBatch, batch.Job, slices.MinFunc(batch.Results, byTask).Task, slices.MaxFunc(batch.Results, byTask).Task, encode(w, batch))
		}
		for _, e := range changed.Events {
			w.queue(putEvent, e.Owner, e.Job, encode(w, e))
		}
		for _, c := range changed.Charges {
			w.charge(c)
		}
		w.letters(changed.Letters)
		for _, t := range changed.Trials {
			w.queue(putTrials, t.Site, t.Property, encode(w, t))
		}
		return w.err
	})
	if err != nil {
		return err
	}
	s.commits++
	for _, j := range changed.Jobs {
		s.newestJob = max(s.newestJob, j.ID)
	}
	s.raiseMark(last)
	return nil
}

// jobs updates those that the store has, and inserts the others with their specs.
func (w *writer) jobs(jobs []*model.Job) {
	var fresh []*model.Job
	for _, j := range jobs {
		insert := func() error { fresh = append(fresh, j); return nil }
		if j.ID > w.store.newestJob {
			fresh = append(fresh, j)
		} else {
			w.queueOr(insert, updateJob, j.State, j.Settled, j.Slot, j.Site, j.SubmittedAt.UnixMilli(), encode(w, j), j.ID)
		}
	}
	if len(fresh) < len(jobs) && w.flush() != nil {
		return
	}
	for _, j := range fresh {
		w.queue(insertJob, j.ID, j.Owner, j.Key, j.Slot, j.Spec.Hold, j.Spec.Parent, j.State, j.Settled, j.Spec.Name, j.Spec.Pool, j.Site, j.SubmittedAt.UnixMilli(), encode(w, j))
		w.queue(putSpec, j.ID, encode(w, j.Spec))
	}
}
