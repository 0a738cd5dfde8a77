package broker

import (
	"time"

	"github.com/berth/berth/internal/model"
)

// Retry starts a job again that has ended without success, under its old id. Of an array, only the tasks
// that have not succeeded run. record is the job as the store has it, and outcomes is as for [Submission].
func (b *Broker) Retry(now time.Time, record *model.Job, outcomes Outcomes) error {
	b.begin(now)
	defer b.settle()
	j := b.jobs[record.ID]
	if j == nil {
		j = &job{Job: *record}
	}
	spec := j.Spec
	switch {
	case !j.State.Final():
		return model.Invalidf("%s is %s; retry it once it has ended", j.ID, j.State)
	case j.State == model.JobSucceeded:
		return model.Invalidf("%s has succeeded, so there is nothing to retry", j.ID)
	case spec.Window.Timed():
		return model.Invalidf("%s was for a set time; submit it again with a new one", j.ID)
	}
	if err := b.knowsAll(spec, outcomes); err != nil {
		return err
	}
	s, err := b.homeFor(Submission{Owner: j.Owner, Spec: spec, Insist: true})
	if err != nil {
		return err
	}
	if s == nil {
		b.last.Slot++
		s = &slot{Slot: model.Slot{ID: b.last.Slot, Owner: j.Owner, State: model.SlotBound, Jobs: []model.JobID{j.ID}}, parts: []*job{j}}
		b.addSlot(s)
		b.saveSlot(s)
	}

	j.Job = model.Job{
		ID: j.ID, Owner: j.Owner, Key: j.Key, Spec: spec, Slot: s.ID, State: model.JobPending, SubmittedAt: now,
		Attempts: j.Attempts, Forgiven: j.Attempts, Tally: j.Tally,
	}
	if t := j.Tally; t != nil {
		t.Pending = []model.Tasks{t.Failed.Union(t.Lost).Union(t.Cancelled)}
		t.Failed, t.Lost, t.Cancelled, t.Culprit = nil, nil, nil, nil
	}
	j.consulted, j.inLine, j.children = false, false, nil
	b.addJob(s, j)
	b.await(j, outcomes)
	b.saveJob(j)
	b.note(j, model.EventRetrying, 0, "as its owner asked")
	return nil
}
