package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/model"
)

// found is what an id names: a job or a slot.
type found struct {
	job  *client.Job
	slot *client.Slot
}

func (a *app) find(ctx context.Context, id string) (found, error) {
	if _, err := model.ParseSlotID(id); err == nil {
		slot, err := ask(ctx, a, (*client.Client).Slot, id)
		return found{slot: &slot}, err
	}
	if _, err := model.ParseJobID(id); err != nil {
		return found{}, err
	}
	job, err := ask(ctx, a, (*client.Client).Job, id)
	return found{job: &job}, err
}

// findBooked is find, except that a slot that is one job's own stands for that job.
func (a *app) findBooked(ctx context.Context, id string) (found, error) {
	f, err := a.find(ctx, id)
	if err == nil && f.slot != nil && !f.slot.Booked {
		return a.find(ctx, *f.slot.Job)
	}
	return f, err
}

// findAll finds them all before anything is done to any.
func findAll(ctx context.Context, ids []string, find func(context.Context, string) (found, error)) (all []found, err error) {
	all = make([]found, len(ids))
	for i := 0; i < len(ids) && err == nil; i++ {
		all[i], err = find(ctx, ids[i])
	}
	return all, err
}

func (a *app) presentFound(all []found) error {
	var jobs []client.Job
	var slots []client.Slot
	for _, f := range all {
		if f.job != nil {
			jobs = append(jobs, *f.job)
		} else {
			slots = append(slots, *f.slot)
		}
	}
	return a.presentAll(jobs, slots)
}

// presentAll prints, for --json only, the one job or slot, or else the lists of them.
func (a *app) presentAll(jobs []client.Job, slots []client.Slot) error {
	switch {
	case len(jobs)+len(slots) > 1:
		return present(a, listing{JobList: client.JobList{Jobs: append([]client.Job{}, jobs...)}, Slots: append([]client.Slot{}, slots...)}, silently)
	case len(jobs) == 1:
		return present(a, jobs[0], silently)
	}
	return present(a, slots[0], silently)
}

// completeIDs offers the ids of the latest jobs and of the booked slots, if the broker is running.
func (a *app) completeIDs(cmd *cobra.Command, args []string, word string) ([]cobra.Completion, cobra.ShellCompDirective) {
	ids, directive := a.completeSlots(cmd, args, word)
	if c, err := a.connect(); err == nil {
		list, _ := c.Jobs(cmd.Context(), client.ListOptions{})
		for _, job := range list.Jobs {
			ids = append(ids, cobra.CompletionWithDesc(job.ID, fmt.Sprintf("%s, %s", oneLine(job.Name), job.State)))
		}
	}
	return ids, directive
}
