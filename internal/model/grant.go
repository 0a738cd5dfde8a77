package model

// GrantState is where a grant stands.
type GrantState string

// The states of a grant. The last three are final.
const (
	GrantIssued      GrantState = "issued"      // recorded, and perhaps written
	GrantWritten     GrantState = "written"     // in the bid's folder
	GrantWithdrawing GrantState = "withdrawing" // the broker and the pilot race for it
	GrantClaimed     GrantState = "claimed"
	GrantEnded       GrantState = "ended" // its attempt is over; the results are still at the site

	GrantWithdrawn GrantState = "withdrawn"
	GrantFinished  GrantState = "finished"
	GrantLost      GrantState = "lost"
)

// Open reports whether it is undecided who gets the grant.
func (s GrantState) Open() bool {
	return s == GrantIssued || s == GrantWritten || s == GrantWithdrawing
}

// Final reports whether nothing more comes of the grant.
func (s GrantState) Final() bool { return s == GrantWithdrawn || s == GrantFinished || s == GrantLost }

// Grant is the recorded right of one bid to start one attempt at a job.
type Grant struct {
	ID    GrantID    `json:"id"`
	Owner string     `json:"owner"`
	Job   JobID      `json:"job"`
	Bid   BidID      `json:"bid"`
	State GrantState `json:"state"`
	// Standing is set for a grant that was made before its pilot was ready.
	Standing bool `json:"standing,omitzero"`

	Range *Range `json:"range,omitzero"` // of a runner

	// Run counts the lives that the grant has passed to after a requeue.
	Run int `json:"run,omitzero"`
	// Files are the script's own output files, which come back like results.
	Files []string `json:"files,omitzero"`
	// Ending is what the pilot said was about to end the job, in case it has no time to say more.
	Ending Cause `json:"ending,omitzero"`
	// Result is the pilot's record of the end. An attempt that ends without one is lost.
	Result *Result `json:"result,omitzero"`
	Reason string  `json:"reason,omitzero"` // why it is lost
}
