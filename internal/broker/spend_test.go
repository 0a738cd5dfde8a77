package broker

import (
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/model"
)

// pricedRig returns a rig of full queues, where a core-hour costs 1 at a, 2 at b and 3 at c.
func pricedRig(t *testing.T) *rig {
	t.Helper()
	h := newRig(t, "a", "b", "c")
	for i := range h.settings.Sites {
		h.settings.Sites[i].Price.CoreHour, h.settings.Sites[i].MaxIdle = model.Amount(i+1)*model.One, 6*time.Minute
	}
	h.reconfigure()
	return h
}

// anHour returns a job of one core for an hour, with a budget in hundredths.
func anHour(budget model.Amount) model.Spec {
	return model.Spec{Request: model.Request{Time: time.Hour}, Budget: new(budget * model.One / 100)}
}

func (h *rig) refusal(spec model.Spec) string {
	h.Helper()
	_, err := h.broker.Submit(h.now, Submission{Spec: &spec, Insist: true})
	if err == nil {
		h.Fatal("the job is taken")
	}
	return err.Error()
}

func TestABudgetBoundsTheWorstThatARaceCanCost(t *testing.T) {
	for budget, sites := range map[model.Amount]string{100: "a", 209: "a", 210: "ab", 329: "ab", 330: "abc"} {
		h := pricedRig(t)
		h.submit(anHour(budget))
		h.pass(time.Hour)
		var asked strings.Builder
		for _, b := range h.disk.Bids {
			asked.WriteString(b.Site)
		}
		want(h, "the sites for a budget of "+budget.String(), asked.String(), sites)
	}
	h := pricedRig(t)
	want(h, "the refusal", strings.Contains(h.refusal(anHour(99)), "is over the budget: it may cost 1.00, with 0.99 left"), true)
}

func TestWhatAnAttemptHasSpentIsNotThereForTheNext(t *testing.T) {
	h := pricedRig(t)
	spec := anHour(160)
	spec.Retries = 5
	id := h.submit(spec)
	for range 2 {
		bid := h.bid("a")
		h.start(bid)
		h.pass(30 * time.Minute)
		h.finish(bid, model.Result{Cause: model.CauseExit, ExitCode: 1})
		h.reconfigure()
	}
	want(h, "the job", h.job(id).State, model.JobFailed)
	want(h, "the ledger", h.total("a"), model.Charge{Used: model.UsageOf(1, 0, time.Hour), Cost: model.One})
	h.wantTold(model.EventViolation, "over-budget 1.00 of the budget of 1.60 is spent")
}

func TestARequeuedJobIsStoppedAtItsBudget(t *testing.T) {
	h := pricedRig(t)
	spec := anHour(125)
	spec.Script = &model.Script{Restartable: true}
	id, bid := h.submit(spec), h.bid("a")
	h.start(bid)
	h.pass(45 * time.Minute)
	h.end(bid, "first", 0, model.Result{Cause: model.CauseRequeued, Continues: true})
	h.ready(bid, "second")
	h.write(bid, "second", model.Record{Kind: model.RecordStarted, Grant: h.grant().ID, Run: 1})
	h.wantTold(model.EventAtRisk, "over-budget after its requeue, the budget lasts only 30m more")

	h.pass(31 * time.Minute)
	want(h, "the job", h.job(id).State, model.JobCancelling)
	h.wantTold(model.EventViolation, "over-budget the budget is used up")
}

func TestAnAllowanceHoldsAcrossJobsAndRestarts(t *testing.T) {
	h := pricedRig(t)
	h.site("a").Allowance = &model.Allowance{CoreMS: new(3 * model.HourMS / 2)}
	h.reconfigure()
	spec := model.Spec{Request: model.Request{Time: time.Hour}, Sites: []string{"a"}}
	h.submit(spec)
	second := h.submit(spec)
	want(h, "bids while the allowance is pledged", len(h.disk.Bids), 1)

	for range 2 {
		bid := h.bid("a")
		h.start(bid)
		h.pass(20 * time.Minute)
		h.finish(bid, succeeded)
	}
	want(h, "the second job", h.job(second).State, model.JobSucceeded)
	h.reconfigure()
	want(h, "the refusal", strings.Contains(h.refusal(spec), "may take 1 core-hours, with 0.8333 left"), true)
}

func TestTheCheapestQueueIsTheOnlyOneAsked(t *testing.T) {
	h := pricedRig(t)
	h.free["a"], h.site("c").Speed = rigCores, 4
	h.reconfigure()
	h.submit(model.Spec{Request: model.Request{Time: time.Hour}, Prefer: model.Cheapest})
	h.pass(time.Hour)
	want(h, "bids", len(h.disk.Bids), 1)
	want(h, "the site", h.disk.Bids[0].Site, "c")
}

func TestASlotIsUsedAsFarAsItsGuestsRun(t *testing.T) {
	h := signingRig(t, map[string]int{"a": 8})
	spec := h.firmly(8)
	id := h.book(spec)
	holder := h.begin("a", spec.Window.Latest)
	h.submit(model.Spec{Slot: id, Request: model.Request{CoresPerTask: 4}})
	guest := h.bid("a")
	h.start(guest)
	h.pass(30 * time.Minute)
	want(h, "used so far", h.broker.Accruing(h.now)[0].Used, model.UsageOf(2, 0, time.Hour))

	h.pass(30 * time.Minute)
	h.finish(holder, succeeded) // and its guest's end is heard of only later
	h.finish(guest, succeeded)
	want(h, "the ledger", h.total("a"), model.Charge{Used: model.UsageOf(4, 0, time.Hour), Idle: model.UsageOf(4, 0, time.Hour), Cost: 8 * model.One})
	want(h, "lines", len(h.disk.Charges), 1)
}

func TestAnArraysPilotsKeepWithinItsBudget(t *testing.T) {
	h := pricedRig(t)
	h.free["a"], h.free["b"] = rigCores, rigCores
	h.reconfigure()
	spec := anHour(500)
	spec.Array = &model.Array{IDs: []model.IDRange{{First: 1, Last: 100, Step: 1}}}
	h.submit(spec)
	h.pass(time.Hour)
	var worst model.Amount
	for _, b := range h.disk.Bids {
		worst += b.Meter.For(b.Meter.Most).Cost
	}
	want(h, "the pilots may cost "+worst.String(), worst > 3*model.One && worst <= 5*model.One, true)
}

func TestARetryAllowsForTheAttemptThatIsYetToBeCharged(t *testing.T) {
	h := pricedRig(t)
	spec := anHour(250)
	spec.Retries = 1
	id, bid := h.submit(spec), h.bid("a")
	h.start(bid)
	h.pass(59 * time.Minute)
	holdBack[*CancelBid](h, "a")
	h.write(bid, "first", model.Record{Kind: model.RecordEnded, Grant: h.grant().ID, Result: &model.Result{Cause: model.CauseExit, ExitCode: 1}})
	h.pass(30 * time.Second) // and its pilot has yet to leave
	want(h, "the job", h.job(id).State, model.JobPending)
	want(h, "a bid that may cost 2.00 is out", h.bid("b") != nil && !h.bid("b").State.Final(), false)
}
