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

// search is what list is asked for.
type search struct {
	client.Filter
	states                []string
	beforeJob, beforeSlot string
	limit                 int
}

func (a *app) listCommand() *cobra.Command {
	var all bool
	s := search{limit: 100}
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List jobs and booked slots, newest first",
		Example: `  berth list --state failed,lost --newer-than 1d
  berth list --name 'fit-*' --site alpha`,
		Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if all {
				s.limit = math.MaxInt
			}
			list, err := a.list(cmd.Context(), s)
			if err != nil {
				return err
			}
			if next := strings.Fields(orZero(list.Next) + " " + orZero(list.NextSlot)); len(next) > 0 {
				defer a.tellOlder(strings.Join(next, ","))
			}
			return present(a, list, printListing)
		},
	}
	stateFlag(cmd, &s.states, slices.Concat(jobStates, slotStates[:len(slotStates)-1]), "list only those in these states")
	flags := cmd.Flags()
	userFlag(cmd, &s.User)
	flags.StringVar(&s.Name, "name", "", "list only those whose name matches this `GLOB`")
	flags.StringVar(&s.Site, "site", "", "list only those that ran, or run, at the site `NAME`")
	flags.StringVar(&s.Slot, "slot", "", "list only the slot `ID` and its jobs")
	flags.StringVar(&s.Pool, "pool", "", "list only the pool `NAME` and its jobs")
	flags.Var(agoValue(&s.Since), "newer-than", "list only those submitted less long ago")
	flags.Var(agoValue(&s.Until), "older-than", "list only those submitted longer ago")
	flags.Var(value{"ID,...", s.setBefore}, "before", "list the jobs before this job, the slots before this slot, or both")
	flags.Var(countValue(&s.limit, 1), "limit", "list at most N jobs and N slots (default 100)")
	flags.BoolVar(&all, "all", false, "list them all")
	return cmd
}

func (a *app) tellOlder(next string) {
	a.notef("there are older ones; --before %s lists the next page, and --all lists them too", next)
}

func (s *search) setBefore(ids string) error {
	s.beforeJob, s.beforeSlot = "", ""
	for id := range strings.SplitSeq(ids, ",") {
		if _, err := model.ParseSlotID(id); err == nil {
			s.beforeSlot = id
		} else if _, err := model.ParseJobID(id); err == nil {
			s.beforeJob = id
		} else {
			return errors.New("want an id like j17 or s17, or one of each with a comma between")
		}
	}
	return nil
}

// those returns the states that are of one kind.
func those[State ~string](states, kind []string) (found []State) {
	for _, state := range states {
		if slices.Contains(kind, state) {
			found = append(found, State(state))
		}
	}
	return found
}

func (a *app) list(ctx context.Context, s search) (list listing, err error) {
	list.Jobs, list.Slots = []client.Job{}, []client.Slot{}
	wanted := func(states int, before string) bool {
		return (states > 0 || len(s.states) == 0) && (before != "" || s.beforeJob+s.beforeSlot == "")
	}
	if states := those[client.JobState](s.states, jobStates); wanted(len(states), s.beforeJob) {
		list.Next, err = pages(&list.Jobs, s.limit, func(before string, n int) ([]client.Job, *string, error) {
			page, err := ask(ctx, a, (*client.Client).Jobs, client.ListOptions{States: states, Filter: s.Filter, Before: cmp.Or(before, s.beforeJob), Limit: n})
			return page.Jobs, page.Next, err
		})
	}
	if states := those[client.SlotState](s.states, slotStates); err == nil && wanted(len(states), s.beforeSlot) {
		list.NextSlot, err = pages(&list.Slots, s.limit, func(before string, n int) ([]client.Slot, *string, error) {
			page, err := ask(ctx, a, (*client.Client).Slots, client.SlotListOptions{States: states, Filter: s.Filter, Before: cmp.Or(before, s.beforeSlot), Limit: n})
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
	whose := func(user string) string {
		if slices.ContainsFunc(list.Jobs, func(other client.Job) bool { return other.User != user }) {
			return user + ": "
		}
		return ""
	}
	for _, job := range list.Jobs {
		waited, ran := span(&job.SubmittedAt, cmp.Or(job.StartedAt, job.EndedAt)), span(job.StartedAt, job.EndedAt)
		t.row(job.ID, atRisk(job.State, job.Warning), exitText(job), orZero(job.Site), clock(&job.SubmittedAt), waited, ran, oneLine(whose(job.User)+job.Name))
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
