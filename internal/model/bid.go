package model

import "time"

// BidState is where a bid stands.
type BidState string

// The states of a bid, in the order in which it passes through them. The last five are final.
const (
	BidStaging    BidState = "staging" // its folder is being made; nothing is submitted
	BidStaged     BidState = "staged"  // it waits for its turn to be submitted
	BidSubmitting BidState = "submitting"
	BidUnknown    BidState = "unknown" // the scheduler's answer was lost
	BidQueued     BidState = "queued"
	BidStarting   BidState = "starting" // its pilot is up, and runs the check
	BidReady      BidState = "ready"    // its pilot waits for a grant
	BidRunning    BidState = "running"  // its pilot has claimed a grant
	BidClosing    BidState = "closing"  // it is being taken back

	BidFinished  BidState = "finished"
	BidCancelled BidState = "cancelled"
	BidRefused   BidState = "refused"
	BidFailed    BidState = "failed"
	BidExpired   BidState = "expired" // its pilot got no work in time, and left
)

// Final reports whether the bid holds nothing at its scheduler any more.
func (s BidState) Final() bool {
	return s == BidFinished || s == BidCancelled || s == BidRefused || s == BidFailed || s == BidExpired
}

// Handle is a scheduler's name for a submission.
type Handle struct {
	ID      string `json:"id"`
	Cluster string `json:"cluster,omitzero"` // when the submission was routed to another
}

// Target is a queue, with those of a script's names that its site knows.
type Target struct {
	Queue       Queue    `json:"queue"`
	Reservation string   `json:"reservation,omitzero"`
	Nodes       []string `json:"nodes,omitzero"`
	Exclude     []string `json:"exclude,omitzero"`
}

// Place is where a bid's files are at its site.
type Place struct {
	Folder string `json:"folder"` // the bid's own, shared with its pilot
	Dir    string `json:"dir"`    // where the job would run
	// Made is set when Berth made Dir for this bid, and so may tidy it.
	Made bool `json:"made,omitzero"`
	// Apart is set when the compute nodes do not see Folder, and only they see Dir.
	Apart bool `json:"apart,omitzero"`
}

// Host is the bid whose pilot holds a part of a booked slot.
type Host struct {
	Bid    BidID  `json:"bid"`
	Folder string `json:"folder"`
}

// Bid is one try at getting one part of a slot from one queue.
type Bid struct {
	ID    BidID  `json:"id"`
	Owner string `json:"owner"`
	Job   JobID  `json:"job"`
	Slot  SlotID `json:"slot"`

	Site   string `json:"site"`
	Seat   Seat   `json:"seat,omitzero"`
	Target Target `json:"target"`
	// Tag names the bid at its site, and ends in the nonce that its folder is made with.
	Tag    string `json:"tag"`
	Place  Place  `json:"place,omitzero"`
	Handle Handle `json:"handle,omitzero"`

	// Time is the length of the allocation where that is not the job's own, because it may begin early.
	Time time.Duration `json:"time_ns,omitzero"`
	// Begin is when the scheduler may start it; zero for at once.
	Begin time.Time `json:"begin,omitzero"`
	// Reserve has a reservation made for it, from Begin and for Time, that is named after its tag.
	Reserve bool `json:"reserve,omitzero"`
	// Leased is set when staging it rents a machine, which tidying gives back.
	Leased bool `json:"leased,omitzero"`
	// Terms is set when the site is asked to sign for it. Begin is then only when it is expected to start.
	Terms *Terms `json:"terms,omitzero"`
	// Hold is set while those are tentative: the site lets them go so long after it accepted them, unless
	// they are committed.
	Hold time.Duration `json:"hold_ns,omitzero"`
	// Speed is that of its site when it was made, if that is slow enough to lengthen the job's time limit.
	Speed float64 `json:"speed,omitzero"`
	// Chance is that of its being ready in time, as it was planned, for a timed job.
	Chance float64 `json:"chance,omitzero"`
	// Host is set for a guest's bid, which goes to the pilot of a holder and not to the scheduler.
	Host Host `json:"host,omitzero"`

	// Grant is set when its submission is the grant, because its site is a delegate.
	Grant GrantID `json:"grant,omitzero"`

	// Submitted is set while a pilot may exist: from just before the submission, unless it is refused.
	Submitted bool `json:"submitted,omitzero"`

	// Won is set once its pilot has claimed a grant, or may have.
	Won bool `json:"won,omitzero"`

	State BidState `json:"state"`
	Fate  BidState `json:"fate,omitzero"` // the final state of a bid that is closing
	// Reason is the scheduler's reason while the bid waits, and afterwards why it ended.
	Reason      string   `json:"reason,omitzero"`
	NativeState string   `json:"native_state,omitzero"` // as the scheduler last showed it
	Notices     []string `json:"notices,omitzero"`

	Lives []Life   `json:"lives,omitzero"`
	Nodes []string `json:"nodes,omitzero"`
	Lanes int      `json:"lanes,omitzero"` // of a runner that is up

	CreatedAt time.Time `json:"created_at"`
	EndedAt   time.Time `json:"ended_at,omitzero"`
	ReadyAt   time.Time `json:"ready_at,omitzero"` // when its latest life became ready
	// ExpectedAt is when it was expected to start, if its policy goes by that.
	ExpectedAt time.Time `json:"expected_at,omitzero"`

	// Meter is zero for a guest's bid, whose use is added to what its host has Served.
	Meter   Meter `json:"meter,omitzero"`
	Served  Usage `json:"served,omitzero"`
	Bill    *Bill `json:"bill,omitzero"`    // a peer's, which goes before the meter
	Charged bool  `json:"charged,omitzero"` // it is in the ledger

	// SweepUntil is how long to look out for a submission that may yet turn up.
	SweepUntil time.Time `json:"sweep_until,omitzero"`
	Tidied     bool      `json:"tidied,omitzero"`
}

// At returns the key of the bid's seat.
func (b *Bid) At() string { return b.Seat.At(b.Site) }

// Hosted reports whether the bid is a guest's.
func (b *Bid) Hosted() bool { return b.Host.Bid != 0 }

// Life is one start of a bid's pilot.
type Life struct {
	Name string    `json:"name"`
	Seq  int       `json:"seq"` // of the last record taken from it
	UpAt time.Time `json:"up_at"`
	// IdleUntil is when it started a job or left, once it has.
	IdleUntil time.Time `json:"idle_until,omitzero"`
	// BusyUntil is when its job ended, and LeftAt when it left, if it said so.
	BusyUntil time.Time `json:"busy_until,omitzero"`
	LeftAt    time.Time `json:"left_at,omitzero"`
}

// Idle returns how long the bid has held machines with nothing to run.
func (b *Bid) Idle(now time.Time) time.Duration {
	var idle time.Duration
	for _, life := range b.Lives {
		until := life.IdleUntil
		if until.IsZero() {
			until = now
		}
		idle += max(until.Sub(life.UpAt), 0)
	}
	return idle
}
