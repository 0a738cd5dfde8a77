// Package ledger does the accounts: what a bid has held and what that costs, how much more a budget or
// an allowance can bear, and the sums of the charges.
package ledger

import (
	"cmp"
	"time"

	"github.com/berth/berth/internal/model"
)

// Times returns how long a bid's pilots have held their machines, and for how much of that a job ran. A
// life that has not said when it left is taken to have lasted until the next began, or until end.
func Times(bid *model.Bid, end time.Time) (held, busy time.Duration) {
	for _, life := range bid.Lives {
		from, until := life.UpAt, cmp.Or(life.LeftAt, end)
		for _, other := range bid.Lives {
			if other.UpAt.After(life.UpAt) && other.UpAt.Before(until) {
				until = other.UpAt
			}
		}
		if bid.Terms != nil && from.Before(bid.Terms.Window.Earliest) { // the cores were not its own yet
			from = bid.Terms.Window.Earliest
		}
		span := max(until.Sub(from), 0)
		if bid.Meter.Most > 0 {
			span = min(span, bid.Meter.Most)
		}
		if held += span; bid.Won && !life.IdleUntil.IsZero() {
			busy += min(max(cmp.Or(life.BusyUntil, until).Sub(life.IdleUntil), 0), span)
		}
	}
	if bid.Leased { // its machine is paid for from when it was asked for
		held = min(end.Sub(bid.CreatedAt), cmp.Or(bid.Meter.Most, model.MaxDuration))
	}
	return held, busy
}

// Charge returns the line for what a bid has held until end. A holder's machines count as used only as
// far as its guests used them.
func Charge(bid *model.Bid, holder bool, end time.Time) model.Charge {
	held, busy := Times(bid, end)
	all := bid.Meter.For(held)
	used := bid.Meter.For(busy).Usage
	if holder {
		used = bid.Served
	}
	idle := all.Minus(used)
	if b := bid.Bill; b != nil { // so that the two ledgers agree
		all, idle = model.Spending{Usage: b.Used.Plus(b.Idle), Cost: b.Cost}, b.Idle
	}
	if n := len(bid.Lives); n > 0 && !bid.Lives[n-1].LeftAt.IsZero() && bid.Lives[n-1].LeftAt.Before(end) {
		end = bid.Lives[n-1].LeftAt // a broker that was away hears of it only later
	}
	return model.Charge{
		At: end, Owner: bid.Owner, Site: bid.Site, Queue: bid.Target.Queue.String(), Slot: bid.Slot, Bid: bid.ID,
		Used: all.Minus(idle), Idle: idle, Cost: all.Cost,
	}
}
