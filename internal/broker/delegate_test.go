package broker

import (
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/model"
)

// delegateRig returns a rig with a queue and a peer, which have so many cores free.
func delegateRig(t *testing.T, queue, peer int) *rig {
	t.Helper()
	h := newRig(t, "peer", "q")
	h.free["q"], h.free["peer"], h.site("peer").Delegate = queue, peer, true
	h.reconfigure()
	return h
}

func TestADelegatesSubmissionIsCommittedWithItsGrant(t *testing.T) {
	h := delegateRig(t, 0, rigCores)
	holdBack[*SubmitBid](h, "peer")
	id := h.submit(model.Spec{Attended: true})
	want(h, "the grant that is submitted", take[*SubmitBid](h).Bid.Grant, h.grant().ID)
	want(h, "its state", h.grant().State, model.GrantWritten)

	h.restart(false) // the answer is lost
	h.listing["peer"] = []model.Entry{{Tag: h.bid("peer").Tag, Handle: model.Handle{ID: "j7"}, Phase: model.PhaseWaiting}}
	h.free["q"] = rigCores
	h.pass(time.Hour)
	want(h, "submissions", count[*SubmitBid](h, "peer"), 1)
	want(h, "grants that are sent apart", count[*SendGrant](h, "peer"), 0)
	want(h, "bids that race it", h.bid("q"), nil)

	h.start(h.bid("peer"))
	h.finish(h.bid("peer"), succeeded)
	want(h, "the job", h.job(id).State, model.JobSucceeded)
}

func TestARaceGoesToADelegateOnlyForItsRoom(t *testing.T) {
	for name, c := range map[string]struct{ queue, peer, forwarded int }{
		"both have room":    {rigCores, rigCores, 0},
		"neither has":       {0, 0, 0},
		"only the peer has": {0, rigCores, 1},
	} {
		h := delegateRig(t, c.queue, c.peer)
		h.submit(model.Spec{})
		h.pass(5 * time.Second)
		want(h, name, count[*SubmitBid](h, "peer"), c.forwarded)
	}
}

func TestAWaitingJobIsHandedOverOnceItsGrantIsWithdrawn(t *testing.T) {
	for _, claimed := range []bool{false, true} {
		h := delegateRig(t, 0, 0)
		id := h.submit(model.Spec{})
		h.pass(time.Hour)
		want(h, "the peer is asked once a poll at most", count[Describe](h, "peer") <= 61, true)

		holdBack[*WithdrawGrant](h, "q")
		h.free["peer"] = rigCores
		h.pass(2 * time.Minute)
		want(h, "the peer's bid", h.bid("peer").State, model.BidStaged)
		asked := take[*WithdrawGrant](h)
		h.step(Withdrawal{Bid: asked.Bid.ID, Grant: asked.Grant, Claimed: claimed})
		want(h, "it is forwarded", count[*SubmitBid](h, "peer") == 1, !claimed)
		want(h, "it runs in the queue", h.job(id).Site == "q", claimed)
	}
}

func TestAJobStaysWithADelegateThatIsCutOff(t *testing.T) {
	h := delegateRig(t, 0, rigCores)
	h.submit(model.Spec{})
	holdBack[Describe](h, "peer")
	h.step(LinkLost{Site: "peer", Fault: fault(model.FaultUnreachable, "connection refused")})
	h.free["q"] = rigCores
	h.pass(model.Day)
	want(h, "other bids", h.bid("q"), nil)
}

func TestASubmissionThatADelegateLacksIsWithdrawnBeforeTheNext(t *testing.T) {
	h := delegateRig(t, 0, rigCores)
	holdBack[*SubmitBid](h, "peer")
	holdBack[*WithdrawGrant](h, "peer")
	h.submit(model.Spec{})
	first := take[*SubmitBid](h).Bid
	h.step(Submitted{Bid: first.ID, Fault: fault(model.FaultOther, "no answer")})
	h.pass(time.Hour)
	want(h, "grants while it is in doubt", len(h.disk.Grants), 1)
	h.release()
	want(h, "the first grant", h.grantOf(first).State, model.GrantWithdrawn)
	want(h, "grants", len(h.disk.Grants) > 1, true)
}

func TestAWithdrawalWaitsForTheDelegatesAnswer(t *testing.T) {
	h := delegateRig(t, 0, rigCores)
	holdBack[*SubmitBid](h, "peer")
	id := h.submit(model.Spec{})
	h.cancel(id)
	want(h, "withdrawals", count[*WithdrawGrant](h, "peer"), 0)
	h.release()
	want(h, "the job", h.job(id).State, model.JobCancelled)
}

func TestADelegateGetsNoJobBeforeItMayStartAndNoPool(t *testing.T) {
	h := delegateRig(t, 0, rigCores)
	h.submit(model.Spec{Sites: []string{"peer"}, Window: model.Window{Earliest: h.now.Add(time.Hour)}})
	h.pass(time.Hour - time.Second)
	want(h, "bids before", h.bid("peer"), nil)
	h.pass(time.Second)
	want(h, "submissions after", count[*SubmitBid](h, "peer"), 1)

	_, err := h.broker.Submit(h.now, Submission{Spec: &model.Spec{Sites: []string{"peer"}, Pool: "p"}})
	want(h, "a pool", err != nil && strings.Contains(err.Error(), "takes whole jobs"), true)
}
