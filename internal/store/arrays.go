package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"

	"github.com/berth/berth/internal/model"
)

// latest selects the records of the latest so many holders of a slot, and children of an array.
const latest = ` WHERE job IN (
	SELECT id FROM (SELECT id FROM jobs WHERE holder AND slot = $1 ORDER BY id DESC LIMIT $3) AS holders UNION ALL
	SELECT id FROM (SELECT id FROM jobs WHERE parent != 0 AND parent = $2 ORDER BY id DESC LIMIT $3) AS children) ORDER BY id`

// Pilots returns the bids and grants of the latest so many holders of a pool, and children of an array.
// Either may be 0.
func (s *Store) Pilots(ctx context.Context, pool model.SlotID, array model.JobID, limit int) (r model.Records, err error) {
	err = s.reader.view(ctx, func(tx *sql.Tx) error {
		var errs [2]error
		r.Bids, errs[0] = records[model.Bid](ctx, tx, `SELECT record FROM bids`+latest, pool, array, limit)
		r.Grants, errs[1] = records[model.Grant](ctx, tx, `SELECT record FROM grants`+latest, pool, array, limit)
		return cmp.Or(errs[:]...)
	})
	return r, err
}

// PilotEvents returns the histories of those jobs, oldest first.
func (s *Store) PilotEvents(ctx context.Context, pool model.SlotID, array model.JobID, limit int) ([]*model.Event, error) {
	return records[model.Event](ctx, s.reader, `SELECT record FROM events`+latest, pool, array, limit)
}

// Children returns those of an array's children that are not settled, as Job returns a job.
func (s *Store) Children(ctx context.Context, array model.JobID) (model.Records, error) {
	return s.read(ctx, `SELECT id FROM jobs WHERE parent != 0 AND parent = $1 AND NOT settled`, array)
}

// Grants returns a job's grants, oldest first.
func (s *Store) Grants(ctx context.Context, id model.JobID) ([]*model.Grant, error) {
	return records[model.Grant](ctx, s.reader, `SELECT record FROM grants WHERE job = $1 ORDER BY id`, id)
}

// State returns the state of a child of an array, or with none given, of one of an owner's own jobs.
func (s *Store) State(ctx context.Context, owner string, array, id model.JobID) (state model.JobState, err error) {
	err = s.reader.QueryRowContext(ctx, `SELECT state FROM jobs WHERE owner = $1 AND id = $2 AND NOT holder AND parent = $3`, owner, id, array).Scan(&state)
	if errors.Is(err, sql.ErrNoRows) {
		err = noJob(id)
	}
	return state, err
}

// Batches returns so many of an array's batches that come after a cursor, which starts at 0, and the
// cursor for the next.
func (s *Store) Batches(ctx context.Context, array model.JobID, cursor int64, limit int) (batches []*model.Batch, next int64, err error) {
	const query = `SELECT id, record FROM batches WHERE job = $1 AND id > $2 ORDER BY id LIMIT $3`
	batches, err = scanAll(ctx, s.reader, query, []any{array, cursor, limit}, func(rows *sql.Rows, batch **model.Batch) error {
		*batch = new(model.Batch)
		return rows.Scan(&cursor, asJSON[model.Batch]{*batch})
	})
	return batches, cursor, err
}

// TaskBatches returns a batch with the one result for each start of the task at a position, oldest first.
func (s *Store) TaskBatches(ctx context.Context, array model.JobID, position int) (found []*model.Batch, err error) {
	batches, err := records[model.Batch](ctx, s.reader, `SELECT record FROM batches WHERE job = $1 AND $2 BETWEEN first_task AND last_task ORDER BY id`, array, position)
	for _, batch := range batches {
		for _, result := range batch.Results {
			if result.Task == position {
				one := *batch
				one.Results = []model.TaskResult{result}
				found = append(found, &one)
			}
		}
	}
	return found, err
}
