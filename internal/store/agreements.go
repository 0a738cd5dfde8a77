package store

import (
	"context"
	"math"
	"slices"

	"github.com/berth/berth/internal/model"
)

// Agreements returns a page of an owner's timed slots as Slot returns one, in order of id. It goes by the
// filter's States, which are those of agreements, and by its Before and Limit.
func (s *Store) Agreements(ctx context.Context, f Filter) (model.Records, error) {
	var ids []model.SlotID
	before := f.Before
	if before == 0 {
		before = math.MaxInt64
	}
	// The state of an agreement is derived, so the slots are read until enough are in one that is wanted.
	for len(ids) < f.Limit {
		slots, err := records[model.Slot](ctx, s.reader, `SELECT record FROM slots WHERE $1 IN (owner, '*') AND timed AND id < $2
			AND EXISTS (SELECT 1 FROM jobs WHERE slot = slots.id AND holder = booked AND parent = 0) ORDER BY id DESC LIMIT $3`, f.Owner, before, max(f.Limit, 200))
		if err != nil {
			return model.Records{}, err
		}
		if len(slots) == 0 {
			break
		}
		for _, slot := range slots {
			if before = int64(slot.ID); len(ids) < f.Limit && slices.Contains(f.States, string(slot.AgreementState())) {
				ids = append(ids, slot.ID)
			}
		}
	}
	return s.read(ctx, parts(listed), set(ids))
}

// News returns the events of these kinds that have befallen a slot's parts, or a job in it, oldest first.
func (s *Store) News(ctx context.Context, slot model.SlotID, job model.JobID, kinds []model.EventKind) ([]*model.Event, error) {
	return records[model.Event](ctx, s.reader, `SELECT record FROM events WHERE job IN (SELECT id FROM jobs WHERE slot = $2 AND holder UNION SELECT $3)
		AND record ->> 'kind' IN (SELECT value FROM json_each($1)) ORDER BY id`, set(kinds), slot, job)
}
