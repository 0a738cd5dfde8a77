package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"time"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/plan"
)

const (
	jobEnded  = `state IN ('succeeded', 'failed', 'cancelled', 'lost')`
	slotEnded = `state IN ('released', 'missed', 'cancelled')`
)

// EndedJobs returns the ids of an owner's jobs that were submitted before a time and have ended.
func (s *Store) EndedJobs(ctx context.Context, owner string, before time.Time) ([]model.JobID, error) {
	return values[model.JobID](ctx, s.reader, `SELECT CAST(id AS TEXT) FROM jobs
		WHERE $1 IN (owner, '*') AND NOT holder AND parent = 0 AND submitted_at <= $2 AND `+jobEnded+` ORDER BY id`, owner, before.UnixMilli())
}

// EndedSlots returns the ids of an owner's booked slots that have ended.
func (s *Store) EndedSlots(ctx context.Context, owner string) ([]model.SlotID, error) {
	return values[model.SlotID](ctx, s.reader, `SELECT CAST(id AS TEXT) FROM slots WHERE $1 IN (owner, '*') AND booked AND `+slotEnded+` ORDER BY id`, owner)
}

// SlotsMadeFor returns the booked slots that were for one of these jobs alone.
func (s *Store) SlotsMadeFor(ctx context.Context, jobs []model.JobID) ([]model.SlotID, error) {
	return values[model.SlotID](ctx, s.reader, `SELECT CAST(id AS TEXT) FROM slots WHERE id IN (SELECT slot FROM jobs WHERE id IN (`+families+`))
		AND (CAST(record ->> 'tenant' AS BIGINT) IN (`+listed+`) OR record ->> 'elastic' IS NOT NULL AND record ->> 'name' IS NULL)`, set(jobs))
}

// families selects the jobs that are listed, and their children.
const families = listed + ` UNION ALL SELECT id FROM jobs WHERE parent != 0 AND parent IN (` + listed + `)`

// Remains is what is pruned as one: a job with its children, or the holders of a slot.
type Remains struct {
	Jobs  []*model.Job // newest first, and so a parent last; they have no specs
	Bids  []*model.Bid
	Lines string   // as in [model.Array]
	Held  []string // the folders that the broker holds for it
}

// JobRemains returns the remains of those jobs that there are.
func (s *Store) JobRemains(ctx context.Context, ids []model.JobID) (map[model.JobID]*Remains, error) {
	return remains[model.JobID](ctx, s.reader, `COALESCE(NULLIF(parent, 0), id)`, families, set(ids))
}

// SlotRemains returns the remains of those booked slots that have any.
func (s *Store) SlotRemains(ctx context.Context, ids []model.SlotID) (map[model.SlotID]*Remains, error) {
	return remains[model.SlotID](ctx, s.reader, `slot`, `SELECT id FROM jobs WHERE holder AND slot IN (`+listed+`)`, set(ids))
}

// remains groups the jobs that a query selects by an expression.
func remains[ID ~int64](ctx context.Context, db querier, group, jobs, ids string) (map[ID]*Remains, error) {
	query := `SELECT ` + group + `, record,
			(SELECT '[' || COALESCE(string_agg(record, ',' ORDER BY id), '') || ']' FROM bids WHERE job = jobs.id),
			COALESCE((SELECT record -> 'array' ->> 'lines' FROM specs WHERE job = jobs.id AND jobs.record ->> 'tally' IS NOT NULL), ''),
			COALESCE((SELECT '[' || (record -> 'submit_dir') || ',' || (record -> 'result_dir') || ']' FROM specs WHERE job = jobs.id AND parent = 0), 'null')
		FROM jobs WHERE id IN (` + jobs + `) ORDER BY id DESC`
	all := map[ID]*Remains{}
	err := eachRow(ctx, db, query, []any{ids}, func(rows *sql.Rows) error {
		var id ID
		var job model.Job
		var one Remains
		if err := rows.Scan(&id, asJSON[model.Job]{&job}, asJSON[[]*model.Bid]{&one.Bids}, &one.Lines, asJSON[[]string]{&one.Held}); err != nil {
			return err
		}
		if all[id] == nil {
			all[id] = &Remains{}
		}
		r := all[id]
		r.Jobs, r.Bids, r.Lines = append(r.Jobs, &job), append(r.Bids, one.Bids...), one.Lines
		r.Held = append(r.Held, one.Held...)
		return nil
	})
	return all, err
}

// Guests returns the jobs in a booked slot, and for the child of an array, that array.
func (s *Store) Guests(ctx context.Context, id model.SlotID) ([]model.JobID, error) {
	return values[model.JobID](ctx, s.reader, `SELECT DISTINCT CAST(COALESCE(NULLIF(parent, 0), id) AS TEXT) FROM jobs WHERE slot = $1 AND NOT holder`, id)
}

// Reliance is what a job that is not settled may need of others.
type Reliance struct {
	Job   model.JobID
	After []model.JobID
	Paths []string
}

// Reliances returns those of the jobs that come after others, or may name the folder of one.
func (s *Store) Reliances(ctx context.Context) ([]*Reliance, error) {
	type fields struct {
		Reliance
		Inputs json.RawMessage
	}
	found, err := records[fields](ctx, s.reader, `SELECT '{"Job":' || job || ',"After":' || COALESCE(record -> 'after', 'null')
			|| ',"Paths":[' || COALESCE(record -> 'chdir', 'null') || ',' || COALESCE(record -> 'submit_dir', 'null')
			|| ']' || COALESCE(',"Inputs":' || (record -> 'inputs'), '') || '}'
		FROM specs WHERE job IN (SELECT id FROM jobs WHERE NOT settled AND parent = 0 AND NOT holder)
		AND (instr(record, '"after":') > 0 OR instr(record, $1) > 0) ORDER BY job`, "jobs/"+model.TagPrefix)
	var all []*Reliance
	for _, f := range found {
		f.Paths = append(f.Paths, string(f.Inputs))
		all = append(all, &f.Reliance)
	}
	return all, err
}

// LinesInUse returns the copies of lines that the arrays in the store have.
func (s *Store) LinesInUse(ctx context.Context) ([]string, error) {
	return values[string](ctx, s.reader, `SELECT DISTINCT COALESCE(record -> 'array' -> 'lines', '""') FROM specs
		WHERE job IN (SELECT id FROM jobs WHERE instr(record, '"tally":') > 0)`)
}

// HeldFolders returns the folders that the broker holds for an owner's jobs.
func (s *Store) HeldFolders(ctx context.Context, owner string) ([]string, error) {
	const held = ` FROM specs WHERE job IN (SELECT id FROM jobs WHERE owner = $1 AND parent = 0) AND instr(record, '"result_dir":') > 0`
	return values[string](ctx, s.reader, `SELECT record -> 'submit_dir'`+held+` UNION SELECT COALESCE(record -> 'result_dir', '""')`+held, owner)
}

// Forget deletes those of the jobs that are settled, and have not been retried since a time, with all
// that belongs to them but their slots. It returns their ids. Like Commit, it is for the store that leads.
func (s *Store) Forget(ctx context.Context, ids []model.JobID, since time.Time) (gone []model.JobID, err error) {
	err = s.erase(ctx, func(tx *sql.Tx) error {
		gone, err = values[model.JobID](ctx, tx, `SELECT CAST(id AS TEXT) FROM jobs WHERE id IN (`+listed+`) AND settled AND submitted_at <= $2`, set(ids), since.UnixMilli())
		if err == nil {
			_, err = tx.ExecContext(ctx, `INSERT INTO handovers SELECT owner, idempotency_key, TRUE FROM jobs
				WHERE id IN (`+listed+`) AND instr(idempotency_key, $2) = 1 ON CONFLICT DO NOTHING`, set(gone), model.HandoverKey)
		}
		for _, rows := range []string{"events WHERE job", "batches WHERE job", "grants WHERE job", "bids WHERE job", "specs WHERE job", "jobs WHERE id"} {
			if err == nil {
				_, err = tx.ExecContext(ctx, `DELETE FROM `+rows+` IN (`+listed+`)`, set(gone))
			}
		}
		return err
	})
	return gone, err
}

// EmptySlots returns the slots that have ended and have no job left, but for those whose promises
// quotes still go by. No request finds such a slot.
func (s *Store) EmptySlots(ctx context.Context) ([]model.SlotID, error) {
	return values[model.SlotID](ctx, s.reader, `SELECT CAST(id AS TEXT) FROM slots WHERE NOT EXISTS (SELECT 1 FROM jobs WHERE slot = slots.id)
		AND (`+slotEnded+` OR state = '') AND id NOT IN (SELECT id FROM slots WHERE timed ORDER BY id DESC LIMIT $1)`, plan.MaxOutcomes)
}

// ForgetSlots deletes slots that EmptySlots has returned. It is for the store that leads.
func (s *Store) ForgetSlots(ctx context.Context, ids []model.SlotID) error {
	return s.erase(ctx, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `DELETE FROM slots WHERE id IN (`+listed+`)`, set(ids))
		return err
	})
}

// ForgetQuotes deletes the quotes that expired before a time. The latest stays, so that its id is not used again.
func (s *Store) ForgetQuotes(ctx context.Context, before time.Time) error {
	return s.erase(ctx, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `DELETE FROM quotes WHERE expires_at < $1 AND id < (SELECT MAX(id) FROM quotes)`, before.Unix())
		return err
	})
}
