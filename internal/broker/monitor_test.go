package broker

import (
	"testing"
	"time"

	"github.com/berth/berth/internal/model"
)

// violation returns the latest of a slot's, without its words.
func (h *rig) violation(id model.SlotID) model.Violation {
	h.Helper()
	all := h.slot(id).Promise.Violations
	if len(all) == 0 {
		h.Fatal("there is no violation")
	}
	v := all[len(all)-1]
	v.At, v.Detail, v.Action = time.Time{}, "", ""
	return v
}

// begin has the latest bid at a site get ready, and claim its grant at the start.
func (h *rig) begin(site string, start time.Time) *model.Bid {
	h.until(start.Add(-5 * time.Second))
	h.ready(h.bid(site), "first")
	h.until(start)
	h.claim(h.bid(site))
	return h.bid(site)
}

func TestALostSiteIsReplacedPaysAndIsAskedLast(t *testing.T) {
	h := signingRig(t, map[string]int{"a": 8, "b": 16})
	spec := h.firmly(8)
	id := h.book(spec)
	h.stop("a")
	h.wantTold(model.EventAtRisk, "lost-site a has signed, and is unreachable")
	h.wantTold(model.EventAction, "b stands in")
	want(h, "the contracts", h.contracts(id), "a:active b:active")

	h.begin("b", spec.Window.Latest)
	want(h, "the violation", h.violation(id), model.Violation{Breach: model.LostSite, Contract: 1, Fault: model.PartySite, Site: "a", Penalty: 8 * model.One})
	h.wantTold(model.EventAction, "moved to b")
	want(h, "the agreement", h.slot(id).AgreementState(), model.AgreementActive)
	want(h, "what a owes, and Berth", [2]model.Amount{h.total("a").Penalty, h.total("").Penalty}, [2]model.Amount{8 * model.One, 0})

	h.signers["a"].down = false
	h.reconfigure()
	want(h, "the next contract", h.contracts(h.book(h.firmly(8))), "b:active")
}

func TestASiteThatIsBackInTimeOwesNothing(t *testing.T) {
	h := signingRig(t, map[string]int{"a": 8, "b": 16})
	id := h.book(h.firmly(8))
	h.stop("a")
	h.signers["a"].down = false
	h.pass(2 * time.Minute)
	want(h, "the contracts", h.contracts(id), "a:active b:cancelled")
	want(h, "what b has booked", h.booked("b"), 0)
	want(h, "lines in the ledger", len(h.disk.Charges), 0)
}

func TestABookingThatASiteForgetsIsMadeAgain(t *testing.T) {
	h := signingRig(t, map[string]int{"a": 8})
	id := h.book(h.firmly(8))
	h.signers["a"].Remove(int64(h.bid("a").ID))
	h.pass(15 * time.Minute)
	want(h, "the contracts", h.contracts(id), "a:violated a:active")
	want(h, "the breach", h.violation(id).Breach, model.LostSite)
}

func TestALateStartIsLaidAtTheRightDoor(t *testing.T) {
	for _, c := range []struct {
		name      string
		happen    func(h *rig, spec model.Spec)
		want      model.Violation
		siteOwes  model.Amount
		contracts string
	}{
		{
			"the site never starts it", func(*rig, model.Spec) {},
			model.Violation{Fault: model.PartySite, Site: "a", Penalty: 8 * model.One}, 8 * model.One, "a:violated",
		},
		{
			"the site is lost", func(h *rig, _ model.Spec) { h.stop("a") },
			model.Violation{Fault: model.PartySite, Site: "a", Penalty: 8 * model.One}, 8 * model.One, "a:violated",
		},
		{
			"the broker is away", func(h *rig, spec model.Spec) { h.now = spec.End(); h.restart(false) },
			model.Violation{Fault: model.PartyUser}, 0, "a:cancelled",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			h := signingRig(t, map[string]int{"a": 8})
			spec := h.firmly(8)
			spec.Sites = []string{"a"}
			id := h.book(spec)
			c.happen(h, spec)
			h.until(spec.End().Add(time.Minute))
			c.want.Breach = model.LateStart
			want(h, "the violation", h.violation(id), c.want)
			want(h, "the contracts", h.contracts(id), c.contracts)
			want(h, "what a owes, and Berth", [2]model.Amount{h.total("a").Penalty, h.total("").Penalty}, [2]model.Amount{c.siteOwes, c.want.Penalty})
			h.wantTold(model.EventAction, "berth agreement renegotiate a1")
		})
	}
}

func TestBerthAnswersForAQueueThatItMisjudged(t *testing.T) {
	h := signingRig(t, nil)
	h.free["q"] = rigCores
	h.reconfigure()
	spec := h.firmly(8)
	spec.Confidence = 0.9
	id := h.book(spec)
	h.until(spec.End())
	h.wantTold(model.EventAtRisk, "late-start the chance of starting in time has fallen")
	want(h, "the violation", h.violation(id), model.Violation{Breach: model.LateStart, Fault: model.PartyBerth, Penalty: h.slot(id).Promise.Price})
}

func TestFewerCoresThanAgreed(t *testing.T) {
	t.Run("another site stands in", func(t *testing.T) {
		h := signingRig(t, map[string]int{"a": 8, "b": 16})
		id := h.book(h.firmly(8))
		h.signers["a"].short = 2
		h.pass(15 * time.Minute)
		h.wantTold(model.EventAtRisk, "fewer-resources a expects to have 6 of the 8 cores")
		want(h, "the contracts", h.contracts(id), "a:violated b:active")
		want(h, "the breach", h.violation(id).Breach, model.FewerResources)
	})
	t.Run("none can", func(t *testing.T) {
		h := signingRig(t, map[string]int{"a": 8})
		spec := h.firmly(8)
		spec.Sites = []string{"a"}
		id := h.book(spec)
		h.until(spec.Window.Latest)
		h.write(h.bid("a"), "first", model.Record{Kind: model.RecordUp, Cores: 5}, model.Record{Kind: model.RecordReady})
		h.claim(h.bid("a"))
		h.wantTold(model.EventViolation, "a gave 5 of the 8 cores")
		want(h, "the violation", h.violation(id), model.Violation{Breach: model.FewerResources, Fault: model.PartySite, Site: "a", Penalty: 8 * model.One})
	})
}

func TestALateFinishIsForeseenAndRecorded(t *testing.T) {
	h := signingRig(t, map[string]int{"a": 8})
	spec := h.firmly(8)
	spec.Script = &model.Script{Restartable: true}
	id := h.job(h.submit(spec)).Slot
	bid := h.begin("a", spec.Window.Latest)
	h.pass(30 * time.Minute)
	h.end(bid, "first", 0, model.Result{Cause: model.CauseRequeued, Continues: true})
	h.wantTold(model.EventAtRisk, "late-finish a has requeued the job")

	h.ready(bid, "second")
	h.write(bid, "second", model.Record{Kind: model.RecordStarted, Grant: h.grant().ID, Run: 1})
	h.pass(50 * time.Minute)
	h.end(bid, "second", 1, succeeded)
	want(h, "the violation", h.violation(id), model.Violation{Breach: model.LateFinish, Fault: model.PartySite, Site: "a", Penalty: 8 * model.One})
	h.wantTold(model.EventViolation, "20m after the latest finish")
}

func TestARevokedJobIsRetriedElsewhereWhereThatIsAllowed(t *testing.T) {
	h := signingRig(t, map[string]int{"a": 8, "b": 16})
	spec := h.firmly(8)
	spec.Window.Earliest, spec.Retries = time.Time{}, 1
	id := h.job(h.submit(spec)).Slot
	h.start(h.bid("a"))
	h.finish(h.bid("a"), model.Result{Cause: model.CauseRevoked})
	h.wantTold(model.EventAction, "the job is tried again")
	want(h, "the contracts", h.contracts(id), "a:violated b:active")

	h.start(h.bid("b"))
	h.finish(h.bid("b"), succeeded)
	want(h, "the agreement", h.slot(id).AgreementState(), model.AgreementFulfilled)
}
