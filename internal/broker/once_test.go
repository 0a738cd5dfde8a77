package broker

import (
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/model"
)

// These tests hold the core to the rules of running once, as docs/architecture.md numbers them. The
// pilot's side of rules 3, 5, 7 and 9 is tested in packages mailbox and pilot.

var success = model.Result{Cause: model.CauseExit}

func TestRule1_ABidIsRecordedBeforeItIsSubmitted(t *testing.T) {
	h := newRig(t, "a")
	holdBack[*SubmitBid](h, "a")
	h.submit(model.Spec{})
	want(h, "the tag on disk", h.bid("a").Tag, take[*SubmitBid](h).Bid.Tag)
	want(h, "its state", h.bid("a").State, model.BidSubmitting)
}

func TestRule1_AnUnknownSubmissionIsFoundByItsTag(t *testing.T) {
	h := newRig(t, "a")
	holdBack[*SubmitBid](h, "a")
	h.submit(model.Spec{})
	h.listing["a"] = []model.Entry{{Handle: model.Handle{ID: "77"}, Tag: h.bid("a").Tag, Phase: model.PhaseWaiting}}
	h.restart(false)
	want(h, "state after the crash", h.bid("a").State, model.BidUnknown)
	h.pass(time.Hour)
	want(h, "state", h.bid("a").State, model.BidQueued)
	want(h, "handle", h.bid("a").Handle.ID, "77")
	want(h, "submissions", count[*SubmitBid](h, "a"), 1)
}

func TestRule1_ASubmissionThatTurnsUpLateIsSweptAfterItsGrantIsWithdrawn(t *testing.T) {
	h := newRig(t, "a")
	holdBack[*SubmitBid](h, "a")
	h.submit(model.Spec{})
	first := take[*SubmitBid](h).Bid
	h.release()
	holdBack[*WithdrawGrant](h, "a")
	h.step(Submitted{Bid: first.ID, Fault: fault(model.FaultOther, "timed out")})
	h.pass(2 * time.Minute)
	want(h, "cancellations before the withdrawal", count[*CancelBid](h, "a"), 0)

	h.release()
	second := h.bid("a")
	if second.Tag == first.Tag || second.State != model.BidQueued {
		t.Fatalf("want a new bid with a new tag, got %+v", second)
	}
	holdBack[*CancelBid](h, "a")
	h.listing["a"] = []model.Entry{
		{Handle: second.Handle, Tag: second.Tag},
		{Handle: model.Handle{ID: "5"}, Tag: model.NewTag(1, first.ID, 99<<16)}, // another store's
		{Handle: model.Handle{ID: "6"}, Tag: first.Tag},
	}
	h.pass(10 * time.Minute)
	want(h, "the job that is swept", take[*CancelBid](h).Bid.Handle.ID, "6")
	want(h, "other sweeps", len(h.held), 0)
}

func TestRule1_AnIDThatASchedulerHasGivenOutAgainIsNotCancelled(t *testing.T) {
	h := newRig(t, "a")
	h.submit(model.Spec{})
	forgotten := *h.bid("a")
	h.listing["a"] = []model.Entry{{Handle: forgotten.Handle, Tag: model.NewTag(7, 7, 99<<16), Phase: model.PhaseRunning}}
	h.pass(2 * time.Minute)
	h.cancel(forgotten.Job)
	h.pass(10 * time.Minute)
	want(h, "the job", h.job(forgotten.Job).State, model.JobCancelled)
	for _, effect := range h.effects {
		if e, ok := effect.(*CancelBid); ok && e.Bid.Handle == forgotten.Handle {
			t.Errorf("%s cancels what another has under its id", e.Bid.ID)
		}
	}
}

func TestRule2_RecordsDriveTheBrokerWithoutAPoll(t *testing.T) {
	h := newRig(t, "a")
	id := h.submit(model.Spec{})
	h.start(h.bid("a"))
	h.end(h.bid("a"), "first", 0, success)
	want(h, "state", h.job(id).State, model.JobSucceeded)
	want(h, "settled", h.job(id).Settled, true)
	want(h, "polls", count[Poll](h, "a"), 0)
}

func TestRule2_RecordsThatAreReadAgainChangeNothing(t *testing.T) {
	h := newRig(t, "a")
	id := h.submit(model.Spec{})
	h.start(h.bid("a"))
	h.restart(false)
	clear(h.seq)
	h.ready(h.bid("a"), "first")
	want(h, "the bid", h.bid("a").State, model.BidRunning)
	want(h, "attempts", h.job(id).Attempts, 1)
}

func TestRule3_AGrantMovesOnlyAfterItIsWithdrawn(t *testing.T) {
	h := newRig(t, "a", "b")
	id := h.submit(model.Spec{})
	want(h, "the favourite", h.grant().Bid, h.bid("a").ID)
	holdBack[*WithdrawGrant](h, "a")
	h.ready(h.bid("b"), "first")
	want(h, "grants to b before the withdrawal", count[*SendGrant](h, "b"), 0)

	h.release()
	want(h, "the holder", h.grant().Bid, h.bid("b").ID)
	want(h, "a before the claim", h.bid("a").State, model.BidQueued)
	h.write(h.bid("b"), "first", model.Record{Kind: model.RecordStarted, Grant: h.grant().ID})
	want(h, "a after the claim", h.bid("a").State, model.BidCancelled)
	want(h, "site", h.job(id).Site, "b")
}

func TestRule3_AClaimBeatsAWithdrawal(t *testing.T) {
	h := newRig(t, "a", "b")
	id := h.submit(model.Spec{})
	holdBack[*WithdrawGrant](h, "a")
	h.ready(h.bid("b"), "first")
	w := take[*WithdrawGrant](h)
	h.step(Withdrawal{Bid: w.Bid.ID, Grant: w.Grant, Claimed: true})
	want(h, "site", h.job(id).Site, "a")
	want(h, "b", h.bid("b").State, model.BidCancelled)
	want(h, "grants to b", count[*SendGrant](h, "b"), 0)
}

func TestRule4_AnUnclaimedGrantIsWithdrawnAndTheJobBidsAgain(t *testing.T) {
	h := newRig(t, "a")
	id := h.submit(model.Spec{})
	first := h.bid("a")
	h.listing["a"] = []model.Entry{{Handle: first.Handle, Tag: first.Tag, Phase: model.PhaseEnded, State: "NODE_FAIL"}}
	h.pass(75 * time.Second)
	want(h, "the first grant", h.disk.Grants[0].State, model.GrantWithdrawn)
	want(h, "the job", h.job(id).State, model.JobPending)
	want(h, "submissions", count[*SubmitBid](h, "a"), 2)
}

func TestRule4_AClaimedGrantIsLostAndNotGivenAgain(t *testing.T) {
	for retries, state := range []model.JobState{model.JobLost, model.JobPending} {
		h := newRig(t, "a")
		id := h.submit(model.Spec{Retries: retries})
		h.start(h.bid("a"))
		h.listing["a"] = nil
		h.pass(80 * time.Second)
		want(h, "the first grant", h.disk.Grants[0].State, model.GrantLost)
		want(h, "the job", h.job(id).State, state)
		want(h, "grants", len(h.disk.Grants), 1+retries)
	}
}

func TestRule5_TheGrantOfAVanishedFolderIsLost(t *testing.T) {
	h := newRig(t, "a", "b")
	id := h.submit(model.Spec{})
	a := h.bid("a")
	h.listing["a"] = []model.Entry{{Handle: a.Handle, Tag: a.Tag, Phase: model.PhaseWaiting}}
	h.step(Reported{model.Report{Bid: a.ID, Vanished: true}})
	h.ready(h.bid("b"), "first")
	h.hold = func(e Effect) bool { _, ok := e.(*Look); return ok }
	h.pass(2 * time.Minute)
	h.step(Looked{Report: model.Report{Bid: take[*Look](h).Bid.ID, Vanished: true}})

	want(h, "the job", h.job(id).State, model.JobLost)
	want(h, "the reason names it", strings.Contains(h.job(id).Reason, "vanished"), true)
	want(h, "grants written", count[*SendGrant](h, "a")+count[*SendGrant](h, "b"), 1)
	want(h, "a", h.bid("a").State.Final(), true)
}

func TestRule6_NobodyElseGetsTheJobWhileTheFavouriteIsOutOfReach(t *testing.T) {
	h := newRig(t, "a", "b")
	id := h.submit(model.Spec{})
	want(h, "a standing grant", h.grant().Standing && h.grant().State == model.GrantWritten, true)
	holdBack[Describe](h, "a")
	h.step(LinkLost{Site: "a", Fault: fault(model.FaultUnreachable, "no route")})
	h.ready(h.bid("b"), "first")
	h.write(h.bid("b"), "first", model.Record{Kind: model.RecordLeft, Cause: model.CauseIdle})
	h.pass(time.Hour)
	want(h, "grants to b", count[*SendGrant](h, "b"), 0)
	want(h, "pilots wasted at b", count[*SubmitBid](h, "b"), 1)
	if why := h.broker.Holdup(id); !strings.Contains(why, "a holds the grant") || !strings.Contains(why, "no route") {
		t.Errorf("holdup = %q", why)
	}

	h.release()
	h.start(h.bid("b"))
	want(h, "site", h.job(id).Site, "b")
}

func TestRule6_AnAttendedJobHasNoStandingGrant(t *testing.T) {
	h := newRig(t, "a", "b")
	h.submit(model.Spec{Attended: true})
	want(h, "grants", len(h.disk.Grants), 0)
	h.start(h.bid("b"))
	want(h, "standing", h.grant().Standing, false)
}

func TestRule7_APilotThatLeftIdleIsAccountedForAndReplaced(t *testing.T) {
	h := newRig(t, "a")
	h.submit(model.Spec{Attended: true})
	first := h.bid("a")
	h.step(Reported{model.Report{Bid: first.ID, Records: []model.Record{
		{Life: "x", Seq: 1, At: h.now.Add(-time.Hour), Kind: model.RecordUp},
		{Life: "x", Seq: 2, At: h.now.Add(-time.Hour), Kind: model.RecordReady},
		{Life: "x", Seq: 3, At: h.now.Add(-55 * time.Minute), Kind: model.RecordLeft, Cause: model.CauseIdle},
	}}})
	want(h, "the first bid", h.disk.Bids[0].State, model.BidExpired)
	want(h, "its idle time", h.disk.Bids[0].Idle(h.now), 5*time.Minute)
	want(h, "grants to it", h.disk.Grants == nil, true)
	want(h, "the second bid", h.bid("a").State, model.BidQueued)
}

func TestRule8_AFailedPollOrAMissingJobIsNoOutcome(t *testing.T) {
	h := newRig(t, "a")
	id := h.submit(model.Spec{})
	a := h.bid("a")
	h.start(a)
	holdBack[Poll](h, "a")
	for range 10 {
		h.pass(15 * time.Minute)
		h.step(Polled{Site: take[Poll](h).Site, Fault: fault(model.FaultOther, "controller down")})
	}
	h.listing["a"] = nil
	h.release()
	for beat := 1; beat < 500; beat++ {
		h.pass(model.HeartbeatInterval)
		h.step(Reported{model.Report{Bid: a.ID, Beat: beat}})
	}
	want(h, "the job", h.job(id).State, model.JobRunning)
}

func TestRule8_AResultThatShowsLateIsWaitedFor(t *testing.T) {
	h := newRig(t, "a")
	id := h.submit(model.Spec{})
	a := h.bid("a")
	h.start(a)
	h.listing["a"] = []model.Entry{{Handle: a.Handle, Tag: a.Tag, Phase: model.PhaseEnded, State: "COMPLETED"}}
	h.pass(50 * time.Second)
	want(h, "on the scheduler's word alone", h.job(id).State, model.JobRunning)
	h.end(a, "first", 0, model.Result{Cause: model.CauseExit, ExitCode: 3})
	want(h, "the exit code", h.job(id).Result.ExitCode, 3)
}

func TestRule8_AJobIsCancellingUntilItCannotRun(t *testing.T) {
	h := newRig(t, "a")
	waiting := h.submit(model.Spec{})
	holdBack[*WithdrawGrant](h, "a")
	h.cancel(waiting)
	want(h, "before the withdrawal", h.job(waiting).State, model.JobCancelling)
	h.release()
	want(h, "after it", h.job(waiting).State, model.JobCancelled)

	running := h.submit(model.Spec{Retries: 3})
	h.start(h.bid("a"))
	h.cancel(running)
	want(h, "before the pilot has ended", h.job(running).State, model.JobCancelling)
	h.end(h.bid("a"), "first", 0, model.Result{Cause: model.CauseDismissed, ExitCode: 143})
	want(h, "after it", h.job(running).State, model.JobCancelled)
}

func TestRule9_AnAllowedRequeueIsNoSuccessAndKeepsTheGrant(t *testing.T) {
	h := newRig(t, "a")
	id := h.submit(model.Spec{Script: &model.Script{Restartable: true}})
	a := h.bid("a")
	h.start(a)
	h.end(a, "first", 0, model.Result{Cause: model.CauseRequeued, Continues: true})
	h.pass(time.Hour)
	want(h, "the job", h.job(id).State, model.JobRunning)
	want(h, "the bid", h.bid("a").State, model.BidQueued)

	h.ready(a, "second")
	h.write(a, "second", model.Record{Kind: model.RecordStarted, Grant: h.grant().ID, Run: 1})
	h.end(a, "second", 1, success)
	want(h, "the job", h.job(id).State, model.JobSucceeded)
	want(h, "grants", len(h.disk.Grants), 1)
}

func TestRule9_ARequeueThatWasNotAllowedEndsTheJobAndItsBid(t *testing.T) {
	h := newRig(t, "a")
	id := h.submit(model.Spec{})
	h.start(h.bid("a"))
	h.end(h.bid("a"), "first", 0, model.Result{Cause: model.CauseRequeued})
	want(h, "the job", h.job(id).State, model.JobFailed)
	want(h, "cancellations", count[*CancelBid](h, "a"), 1)
}

func TestRule10_AfterARestoreNoJobIsStarted(t *testing.T) {
	h := newRig(t, "a", "b")
	id := h.submit(model.Spec{Retries: 5})
	h.restart(true)
	h.ready(h.bid("b"), "first")
	want(h, "the job", h.job(id).State, model.JobLost)
	want(h, "grants", len(h.disk.Grants), 1)
	want(h, "bids left", h.bid("a").State.Final() && h.bid("b").State.Final(), true)
}

func TestRule10_AfterARestoreAResultIsStillFound(t *testing.T) {
	h := newRig(t, "a", "b")
	id := h.submit(model.Spec{})
	holdBack[*Look](h, "b")
	h.last.Grant = 9
	h.restart(true)
	h.step(Looked{Report: model.Report{Bid: take[*Look](h).Bid.ID, Records: []model.Record{
		{Life: "x", Seq: 1, Kind: model.RecordUp},
		{Life: "x", Seq: 2, Kind: model.RecordStarted, Grant: 9},
		{Life: "x", Seq: 3, Kind: model.RecordEnded, Grant: 9, Result: &success},
		{Life: "x", Seq: 4, Kind: model.RecordLeft, Cause: model.CauseExit},
	}}})
	want(h, "the job", h.job(id).State, model.JobSucceeded)
	want(h, "site", h.job(id).Site, "b")
}
