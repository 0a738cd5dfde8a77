package daemon

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/model"
)

// taskRecord is a task and where its output is.
type taskRecord struct {
	client.Task
	batches []*model.Batch
	child   model.JobID // that is running it alone
}

// Task returns one of an array's tasks, by its id.
func (d *Daemon) Task(ctx context.Context, owner string, array model.JobID, id int) (client.Task, error) {
	t, err := d.task(ctx, owner, array, id)
	return t.Task, err
}

func (d *Daemon) task(ctx context.Context, owner string, array model.JobID, id int) (t taskRecord, err error) {
	records, err := d.store.Job(ctx, owner, array)
	if err != nil {
		return t, err
	}
	j := records.Jobs[0]
	if j.Tally == nil {
		return t, model.Invalidf("--task %d: %s is no array; leave --task out", id, array)
	}
	a := j.Spec.Array
	position, ok := a.Position(id)
	if !ok {
		return t, fmt.Errorf("task %d of %s: %w; its tasks are %s", id, array, model.ErrNotFound, idRanges(a, model.Tasks{{From: 0, To: a.Len()}}))
	}
	// In this order, a task that ends meanwhile is in one of the two at least.
	children, err := d.store.Children(ctx, array)
	if err != nil {
		return t, err
	}
	if t.batches, err = d.store.TaskBatches(ctx, array, position); err != nil {
		return t, err
	}

	t.Task = client.Task{ID: id, State: client.Pending}
	var last *model.TaskResult
	if n := len(t.batches); n > 0 {
		last = &t.batches[n-1].Results[0]
	}
	switch tally := j.Tally; {
	case tally.Lost.Has(position):
		t.State = client.Lost
	case tally.Cancelled.Has(position):
		t.State = client.Cancelled
	case last != nil && last.Succeeded():
		t.State = client.Succeeded
		resultView(&t.Task, last)
	case last != nil && tally.Failed.Has(position):
		t.State = client.Failed
		resultView(&t.Task, last)
	case slices.ContainsFunc(children.Grants, func(g *model.Grant) bool {
		return g.State == model.GrantClaimed && g.Range != nil && g.Range.Tasks.Has(position) && position < g.Range.Next
	}):
		t.State = client.Running
	}
	for _, c := range children.Jobs {
		told := slices.ContainsFunc(t.batches, func(b *model.Batch) bool { return b.Child == c.ID })
		if c.Spec.Lanes == 0 && c.Spec.Task == position && c.Attempts > 0 && !told {
			t.State, t.child = client.Running, c.ID
		}
	}
	return t, nil
}

func resultView(view *client.Task, r *model.TaskResult) {
	view.ExitCode = new(causedExit(cmp.Or(r.Cause, model.CauseExit), r.ExitCode))
	view.Reason, view.TookS = stated(r.Detail), new(float64(r.Millis)/1000)
}
