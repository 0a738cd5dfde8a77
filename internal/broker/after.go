package broker

import (
	"fmt"
	"slices"

	"github.com/berth/berth/internal/model"
)

// blocked reports whether the job must wait for something before it bids.
func (j *job) blocked() bool { return j.awaitsInput() || len(j.Awaits) > 0 }

// Outcomes gives the states of jobs that have ended, and so may have left the broker.
type Outcomes map[model.JobID]model.JobState

// knowsAll returns ErrUndecided if a job that the spec waits for is neither here nor among the outcomes.
// It has then ended since those were read.
func (b *Broker) knowsAll(spec *model.Spec, outcomes Outcomes) error {
	for _, id := range spec.After {
		if b.jobs[id] == nil && outcomes[id] == "" {
			return ErrUndecided
		}
	}
	return nil
}

// await has a job wait for those that it comes after.
func (b *Broker) await(j *job, outcomes Outcomes) {
	j.Awaits = slices.Clone(j.Spec.After)
	for _, id := range j.Spec.After {
		state := outcomes[id]
		if other := b.jobs[id]; other != nil {
			state = other.State
		}
		if state.Final() {
			b.heardOf(j, id, state)
		} else {
			b.dependents[id] = append(b.dependents[id], j)
		}
	}
}

// tellDependents passes on a job's end to those that wait for it.
func (b *Broker) tellDependents(j *job) {
	for _, dependent := range b.dependents[j.ID] {
		b.heardOf(dependent, j.ID, j.State)
	}
	delete(b.dependents, j.ID)
}

func (b *Broker) heardOf(j *job, id model.JobID, state model.JobState) {
	if j.State != model.JobPending || !slices.Contains(j.Awaits, id) {
		return
	}
	j.Awaits, j.replan = slices.DeleteFunc(j.Awaits, func(other model.JobID) bool { return other == id }), true
	b.saveJob(j)
	b.agenda.touch(j)
	if state != model.JobSucceeded {
		j.Reason = fmt.Sprintf("it was to run after %s, which %s", id, map[model.JobState]string{
			model.JobFailed: "failed", model.JobCancelled: "was cancelled", model.JobLost: "was lost",
		}[state])
		b.cancel(j)
	}
}
