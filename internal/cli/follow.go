package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/model"
)

// watch calls seen with each state of a job until it returns true or the job has ended, and returns
// the last. It starts a broker that has died, but waits for one that was stopped on purpose.
func (a *app) watch(ctx context.Context, id string, seen func(client.Job) (enough bool)) (job client.Job, err error) {
	c, err := a.connect()
	for failures := 0; err == nil; failures++ {
		var now client.Job
		for now, err = range c.Watch(ctx, id) {
			if err == nil {
				if job, failures = now, 0; seen(job) {
					break
				}
			}
		}
		switch {
		case errors.Is(err, client.ErrStopped):
			a.notef("the broker was stopped; %s carries on, and this resumes when a berth command starts it again", id)
			err = c.awaitRunning(ctx, time.Second)
		case errors.Is(err, client.ErrUnavailable) && failures < maxRestarts:
			err = c.start(ctx)
		default:
			return job, err
		}
	}
	return job, err
}

// awaitRunning waits until somebody has started the broker.
func (c *connection) awaitRunning(ctx context.Context, interval time.Duration) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(interval):
			if c.running(ctx) {
				return nil
			}
		}
	}
}

// copyLogs copies a job's two streams to ours. With follow it outlasts the broker, and must run
// beside a watch, which decides whether to start another.
func (a *app) copyLogs(ctx context.Context, id string, follow bool) error {
	stdout := a.stdout
	if a.json {
		stdout = a.stderr
	}
	group, ctx := errgroup.WithContext(ctx)
	if !follow {
		group.SetLimit(1)
	}
	copyStream := func(stream client.Stream, w io.Writer) {
		group.Go(func() error {
			for opts := (client.LogOptions{Stream: stream, Follow: follow}); ; {
				n, err := a.broker.Logs(ctx, id, w, opts)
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
	cmd := &cobra.Command{
		Use:               "logs ID",
		Short:             "Print a job's output",
		Long:              "Print what a job has written: its standard output on ours, and its standard error on ours.",
		Args:              arguments(1, 1),
		ValidArgsFunction: a.completeJobs,
		RunE: func(cmd *cobra.Command, args []string) error {
			job, err := a.findJob(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			if a.json {
				return a.logsAsJSON(cmd.Context(), job.ID, follow)
			}
			group, ctx := errgroup.WithContext(cmd.Context())
			group.Go(func() error { return a.copyLogs(ctx, job.ID, follow) })
			if follow {
				group.Go(func() error {
					_, err := a.watch(ctx, job.ID, func(client.Job) bool { return false })
					return err
				})
			}
			return group.Wait()
		},
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "keep printing until the job has ended")
	return cmd
}

func (a *app) logsAsJSON(ctx context.Context, id string, follow bool) error {
	if follow {
		if _, err := a.watch(ctx, id, func(client.Job) bool { return false }); err != nil {
			return err
		}
	}
	var stdout, stderr strings.Builder
	into := &app{stdout: &stdout, stderr: &stderr, broker: a.broker}
	if err := into.copyLogs(ctx, id, false); err != nil {
		return err
	}
	type logs struct {
		ID     string `json:"id"`
		Stdout string `json:"stdout"`
		Stderr string `json:"stderr"`
	}
	return present(a, logs{id, stdout.String(), stderr.String()}, silently)
}

func (a *app) waitCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "wait ID...",
		Short: "Wait until jobs have ended",
		Long: `Wait until the jobs have ended, or the slots are acquired or missed.

The exit code is that of the first job that did not succeed: its own, 124 at its time limit, and 125
if it was refused, cancelled or lost.`,
		Args:              arguments(1, -1),
		ValidArgsFunction: a.completeJobs,
		RunE:              func(cmd *cobra.Command, ids []string) error { return a.wait(cmd.Context(), ids) },
	}
}

func (a *app) wait(ctx context.Context, ids []string) error {
	jobs, err := a.findJobs(ctx, ids)
	if err != nil {
		return err
	}
	var worst exitCode
	for i := range jobs {
		_, err := model.ParseSlotID(ids[i])
		acquired := func(job client.Job) bool { return err == nil && job.StartedAt != nil }
		job, watchErr := a.narrate(ctx, jobs[i].ID, acquired)
		if jobs[i] = job; watchErr != nil {
			return watchErr
		}
		if !acquired(job) {
			worst = cmp.Or(worst, a.conclude(job))
		}
	}
	return errors.Join(a.presentJobs(jobs), worst)
}
