package model

import "time"

// SlotState is where a slot stands.
type SlotState string

// The states of a slot. The last three are final.
const (
	SlotBound     SlotState = "bound"    // bids are out
	SlotAcquired  SlotState = "acquired" // pilots hold its machines
	SlotActive    SlotState = "active"   // a job runs in it
	SlotReleased  SlotState = "released"
	SlotMissed    SlotState = "missed"
	SlotCancelled SlotState = "cancelled"
)

// Slot is the machines that serve a request, from binding to release.
type Slot struct {
	ID    SlotID    `json:"id"`
	Owner string    `json:"owner"`
	Job   JobID     `json:"job"`
	State SlotState `json:"state"`
	Start time.Time `json:"start,omitzero"`
	Parts []Part    `json:"parts"`
}

// Part is the share of a slot that one queue provides.
type Part struct {
	Winner BidID `json:"winner,omitzero"`
	// Verdicts says why each queue was or was not asked.
	Verdicts []Verdict `json:"verdicts,omitzero"`
	// Strikes holds the queues that have failed this part.
	Strikes []Strike `json:"strikes,omitzero"`
}

// Strike counts the failures of one queue.
type Strike struct {
	Site   string `json:"site"`
	Queue  string `json:"queue"`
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
