package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/berth/berth/internal/model"
)

// Job returns one of an owner's jobs with its slot, bids and grants.
func (s *Store) Job(ctx context.Context, owner string, id model.JobID) (model.Records, error) {
	records, err := s.read(ctx, `SELECT id FROM jobs WHERE owner = $1 AND id = $2 AND NOT holder AND parent = 0`, owner, id)
	if err == nil && len(records.Jobs) == 0 {
		err = noJob(id)
	}
	return records, err
}

func noJob(id model.JobID) error {
	return fmt.Errorf("job %s: %w; berth list shows the jobs", id, model.ErrNotFound)
}

// OwnerOf returns whose a job is, or with none a slot. It is empty if there is no such thing.
func (s *Store) OwnerOf(ctx context.Context, job model.JobID, slot model.SlotID) (owner string, err error) {
	err = s.reader.QueryRowContext(ctx, `SELECT owner FROM jobs WHERE id = $1 UNION ALL SELECT owner FROM slots WHERE id = $2`, job, slot).Scan(&owner)
	if errors.Is(err, sql.ErrNoRows) {
		return "", nil
	}
	return owner, err
}

// JobByKey returns the job, or the holder, that has an idempotency key, and its slot. Both are 0 if none has.
func (s *Store) JobByKey(ctx context.Context, owner, key string) (id model.JobID, slot model.SlotID, err error) {
	err = s.reader.QueryRowContext(ctx, `SELECT id, slot FROM jobs WHERE owner = $1 AND idempotency_key = $2`, owner, key).Scan(&id, &slot)
	if errors.Is(err, sql.ErrNoRows) {
		return 0, 0, nil
	}
	return id, slot, err
}

// Ended reports whether a tag is that of a bid of this store's which had ended by a time.
func (s *Store) Ended(ctx context.Context, tag string, by time.Time) (bool, error) {
	bids, err := records[model.Bid](ctx, s.reader, `SELECT record FROM bids WHERE id = $1`, model.BidOfTag(tag))
	return len(bids) == 1 && bids[0].Tag == tag && bids[0].State.Final() && !bids[0].EndedAt.After(by), err
}

// Events returns a job's history, oldest first.
func (s *Store) Events(ctx context.Context, id model.JobID) ([]*model.Event, error) {
	return records[model.Event](ctx, s.reader, `SELECT record FROM events WHERE job = $1 ORDER BY id`, id)
}

func (s *Store) read(ctx context.Context, jobs string, args ...any) (records model.Records, err error) {
	err = s.reader.view(ctx, func(tx *sql.Tx) error {
		records, err = load(ctx, tx, jobs, args...)
		return err
	})
	return records, err
}

// load returns the jobs whose ids a query selects, and all that belongs to them but their events.
func load(ctx context.Context, tx *sql.Tx, jobs string, args ...any) (r model.Records, err error) {
	query := func(table, job, order string) string {
		return fmt.Sprintf(`SELECT record FROM %s WHERE %s IN (%s) ORDER BY %s`, table, job, jobs, order)
	}
	var specs []*model.Spec
	var errs [5]error
	r.Jobs, errs[0] = records[model.Job](ctx, tx, query("jobs", "id", "id"), args...)
	specs, errs[1] = records[model.Spec](ctx, tx, query("specs", "job", "job"), args...)
	r.Slots, errs[2] = records[model.Slot](ctx, tx, `SELECT record FROM slots WHERE id IN (SELECT slot FROM jobs WHERE id IN (`+jobs+`)) ORDER BY id`, args...)
	r.Bids, errs[3] = records[model.Bid](ctx, tx, query("bids", "job", "id"), args...)
	r.Grants, errs[4] = records[model.Grant](ctx, tx, query("grants", "job", "id"), args...)
	if err := cmp.Or(errs[:]...); err != nil {
		return r, err
	}
	if len(specs) != len(r.Jobs) {
		return r, damage{errors.New("a job has no spec")}
	}
	for i, j := range r.Jobs {
		j.Spec = specs[i]
	}
	return r, nil
}
