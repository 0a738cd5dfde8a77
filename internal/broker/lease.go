package broker

import (
	"fmt"
	"slices"
	"time"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/plan"
)

// A leased machine is certain and dear, so it is the last resort. A job with an open window gets one if no
// queue can serve it, or if it states a preference that the lease meets best. A timed part gets one at the
// last moment at which it can still come up, if the queues' odds are short by then.

func (s *site) leases() bool { return s.desc != nil && s.desc.Startup > 0 }

// overhead returns how much longer than its job a bid there is paid for.
func (s *site) overhead() time.Duration {
	if !s.leases() {
		return 0
	}
	return plan.LeaseLead(s.desc.Startup)
}

// holdLeases takes out of the candidates the leases that the policy is not to choose among, and keeps them
// for [Broker.lastResort].
func (b *Broker) holdLeases(j *job) {
	b.leases = b.leases[:0]
	if !slices.ContainsFunc(b.candidates, func(c candidate) bool { return c.site.leases() }) {
		return
	}
	w := j.Spec.Window
	others := slices.ContainsFunc(b.verdicts, func(v model.Verdict) bool { return v.Decision != model.Rejected && !b.siteFor(j, v.Site).leases() })
	leased := slices.ContainsFunc(j.bids, func(d *bid) bool { return d.Leased && d.live() })
	b.passOver("it is kept as the last resort", func(c *candidate) bool {
		if !c.site.leases() {
			return false
		}
		if !leased {
			b.leases = append(b.leases, *c)
		}
		if due := w.Earliest.Add(-c.site.overhead()); !w.Timed() && due.After(b.now) {
			j.thinkBy(due)
			return true
		}
		return leased || w.Timed() || others && j.Spec.Prefer == ""
	})
}

// lastResort returns the cheapest lease that a timed part can still fall back on, and when it would have to.
// It is nil if there is none.
func (b *Broker) lastResort(j *job, queues float64) (best *candidate, at time.Time) {
	for i := range b.leases {
		c := &b.leases[i]
		due, ok := plan.LeaseAt(b.now, j.Spec.At(c.site.Speed).Window, c.site.desc.Startup, queues)
		if ok && !j.Spec.Unattended && (best == nil || c.cost(j.Spec) < best.cost(j.Spec)) {
			best, at = c, due
		}
	}
	return best, at
}

// fallBack leases a machine for a timed part if its time has come and the queues' chance is short. It
// returns the part's chance with the last resort.
func (b *Broker) fallBack(j *job, g *plan.Goal, queues float64) float64 {
	c, at := b.lastResort(j, queues)
	if c == nil {
		return queues
	}
	switch _, dear := b.afford(j, c.site, c.match.Target.Queue); { // the bids that were just made count too
	case dear != "":
		return queues
	case at.After(b.now):
		b.verdicts[c.verdict].Detail = fmt.Sprintf("is the last resort, %s ahead", model.FormatDuration(g.Latest.Sub(at).Round(time.Second)))
		j.thinkBy(at)
	case queues < g.Confidence:
		d := b.bidAt(j, c, at, model.Bid{Chance: plan.LeaseChance})
		b.note(j, model.EventAction, d.ID, fmt.Sprintf("a machine is leased at %s, since the queues' chance is %s", d.Site, model.Percent(queues)))
	default:
		j.thinkBy(b.now.Add(c.site.desc.Startup / 8)) // the odds may fall while there is still time
	}
	return plan.WithLease(queues)
}
