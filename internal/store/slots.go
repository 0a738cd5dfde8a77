package store

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"

	"github.com/berth/berth/internal/model"
)

// parts selects the jobs of the parts of the slots that a query selects. Guests may be many, and are left out.
func parts(slots string) string {
	return `SELECT jobs.id FROM jobs JOIN slots ON slots.id = jobs.slot WHERE holder = booked AND parent = 0 AND slots.id IN (` + slots + `)`
}

// readSlots returns the slots that a query selects, with the jobs of their parts. A pool may have none. Any
// other slot is left out once its job has been retried in another, as is that of a child of an array.
func (s *Store) readSlots(ctx context.Context, slots string, args ...any) (r model.Records, err error) {
	err = s.reader.view(ctx, func(tx *sql.Tx) error {
		if r, err = load(ctx, tx, parts(slots), args...); err != nil {
			return err
		}
		pools, err := records[model.Slot](ctx, tx, `SELECT record FROM slots WHERE record ->> 'elastic' IS NOT NULL AND id IN (`+slots+`)`, args...)
		r.Slots = append(slices.DeleteFunc(r.Slots, func(slot *model.Slot) bool { return slot.Elastic }), pools...)
		slices.SortFunc(r.Slots, func(x, y *model.Slot) int { return cmp.Compare(x.ID, y.ID) })
		return err
	})
	return r, err
}

// Slot returns one of an owner's slots, with the jobs of its parts as Job returns one.
func (s *Store) Slot(ctx context.Context, owner string, id model.SlotID) (model.Records, error) {
	records, err := s.readSlots(ctx, `SELECT id FROM slots WHERE owner = $1 AND id = $2`, owner, id)
	if err == nil && len(records.Slots) == 0 {
		err = fmt.Errorf("slot %s: %w; berth list shows the slots", id, model.ErrNotFound)
	}
	return records, err
}

// LiveSlots returns an owner's slots that have a job that is not settled, as Slots does.
func (s *Store) LiveSlots(ctx context.Context, owner string) (model.Records, error) {
	return s.readSlots(ctx, `SELECT slot FROM jobs WHERE $1 IN (owner, '*') AND NOT settled`, owner)
}

// JobsIn returns the user's jobs in a slot, oldest first.
func (s *Store) JobsIn(ctx context.Context, id model.SlotID) ([]*model.JobID, error) {
	return records[model.JobID](ctx, s.reader, `SELECT CAST(id AS TEXT) FROM jobs WHERE slot = $1 AND NOT holder AND parent = 0 ORDER BY id`, id)
}

// SlotEvents returns the histories of a slot's parts and guests, oldest first.
func (s *Store) SlotEvents(ctx context.Context, id model.SlotID) ([]*model.Event, error) {
	return records[model.Event](ctx, s.reader, `SELECT record FROM events WHERE job IN (SELECT id FROM jobs WHERE slot = $1 AND parent = 0) ORDER BY id`, id)
}
