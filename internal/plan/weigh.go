package plan

import (
	"time"

	"github.com/berth/berth/internal/model"
)

// Way is one way of serving a timed part: a contract, or a schedule of bids at queues.
type Way struct {
	Chance float64
	Cost   model.Amount
	Finish time.Time // as it is expected
	// Secondhand is set for another broker's contract, which rests on that broker's odds at its queues.
	Secondhand bool
}

// Signs reports whether a contract is better than what the queues offer. It is, unless those reach the
// confidence and are also cheaper or sooner, whichever is preferred. One at second hand is no
// surer than they are, and tells nothing of when it would finish, so it must be cheaper.
func Signs(g *Goal, prefer model.Preference, contract, queues Way) bool {
	switch {
	case queues.Chance < g.Confidence || queues.Chance == 0:
		return true
	case prefer == model.Cheapest && queues.Cost != contract.Cost:
		return contract.Cost < queues.Cost
	}
	return !contract.Secondhand && (g.Fixed() && prefer != model.Soonest || !contract.Finish.After(queues.Finish))
}
