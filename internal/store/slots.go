package store

import (
	"context"
	"fmt"

	"github.com/berth/berth/internal/model"
)

// parts selects the jobs of the parts of the slots that a query selects. Guests may be many, and are left out.
func parts(slots string) string {
	return `SELECT jobs.id FROM jobs JOIN slots ON slots.id = jobs.slot WHERE holder = booked AND slots.id IN (` + slots + `)`
}

// Slot returns one of an owner's slots, with the jobs of its parts as Job returns one.
func (s *Store) Slot(ctx context.Context, owner string, id model.SlotID) (model.Records, error) {
	records, err := s.read(ctx, parts(`SELECT id FROM slots WHERE owner = $1 AND id = $2`), owner, id)
	if err == nil && len(records.Jobs) == 0 {
		err = fmt.Errorf("slot %s: %w; berth list shows the slots", id, model.ErrNotFound)
	}
	return records, err
}

// LiveSlots returns an owner's slots that have a job that is not settled, as Slots does.
func (s *Store) LiveSlots(ctx context.Context, owner string) (model.Records, error) {
	return s.read(ctx, parts(`SELECT slot FROM jobs WHERE owner = $1 AND NOT settled`), owner)
}

// JobsIn returns the user's jobs in a slot, oldest first.
func (s *Store) JobsIn(ctx context.Context, id model.SlotID) ([]*model.JobID, error) {
	return records[model.JobID](ctx, s.reader, `SELECT CAST(id AS TEXT) FROM jobs WHERE slot = $1 AND NOT holder AND parent = 0 ORDER BY id`, id)
}

// SlotEvents returns the histories of a slot's parts and guests, oldest first.
func (s *Store) SlotEvents(ctx context.Context, id model.SlotID) ([]*model.Event, error) {
	return records[model.Event](ctx, s.reader, `SELECT record FROM events WHERE job IN (SELECT id FROM jobs WHERE slot = $1) ORDER BY id`, id)
}
