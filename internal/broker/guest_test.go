package broker

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/model"
)

// activeSlot returns a rig with the slot s1, of 8 cores for an hour, that has just begun at a.
func activeSlot(t *testing.T) (h *rig, holder *model.Bid) {
	t.Helper()
	h = slotRig(t, "a")
	spec := h.at(time.Hour)
	h.book(spec)
	holder = h.untilBid(1)
	h.ready(holder, "first")
	h.until(spec.Window.Latest)
	h.claim(holder)
	return h, holder
}

func (h *rig) guest(r model.Request) (model.JobID, *model.Bid) {
	id := h.submit(model.Spec{Slot: 1, Request: r})
	return id, h.disk.Bids[len(h.disk.Bids)-1]
}

func TestGuestsRunInTheirSlotAndLeaveItActive(t *testing.T) {
	h, holder := activeSlot(t)
	first, x := h.guest(model.Request{})
	second, y := h.guest(model.Request{Time: time.Hour})
	for _, bid := range []*model.Bid{x, y} {
		want(h, "the host", bid.Host, model.Host{Bid: holder.ID, Folder: holder.Place.Folder})
		h.ready(bid, "first")
		h.claim(bid)
	}
	h.finish(x, succeeded)
	h.cancel(second)
	h.finish(y, model.Result{Cause: model.CauseDismissed})
	want(h, "the first", h.job(first).State, model.JobSucceeded)
	want(h, "the second", h.job(second).State, model.JobCancelled)
	want(h, "the slot", h.slot(1).State, model.SlotActive)
	want(h, "live bids at the site", h.broker.Sites()[0].LiveBids, 1)
}

func TestAGuestThatCanNeverFitIsRefused(t *testing.T) {
	h, _ := activeSlot(t)
	h.pass(10 * time.Minute)
	for reason, r := range map[string]model.Request{"needs 9 cores, has 8": {Tasks: 9}, "needs 1h, has 50m left": {Time: time.Hour}} {
		_, err := h.broker.Submit(h.now, Submission{Spec: &model.Spec{Slot: 1, Request: r}})
		if refusal, ok := errors.AsType[*model.NoQueueError](err); !ok || refusal.Verdicts[0].Detail != reason {
			t.Errorf("got %v, want %q", err, reason)
		}
	}
}

func TestAGuestThatWaitsTooLongForRoomFails(t *testing.T) {
	h, _ := activeSlot(t)
	id, bid := h.guest(model.Request{Time: 40 * time.Minute})
	h.pass(21 * time.Minute)
	want(h, "the job", h.job(id).State, model.JobFailed)
	want(h, "its bid", h.state(bid), model.BidCancelled)
}

func TestAGuestIsLodgedAgainAfterACrashAndLostOnlyOnceItsPilotHasExited(t *testing.T) {
	h, _ := activeSlot(t)
	holdBack[*SubmitBid](h, "a")
	id, bid := h.guest(model.Request{})
	h.hold = func(Effect) bool { return false }
	h.restart(false)
	want(h, "its bid", h.state(bid), model.BidQueued)
	h.ready(bid, "first")
	h.claim(bid)
	h.pass(20 * time.Minute)
	want(h, "the job", h.job(id).State, model.JobRunning)

	h.step(Reported{model.Report{Bid: bid.ID, Exited: true}})
	h.pass(2 * time.Minute)
	want(h, "the job", h.job(id).State, model.JobLost)
	want(h, "cooling queues", len(h.broker.Sites()[0].Cooling), 0)
}

func TestGuestsEndWithTheirSlot(t *testing.T) {
	h, holder := activeSlot(t)
	running, x := h.guest(model.Request{Tasks: 8})
	waiting, _ := h.guest(model.Request{})
	h.ready(x, "first")
	h.claim(x)
	h.pass(time.Hour)
	h.finish(holder, succeeded)
	h.finish(x, model.Result{Cause: model.CauseTimeLimit, ExitCode: 143})
	want(h, "the one that ran", h.job(running).Result.Cause, model.CauseTimeLimit)
	want(h, "the other", h.job(waiting).Reason, "the slot ended before the job could start")
	want(h, "jobs in memory", len(h.broker.jobs)+len(h.broker.slots), 0)
}

func TestAGuestMovesWhenTheSlotLosesItsPilotBeforeItsStart(t *testing.T) {
	h := slotRig(t, "a", "b")
	h.book(h.at(time.Hour))
	holder := h.untilBid(1)
	h.ready(holder, "first")
	_, lodged := h.guest(model.Request{})
	h.write(holder, "first", model.Record{Kind: model.RecordLeft, Cause: model.CauseRevoked})
	want(h, "the guest's bid", h.state(lodged), model.BidCancelled)

	next := h.untilBid(3)
	h.ready(next, "first")
	want(h, "its new host", h.untilBid(4).Host.Bid, next.ID)
}

func TestAJobWaitsForItsInputInItsSlotAndThenReleasesIt(t *testing.T) {
	h := slotRig(t, "a")
	spec := h.at(time.Hour)
	spec.WaitFor, spec.Inputs = "/data/obs.nc", []string{"/data/obs.nc"}
	id := h.submit(spec)
	holder := h.untilBid(1)
	want(h, "the holder's inputs", len(h.job(holder.Job).Spec.Inputs), 0)
	h.ready(holder, "first")
	h.until(spec.Window.Latest)
	h.claim(holder)
	h.restart(false)
	h.pass(10 * time.Minute)
	want(h, "bids", len(h.disk.Bids), 1)
	want(h, "the path", h.broker.Awaited()[id], spec.WaitFor)

	h.step(InputSeen{id})
	bid := h.untilBid(2)
	h.ready(bid, "first")
	h.claim(bid)
	h.finish(bid, succeeded)
	h.finish(holder, model.Result{Cause: model.CauseDismissed})
	want(h, "the job", h.job(id).State, model.JobSucceeded)
	want(h, "the slot", h.slot(1).State, model.SlotReleased)
}

func TestAnInputThatNeverComesIsNamed(t *testing.T) {
	h := slotRig(t, "a")
	spec := h.at(time.Hour)
	spec.WaitFor, spec.Window.Earliest = "/data/obs.nc", time.Time{}
	id := h.submit(spec)
	h.pass(time.Hour)
	want(h, "the reason", strings.Contains(h.job(id).Reason, "/data/obs.nc did not appear"), true)
	want(h, "bids", len(h.disk.Bids), 0)
}
