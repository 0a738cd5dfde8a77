package model

import "time"

// SlotState is where a slot stands.
type SlotState string

// The states of a slot. The last three are final.
const (
	SlotBound     SlotState = "bound"    // its bids are planned, or out
	SlotAcquired  SlotState = "acquired" // pilots hold its machines, and wait for its start
	SlotActive    SlotState = "active"   // it has begun
	SlotReleased  SlotState = "released"
	SlotMissed    SlotState = "missed"
	SlotCancelled SlotState = "cancelled"
)

// Final reports whether the slot is over.
func (s SlotState) Final() bool { return s == SlotReleased || s == SlotMissed || s == SlotCancelled }

// Slot is the machines that serve a request, from binding to release.
//
// Each of its parts is bid for by a job. In a slot that was made for one job, that is the job itself.
// In one that was booked, it is a holder: a job whose pilot only holds the machines, and runs the
// pilots of other jobs, its guests, in them.
type Slot struct {
	ID    SlotID  `json:"id"`
	Owner string  `json:"owner"`
	Name  string  `json:"name,omitzero"`
	Jobs  []JobID `json:"jobs"` // of its parts; a part that is split gives way to its shares
	// Booked is set when those are holders.
	Booked bool `json:"booked,omitzero"`
	// Elastic is set for a pool, whose holders come and go with its backlog. It has a name unless it is
	// one array's own.
	Elastic bool `json:"elastic,omitzero"`

	State  SlotState `json:"state"`
	Fate   SlotState `json:"fate,omitzero"`   // the final state of a slot that is being given up
	Reason string    `json:"reason,omitzero"` // why

	// Start is when it began, or is to begin if that is fixed. End is zero while it is not known.
	Start      time.Time `json:"start,omitzero"`
	End        time.Time `json:"end,omitzero"`
	AcquiredAt time.Time `json:"acquired_at,omitzero"`

	Promise *Promise `json:"promise,omitzero"` // nil for an open window
	// Spent is what its bids have been charged, if it has a budget.
	Spent Amount `json:"spent,omitzero"`
	// Tenant is the guest that it was booked for, with whose end it is released.
	Tenant JobID `json:"tenant,omitzero"`
	// Series is the first occurrence of a slot that repeats, and Next the one after this, once that is booked.
	Series SlotID `json:"series,omitzero"`
	Next   SlotID `json:"next,omitzero"`
	Last   bool   `json:"last,omitzero"` // no other is to follow
}

// Private reports whether the slot is the pool of one array.
func (s *Slot) Private() bool { return s.Elastic && s.Name == "" }

// Promise is the agreement of a timed slot, with its odds.
type Promise struct {
	Agreement
	Quote      Quote         `json:"quote"` // as it was at booking
	BookedAt   time.Time     `json:"booked_at"`
	Ahead      time.Duration `json:"ahead_ns"`   // from then to its latest start
	Confidence float64       `json:"confidence"` // the odds below which its owner is warned
	// Provisional is set while the slot waits for a reservation or a contract, without which it is
	// refused. Refused is set once it has been.
	Provisional bool `json:"provisional,omitzero"`
	Refused     bool `json:"refused,omitzero"`
	// Unsplit is the window that was asked for, once a split has fixed the start.
	Unsplit Window `json:"unsplit,omitzero"`

	Probability float64 `json:"probability"`      // as it is now
	Warning     string  `json:"warning,omitzero"` // set while that is below what was promised
	// Kept says whether the slot got its machines, where that teaches later quotes something.
	Kept *bool `json:"kept,omitzero"`
}

// Part is how a job's search for machines stands.
type Part struct {
	Winner BidID `json:"winner,omitzero"`
	// Verdicts says why each queue was or was not asked.
	Verdicts []Verdict `json:"verdicts,omitzero"`
	// Strikes holds the queues that have failed this part.
	Strikes []Strike `json:"strikes,omitzero"`
	// Reservations holds the sites where a reservation has been tried. None is tried twice.
	Reservations []string `json:"reservations,omitzero"`
	// Asked holds the signing sites that have rejected it in this round, the last of them at AskedAt.
	Asked   []string  `json:"asked,omitzero"`
	AskedAt time.Time `json:"asked_at,omitzero"`
	// Provider is the site that committed to this share of a split, and so is asked first.
	Provider string `json:"provider,omitzero"`
}

// Strike counts the failures of one queue.
type Strike struct {
	Site   string `json:"site"`
	Queue  string `json:"queue"`
	Host   BidID  `json:"host,omitzero"` // that stands in for the queue, for a guest
	Count  int    `json:"count"`
	Barred bool   `json:"barred,omitzero"` // it is not asked again
	Detail string `json:"detail"`
}

// Decision is what was decided about a queue.
type Decision string

// The decisions.
const (
	Chosen   Decision = "chosen"
	Spare    Decision = "spare"    // it could serve the request, but the policy prefers others
	Deferred Decision = "deferred" // it may serve the request, but not now
	Rejected Decision = "rejected"
)

// Verdict is a decision about a queue, or about a whole site, with its reason.
type Verdict struct {
	Site     string   `json:"site"`
	Queue    string   `json:"queue,omitzero"`
	Decision Decision `json:"decision"`
	Detail   string   `json:"detail,omitzero"`
}

// Where returns "site/queue", or the site alone.
func (v Verdict) Where() string { return Where(v.Site, v.Queue) }

// Where names a queue as output shows it.
func Where(site, queue string) string {
	if queue == "" {
		return site
	}
	return site + "/" + queue
}
