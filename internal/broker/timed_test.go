package broker

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/model"
)

// slotRig returns a rig whose sites have answered, with the named ones idle and the others full.
func slotRig(t *testing.T, idle ...string) *rig {
	t.Helper()
	h := newRig(t, "a", "b", "c")
	for _, name := range idle {
		h.free[name] = rigCores
	}
	h.survey()
	return h
}

func (h *rig) survey() {
	for _, s := range h.settings.Sites {
		h.step(Survey{Site: s.Name, Force: true})
		h.step(Survey{Site: s.Name, List: true})
	}
}

// at returns a request for 8 cores for an hour, from so long after now.
func (h *rig) at(ahead time.Duration) model.Spec {
	start := h.now.Add(ahead)
	return model.Spec{
		Request: model.Request{Tasks: 8, Time: time.Hour}, Window: model.Window{Earliest: start, Latest: start},
		Confidence: 0.9, BestEffort: true,
	}
}

func (h *rig) book(parts ...model.Spec) model.SlotID {
	h.Helper()
	booking := Booking{}
	for _, part := range parts {
		part.Hold = true
		booking.Parts = append(booking.Parts, &part)
	}
	ids, err := h.broker.Book(h.now, booking)
	if err != nil {
		h.Fatal(err)
	}
	h.flush()
	return ids[0]
}

func (h *rig) slot(id model.SlotID) *model.Slot { return h.disk.Slots[id-1] }

// untilBid lets time pass until there are so many bids, and returns the last.
func (h *rig) untilBid(n int) *model.Bid {
	h.Helper()
	for len(h.disk.Bids) < n {
		if h.wake.IsZero() {
			h.Fatalf("bid %d is never made", n)
		}
		h.pass(h.wake.Sub(h.now))
	}
	return h.disk.Bids[n-1]
}

func (h *rig) until(t time.Time) { h.pass(t.Sub(h.now)) }

// claim has the pilot of a bid claim its latest grant.
func (h *rig) claim(b *model.Bid) {
	h.write(b, "first", model.Record{Kind: model.RecordStarted, Grant: h.grantOf(b).ID})
}

func (h *rig) finish(b *model.Bid, result model.Result) {
	h.write(b, "first", model.Record{Kind: model.RecordEnded, Grant: h.grantOf(b).ID, Result: &result}, model.Record{Kind: model.RecordLeft, Cause: result.Cause})
}

func (h *rig) grantOf(b *model.Bid) (found *model.Grant) {
	h.Helper()
	for _, g := range h.disk.Grants {
		if g.Bid == b.ID {
			found = g
		}
	}
	if found == nil {
		h.Fatalf("%s has no grant", b.ID)
	}
	return found
}

func (h *rig) state(b *model.Bid) model.BidState { return h.disk.Bids[b.ID-1].State }

var succeeded = model.Result{Cause: model.CauseExit}

func TestASlotBidsLateAtTheOneQueueThatIsFree(t *testing.T) {
	h := slotRig(t, "b")
	spec := h.at(2 * time.Hour)
	id, start := h.book(spec), spec.Window.Latest
	bid := h.untilBid(1)
	lead := start.Sub(h.now)
	want(h, "the site", bid.Site, "b")
	want(h, "the lead is short", lead <= 5*time.Minute, true)
	want(h, "the time asked for", bid.Time, time.Hour+lead)
	want(h, "grants in advance", len(h.disk.Grants), 0)

	h.ready(bid, "first")
	want(h, "the slot", h.slot(id).State, model.SlotAcquired)
	h.restart(false)
	h.until(start)
	h.claim(bid)
	want(h, "the slot", h.slot(id).State, model.SlotActive)
	h.pass(time.Hour)
	h.finish(bid, succeeded)
	want(h, "the slot", h.slot(id).State, model.SlotReleased)
	want(h, "bids", len(h.disk.Bids), 1)
	want(h, "settled", h.job(1).Settled, true)
}

func TestASlotPlansAgainWhenItsBidDoesNotStart(t *testing.T) {
	h := slotRig(t, "a", "b")
	spec := h.at(time.Hour)
	id := h.book(spec)
	first := h.untilBid(1)
	second := h.untilBid(2)
	want(h, "another site is asked in time", second.Site != first.Site && h.now.Before(spec.Window.Latest), true)
	h.ready(second, "first")
	want(h, "the slot", h.slot(id).State, model.SlotAcquired)
	want(h, "the first bid", h.state(first), model.BidCancelled)
}

func TestASlotWarnsWhenItsOnlySiteGoesAway(t *testing.T) {
	h := slotRig(t, "a")
	spec := h.at(3 * time.Hour)
	spec.Sites = []string{"a"}
	id := h.book(spec)
	want(h, "the warning", h.slot(id).Promise.Warning, "")
	holdBack[Describe](h, "a")
	h.step(LinkLost{Site: "a", Fault: fault(model.FaultNeedsLogin, "a code is wanted")})
	want(h, "a warning", strings.Contains(h.slot(id).Promise.Warning, "fallen to 0%"), true)
	h.release()
	h.survey()
	want(h, "the warning", h.slot(id).Promise.Warning, "")
}

func TestASlotWithNoPilotInTimeIsMissedAndLeavesNoBid(t *testing.T) {
	h := slotRig(t)
	spec := h.at(20 * time.Minute)
	id := h.book(spec)
	h.until(spec.Window.Latest.Add(-time.Second))
	want(h, "the slot", h.slot(id).State, model.SlotBound)
	h.pass(time.Second)
	want(h, "the slot", h.slot(id).State, model.SlotMissed)
	want(h, "the record", *h.slot(id).Promise.Kept, false)
	for _, b := range h.disk.Bids {
		want(h, "the bid at "+b.Site, b.State, model.BidCancelled)
	}
}

func TestAPilotThatWasReadyInTimeCountsThoughTheBrokerWasAway(t *testing.T) {
	h := slotRig(t, "a")
	spec := h.at(time.Hour)
	id := h.book(spec)
	bid := h.untilBid(1)
	up := h.now
	h.now = spec.Window.Latest.Add(5 * time.Second)
	holdBack[*Look](h, "a")
	h.restart(false)
	take[*Look](h)
	h.step(Looked{Report: model.Report{Bid: bid.ID, Records: []model.Record{
		{Life: "x", Seq: 1, At: up, Kind: model.RecordUp}, {Life: "x", Seq: 2, At: up, Kind: model.RecordReady},
	}}})
	want(h, "the slot", h.slot(id).State, model.SlotAcquired)
}

func TestASlotThatTheBrokerSleptThroughSaysSoAndTeachesNothing(t *testing.T) {
	h := slotRig(t, "a")
	id := h.book(h.at(time.Hour))
	h.now = h.now.Add(2 * time.Hour)
	h.step(Tick{})
	want(h, "the slot", h.slot(id).State, model.SlotMissed)
	want(h, "the reason", strings.Contains(h.slot(id).Reason, "not running"), true)
	want(h, "the record", h.slot(id).Promise.Kept, nil)
}

func TestAnUnattendedSlotHandsInItsBidAtOnceWithTheGrant(t *testing.T) {
	h := slotRig(t, "b")
	spec := h.at(3 * time.Hour)
	spec.Unattended = true
	id := h.book(spec)
	bid := h.bid("b")
	want(h, "it begins later", bid.Begin.After(h.now.Add(2*time.Hour)) && bid.Begin.Before(spec.Window.Latest), true)
	want(h, "the grant", h.grantOf(bid).State, model.GrantWritten)
	want(h, "attendance", h.slot(id).Promise.Quote.AttendFrom.IsZero(), true)

	h.submit(model.Spec{Slot: id})
	want(h, "the guest's host", h.disk.Bids[1].Host.Bid, bid.ID)
}

func TestShortOddsAreRefusedWithWhatCanBeHad(t *testing.T) {
	h := slotRig(t)
	h.free["a"] = 4
	h.pass(2 * time.Minute)
	h.survey()
	spec := h.at(5 * time.Minute)
	spec.BestEffort = false
	_, err := h.broker.Submit(h.now, Submission{Spec: &spec})
	refusal, ok := errors.AsType[*model.OddsError](err)
	if h.flush(); !ok || len(h.disk.Jobs) > 0 {
		t.Fatalf("got %v and %d jobs", err, len(h.disk.Jobs))
	}
	narrower := false
	for _, offer := range refusal.Offers {
		narrower = narrower || offer.Change == model.Narrower && offer.Parts[0].Request.Tasks == 4
		if _, err := h.broker.Quote(h.now, "", offer.Parts...); err != nil {
			t.Errorf("the offer %s can't be had: %v", offer.Change, err)
		}
	}
	want(h, "an offer of the free cores", narrower, true)
}

func TestADeadlineBidsAtOnceAndIdlesForNothing(t *testing.T) {
	h := slotRig(t, "c")
	spec := h.at(5 * time.Hour)
	spec.Window.Earliest = time.Time{}
	id := h.submit(spec)
	bid := h.bid("c")
	want(h, "extra time", bid.Time, 0)
	h.start(bid)
	want(h, "the job", h.job(id).State, model.JobRunning)
	want(h, "the slot's start", h.slot(1).Start, h.now)
}

func TestNotBeforeHandsInBidsThatBeginThen(t *testing.T) {
	h := slotRig(t, "a")
	earliest := h.now.Add(time.Hour)
	h.submit(model.Spec{Window: model.Window{Earliest: earliest}})
	h.pass(30 * time.Minute)
	want(h, "bids", len(h.disk.Bids), 1)
	want(h, "the begin", h.bid("a").Begin, earliest)
	want(h, "the grant", h.grant().State, model.GrantWritten)
}

func TestAReservationIsCertainAndIsRemoved(t *testing.T) {
	h := slotRig(t)
	h.reserves["a"], h.reserves["c"] = true, true
	h.survey()
	spec := h.at(time.Hour)
	spec.BestEffort, spec.Confidence = false, 0.9999
	holdBack[*SubmitBid](h, "a")
	id := h.book(spec)
	want(h, "provisional", h.slot(id).Promise.Provisional, true)
	h.step(Submitted{Bid: take[*SubmitBid](h).Bid.ID, Fault: fault(model.FaultImpossible, "the nodes are busy")})

	bid := h.bid("c")
	want(h, "a reservation", bid.Reserve && bid.Begin.Add(bid.Time).Equal(spec.End()), true)
	want(h, "provisional", h.slot(id).Promise.Provisional, false)
	want(h, "the odds", h.slot(id).Promise.Probability, 1)
	h.until(bid.Begin)
	want(h, "bids", len(h.disk.Bids), 2)

	// Its pilot is overdue, so queues are asked after all: the one that made no reservation too.
	h.free["a"] = rigCores
	h.release()
	want(h, "the rescue", h.untilBid(3).Reserve, false)

	holdBack[*TidyBid](h, "c")
	h.broker.Release(h.now, id)
	h.flush()
	for range 2 * maxTries {
		h.step(Tidied{Bid: take[*TidyBid](h).Bid.ID, Fault: fault(model.FaultOther, "it is in use")})
		h.pass(time.Minute)
	}
	h.release()
	want(h, "settled", h.job(1).Settled, true)
}

func TestAProvisionalSlotWithNoReservationIsRefused(t *testing.T) {
	h := slotRig(t)
	h.reserves["a"] = true
	h.survey()
	spec := h.at(time.Minute)
	spec.BestEffort, spec.Confidence = false, 0.9999
	holdBack[*SubmitBid](h, "a")
	id := h.book(spec)
	h.step(Submitted{Bid: take[*SubmitBid](h).Bid.ID, Fault: fault(model.FaultImpossible, "the nodes are busy")})
	want(h, "refused", h.slot(id).Promise.Refused && h.slot(id).State.Final(), true)
	want(h, "bids", len(h.disk.Bids), 1)
}

func TestPartsAreAcquiredAndReleasedAsAWhole(t *testing.T) {
	h := slotRig(t, "a", "b")
	first, second := h.at(time.Hour), h.at(time.Hour)
	first.Sites, second.Sites = []string{"a"}, []string{"b"}
	id := h.book(first, second)
	guest := h.submit(model.Spec{Slot: id})
	h.untilBid(2)
	h.ready(h.bid("a"), "first")
	want(h, "the slot", h.slot(id).State, model.SlotBound)
	want(h, "bids", len(h.disk.Bids), 2)

	h.until(first.Window.Latest)
	want(h, "the slot", h.slot(id).State, model.SlotMissed)
	want(h, "the part that was ready", h.bid("a").State, model.BidCancelled)
	want(h, "the guest", h.job(guest).State, model.JobFailed)
	want(h, "its reason", strings.Contains(h.job(guest).Reason, "missed"), true)
}

func TestASeriesKeepsToTheClockAndEndsAsAWhole(t *testing.T) {
	h := slotRig(t, "a")
	h.now = time.Date(2027, 3, 27, 4, 0, 0, 0, time.UTC) // the clocks go forward in the night after
	h.survey()
	spec := h.at(time.Hour)
	spec.Repeat = &model.Recurrence{Every: model.Day, Zone: "Europe/Berlin", First: spec.Window.Earliest}
	id := h.book(spec)
	bid := h.untilBid(1)
	h.ready(bid, "first")
	h.until(spec.Window.Latest)
	h.claim(bid)
	next := h.slot(h.slot(id).Next)
	want(h, "the next start", next.Start.Sub(spec.Window.Latest), 23*time.Hour)

	h.broker.Release(h.now, next.ID)
	h.flush()
	third := h.slot(h.slot(next.ID).Next)
	want(h, "the one after", third.Start.Sub(next.Start), model.Day)

	h.broker.EndSeries(h.now, id, id)
	h.flush()
	h.finish(bid, model.Result{Cause: model.CauseDismissed})
	want(h, "slots", len(h.disk.Slots), 3)
	want(h, "the first", h.slot(id).State, model.SlotReleased)
	want(h, "the third", h.slot(third.ID).State, model.SlotCancelled)
}

func BenchmarkQuoteOver100Queues(b *testing.B) {
	for name, free := range map[string]int{"idle": rigCores, "full": 0} {
		b.Run(name, func(b *testing.B) {
			names := make([]string, 100)
			for i := range names {
				names[i] = model.BidID(i).String()
			}
			h := newRig(b, names...)
			for _, name := range names {
				h.free[name] = free
			}
			h.survey()
			spec := h.at(model.Day)
			for b.Loop() {
				if q, err := h.broker.Quote(h.now, "", &spec); err != nil || len(q.Plan) == 0 {
					b.Fatal(q, err)
				}
			}
		})
	}
}

func TestASlotEndedWhenItsPilotSaysThoughTheBrokerHearsLater(t *testing.T) {
	h := slotRig(t, "a")
	spec := h.at(time.Hour)
	id := h.book(spec)
	bid := h.untilBid(1)
	h.ready(bid, "first")
	h.until(spec.Window.Latest)
	h.claim(bid)
	h.now = h.now.Add(5 * time.Hour)
	h.step(Reported{model.Report{Bid: bid.ID, Records: []model.Record{
		{Life: "first", Seq: 4, At: spec.End(), Kind: model.RecordEnded, Grant: h.grant().ID, Result: &succeeded},
	}}})
	want(h, "the slot", h.slot(id).State, model.SlotReleased)
	want(h, "its end", h.slot(id).End, spec.End())
}

func TestAQueueIsNotPromisedBeyondItsCores(t *testing.T) {
	h := slotRig(t, "a", "b")
	spec := h.at(2 * time.Hour)
	spec.Sites = []string{"a"}
	chance := func(spec model.Spec) float64 {
		q, _ := h.broker.Quote(h.now, "", &spec)
		return q.Probability
	}
	h.book(spec)
	want(h, "the other half may be had", chance(spec) > 0.5, true)
	second := h.book(spec)
	want(h, "the chance of a third half", chance(spec), 0)

	after := spec
	after.Window = spec.Window.Shift(time.Hour)
	want(h, "it may be had afterwards", chance(after) > 0.5, true)
	want(h, "or elsewhere", chance(h.at(2*time.Hour)) > 0.5, true)
	h.broker.Release(h.now, second)
	want(h, "or in place of another", chance(spec) > 0.5, true)
}
