package broker

import "github.com/berth/berth/internal/model"

// A job that waits for its input makes no bid until the caller has seen it.

func (j *job) awaitsInput() bool { return j.Spec.WaitFor != "" && j.InputAt.IsZero() }

// Awaited returns the paths that jobs are waiting for. The caller sends [InputSeen] when one exists.
func (b *Broker) Awaited() map[model.JobID]string {
	paths := make(map[model.JobID]string, len(b.awaiting))
	for id, j := range b.awaiting {
		if j.awaitsInput() && j.State == model.JobPending {
			paths[id] = j.Spec.WaitFor
		} else {
			delete(b.awaiting, id)
		}
	}
	return paths
}

func (ev InputSeen) apply(b *Broker) {
	if j := b.jobs[ev.Job]; j != nil && j.awaitsInput() {
		j.InputAt, j.replan = b.now, true
		b.saveJob(j)
		b.note(j, model.EventInput, 0, j.Spec.WaitFor)
		b.agenda.touch(j)
	}
}
