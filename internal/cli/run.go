package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/berth/berth/client"
)

func (a *app) runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [flags] {SCRIPT [ARG...] | -- COMMAND [ARG...]}",
		Short: "Run a job, streaming its output",
		Long: `Run a command, a batch script (Slurm, PBS, Grid Engine or HTCondor), a JSDL or TES file or a
WS-Agreement offer once, wherever it starts first. Flags override the file.

Over ssh a job runs in a folder of its own: --in copies files there, and --out brings them back.

The exit code is the job's own, 124 at its time limit, and 125 if it was refused, cancelled or lost.
Ctrl-C cancels the job; a second one stops waiting for that.`,
		Example: `  berth run train.sbatch
  berth run --cores 8 --time 2h --in data --in sim --out 'results/*.csv' -- ./sim data
  berth run --by 18:00 --cores 64 --time 2h train.sbatch
  berth run --array 1-1000%50 -- sh -c './sim --seed $BERTH_TASK_ID'
  berth run --each-line files.txt -- gzip {}
  berth run --slot s3 --cores 8 -- ./analyse`,
	}
	r := a.timedFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		spec, err := r.spec(cmd, args)
		if err != nil {
			return err
		}
		return a.run(cmd.Context(), spec)
	}
	return cmd
}

func (a *app) run(ctx context.Context, spec client.JobSpec) error {
	// Listening first means that a Ctrl-C during the submission cancels the job that it makes.
	interrupts := make(chan os.Signal, 2)
	signal.Notify(interrupts, os.Interrupt)
	defer signal.Stop(interrupts)
	ctx, detach := context.WithCancel(ctx)
	defer detach()
	submitted := make(chan string, 1)
	go a.onInterrupt(ctx, interrupts, submitted, detach)

	sub, err := a.submit(ctx, spec)
	if errors.Is(err, context.Canceled) {
		a.notef("interrupted; berth list shows whether the job was submitted")
		return exitCode(exitNoRun)
	} else if err != nil {
		return err
	}
	id := sub.ID
	if submitted <- id; spec.EveryS != 0 {
		a.notef("this follows only the first occurrence; berth list shows the others, and berth cancel %s ends them", id)
	}

	var job client.Job
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() error { return a.copyLogs(groupCtx, id, client.LogOptions{Follow: true}) })
	group.Go(func() (err error) {
		job, err = a.narrate(groupCtx, id)
		return err
	})
	if err := group.Wait(); ctx.Err() != nil {
		a.notef("detached; berth show %s tells how it ends", id)
		return exitCode(exitNoRun)
	} else if err != nil {
		return err
	}
	a.bringBack(ctx, &job)
	code := a.conclude(job)
	a.tellForgotten(spec, job)
	return errors.Join(present(a, job, silently), code)
}

// onInterrupt cancels the job at the first Ctrl-C, and detaches at the second.
func (a *app) onInterrupt(ctx context.Context, interrupts <-chan os.Signal, submitted <-chan string, detach func()) {
	select {
	case <-interrupts:
	case <-ctx.Done():
		return
	}
	asked := make(chan struct{})
	go func() {
		defer close(asked)
		select {
		case id := <-submitted:
			a.notef("cancelling %s; press Ctrl-C again to detach", id)
			if _, err := ask(ctx, a, (*client.Client).Cancel, id); err != nil && ctx.Err() == nil {
				a.notef("%s was not cancelled: %v", id, err)
			}
		case <-ctx.Done():
		}
	}()
	select {
	case <-interrupts:
		select { // two quick presses must not lose the cancellation
		case <-asked:
		case <-time.After(time.Second):
		}
		detach()
	case <-ctx.Done():
	}
}

// conclude says how a job ended, unless all is well, and returns the exit code that goes with that.
func (a *app) conclude(job client.Job) exitCode {
	a.tell(job.Notices)
	switch {
	case job.Reason != nil:
		a.notef("%s %s: %s", job.ID, job.State, *job.Reason)
	case job.ExitCode == nil:
		a.notef("%s %s", job.ID, job.State)
	}
	if task := orZero(job.Array).FirstFailed; task != nil && task.Reason != nil {
		a.notef("%s", taskText(*task))
	}
	if job.State == client.Lost && job.LatestStart == nil && !strings.Contains(orZero(job.Reason), "berth retry") {
		a.notef("it may have run; berth retry %s runs it again", job.ID)
	}
	switch {
	case job.ExitCode == nil:
		return exitNoRun
	case *job.ExitCode == 0 && job.ResultsIncomplete:
		return exitFailed
	}
	return exitCode(*job.ExitCode)
}
