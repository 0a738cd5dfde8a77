package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/model"
)

func oneLine(s string) string { return strings.ReplaceAll(printable(s), "\n", " ") }

// maxPage is the most jobs, or slots, that the API gives at a time.
const maxPage = 1000

// listing is jobs and booked slots.
type listing struct {
	client.JobList
	Slots    []client.Slot `json:"slots"`
	NextSlot *string       `json:"next_slot"`
}

var (
	jobStates  = []string{"pending", "running", "cancelling", "succeeded", "failed", "cancelled", "lost"}
	slotStates = []string{"bound", "acquired", "active", "released", "missed", "cancelled"}
)

func (a *app) listCommand() *cobra.Command {
	var state string
	var all bool
	limit := 100
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List jobs and booked slots, newest first",
		Args:  arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if all {
				limit = math.MaxInt
			}
			list, err := a.list(cmd.Context(), state, limit)
			if err != nil {
				return err
			}
			if list.Next != nil || list.NextSlot != nil {
				defer a.notef("there are older ones; --all lists them too")
			}
			return present(a, list, printListing)
		},
	}
	states := slices.Concat(jobStates, slotStates[:len(slotStates)-1])
	cmd.Flags().Var(value{"STATE", func(s string) error {
		if state = s; !slices.Contains(states, s) {
			return errors.New("want one of " + strings.Join(states, ", "))
		}
		return nil
	}}, "state", "list only those in this state")
	cmd.Flags().Var(countValue(&limit, 1), "limit", "list at most N jobs and N slots (default 100)")
	cmd.Flags().BoolVar(&all, "all", false, "list them all")
	_ = cmd.RegisterFlagCompletionFunc("state", cobra.FixedCompletions(states, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func (a *app) list(ctx context.Context, state string, limit int) (list listing, err error) {
	list.Jobs, list.Slots = []client.Job{}, []client.Slot{}
	if state == "" || slices.Contains(jobStates, state) {
		list.Next, err = pages(&list.Jobs, limit, func(before string, n int) ([]client.Job, *string, error) {
			page, err := ask(ctx, a, (*client.Client).Jobs, client.ListOptions{State: client.JobState(state), Before: before, Limit: n})
			return page.Jobs, page.Next, err
		})
	}
	if err == nil && (state == "" || slices.Contains(slotStates, state)) {
		list.NextSlot, err = pages(&list.Slots, limit, func(before string, n int) ([]client.Slot, *string, error) {
			page, err := ask(ctx, a, (*client.Client).Slots, client.SlotListOptions{State: client.SlotState(state), Before: before, Limit: n})
			return page.Slots, page.Next, err
		})
	}
	return list, err
}

// pages fills items up to a limit, and returns where the page after that begins, if there is one.
func pages[T any](items *[]T, limit int, get func(before string, n int) ([]T, *string, error)) (next *string, err error) {
	for {
		var page []T
		page, next, err = get(orZero(next), min(limit-len(*items), maxPage))
		if *items = append(*items, page...); err != nil || next == nil || len(*items) >= limit {
			return next, err
		}
	}
}

func printListing(w io.Writer, list listing) {
	if len(list.Jobs) > 0 || len(list.Slots) == 0 {
		printJobs(w, list.JobList)
	}
	if len(list.Slots) == 0 {
		return
	}
	if len(list.Jobs) > 0 {
		fmt.Fprintln(w)
	}
	printSlots(w, list.Slots)
}

func printJobs(w io.Writer, list client.JobList) {
	t := newTable(w, "ID", "STATE", "EXIT", "SITE", "SUBMITTED", "WAITED", "RAN", "NAME")
	for _, job := range list.Jobs {
		waited, ran := span(&job.SubmittedAt, cmp.Or(job.StartedAt, job.EndedAt)), span(job.StartedAt, job.EndedAt)
		t.row(job.ID, atRisk(job.State, job.Warning), exitText(job), orZero(job.Site), clock(&job.SubmittedAt), waited, ran, oneLine(job.Name))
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
