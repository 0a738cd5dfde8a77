package model

import "time"

// Meter is how a bid is charged for. It is fixed when the bid is made, whatever becomes of the prices.
type Meter struct {
	Price Price `json:"price,omitzero"`
	Cores int   `json:"cores"`
	GPUs  int   `json:"gpus,omitzero"`
	// Most is the longest that one life of its pilot can hold them; 0 when nothing limits that.
	Most time.Duration `json:"most_ns,omitzero"`
}

// For returns what holding the machines for so long comes to.
func (m Meter) For(d time.Duration) Spending {
	u := UsageOf(m.Cores, m.GPUs, d)
	return Spending{u, m.Price.Of(u)}
}

// Spending is time on machines, with its cost.
type Spending struct {
	Usage
	Cost Amount `json:"cost,omitzero"`
}

// Plus returns the sum.
func (s Spending) Plus(t Spending) Spending {
	return Spending{s.Usage.Plus(t.Usage), s.Cost.Plus(t.Cost)}
}

// Allowance is the most that may be spent at a site. A nil field sets no limit.
type Allowance struct {
	Cost   *Amount   `json:"cost,omitzero"`
	CoreMS *int64    `json:"core_ms,omitzero"`
	GPUMS  *int64    `json:"gpu_ms,omitzero"`
	Since  time.Time `json:"since,omitzero"` // earlier charges do not count
}

// Charge is one line of the ledger: what a bid held, or a penalty. It is written once, and never changed.
type Charge struct {
	At      time.Time `json:"at"` // when the machines were given back, or the agreement was broken
	Owner   string    `json:"owner"`
	Project string    `json:"project,omitzero"`
	Site    string    `json:"site,omitzero"` // empty for a penalty that Berth owes
	Queue   string    `json:"queue,omitzero"`
	Slot    SlotID    `json:"slot"`
	Bid     BidID     `json:"bid,omitzero"`

	Used Usage  `json:"used,omitzero"`
	Idle Usage  `json:"idle,omitzero"`
	Cost Amount `json:"cost,omitzero"` // of both
	// Penalty is owed by the site to Berth, or with no site, by Berth to the owner. It pays for no usage.
	Penalty Amount `json:"penalty,omitzero"`
	// Breach is set for the line of a broken agreement, even if its penalty is nothing.
	Breach Breach `json:"breach,omitzero"`
}
