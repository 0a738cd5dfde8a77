package daemon

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/broker"
	"github.com/berth/berth/internal/model"
)

// status is what the engine knows of a job beyond its records.
type status struct {
	holdup   string
	placing  bool
	outlooks []broker.Outlook
}

func (t *term) status(id model.JobID) status {
	return status{cmp.Or(t.roomHoldup(), t.Holdup(id)), t.Placing(id), t.Outlooks(id)}
}

func (s status) equal(other status) bool {
	return s.holdup == other.holdup && s.placing == other.placing && slices.Equal(s.outlooks, other.outlooks)
}

// subject is what a client follows.
type subject struct {
	jobs   []model.JobID
	output bool // what they print too
	slot   model.SlotID
	guests bool // the slot's other jobs too
	pilots bool // the bids of the slot's holders too
	paced  bool // its one job changes too often for each change to be looked at
}

// watchers wakes the clients that follow jobs and slots. A wake-up carries nothing and may stand for many
// changes, so a slow client holds nobody up.
type watchers struct {
	mu     sync.Mutex
	jobs   map[model.JobID]*watched
	slots  map[model.SlotID]audience
	pilots map[model.SlotID]audience
	copies map[model.BidID]client.Copy
	news   chan struct{} // closed at the next event
}

type watched struct {
	audience
	status status
	ended  chan struct{}
}

// audience is some clients, and whether each wants to hear of the details too: output, or guests.
type audience map[chan struct{}]bool

func (a audience) wake(detail bool) {
	for c, wanted := range a {
		if (wanted || !detail) && len(c) == 0 {
			c <- struct{}{}
		}
	}
}

func (w *watchers) subscribe(of subject) (changed <-chan struct{}, cancel func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.jobs == nil {
		w.jobs, w.slots, w.pilots = map[model.JobID]*watched{}, map[model.SlotID]audience{}, map[model.SlotID]audience{}
	}
	c := make(chan struct{}, 1)
	for _, id := range of.jobs {
		if w.jobs[id] == nil {
			w.jobs[id] = &watched{audience: audience{}, ended: make(chan struct{})}
		}
		w.jobs[id].audience[c] = of.output
	}
	if w.slots[of.slot] == nil {
		w.slots[of.slot], w.pilots[of.slot] = audience{}, audience{}
	}
	w.slots[of.slot][c], w.pilots[of.slot][c] = of.guests, of.pilots

	return c, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		for _, id := range of.jobs {
			if delete(w.jobs[id].audience, c); len(w.jobs[id].audience) == 0 {
				delete(w.jobs, id)
			}
		}
		delete(w.pilots[of.slot], c)
		if delete(w.slots[of.slot], c); len(w.slots[of.slot]) == 0 {
			delete(w.slots, of.slot)
			delete(w.pilots, of.slot)
		}
	}
}

// ending returns a channel that is closed when a job that is being followed next ends.
func (w *watchers) ending(id model.JobID) <-chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.jobs[id].ended
}

// nextEvent returns a channel that is closed when anybody's next event has been committed.
func (w *watchers) nextEvent() <-chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.news == nil {
		w.news = make(chan struct{})
	}
	return w.news
}

// wake needs the lock.
func (w *watchers) wake(id model.JobID, outputOnly bool) {
	if job := w.jobs[id]; job != nil {
		job.wake(outputOnly)
	}
}

func (w *watchers) printed(id model.JobID) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.wake(id, true)
}

// committed wakes the clients of what has changed, and of the arrays whose children have.
func (w *watchers) committed(changed *model.Records, parentOf func(model.JobID) model.JobID) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(changed.Events) > 0 && w.news != nil {
		close(w.news)
		w.news = nil
	}
	for _, r := range changed.Jobs {
		w.wake(r.ID, false)
		w.slots[r.Slot].wake(true)
		if job := w.jobs[r.ID]; job != nil && r.State.Final() {
			close(job.ended)
			job.ended = make(chan struct{})
		}
	}
	for _, r := range changed.Slots {
		w.slots[r.ID].wake(false)
	}
	for _, r := range changed.Bids {
		w.wake(r.Job, false)
		if w.wake(parentOf(r.Job), false); !r.Hosted() {
			w.pilots[r.Slot].wake(true)
		}
	}
	for _, e := range changed.Events {
		if slices.Contains(newsworthy, e.Kind) {
			w.wake(e.Job, false)
			w.slots[e.Holds].wake(false)
		}
	}
	for _, r := range changed.Grants {
		w.wake(r.Job, false)
		w.wake(parentOf(r.Job), false)
	}
}

// refresh wakes the clients of the jobs whose status has changed.
func (w *watchers) refresh(t *term) { w.show(t.status) }

// failed gives every job that is followed the one reason why nothing happens.
func (w *watchers) failed(err error) {
	w.show(func(model.JobID) status { return status{holdup: err.Error()} })
}

func (w *watchers) show(statusOf func(model.JobID) status) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for id, job := range w.jobs {
		if now := statusOf(id); !now.equal(job.status) {
			job.status = now
			w.wake(id, false)
		}
	}
}

func (w *watchers) copying(job model.JobID, bid model.BidID, done, total int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if _, was := w.copies[bid]; total == 0 && !was {
		return
	}
	if w.copies == nil {
		w.copies = map[model.BidID]client.Copy{}
	}
	if w.copies[bid] = (client.Copy{DoneBytes: done, TotalBytes: total}); total == 0 {
		delete(w.copies, bid)
	}
	w.wake(job, false)
}

func (w *watchers) copy(bid model.BidID) *client.Copy {
	w.mu.Lock()
	defer w.mu.Unlock()
	if progress, ok := w.copies[bid]; ok {
		return &progress
	}
	return nil
}

// lookPace is the least time between two looks at an array, but for the first few and the last.
const lookPace = 200 * time.Millisecond

// follow calls look now, and after each change to the subject, until look is done.
func (d *Daemon) follow(ctx context.Context, of subject, look func() (done bool, err error)) error {
	changed, cancel := d.watchers.subscribe(of)
	defer cancel()
	for began := time.Now(); ; {
		var ended <-chan struct{}
		if of.paced {
			ended = d.watchers.ending(of.jobs[0])
		}
		if done, err := look(); done || err != nil {
			return err
		}
		if of.paced {
			select {
			case <-time.After(min(time.Since(began)/4, lookPace)):
			case <-ended:
			}
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		case <-d.stopping:
			return ErrStopping
		}
	}
}
