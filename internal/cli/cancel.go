package cli

import (
	"context"
	"iter"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
)

// cancelPatience is how long cancel waits to be able to say that all has ended.
const cancelPatience = 3 * time.Second

func (a *app) cancelCommand() *cobra.Command {
	var only bool
	cmd := &cobra.Command{
		Use:   "cancel ID...",
		Short: "Cancel jobs, and release slots",
		Long: `Cancel jobs. A job is cancelling until its site has confirmed that it is not running.
Cancelling a slot releases it, and cancels the jobs in it. Cancelling what repeats ends its series from there on.`,
		Args:              arguments(1, -1),
		ValidArgsFunction: a.completeIDs,
		RunE:              func(cmd *cobra.Command, ids []string) error { return a.cancel(cmd.Context(), ids, only) },
	}
	cmd.Flags().BoolVar(&only, "only", false, "cancel this occurrence alone, and let its series carry on")
	return cmd
}

func (a *app) cancel(ctx context.Context, ids []string, only bool) error {
	all, err := findAll(ctx, ids, a.findBooked)
	for i := 0; i < len(all) && err == nil; i++ {
		err = a.askToEnd(ctx, all[i], only)
	}
	if err != nil {
		return err
	}
	ctx, giveUp := context.WithTimeout(ctx, cancelPatience)
	defer giveUp()
	for _, f := range all {
		switch job, slot := f.job, f.slot; {
		case job != nil && job.State.Final():
			a.notef("%s had already ended: %s", job.ID, job.State)
		case job != nil:
			job.State = client.Cancelling
			keepLatest(job, a.broker.Watch(ctx, job.ID))
			a.notef("%s", outcomeText(job.ID, job.State, job.Reason))
		case slot.State.Final():
			a.notef("%s had already ended: %s", slot.ID, slot.State)
		default:
			if keepLatest(slot, a.broker.WatchSlot(ctx, slot.ID)); slot.State.Final() {
				a.notef("%s", outcomeText(slot.ID, slot.State, slot.Reason))
			} else {
				a.notef("%s is being released", slot.ID)
			}
		}
	}
	return a.presentFound(all)
}

func keepLatest[T any](latest *T, changes iter.Seq2[T, error]) {
	for now, err := range changes {
		if err == nil {
			*latest = now
		}
	}
}

func (a *app) askToEnd(ctx context.Context, f found, only bool) error {
	var id, slotID string
	switch {
	case f.slot != nil:
		id, slotID = f.slot.ID, f.slot.ID
	case f.job.Series != nil:
		id, slotID = f.job.ID, f.job.Slot
	default:
		_, err := ask(ctx, a, (*client.Client).Cancel, f.job.ID)
		return err
	}
	end := (*client.Client).Release
	if only {
		end = (*client.Client).Skip
	}
	slot, err := ask(ctx, a, end, slotID)
	switch {
	case err != nil || slot.Series == nil:
	case !only:
		a.notef("%s does not repeat any more; --only would have cancelled this occurrence alone", id)
	case slot.Next != nil:
		a.notef("the next occurrence is %s", *slot.Next)
	}
	return err
}
