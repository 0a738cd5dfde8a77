package cli

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/berth/berth/client"
)

func (a *app) waitCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "wait ID...",
		Short: "Wait until jobs have ended, or slots are acquired",
		Long: `Wait until the jobs have ended, and the slots are acquired or missed.

The exit code is that of the first that did not succeed: a job's own, 124 at its time limit, and 125
for a job that was refused, cancelled or lost, or a slot that was missed or cancelled.`,
		Args:              arguments(1, -1),
		ValidArgsFunction: a.completeIDs,
		RunE:              func(cmd *cobra.Command, ids []string) error { return a.wait(cmd.Context(), ids) },
	}
}

func (a *app) wait(ctx context.Context, ids []string) error {
	all, err := findAll(ctx, ids, a.find)
	if err != nil {
		return err
	}
	codes := make([]exitCode, len(all))
	await := func(ctx context.Context, i int) (err error) {
		if job := all[i].job; job != nil {
			if *job, err = a.narrate(ctx, job.ID); err == nil {
				codes[i] = a.conclude(*job)
			}
			return err
		}
		slot := all[i].slot
		if *slot, err = a.awaitSlot(ctx, slot.ID); err == nil && !slot.State.Acquired() {
			a.notef("%s", outcomeText(slot.ID, slot.State, slot.Reason))
			codes[i] = exitNoRun
		}
		return err
	}

	// What has odds is watched from the start, so that a warning comes at once. The rest may be many, and take turns.
	var inTurn []int
	group, ctx := errgroup.WithContext(ctx)
	for i, f := range all {
		if f.job != nil && f.job.Probability != nil || f.slot != nil && f.slot.Probability != nil {
			group.Go(func() error { return await(ctx, i) })
		} else {
			inTurn = append(inTurn, i)
		}
	}
	group.Go(func() (err error) {
		for k := 0; k < len(inTurn) && err == nil; k++ {
			err = await(ctx, inTurn[k])
		}
		return err
	})
	if err := group.Wait(); err != nil {
		return err
	}
	return errors.Join(a.presentFound(all), cmp.Or(codes...))
}

// awaitSlot tells of a slot until it is acquired, or is over.
func (a *app) awaitSlot(ctx context.Context, id string) (client.Slot, error) {
	n := a.newNarrator()
	return watch(ctx, a, (*client.Client).WatchSlot, id, func(slot client.Slot) bool {
		if n.tellNews(id, slot.News); slot.State == client.SlotBound {
			n.say(id, id+" is waiting for its machines, which are wanted "+windowText(slot.Window, slot.TimeS))
			n.tellWarning(id, slot.Warning)
			var queues []client.Verdict
			if len(slot.Parts) == 1 { // several may have different things to say of one queue
				queues = slot.Parts[0].Queues
			}
			n.tellBids(slot.Bids, queues)
		} else if slot.State.Acquired() && n.told[id] != "" {
			n.say(id, id+" is acquired at "+sitesOf(slot))
		}
		return slot.State.Acquired()
	})
}

func sitesOf(slot client.Slot) string {
	sites := make([]string, len(slot.Parts))
	for i, part := range slot.Parts {
		sites[i] = orZero(part.Site)
	}
	return strings.Join(sites, ", ")
}
