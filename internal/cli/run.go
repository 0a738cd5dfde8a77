package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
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
		Long: `Run a Slurm batch script, a WS-Agreement offer or a command once, wherever it starts first.
Flags override the file.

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
		if err == nil {
			err = a.sendLines(cmd.Context(), r.eachLine, &spec)
		}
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

func (a *app) submit(ctx context.Context, spec client.JobSpec) (client.Submission, error) {
	sub, err := ask(ctx, a, (*client.Client).Submit, spec)
	if err != nil {
		return sub, a.refused(err)
	}
	a.tellSubmission(sub)
	return sub, nil
}

func (a *app) tellSubmission(sub client.Submission) {
	if a.tell(sub.Notices); sub.Slot != nil {
		a.tellPromise(sub.ID, *sub.Slot)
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

func (a *app) submitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "submit [flags] {SCRIPT [ARG...] | -- COMMAND [ARG...]}",
		Short: "Submit a job and print its id",
		Long: `Submit a job as run does, and print its id.

It returns once a site holds the job's standing grant. From then on the job runs even if this
machine is switched off. If that can't be had yet, it says so. A job with a set time needs the
broker unless it is --unattended, so for that it returns at once, and says from when.`,
	}
	r := a.timedFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		spec, err := r.spec(cmd, args)
		if err == nil {
			err = a.sendLines(cmd.Context(), r.eachLine, &spec)
		}
		if err != nil {
			return err
		}
		sub, err := a.submit(cmd.Context(), spec)
		if err != nil {
			return err
		}
		return a.detach(cmd.Context(), sub, spec.Attended)
	}
	return cmd
}

// detach prints a new job's id, and returns once the job is as safe as it is going to be.
func (a *app) detach(ctx context.Context, sub client.Submission, attended bool) error {
	if !a.json {
		fmt.Fprintln(a.stdout, sub.ID)
	}
	var job client.Job
	if sub.Slot == nil || unattended(*sub.Slot) {
		job = a.awaitPlaced(ctx, sub.ID, attended)
	} else if job, _ = ask(ctx, a, (*client.Client).Job, sub.ID); job.ID == "" { // it is safe in the store, so this is no error
		job = client.Job{ID: sub.ID, State: client.Pending}
	}
	if err := present(a, job, silently); err != nil || !neverRan(job) {
		return err
	}
	return a.conclude(job)
}

// neverRan reports whether every site has refused a job already.
func neverRan(job client.Job) bool { return job.State == client.Failed && job.ExitCode == nil }

// How long submit waits for bids that show no progress: before any has the standing grant, and after.
const (
	placePatience    = 15 * time.Second
	stragglePatience = 2 * time.Second
)

// awaitPlaced waits until the job's bids are out, and warns if the job still depends on the broker.
// The job is safe in the store by now, so nothing here is an error.
func (a *app) awaitPlaced(ctx context.Context, id string, attended bool) client.Job {
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	patience := time.AfterFunc(placePatience, giveUp)
	defer patience.Stop()

	job, safe, n := client.Job{ID: id, State: client.Pending}, false, a.newNarrator()
	defer n.clear()
	for now, err := range a.broker.Watch(ctx, id) {
		if err != nil {
			break
		}
		job = now
		n.tellCopies(job)
		wasSafe := safe
		safe = job.State != client.Pending || slices.ContainsFunc(job.Bids, func(b client.Bid) bool {
			return b.Standing || attended && b.NativeID != nil
		})
		if !job.Placing {
			break
		}
		if safe && !wasSafe {
			patience.Reset(stragglePatience)
		} else if !safe && slices.ContainsFunc(job.Bids, func(b client.Bid) bool { return b.Copy != nil }) {
			patience.Reset(placePatience)
		}
	}
	n.tellNotices(job)
	switch {
	case job.WaitsFor != nil:
		n.notef("%s waits for %s, which the broker must be running to see", id, *job.WaitsFor)
	case len(job.Awaits) > 0:
		n.notef("%s waits for %s, and starts only while the broker runs", id, awaited(job))
	case job.State == client.Cancelled && job.Reason != nil:
		n.notef("%s", outcomeText(id, job.State, job.Reason))
	case safe || attended || a.broker.server != "" && len(job.Bids) > 0: // a shared broker stays
	case job.Pool != nil && job.EarliestStart == nil:
		n.notef("%s waits for room in the pool %s, and needs the broker until then", id, *job.Pool)
	case inUnacquiredSlot(job):
		n.notef("%s waits for %s to be acquired, and needs the broker until then", id, job.Slot)
	default:
		n.tellBids(job.Bids, job.Queues)
		n.notef("no site holds %s yet, so it starts only while the broker runs; berth explain %[1]s says why", id)
	}
	return job
}
