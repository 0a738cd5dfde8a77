package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/model"
)

// copyLogs copies a job's two streams to ours. With follow it outlasts the broker, and must run
// beside a watch, which decides whether to start another.
func (a *app) copyLogs(ctx context.Context, id string, wanted client.LogOptions) error {
	stdout, follow := a.stdout, wanted.Follow
	if a.json {
		stdout = a.stderr
	}
	group, ctx := errgroup.WithContext(ctx)
	if !follow {
		group.SetLimit(1)
	}
	copyStream := func(stream client.Stream, w io.Writer) {
		group.Go(func() error {
			opts := wanted
			for opts.Stream = stream; ; {
				n, err := a.broker.Logs(ctx, id, a.status.above(w), opts)
				if opts.Offset += n; !follow || !gone(err) {
					return err
				}
				if err := a.broker.awaitRunning(ctx, 100*time.Millisecond); err != nil {
					return err
				}
			}
		})
	}
	copyStream(client.Stdout, stdout)
	copyStream(client.Stderr, a.stderr)
	return group.Wait()
}

func (a *app) logsCommand() *cobra.Command {
	var follow bool
	var task *int
	cmd := &cobra.Command{
		Use:               "logs ID",
		Short:             "Print a job's output, or that of the jobs in a slot",
		Long:              "Print what a job has written: its standard output on ours, and its standard error on ours. For a slot, print that of each job in it.\nOf an array, print that of each task in one piece, as the tasks end.",
		Args:              arguments(1, 1),
		ValidArgsFunction: a.completeIDs,
		RunE: func(cmd *cobra.Command, args []string) error {
			f, err := a.findBooked(cmd.Context(), args[0])
			switch {
			case err != nil:
				return err
			case task != nil:
				return a.taskLogs(cmd.Context(), f, client.LogOptions{Follow: follow, Task: task})
			case a.json:
				return a.logsAsJSON(cmd.Context(), f, follow)
			case follow:
				return a.followLogs(cmd.Context(), f)
			}
			return a.printLogs(cmd.Context(), f)
		},
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "keep printing until the job, or the slot, has ended")
	cmd.Flags().Var(value{"ID", func(s string) error {
		id, err := strconv.Atoi(s)
		if task = &id; err != nil || id < 0 {
			return errors.New("want the id of one task, such as 7")
		}
		return nil
	}}, "task", "print only the output of this task of an array")
	return cmd
}

// taskLogs prints the output of one task, and says where that stands unless it has succeeded.
func (a *app) taskLogs(ctx context.Context, f found, opts client.LogOptions) error {
	if f.job == nil {
		return model.Invalidf("--task with %s: that is a slot; want an array", f.slot.ID)
	}
	var stdout, stderr strings.Builder
	into := a
	if a.json {
		into = &app{stdout: &stdout, stderr: &stderr, broker: a.broker}
	}
	watching, enough := context.WithCancel(ctx)
	defer enough()
	if opts.Follow {
		go func() { _ = a.watchJobs(watching, f, func(string) {}) }() // only to start a broker that has died
	}
	if err := into.copyLogs(ctx, f.job.ID, opts); err != nil {
		return err
	}
	task, err := a.broker.Task(ctx, f.job.ID, *opts.Task)
	if err != nil {
		return err
	}
	if task.State != client.Succeeded {
		a.notef("%s", taskText(task))
	}
	return present(a, printed{f.job.ID, stdout.String(), stderr.String(), &task}, silently)
}

// printed is output as --json gives it.
type printed struct {
	ID     string       `json:"id"`
	Stdout string       `json:"stdout"`
	Stderr string       `json:"stderr"`
	Task   *client.Task `json:"task,omitempty"`
}

func (a *app) printLogs(ctx context.Context, f found) (err error) {
	if f.job != nil {
		return a.copyLogs(ctx, f.job.ID, client.LogOptions{})
	}
	for i := 0; i < len(f.slot.Jobs) && err == nil; i++ {
		err = a.copyLogs(ctx, f.slot.Jobs[i], client.LogOptions{})
	}
	return err
}

func (a *app) followLogs(ctx context.Context, f found) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return a.watchJobs(ctx, f, func(id string) {
			group.Go(func() error { return a.copyLogs(ctx, id, client.LogOptions{Follow: true}) })
		})
	})
	return group.Wait()
}

// watchJobs calls each with a job, or with each job that comes to a slot, and returns when that has ended.
func (a *app) watchJobs(ctx context.Context, f found, each func(id string)) (err error) {
	if f.job != nil {
		each(f.job.ID)
		_, err = watch(ctx, a, (*client.Client).Watch, f.job.ID, func(client.Job) bool { return false })
		return err
	}
	known := 0
	*f.slot, err = watch(ctx, a, (*client.Client).WatchSlot, f.slot.ID, func(slot client.Slot) bool {
		for ; known < len(slot.Jobs); known++ {
			each(slot.Jobs[known])
		}
		return false
	})
	return err
}

func (a *app) logsAsJSON(ctx context.Context, f found, follow bool) error {
	if follow {
		if err := a.watchJobs(ctx, f, func(string) {}); err != nil {
			return err
		}
	}
	var stdout, stderr strings.Builder
	into := &app{stdout: &stdout, stderr: &stderr, broker: a.broker}
	if err := into.printLogs(ctx, f); err != nil {
		return err
	}
	return present(a, printed{cmp.Or(orZero(f.job).ID, orZero(f.slot).ID), stdout.String(), stderr.String(), nil}, silently)
}
