package daemon

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/model"
)

// This file shows arrays, and the pilots that serve them.

// What a view holds at most, so that it costs the same for an array of any size.
const (
	maxPilots = 50
	maxRanges = 20
)

// arrayView adds what only an array has.
func arrayView(view *client.Job, j *model.Job) {
	a, t := j.Spec.Array, j.Tally
	pending := a.Len()
	view.Tasks = map[client.JobState]int{
		client.Running: t.Running, client.Succeeded: t.Succeeded,
		client.Failed: t.Failed.Len(), client.Lost: t.Lost.Len(), client.Cancelled: t.Cancelled.Len(),
	}
	for _, n := range view.Tasks {
		pending -= n
	}
	view.Tasks[client.Pending] = pending
	maps.DeleteFunc(view.Tasks, func(_ client.JobState, n int) bool { return n <= 0 })
	view.Array = &client.Array{
		Size: a.Len(), Throttle: stated(a.Throttle), Packed: !t.Apart, MeanS: stated(t.Mean().Seconds()),
		FailedIDs: stated(idRanges(a, t.Failed)), LostIDs: stated(idRanges(a, t.Lost)),
	}
	if len(t.Failed) > 0 && t.Culprit != nil {
		view.Array.FirstFailed = &client.Task{ID: a.ID(t.Culprit.Task), State: client.Failed}
		resultView(view.Array.FirstFailed, t.Culprit)
	}
}

// idRanges writes the ids of tasks as --array takes them, and ends with "..." if there are too many.
func idRanges(a *model.Array, tasks model.Tasks) string {
	var items []string
	base := 0 // the position of the first task of r
	for _, r := range a.IDs {
		end := base + (r.Last-r.First)/r.Step + 1
		for len(tasks) > 0 && tasks[0].From < end {
			if len(items) == maxRanges {
				return strings.Join(items, ",") + ",..."
			}
			s := tasks[0]
			first, last := r.First+(max(s.From, base)-base)*r.Step, r.First+(min(s.To, end)-1-base)*r.Step
			switch {
			case first == last:
				items = append(items, fmt.Sprint(first))
			case r.Step == 1:
				items = append(items, fmt.Sprintf("%d-%d", first, last))
			default:
				items = append(items, fmt.Sprintf("%d-%d:%d", first, last, r.Step))
			}
			if s.To > end {
				break
			}
			tasks = tasks[1:]
		}
		base = end
	}
	return strings.Join(items, ",")
}

// addPilots adds the submissions that are made for an array, or for a job that waits in a pool.
func (d *Daemon) addPilots(ctx context.Context, view *client.Job, j *model.Job, slot *model.Slot) error {
	var pool model.SlotID
	if slot.Elastic && (j.Tally != nil || j.State == model.JobPending) {
		pool = slot.ID
	} else if j.Tally == nil {
		return nil
	}
	pilots, err := d.store.Pilots(ctx, pool, j.ID, maxPilots)
	if err != nil {
		return err
	}
	// A pool's pilot runs an array with no broker present once a runner there has a grant too.
	lodged := map[model.BidID]bool{}
	for _, b := range pilots.Bids {
		if b.Hosted() && standing(b, pilots.Grants) {
			lodged[b.Host.Bid] = true
		}
	}
	var bids []client.Bid
	for _, b := range pilots.Bids {
		before := b.State.Final() && (j.Tally == nil || b.EndedAt.Before(j.SubmittedAt))
		after := j.State.Final() && b.CreatedAt.After(j.EndedAt)
		if pool != 0 && (b.Hosted() || b.Slot == pool && (before || after)) {
			continue
		}
		bid := bidView(b)
		bid.Copy, bid.Standing = d.watchers.copy(b.ID), standing(b, pilots.Grants) && b.Slot != pool || lodged[b.ID] && b.Handle.ID != ""
		bids = append(bids, bid)
	}
	view.Bids = append(view.Bids, bids[max(len(bids)-maxPilots, 0):]...)
	return nil
}

// withPilots adds to an array's history what has befallen the bids that it shows.
func (d *Daemon) withPilots(ctx context.Context, view client.Job, id model.JobID, events []*model.Event) ([]*model.Event, error) {
	slot, err := model.ParseSlotID(view.Slot)
	if err != nil {
		return nil, err
	}
	theirs, err := d.store.PilotEvents(ctx, slot, id, maxPilots)
	events = append(events, slices.DeleteFunc(theirs, func(e *model.Event) bool {
		told := e.Kind == model.EventBid || e.Kind == model.EventQueued || e.Kind == model.EventReady || e.Kind == model.EventBidEnded
		return !told || !slices.ContainsFunc(view.Bids, func(b client.Bid) bool { return b.ID == e.Bid.String() })
	})...)
	slices.SortStableFunc(events, func(x, y *model.Event) int { return x.At.Compare(y.At) })
	return events, err
}
