package broker

import (
	"slices"
	"time"

	"github.com/berth/berth/internal/model"
)

// lastCall is for a part whose latest start has come. It keeps the bids that were ready by then, which it
// takes a look to be sure of, and misses the slot if there is none.
func (b *Broker) lastCall(j *job) {
	latest := j.Spec.Window.Latest
	late := b.reached(j, latest.Add(model.Lateness))
	for _, d := range j.bids {
		switch {
		case !d.live():
		case j.acquired() && d.held() != nil: // its pilot will claim the grant, or say why not
		case late, !d.Submitted:
			b.closeBid(d, model.BidCancelled, "it was not ready in time")
		case d.reserved(): // a reservation may begin only now
		case d.State == model.BidReady && !d.ReadyAt.After(latest.Add(clockSlack)):
		case d.lookedAt.Before(latest):
			if b.dial(&d.call, d) {
				b.emit(&Look{d.subject()})
			}
		default:
			b.closeBid(d, model.BidCancelled, "it was not ready in time")
		}
	}
	if j.grant != nil || slices.ContainsFunc(j.bids, (*bid).live) {
		return
	}
	why := "no bid was ready in time"
	switch {
	case j.awaitsInput():
		why = j.Spec.WaitFor + " did not appear in time"
	case j.blocked():
		why = j.Awaits[0].String() + " did not end in time"
	case len(j.Part.Verdicts) > 0 && !hopeful(j.Part.Verdicts):
		why = (&model.NoQueueError{Verdicts: j.Part.Verdicts, Slot: j.Spec.Hold}).Error()
	case b.missedTime(j):
		why = "the broker was not running in time; --unattended does without it"
	}
	b.endJob(j, model.JobFailed, "the slot was missed: "+why)
}

// clockSlack is how far off a time may be once it has been moved from a site's clock to the broker's.
const clockSlack = time.Second

// missedTime reports whether this broker came, or woke, too late to bid for a timed part.
func (b *Broker) missedTime(j *job) bool {
	return !j.Spec.Unattended && j.SubmittedAt.Before(b.wokeAt) && b.wokeAt.After(j.Spec.Window.Latest.Add(-time.Minute))
}
