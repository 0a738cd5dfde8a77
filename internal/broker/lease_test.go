package broker

import (
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/model"
)

// leaseRig returns a rig with a full queue, and a cloud whose machines take two
// minutes to come up and cost 16 an hour.
func leaseRig(t *testing.T) *rig {
	t.Helper()
	h := newRig(t, "cloud", "q")
	h.startups, h.free["q"], h.free["cloud"] = map[string]time.Duration{"cloud": 2 * time.Minute}, 0, rigCores
	h.site("cloud").Price.CoreHour, h.site("q").MaxIdle = model.One, time.Minute
	h.reconfigure()
	return h
}

func TestALeaseIsTakenAtTheLastMomentIfTheQueueHasNotDelivered(t *testing.T) {
	h := leaseRig(t)
	spec := h.firmly(8)
	id, start := h.book(spec), spec.Window.Latest
	want(h, "the quote is nearly certain", h.slot(id).Promise.Probability >= 0.99, true)
	want(h, "its price", h.slot(id).Promise.Price.String(), "16.80")

	h.until(start.Add(-3*time.Minute - time.Second))
	want(h, "the queue is asked first", h.bid("q") != nil && h.bid("cloud") == nil, true)
	h.pass(time.Second)
	lease := h.bid("cloud")
	want(h, "the lease", lease != nil && lease.Leased, true)
	want(h, "warnings", h.told(model.EventAtRisk), "")

	h.begin("cloud", start)
	h.pass(time.Hour)
	h.finish(lease, succeeded)
	want(h, "the cost, from when it was asked for", h.total("cloud").Cost.String(), "16.80")
	want(h, "it is given back", count[*TidyBid](h, "cloud"), 1)
}

func TestNoLeaseIsTakenOnceAQueueHasDelivered(t *testing.T) {
	h := leaseRig(t)
	spec := h.firmly(8)
	h.book(spec)
	h.ready(h.untilBid(1), "first")
	h.until(spec.Window.Latest)
	want(h, "leases", h.bid("cloud"), nil)
}

func TestALeaseNeedsTheBudgetAndTheTime(t *testing.T) {
	h := leaseRig(t)
	poor := h.firmly(8)
	poor.Budget = new(16 * model.One)
	want(h, "a budget too small", strings.Contains(h.tryBook(poor).Error(), "the chance of starting in time"), true)
	hasty := h.firmly(8)
	hasty.Window = h.at(time.Minute).Window
	want(h, "a start too soon", strings.Contains(h.tryBook(hasty).Error(), "the chance of starting in time"), true)
}

func TestAnOpenWindowLeasesOnlyIfItMustOrPrefersTo(t *testing.T) {
	for name, c := range map[string]struct {
		spec   model.Spec
		leases int
	}{
		"a queue can serve it":       {model.Spec{}, 0},
		"it names the site":          {model.Spec{Sites: []string{"cloud"}}, 1},
		"it prefers the soonest":     {model.Spec{Prefer: model.Soonest}, 1},
		"it prefers the cheapest":    {model.Spec{Prefer: model.Cheapest}, 0},
		"it is not to start so soon": {model.Spec{Sites: []string{"cloud"}, Window: model.Window{Earliest: time.Date(2027, 1, 6, 0, 0, 0, 0, time.UTC)}}, 0},
	} {
		h := leaseRig(t)
		h.submit(c.spec)
		h.pass(time.Hour)
		want(h, name, count[*StageBid](h, "cloud"), c.leases)
	}
}

func TestALeaseIsGivenBackHoweverOftenThatFails(t *testing.T) {
	h := leaseRig(t)
	holdBack[*TidyBid](h, "cloud")
	id := h.submit(model.Spec{Sites: []string{"cloud"}})
	h.cancel(id)
	for range 3 * maxTries {
		h.step(Tidied{Bid: take[*TidyBid](h).Bid.ID, Fault: fault(model.FaultOther, "the provider is down")})
		h.pass(time.Minute)
	}
	h.restart(false)
	h.release()
	want(h, "the job is settled", h.job(id).Settled, true)
}
