package broker

import (
	"errors"
	"time"

	"github.com/berth/berth/internal/model"
)

// ErrUndecided is returned for a job that no queue is known to fit while some site has yet to say
// what it has. Those sites are being asked: submit it again when they have answered.
var ErrUndecided = errors.New("no site that could run the job has answered yet")

// Submission is a job that a user hands in.
type Submission struct {
	Owner string
	Key   string
	Spec  *model.Spec
	// Outcomes has those of the jobs in Spec.After that have ended. They must all be the owner's.
	Outcomes Outcomes
	// Insist takes the job even while it is undecided whether any queue fits.
	Insist bool
}

// Submit takes a job in. It changes no record if it returns an error: a *model.NoQueueError if no queue
// can ever serve the job, or a *model.OddsError if its confidence can't be reached.
func (b *Broker) Submit(now time.Time, sub Submission) (model.JobID, error) {
	b.begin(now)
	defer b.settle()
	if err := b.knowsAll(sub.Spec, sub.Outcomes); err != nil {
		return 0, err
	}
	s, err := b.homeFor(sub)
	if err != nil {
		return 0, err
	}
	var j *job
	if s != nil {
		j = b.newJob(s, sub.Owner, sub.Spec)
		j.Key = sub.Key
	} else {
		booking := bookingFor(sub)
		promise, err := b.promise(&booking)
		if err != nil {
			return 0, err
		}
		j = b.bind(&booking, promise).job()
	}
	b.await(j, sub.Outcomes)
	return j.ID, nil
}

// homeFor returns the slot that a job is to be a guest in, or nil if it needs one of its own.
func (b *Broker) homeFor(sub Submission) (*slot, error) {
	switch spec := sub.Spec; {
	case spec.Slot != 0:
		return b.admitGuest(sub)
	case spec.Pool == "" && spec.Array == nil:
		return nil, nil
	}
	if err := b.admit(sub.Owner, sub.Spec, sub.Insist); err != nil {
		return nil, err
	}
	return b.poolFor(sub.Owner, sub.Spec.Pool), nil
}
