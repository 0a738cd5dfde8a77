package broker

import (
	"time"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/plan"
)

// maxTries is how often a call that the promises do not depend on is tried before it is given up.
const maxTries = 5

// call paces the effects on one bid or one grant: one at a time, and more slowly after failures.
// It is not stored, so a restart repeats whatever was under way.
type call struct {
	busy     bool
	failures int
	retryAt  time.Time
}

// dial reports whether a call about d may be made now, and if so counts it as made.
func (b *Broker) dial(c *call, d *bid) bool {
	if c.busy || !d.site.inReach() || !b.reached(d.job, c.retryAt) {
		return false
	}
	c.busy = true
	return true
}

// hangUp takes the answer to a call about d, and reports whether the call succeeded.
func (b *Broker) hangUp(c *call, d *bid, fault *model.Fault) bool {
	c.busy = false
	b.agenda.touch(d.job)
	switch {
	case fault == nil:
		*c = call{}
	case fault.CutsLink():
		b.linkLost(d.site, fault)
	default:
		if fault.Kind == model.FaultVanished {
			b.vanish(d)
		}
		if fault.Kind != model.FaultAdrift || c.failures < maxTries-1 { // that is no reason to give up
			c.failures++
		}
		c.retryAt = b.now.Add(plan.Recall.After(c.failures))
	}
	return fault == nil
}
