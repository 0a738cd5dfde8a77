package daemon

import (
	"context"
	"slices"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/store"
)

// Slot returns a slot.
func (d *Daemon) Slot(ctx context.Context, owner string, id model.SlotID) (client.Slot, error) {
	records, err := d.store.Slot(ctx, owner, id)
	if err != nil {
		return client.Slot{}, err
	}
	// It is read again, so that the records are no older than the statuses.
	statuses := map[model.JobID]status{}
	if s := records.Slots[0]; !s.Elastic {
		for i, st := range d.statuses(ctx, s.Jobs...) {
			statuses[s.Jobs[i]] = st
		}
	}
	if records, err = d.store.Slot(ctx, owner, id); err != nil {
		return client.Slot{}, err
	}
	views, err := d.slotViews(ctx, records, statuses)
	if err != nil {
		return client.Slot{}, err
	}
	if s := records.Slots[0]; s.Promise != nil || s.Booked && !s.Elastic {
		views[0].News, err = d.news(ctx, id, madeFor(s), views[0].Bids)
	}
	return views[0], err
}

// slotViews shows the slots in records. statuses are those of their jobs, or nil.
func (d *Daemon) slotViews(ctx context.Context, records model.Records, statuses map[model.JobID]status) ([]client.Slot, error) {
	views := make([]client.Slot, len(records.Slots))
	for i, s := range records.Slots {
		jobs, err := d.store.JobsIn(ctx, s.ID)
		if err != nil {
			return nil, err
		}
		views[i] = d.slotView(records, s, statuses)
		for _, id := range jobs {
			views[i].Jobs = append(views[i].Jobs, id.String())
		}
	}
	return views, nil
}

// Slots returns a page of booked slots, newest first.
func (d *Daemon) Slots(ctx context.Context, filter store.Filter) (list client.SlotList, err error) {
	limit := filter.Limit
	filter.Limit++ // one more tells whether there is another page
	records, err := d.store.Slots(ctx, filter)
	if err != nil {
		return list, err
	}
	if slices.Reverse(records.Slots); len(records.Slots) > limit {
		records.Slots, list.Next = records.Slots[:limit], new(records.Slots[limit-1].ID.String())
	}
	list.Slots, err = d.slotViews(ctx, records, nil)
	return list, err
}

// Dependents returns the slots that need a broker, now or later.
func (d *Daemon) Dependents(ctx context.Context, owner string) ([]client.Slot, error) {
	records, err := d.store.LiveSlots(ctx, owner)
	if err != nil {
		return nil, err
	}
	records.Slots = slices.DeleteFunc(records.Slots, func(s *model.Slot) bool { return s.Private() || attendFrom(s, partsOf(records, s)).IsZero() })
	return d.slotViews(ctx, records, nil)
}

// ExplainSlot returns a slot with its history.
func (d *Daemon) ExplainSlot(ctx context.Context, owner string, id model.SlotID) (client.SlotExplanation, error) {
	slot, err := d.Slot(ctx, owner, id)
	if err != nil {
		return client.SlotExplanation{}, err
	}
	events, err := d.store.SlotEvents(ctx, id)
	if err != nil {
		return client.SlotExplanation{}, err
	}
	records, err := d.store.Slot(ctx, owner, id)
	if err != nil {
		return client.SlotExplanation{}, err
	}
	// A split ends one holder and makes others, while their slot goes on.
	s := records.Slots[0]
	events = slices.DeleteFunc(events, func(e *model.Event) bool {
		ended := (e.Kind == model.EventEnded || e.Kind == model.EventCancel) && !slices.Contains(s.Jobs, e.Job)
		return e.Holds != 0 && !s.Elastic && (ended || e.Kind == model.EventSubmitted && e.Job != records.Jobs[0].ID)
	})
	return slotExplanation(slot, events), nil
}

// WatchSlot is [Daemon.Watch] for a slot.
func (d *Daemon) WatchSlot(ctx context.Context, owner string, id model.SlotID, changed func(client.Slot) error) error {
	records, err := d.store.Slot(ctx, owner, id)
	if err != nil {
		return err
	}
	return d.follow(ctx, subject{jobs: records.Slots[0].Jobs, slot: id, guests: true, pilots: true}, func() (bool, error) {
		slot, err := d.Slot(ctx, owner, id)
		if err != nil {
			return false, err
		}
		return slot.State.Final(), changed(slot)
	})
}

// Release gives a slot back and cancels its jobs. Unless only is set, the rest of its series goes with it.
func (d *Daemon) Release(ctx context.Context, owner string, id model.SlotID, only bool) (client.Slot, error) {
	records, err := d.store.Slot(ctx, owner, id)
	if err != nil {
		return client.Slot{}, err
	}
	err = d.do(ctx, func(t *term, now time.Time) error {
		if series := records.Slots[0].Series; series != 0 && !only {
			t.EndSeries(now, series, id)
		}
		t.Release(now, id)
		return nil
	})
	if err != nil {
		return client.Slot{}, err
	}
	return d.Slot(ctx, owner, id)
}
