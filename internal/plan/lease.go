package plan

import (
	"time"

	"github.com/berth/berth/internal/model"
)

// LeaseChance is the chance that a leased machine is up in time: providers, too, run out of machines.
const LeaseChance = 0.99

// LeaseLead returns how long before it is needed a machine is leased that takes so long to come up.
func LeaseLead(startup time.Duration) time.Duration { return startup + max(startup/2, 10*time.Second) }

// LeaseAt returns when a request whose queues have that chance must lease a machine, if there is still time.
// It waits for the queues to the last, unless they offer nothing.
func LeaseAt(now time.Time, w model.Window, startup time.Duration, queues float64) (at time.Time, ok bool) {
	start := w.Latest
	if queues == 0 {
		start = w.Earliest
	}
	return latest(now, start.Add(-LeaseLead(startup))), !now.Add(startup).After(w.Latest)
}

// WithLease returns the chance of a request that has a lease to fall back on.
func WithLease(queues float64) float64 { return 1 - (1-queues)*(1-LeaseChance) }
