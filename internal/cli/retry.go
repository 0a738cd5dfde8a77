package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/model"
)

func (a *app) retryCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "retry ID...",
		Short: "Run failed, lost or cancelled jobs again",
		Long: `Run jobs again that have ended without success, under the same ids, and print those. Of an array, only the
tasks that have not succeeded run. It returns as submit does; berth wait tells how they end.`,
		Args:              arguments(1, -1),
		ValidArgsFunction: a.completeIDs,
		RunE:              func(cmd *cobra.Command, ids []string) error { return a.retry(cmd.Context(), ids) },
	}
}

func (a *app) retry(ctx context.Context, ids []string) error {
	all, err := findAll(ctx, ids, a.findBooked)
	if err != nil {
		return err
	}
	for _, f := range all {
		if f.slot != nil {
			return model.Invalidf("%s is a slot: want a job; berth book makes another slot", f.slot.ID)
		}
	}
	slices.SortFunc(all, func(x, y found) int { return cmp.Compare(retryRank(x.job), retryRank(y.job)) })
	all = slices.CompactFunc(all, func(x, y found) bool { return x.job.ID == y.job.ID })
	for _, f := range all {
		if *f.job, err = ask(ctx, a, (*client.Client).Retry, f.job.ID); err != nil {
			return err
		}
		if !a.json {
			fmt.Fprintln(a.stdout, f.job.ID)
		}
	}
	var code exitCode
	for _, f := range all {
		if *f.job = a.awaitPlaced(ctx, f.job.ID, false); neverRan(*f.job) {
			code = a.conclude(*f.job)
		}
	}
	return errors.Join(a.presentFound(all), code)
}

// retryRank puts a job before those that come after it, and first of all one that the broker will refuse,
// so that nothing has been retried by then.
func retryRank(job *client.Job) model.JobID {
	id, _ := model.ParseJobID(job.ID)
	if !job.State.Final() || job.State == client.Succeeded {
		return -id
	}
	return id
}
