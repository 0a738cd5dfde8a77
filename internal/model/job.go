package model

import "time"

// JobState is where a job stands.
type JobState string

// The states of a job. The last four are final.
const (
	JobPending    JobState = "pending"
	JobRunning    JobState = "running"
	JobCancelling JobState = "cancelling"
	JobSucceeded  JobState = "succeeded"
	JobFailed     JobState = "failed"
	JobCancelled  JobState = "cancelled"
	JobLost       JobState = "lost"
)

// Final reports whether the job has ended.
func (s JobState) Final() bool { return s != JobPending && s != JobRunning && s != JobCancelling }

// Job is a spec and what has become of it.
type Job struct {
	ID    JobID    `json:"id"`
	Owner string   `json:"owner"`
	Key   string   `json:"key,omitzero"` // makes a repeated submission harmless
	Spec  *Spec    `json:"-"`            // stored once, beside the rest
	Slot  SlotID   `json:"slot"`
	State JobState `json:"state"`
	Part  Part     `json:"part,omitzero"`
	Tally *Tally   `json:"tally,omitzero"` // of an array
	// Awaits lists the jobs that have yet to succeed before it may start.
	Awaits []JobID `json:"awaits,omitzero"`
	// InputAt is when the file that it waits for appeared.
	InputAt time.Time `json:"input_at,omitzero"`

	// Attempts counts the grants that were claimed, or may have been.
	Attempts int `json:"attempts,omitzero"`
	// Forgiven counts those that were made before its owner last asked for it to be retried.
	Forgiven int `json:"forgiven,omitzero"`
	// Doubtful is set when the store was restored from a backup, so that the job may have run
	// without its knowing. It gets no new grant.
	Doubtful bool `json:"doubtful,omitzero"`

	// Failures are its attempts that have failed, oldest first.
	Failures []Failure `json:"failures,omitzero"`

	// The rest describes the latest attempt.
	Site     string   `json:"site,omitzero"`
	Dir      string   `json:"dir,omitzero"`
	Result   *Result  `json:"result,omitzero"`
	Reason   string   `json:"reason,omitzero"` // why it ended as it did, if the exit code does not say
	Delivery Delivery `json:"delivery,omitzero"`

	SubmittedAt time.Time `json:"submitted_at"`
	StartedAt   time.Time `json:"started_at,omitzero"`
	EndedAt     time.Time `json:"ended_at,omitzero"`

	// Settled is set once the job has ended and nothing of it is left to do at any site.
	Settled bool `json:"settled,omitzero"`
}

// Harvest is what to bring back from a job's folder after an attempt.
type Harvest struct {
	Globs   []string
	Uploads []Transfer
	Files   []string  // the script's own output files
	Since   time.Time // a local file that has changed since then is not overwritten
}

// Delivery says how bringing a job's results back went.
type Delivery struct {
	Notices []string `json:"notices,omitzero"`
	// Incomplete is set when a result exists at the site and could not be saved here, or at its URL.
	Incomplete bool `json:"incomplete,omitzero"`
}

// Add takes in how another part of the same delivery went.
func (d *Delivery) Add(part Delivery) {
	d.Notices, d.Incomplete = append(d.Notices, part.Notices...), d.Incomplete || part.Incomplete
}

// Event is one line of a job's history.
type Event struct {
	At     time.Time `json:"at"`
	Job    JobID     `json:"job"`
	Holds  SlotID    `json:"holds,omitzero"` // the slot that it is told of, if the job is a holder
	Owner  string    `json:"owner"`
	Kind   EventKind `json:"kind"`
	Bid    BidID     `json:"bid,omitzero"`
	Site   string    `json:"site,omitzero"` // the bid's
	Detail string    `json:"detail,omitzero"`
	Breach Breach    `json:"breach,omitzero"` // that a warning or a violation is about

	// Of and In are its job and that job's slot. They are set only until it is committed.
	Of *Job  `json:"-"`
	In *Slot `json:"-"`
}

// EventKind says what an event is about.
type EventKind string

// The kinds of event.
const (
	EventSubmitted EventKind = "submitted"
	EventBid       EventKind = "bid"
	EventQueued    EventKind = "queued"
	EventReady     EventKind = "ready"
	EventGranted   EventKind = "granted"
	EventWithdrawn EventKind = "withdrawn"
	EventStarted   EventKind = "started"
	EventRequeued  EventKind = "requeued"
	EventBidEnded  EventKind = "bid-ended"
	EventRetrying  EventKind = "retrying"
	EventCancel    EventKind = "cancel"
	EventAcquired  EventKind = "acquired"
	EventAtRisk    EventKind = "at-risk"
	EventSigned    EventKind = "signed"    // a site has made a contract
	EventSplit     EventKind = "split"     // a part has given way to shares at several sites
	EventViolation EventKind = "violation" // an agreement, a contract or a budget is broken
	EventAction    EventKind = "action"    // what Berth does about a risk or a violation
	EventInput     EventKind = "input"
	EventRepeated  EventKind = "repeated"
	EventEnded     EventKind = "ended"
	EventExpiring  EventKind = "expiring" // of a credential, and of no job
)

// Records is a set of records that are stored, or loaded, together.
type Records struct {
	Jobs    []*Job
	Slots   []*Slot
	Bids    []*Bid
	Grants  []*Grant
	Events  []Event
	Batches []Batch
	Charges []Charge
	Letters []Letter
	Trials  []Trials
}

// Empty reports whether there is nothing to store.
func (r *Records) Empty() bool {
	return len(r.Jobs)+len(r.Slots)+len(r.Bids)+len(r.Grants)+len(r.Events)+len(r.Batches)+len(r.Charges) == 0
}

// Reset empties r and keeps its memory.
func (r *Records) Reset() {
	*r = Records{r.Jobs[:0], r.Slots[:0], r.Bids[:0], r.Grants[:0], r.Events[:0], r.Batches[:0], r.Charges[:0], nil, r.Trials[:0]}
}
