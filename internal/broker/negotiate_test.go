package broker

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/calendar"
	"github.com/berth/berth/internal/model"
)

func (h *rig) tryBook(spec model.Spec) error {
	spec.Hold = true
	_, err := h.broker.Book(h.now, Booking{Parts: []*model.Spec{&spec}})
	h.flush()
	return err
}

func TestTheClosestSiteSignsAndKeepsItsContract(t *testing.T) {
	h := signingRig(t, map[string]int{"a": 16, "b": 8, "c": 4})
	spec := h.firmly(8)
	id := h.book(spec)
	p := h.slot(id).Promise
	want(h, "the contracts", h.contracts(id), "b:active")
	want(h, "the agreement", h.slot(id).AgreementState(), model.AgreementActive)
	want(h, "its price and penalty", [2]model.Amount{p.Price, p.Penalty}, [2]model.Amount{8 * model.One, 8 * model.One})
	want(h, "attempts", p.Attempts, 1)
	want(h, "the time of agreement", p.AgreedAt, h.now)

	h.restart(false)
	h.until(spec.Window.Latest.Add(-5 * time.Second))
	want(h, "bids", len(h.disk.Bids), 1)
	h.ready(h.bid("b"), "first")
	h.until(spec.Window.Latest)
	h.claim(h.bid("b"))
	h.pass(time.Hour)
	h.finish(h.bid("b"), succeeded)
	want(h, "the contracts", h.contracts(id), "b:fulfilled")
	want(h, "the agreement", h.slot(id).AgreementState(), model.AgreementFulfilled)
	want(h, "the ledger", h.total("b"), model.Charge{Idle: model.UsageOf(8, 0, time.Hour), Cost: 8 * model.One})
}

func TestEveryOrderOfAskingComesToTheSiteThatHasRoom(t *testing.T) {
	attempts := map[model.Asking]int{}
	for _, order := range model.Askings {
		h := signingRig(t, map[string]int{"a": 8, "b": 8, "c": 8, "d": 8})
		h.settings.Strategy.Asking = order
		spec := h.firmly(8)
		for _, site := range []string{"a", "b", "c"} {
			h.fill(site, 4, spec)
		}
		h.reconfigure()
		id := h.book(spec)
		want(h, string(order), h.contracts(id), "d:active")
		attempts[order] = h.slot(id).Promise.Attempts
		want(h, "a bid for each attempt", len(h.disk.Bids), attempts[order])
	}
	if attempts[model.BestFit] != 1 || attempts[model.HRL] != 1 || attempts[model.LAF] != 4 {
		t.Errorf("attempts: %v", attempts)
	}
}

func TestASlotThatAllRejectIsRefused(t *testing.T) {
	h := signingRig(t, map[string]int{"a": 8, "b": 8})
	spec := h.firmly(8)
	spec.Sites = []string{"a", "b"}
	h.fill("a", 1, spec)
	h.fill("b", 1, spec)
	id := h.book(spec)
	want(h, "the agreement", h.slot(id).AgreementState(), model.AgreementRefused)
	want(h, "lines in the ledger", len(h.disk.Charges), 0)

	_, short := errors.AsType[*model.OddsError](h.tryBook(spec))
	want(h, "the next is refused from the published capacity", short, true)
}

func TestASiteMovesABookingToSignForMore(t *testing.T) {
	h := signingRig(t, map[string]int{"a": 8})
	spec := h.firmly(8)
	spec.Sites = []string{"a"}
	start := spec.Window.Earliest
	h.signers["a"].Put(calendar.Booking{ID: -1, Start: start, Terms: model.Terms{Cores: 8, Length: time.Hour, Window: model.Window{Earliest: start, Latest: start.Add(time.Hour)}}})
	h.reconfigure()
	want(h, "the contracts", h.contracts(h.book(spec)), "a:active")
}

func TestQueuesAndSigningSitesAreWeighedTogether(t *testing.T) {
	for _, c := range []struct {
		name   string
		change func(h *rig, spec *model.Spec)
		signs  bool
	}{
		{"a fixed time", func(*rig, *model.Spec) {}, true},
		{"the queue is cheaper", func(h *rig, spec *model.Spec) { h.site("q").Price, spec.Prefer = model.Price{}, model.Cheapest }, false},
		{"the queue is cheaper, and full", func(h *rig, spec *model.Spec) {
			h.site("q").Price, h.free["q"], spec.Prefer = model.Price{}, 0, model.Cheapest
		}, true},
		{"a deadline", func(_ *rig, spec *model.Spec) { spec.Window.Earliest = time.Time{} }, true},
		{"a deadline, and the queue is sooner", func(h *rig, spec *model.Spec) {
			spec.Window.Earliest = time.Time{}
			h.fill("a", 8, h.at(0))
		}, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			h := signingRig(t, map[string]int{"a": 8})
			spec := h.firmly(8)
			h.free["q"], spec.Confidence = rigCores, 0.9
			c.change(h, &spec)
			h.reconfigure()
			id := h.book(spec)
			want(h, "the quote counts on a contract", h.slot(id).Promise.Quote.Signed(), c.signs)
			want(h, "the first bid is at the site that signs", h.untilBid(1).Site == "a", c.signs)
		})
	}
}

func TestNoJobGoesBelowItsSecurityLevelOrToAnotherSystem(t *testing.T) {
	h := signingRig(t, map[string]int{"a": 8, "b": 16})
	h.site("b").Security = 2
	h.reconfigure()
	spec := h.firmly(8)
	spec.Security = 2
	want(h, "the contracts", h.contracts(h.book(spec)), "b:active")

	spec.Security = 3
	want(h, "the refusal", strings.Contains(h.tryBook(spec).Error(), "has security level 2, below the 3"), true)
	spec.Security, spec.OS = 0, "darwin"
	want(h, "the refusal", strings.Contains(h.tryBook(spec).Error(), "runs linux, not darwin"), true)

	low := h.firmly(2)
	low.Sites = []string{"a"}
	_, err := h.broker.Submit(h.now, Submission{Spec: &model.Spec{Slot: h.book(low), Security: 2}})
	want(h, "a guest is refused", err != nil && strings.Contains(err.Error(), "security level 0"), true)
}

func TestSpeedScalesTimeAndCost(t *testing.T) {
	h := signingRig(t, map[string]int{"a": 8, "b": 8})
	h.site("a").Speed, h.site("b").Speed = 0.5, 2
	h.reconfigure()
	job := h.firmly(8)
	job.Window.Earliest = time.Time{}
	fast := h.job(h.submit(job)).Slot
	want(h, "the site that finishes first", h.contracts(fast), "b:active")
	want(h, "its price", h.slot(fast).Promise.Price, 4*model.One)
	want(h, "its length", h.bid("b").Terms.Length, time.Hour)

	job.Sites = []string{"a"}
	want(h, "the slow site's price", h.slot(h.job(h.submit(job)).Slot).Promise.Price, 16*model.One)
	terms := h.bid("a").Terms
	want(h, "its length", terms.Length, 2*time.Hour)
	want(h, "its finish", terms.Finish(), job.End())
}

// wide returns a request for 12 cores that may be split over the sites that sign.
func (h *rig) wide() model.Spec {
	spec := h.firmly(12)
	spec.Split = model.SplitAnywhere
	return spec
}

func (h *rig) booked(site string) (cores int) {
	for _, b := range h.signers[site].Bookings() {
		if b.ID > 0 {
			cores += b.Cores
		}
	}
	return cores
}

func TestAWidthIsSplitAndCommittedOnlyOnceAllHaveAccepted(t *testing.T) {
	h := signingRig(t, map[string]int{"a": 8, "b": 4, "c": 6})
	holdBack[*SubmitBid](h, "b")
	id := h.book(h.wide())
	want(h, "commits", count[*CommitBid](h, "a"), 0)
	want(h, "tentative holds", len(h.signers["a"].holds), 1)
	want(h, "the agreement", h.slot(id).AgreementState(), model.AgreementPending)

	h.release()
	want(h, "the agreement", h.slot(id).AgreementState(), model.AgreementActive)
	want(h, "the shares", [3]int{h.booked("a"), h.booked("b"), h.booked("c")}, [3]int{8, 4, 0})
	want(h, "tentative holds", len(h.signers["a"].holds)+len(h.signers["b"].holds), 0)
	want(h, "parts", len(h.slot(id).Jobs), 2)

	h.restart(false)
	h.pass(time.Hour)
	want(h, "bids", len(h.disk.Bids), 2)
	want(h, "the slot", h.slot(id).State, model.SlotBound)
}

func TestOnlyAPoolIsSplitUnasked(t *testing.T) {
	h := signingRig(t, map[string]int{"a": 8, "b": 8, "c": 8})
	spec := h.wide()
	spec.Split, spec.Sites = model.SplitInGroup, []string{"a", "b", "c"}
	want(h, "the refusal", strings.Contains(h.tryBook(spec).Error(), "with --split"), true)

	h.site("b").Group, h.site("c").Group, spec.Sites = "lab", "lab", nil
	h.reconfigure()
	h.book(spec)
	want(h, "the shares", [3]int{h.booked("a"), h.booked("b"), h.booked("c")}, [3]int{0, 8, 4})
}

func TestAProviderThatRejectsItsShareIsReplaced(t *testing.T) {
	h := signingRig(t, map[string]int{"a": 8, "b": 4, "c": 4, "d": 4})
	spec := h.wide()
	h.fill("a", 8, spec)
	id := h.book(spec)
	want(h, "the agreement", h.slot(id).AgreementState(), model.AgreementActive)
	want(h, "the shares", [4]int{h.booked("a"), h.booked("b"), h.booked("c"), h.booked("d")}, [4]int{0, 4, 4, 4})
	want(h, "attempts", h.slot(id).Promise.Attempts, 4)
}

func TestASplitThatCannotBeCompletedLeavesNothing(t *testing.T) {
	h := signingRig(t, map[string]int{"a": 8, "b": 4})
	spec := h.wide()
	h.fill("b", 4, spec)
	id := h.book(spec)
	want(h, "the agreement", h.slot(id).AgreementState(), model.AgreementRefused)
	want(h, "what is booked", h.booked("a")+h.booked("b"), 0)
	want(h, "commits", count[*CommitBid](h, "a"), 0)
}

func TestABrokerThatRestartsMidNegotiationFinishesIt(t *testing.T) {
	for _, away := range []time.Duration{time.Second, 5 * time.Minute} { // the holds last a minute
		h := signingRig(t, map[string]int{"a": 8, "b": 4})
		holdBack[*CommitBid](h, "b")
		id := h.book(h.wide())
		h.now, h.hold = h.now.Add(away), func(Effect) bool { return false }
		h.restart(false)
		h.pass(time.Minute)
		want(h, "the agreement", h.slot(id).AgreementState(), model.AgreementActive)
		want(h, "the shares", [2]int{h.booked("a"), h.booked("b")}, [2]int{8, 4})
		want(h, "tentative holds", len(h.signers["a"].holds)+len(h.signers["b"].holds), 0)
	}
}

func TestASiteThatKeepsRefusingIsAskedLessAndLess(t *testing.T) {
	h := signingRig(t, map[string]int{"a": 8})
	holdBack[*SubmitBid](h, "a")
	spec := h.at(2 * time.Hour)
	spec.Sites = []string{"a"}
	h.book(spec)
	for range 360 {
		for len(h.held) > 0 {
			h.step(Submitted{Bid: take[*SubmitBid](h).Bid.ID, Fault: fault(model.FaultRefused, "no space left on device")})
		}
		h.pass(10 * time.Second)
	}
	if n := len(h.disk.Bids); n < 3 || n > 12 {
		t.Fatalf("%d bids in an hour", n)
	}
}

func TestASplitSeriesKeepsItsDeadline(t *testing.T) {
	h := signingRig(t, map[string]int{"a": 8, "b": 4})
	spec := h.wide()
	spec.Sites, spec.Window.Earliest = []string{"a", "b"}, h.now
	spec.Repeat = &model.Recurrence{Every: model.Day, Zone: "UTC", First: spec.End(), Finish: true}
	h.broker.Release(h.now, h.book(spec))
	h.flush()
	want(h, "the next latest start", h.slot(2).Promise.Terms.Window.Latest, spec.Window.Latest.Add(model.Day))
}

func TestASiteThatIsListedBeforeItIsDescribedTakesNoShare(t *testing.T) {
	h := signingRig(t, map[string]int{"a": 8, "b": 4})
	h.book(h.firmly(8))
	holdBack[Describe](h, "a")
	h.restart(false)
	h.step(Described{Site: take[Describe](h).Site, Fault: fault(model.FaultRefused, "its schedule is locked")})
	h.pass(2 * time.Second)
	want(h, "it is refused", h.tryBook(h.wide()) != nil, true)
}

func TestAShareIsNotHeldAnewWithoutEndWhileAnotherHasNoSite(t *testing.T) {
	h := signingRig(t, map[string]int{"a": 8, "b": 4})
	spec := h.wide()
	spec.Sites, spec.BestEffort = []string{"a", "b"}, true
	h.fill("b", 4, spec)
	h.book(spec)
	h.pass(time.Hour)
	want(h, "the bids at a", count[*SubmitBid](h, "a"), 1)
}

func TestSitesThatFallShortAreNotAskedByTurns(t *testing.T) {
	h := signingRig(t, map[string]int{"a": 8, "b": 8})
	h.signers["a"].short, h.signers["b"].short = 1, 1
	id := h.book(h.firmly(8))
	h.pass(30 * time.Minute)
	want(h, "the contracts", h.contracts(id), "a:violated b:active")
}
