package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/model"
)

// findJob returns the job with that id, or the job of the slot with that id.
func (a *app) findJob(ctx context.Context, id string) (client.Job, error) {
	if _, err := model.ParseSlotID(id); err == nil {
		slot, err := ask(ctx, a, (*client.Client).Slot, id)
		if err != nil {
			return client.Job{}, err
		}
		id = orZero(slot.Job)
	}
	if _, err := model.ParseJobID(id); err != nil {
		return client.Job{}, err
	}
	return ask(ctx, a, (*client.Client).Job, id)
}

// findJobs finds them all before anything is done to any.
func (a *app) findJobs(ctx context.Context, ids []string) (jobs []client.Job, err error) {
	jobs = make([]client.Job, len(ids))
	for i := 0; i < len(ids) && err == nil; i++ {
		jobs[i], err = a.findJob(ctx, ids[i])
	}
	return jobs, err
}

// presentJobs prints, for --json only, the one job or the list of them.
func (a *app) presentJobs(jobs []client.Job) error {
	if len(jobs) == 1 {
		return present(a, jobs[0], silently)
	}
	return present(a, client.JobList{Jobs: jobs}, silently)
}

// completeJobs offers the latest jobs' ids, if the broker is running.
func (a *app) completeJobs(cmd *cobra.Command, _ []string, _ string) (ids []cobra.Completion, _ cobra.ShellCompDirective) {
	if c, err := a.connect(); err == nil {
		list, _ := c.Jobs(cmd.Context(), client.ListOptions{})
		for _, job := range list.Jobs {
			ids = append(ids, cobra.CompletionWithDesc(job.ID, fmt.Sprintf("%s, %s", oneLine(job.Name), job.State)))
		}
	}
	return ids, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
}

func oneLine(s string) string { return strings.ReplaceAll(printable(s), "\n", " ") }

// maxPage is the most jobs that the API gives at a time.
const maxPage = 1000

func (a *app) listCommand() *cobra.Command {
	var state string
	var all bool
	limit := 100
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List jobs, newest first",
		Args:  arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			list := client.JobList{Jobs: []client.Job{}}
			for opts := (client.ListOptions{State: client.JobState(state), Limit: maxPage}); all || len(list.Jobs) < limit; {
				if !all {
					opts.Limit = min(limit-len(list.Jobs), maxPage)
				}
				page, err := ask(cmd.Context(), a, (*client.Client).Jobs, opts)
				if err != nil {
					return err
				}
				if list.Jobs, list.Next = append(list.Jobs, page.Jobs...), page.Next; page.Next == nil {
					break
				}
				opts.Before = *page.Next
			}
			if list.Next != nil {
				defer a.notef("there are older jobs; --all lists them too")
			}
			return present(a, list, printJobs)
		},
	}
	states := []string{"pending", "running", "cancelling", "succeeded", "failed", "cancelled", "lost"}
	cmd.Flags().Var(value{"STATE", func(s string) error {
		if state = s; !slices.Contains(states, s) {
			return errors.New("want one of " + strings.Join(states, ", "))
		}
		return nil
	}}, "state", "list only the jobs in this state")
	cmd.Flags().Var(countValue(&limit, 1), "limit", "list at most N jobs (default 100)")
	cmd.Flags().BoolVar(&all, "all", false, "list every job")
	_ = cmd.RegisterFlagCompletionFunc("state", cobra.FixedCompletions(states, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func printJobs(w io.Writer, list client.JobList) {
	t := newTable(w, "ID", "STATE", "EXIT", "SITE", "SUBMITTED", "WAITED", "RAN", "NAME")
	for _, job := range list.Jobs {
		waited, ran := span(&job.SubmittedAt, cmp.Or(job.StartedAt, job.EndedAt)), span(job.StartedAt, job.EndedAt)
		t.row(job.ID, string(job.State), exitText(job), orZero(job.Site), clock(&job.SubmittedAt), waited, ran, oneLine(job.Name))
	}
	t.flush()
}

// span returns the time from one instant to another, or to now.
func span(from, to *time.Time) string {
	if from == nil {
		return ""
	}
	return model.FormatDuration(max(cmp.Or(orZero(to), time.Now()).Sub(*from), 0))
}

func exitText(job client.Job) string {
	if job.ExitCode == nil {
		return ""
	}
	return strconv.Itoa(*job.ExitCode)
}

// cancelPatience is how long cancel waits to be able to say that the jobs have ended.
const cancelPatience = 3 * time.Second

func (a *app) cancelCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "cancel ID...",
		Short:             "Cancel jobs",
		Long:              "Cancel jobs. A job is cancelling until its site has confirmed that it is not running.",
		Args:              arguments(1, -1),
		ValidArgsFunction: a.completeJobs,
		RunE:              func(cmd *cobra.Command, ids []string) error { return a.cancel(cmd.Context(), ids) },
	}
}

func (a *app) cancel(ctx context.Context, ids []string) error {
	before, err := a.findJobs(ctx, ids)
	jobs := slices.Clone(before)
	for i := 0; i < len(jobs) && err == nil; i++ {
		jobs[i], err = ask(ctx, a, (*client.Client).Cancel, jobs[i].ID)
	}
	if err != nil {
		return err
	}
	ctx, giveUp := context.WithTimeout(ctx, cancelPatience)
	defer giveUp()
	for i, was := range before {
		if was.State.Final() {
			a.notef("%s had already ended: %s", was.ID, was.State)
			continue
		}
		for job, err := range a.broker.Watch(ctx, was.ID) {
			if err == nil {
				jobs[i] = job
			}
		}
		a.notef("%s", strings.TrimSuffix(fmt.Sprintf("%s %s: %s", was.ID, jobs[i].State, orZero(jobs[i].Reason)), ": "))
	}
	return a.presentJobs(jobs)
}
