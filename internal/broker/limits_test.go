package broker

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/plan"
)

func TestOneListingServesAThousandJobs(t *testing.T) {
	h := newRig(t, "a")
	h.settings.Sites[0].Poll, h.settings.Sites[0].MaxBids = 2*time.Minute, 20
	h.restart(false)
	for range 1000 {
		h.submit(model.Spec{})
	}
	h.pass(119 * time.Second)
	want(h, "listings", count[Poll](h, "a"), 1)
	want(h, "the reason", h.bid("a").Reason, "Priority")
	want(h, "bids", len(h.disk.Bids), 20)

	h.cancel(1)
	want(h, "bids once there is room", len(h.disk.Bids), 21)
	want(h, "the job that got the place", h.bid("a").Job, 21)
}

func TestAQuietSiteIsListedLessOften(t *testing.T) {
	h := newRig(t, "a")
	h.submit(model.Spec{})
	h.pass(10 * time.Hour)
	if n := count[Poll](h, "a"); n < 600/plan.QuietPolls || n > 600/plan.QuietPolls+5 {
		t.Errorf("%d listings in 600 poll intervals", n)
	}
}

func TestASchedulerThatCanMissAnEndIsListedOnceMoreAfterTheLastBid(t *testing.T) {
	h := newRig(t, "a")
	h.missesEnds = true
	h.submit(model.Spec{})
	bid := *h.bid("a")
	h.start(h.bid("a"))
	h.end(h.bid("a"), "first", 0, success)
	h.listing["a"] = []model.Entry{{Handle: bid.Handle, Tag: bid.Tag, Phase: model.PhaseRunning}}
	h.pass(lingering - time.Second)
	want(h, "listings while the scheduler may yet see the end", count[Poll](h, "a"), 0)
	h.pass(10 * time.Hour)
	want(h, "listings", count[Poll](h, "a"), 1)
	want(h, "sweeps", count[SweepStray](h, "a"), 1)
}

// refuseAll answers every submission at a site with a fault, for so long.
func refuseAll(h *rig, site string, f *model.Fault, d time.Duration) {
	for end := h.now.Add(d); h.now.Before(end); h.pass(time.Second) {
		for len(h.held) > 0 {
			e := take[*SubmitBid](h)
			want(h, "site", e.At(), site)
			h.step(Submitted{Bid: e.Bid.ID, Fault: f})
		}
	}
}

func TestASubmitLimitIsProbedOneJobAtATimeAndFailsNone(t *testing.T) {
	h := newRig(t, "a")
	holdBack[*SubmitBid](h, "a")
	for range 10 {
		h.submit(model.Spec{})
	}
	refuseAll(h, "a", fault(model.FaultBusy, "QOSMaxSubmitJobPerUserLimit"), 3*time.Hour)
	if n := count[*SubmitBid](h, "a"); n > 20 {
		t.Errorf("%d submissions in 3 hours", n)
	}
	h.release()
	h.pass(15 * time.Minute)
	queued := 0
	for _, b := range h.disk.Bids {
		if b.State == model.BidQueued {
			queued++
		}
	}
	want(h, "bids queued once the limit is lifted", queued, 10)
}

func TestARefusalSendsTheJobToAnotherQueue(t *testing.T) {
	h := newRig(t, "a", "b")
	holdBack[*SubmitBid](h, "a")
	h.submit(model.Spec{Policy: model.Earliest})
	refuseAll(h, "a", fault(model.FaultBusy, "limit"), time.Second)
	want(h, "the holder", h.grant().Bid, h.bid("b").ID)
}

func TestAJobThatIsAlwaysRefusedIsGivenUp(t *testing.T) {
	for kind, tries := range map[model.FaultKind]int{model.FaultImpossible: 1, model.FaultRefused: plan.MaxStrikes} {
		h := newRig(t, "a")
		holdBack[*SubmitBid](h, "a")
		id := h.submit(model.Spec{})
		refuseAll(h, "a", fault(kind, "Invalid account"), time.Hour)
		want(h, "submissions", count[*SubmitBid](h, "a"), tries)
		want(h, "the job", h.job(id).State, model.JobFailed)
		want(h, "the reason is told", strings.Contains(h.job(id).Reason, "Invalid account"), true)
	}
}

func TestABidThatCanNeverStartIsReplaced(t *testing.T) {
	h := newRig(t, "a", "b")
	h.submit(model.Spec{Policy: model.Earliest})
	a := h.bid("a")
	h.listing["a"] = []model.Entry{{Handle: a.Handle, Tag: a.Tag, Phase: model.PhaseWaiting, Reason: "PartitionConfig", Hopeless: true}}
	h.pass(time.Hour)
	want(h, "a", h.bid("a").State, model.BidRefused)
	want(h, "submissions at a", count[*SubmitBid](h, "a"), 1)
	want(h, "b", h.bid("b").State, model.BidQueued)
}

func TestASiteThatNeedsALoginIsTriedThreeTimes(t *testing.T) {
	h := newRig(t, "a")
	holdBack[Describe](h, "a")
	id := h.submit(model.Spec{})
	for range 100 {
		if len(h.held) > 0 {
			h.step(Described{Site: take[Describe](h).Site, Fault: fault(model.FaultNeedsLogin, "Permission denied")})
		}
		h.step(Survey{Site: "a"})
		h.pass(10 * time.Minute)
	}
	want(h, "attempts", count[Describe](h, "a"), 3)
	want(h, "the job", h.job(id).State, model.JobPending)

	h.release()
	h.step(Survey{Site: "a", Force: true})
	want(h, "the bid after a login", h.bid("a").State, model.BidQueued)
}

func TestARequestThatNoQueueFitsIsRefusedWithoutARecord(t *testing.T) {
	h := newRig(t, "a", "b")
	sub := Submission{Spec: &model.Spec{Request: model.Request{Time: 2 * model.Day}}}
	if _, err := h.broker.Submit(h.now, sub); !errors.Is(err, ErrUndecided) {
		t.Fatalf("before the sites have answered: %v", err)
	}
	h.flush()
	_, err := h.broker.Submit(h.now, sub)
	h.flush()
	want(h, "the error", err.Error(), "no queue can run this job\n"+
		"  a/batch  2d is over the queue's limit of 1d\n"+
		"  b/batch  2d is over the queue's limit of 1d")
	want(h, "records", h.disk.Empty(), true)
}
