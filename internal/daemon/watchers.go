package daemon

import (
	"slices"
	"sync"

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
	return status{t.Holdup(id), t.Placing(id), t.Outlooks(id)}
}

func (s status) equal(other status) bool {
	return s.holdup == other.holdup && s.placing == other.placing && slices.Equal(s.outlooks, other.outlooks)
}

// watchers wakes the clients that follow jobs. A wake-up carries nothing and may stand for many
// changes, so a slow client holds nobody up.
type watchers struct {
	mu     sync.Mutex
	jobs   map[model.JobID]*watched
	copies map[model.BidID]client.Copy
}

type watched struct {
	clients map[chan struct{}]bool // whether each wants to hear of output too
	status  status
}

func (w *watchers) subscribe(id model.JobID, output bool) (changed <-chan struct{}, cancel func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.jobs == nil {
		w.jobs = map[model.JobID]*watched{}
	}
	if w.jobs[id] == nil {
		w.jobs[id] = &watched{clients: map[chan struct{}]bool{}}
	}
	job, c := w.jobs[id], make(chan struct{}, 1)
	job.clients[c] = output
	return c, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if delete(job.clients, c); len(job.clients) == 0 {
			delete(w.jobs, id)
		}
	}
}

// wake needs the lock.
func (w *watchers) wake(id model.JobID, outputOnly bool) {
	job := w.jobs[id]
	if job == nil {
		return
	}
	for c, output := range job.clients {
		if (output || !outputOnly) && len(c) == 0 {
			c <- struct{}{}
		}
	}
}

func (w *watchers) printed(id model.JobID) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.wake(id, true)
}

func (w *watchers) committed(changed *model.Records) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, r := range changed.Jobs {
		w.wake(r.ID, false)
	}
	for _, r := range changed.Slots {
		w.wake(r.Jobs[0], false)
	}
	for _, r := range changed.Bids {
		w.wake(r.Job, false)
	}
	for _, r := range changed.Grants {
		w.wake(r.Job, false)
	}
}

// refresh wakes the clients of the jobs whose status has changed.
func (w *watchers) refresh(t *term) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for id, job := range w.jobs {
		if now := t.status(id); !now.equal(job.status) {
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
