package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
)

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
