package broker

import (
	"testing"
	"time"

	"github.com/berth/berth/internal/model"
)

// sitesBid returns the sites of all bids, in the order in which they were made.
func sitesBid(h *rig) (sites string) {
	for _, b := range h.disk.Bids {
		sites += b.Site
	}
	return sites
}

func TestARaceWidensOnlyIfTheFreeQueueDoesNotStartTheJob(t *testing.T) {
	h := newRig(t, "a", "b", "c")
	h.free["c"] = rigCores
	h.submit(model.Spec{})
	want(h, "at first", sitesBid(h), "c")
	want(h, "the verdict on a", h.disk.Jobs[0].Part.Verdicts[0].Decision, model.Spare)
	h.pass(h.settings.Strategy.WidenAfter)
	want(h, "later", sitesBid(h), "cab")
	want(h, "the favourite", h.grant().Bid, h.bid("c").ID)
}

func TestARaceStopsWideningOnceAPilotIsUp(t *testing.T) {
	h := newRig(t, "a", "b")
	h.free["b"] = rigCores
	h.submit(model.Spec{})
	h.write(h.bid("b"), "first", model.Record{Kind: model.RecordUp})
	h.pass(time.Minute)
	want(h, "bids", sitesBid(h), "b")
}

func TestARaceKeepsToItsCap(t *testing.T) {
	h := newRig(t, "a", "b", "c")
	h.settings.Strategy.MaxBids = 2
	h.restart(false)
	h.submit(model.Spec{})
	h.pass(time.Hour)
	want(h, "bids", sitesBid(h), "ab")
}

func TestABurstOfJobsDoesNotAllGoForTheSameFreeCores(t *testing.T) {
	h := newRig(t, "a", "b")
	h.free["a"], h.free["b"] = 8, 4
	for range 3 {
		h.submit(model.Spec{Request: model.Request{Tasks: 4}})
	}
	want(h, "bids", sitesBid(h), "baa")
}

func TestASiteThatHangsDelaysTheOthersOnlyBriefly(t *testing.T) {
	h := newRig(t, "a", "b")
	holdBack[Describe](h, "a")
	h.submit(model.Spec{})
	h.pass(loadPatience)
	want(h, "bids", sitesBid(h), "b")
	h.submit(model.Spec{})
	want(h, "bids of the next job, at once", sitesBid(h), "bb")
}

func TestACopyThatHangsDoesNotHoldUpTheRace(t *testing.T) {
	h := newRig(t, "a", "b")
	holdBack[*StageBid](h, "a")
	h.submit(model.Spec{})
	h.start(h.bid("b"))
	want(h, "aborts", count[*AbortStaging](h, "a"), 1)
	h.release()
	want(h, "submissions at a", count[*SubmitBid](h, "a"), 0)
	want(h, "a", h.bid("a").State, model.BidCancelled)
}

func TestIsolatedWaitsForItsOneSite(t *testing.T) {
	h := newRig(t, "a", "b")
	h.free["b"] = rigCores
	holdBack[Describe](h, "a")
	h.submit(model.Spec{Policy: model.Isolated})
	h.pass(time.Hour)
	h.release()
	want(h, "bids", sitesBid(h), "a")
}

func TestASingleBidPolicyMovesOnWhenItsSchedulerStops(t *testing.T) {
	h := newRig(t, "a", "b")
	h.submit(model.Spec{Policy: model.LeastLoaded})
	want(h, "at first", sitesBid(h), "a")
	holdBack[Poll](h, "a")
	holdBack[Describe](h, "a")
	h.pass(time.Minute)
	h.step(Polled{Site: take[Poll](h).Site, Fault: fault(model.FaultOther, "controller down")})
	want(h, "then", sitesBid(h), "ab")
}
