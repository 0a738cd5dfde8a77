package broker

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/model"
)

func arrayOf(n int) model.Spec {
	return model.Spec{Array: &model.Array{IDs: []model.IDRange{{First: 1, Last: n, Step: 1}}}, Request: model.Request{Time: time.Minute}}
}

// queueBids counts the bids that went to schedulers.
func (h *rig) queueBids() (n int) {
	for _, b := range h.disk.Bids {
		if !b.Hosted() {
			n++
		}
	}
	return n
}

func TestRule11_NoTaskStartsMoreOftenThanAllowed(t *testing.T) {
	const tasks = 300
	lost, shared := 0, 0
	for seed := range uint64(60) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			f := newFarm(slotRig(t, "a", "b", "c"), seed)
			spec := arrayOf(tasks)
			f.faults, spec.Retries, spec.Array.Throttle = seed%4 > 0, int(seed%3), []int{0, 0, 1, 6, 9}[seed%5]
			if spec.Array.Throttle == 9 {
				spec.Array.IDs[0].Last, spec.Array.Apart, spec.Pool = 30, true, []string{"", "p"}[seed%2]
			}
			f.fails = func(task, start int) bool { return task%17 == 0 && start == 1 }
			id := f.submit(spec)
			f.run()

			tally, total := f.job(id).Tally, spec.Array.Len()
			want(f.rig, "the tasks that are accounted for", tally.Succeeded+tally.Failed.Len()+tally.Lost.Len(), total)
			want(f.rig, "the throttle held", spec.Array.Throttle == 0 || f.most <= spec.Array.Throttle, true)
			for task := range total {
				if n := f.starts[task]; n > 1+spec.Retries || n == 0 && !tally.Lost.Has(task) {
					t.Fatalf("task %d started %d times", task, n)
				}
			}
			want(f.rig, "tasks are lost only with their pilots", len(tally.Lost) == 0 || f.faults, true)
			want(f.rig, "success", f.job(id).State == model.JobSucceeded, tally.Succeeded == total)
			lost += tally.Lost.Len()
			shared += count[*RecallTasks](f.rig, "a") + count[*RecallTasks](f.rig, "b")
		})
	}
	if lost == 0 || shared == 0 {
		t.Errorf("the runs are too mild to show anything: %d tasks lost, %d recalls", lost, shared)
	}
}

func TestAnArrayCostsASiteFewSubmissionsAndRetriesOnlyWhatFailed(t *testing.T) {
	f := newFarm(slotRig(t, "a", "b", "c"), 1)
	f.fails = func(task, start int) bool { return task%100 == 6 && start == 1 }
	id := f.submit(arrayOf(1000))
	f.run()
	want(f.rig, "few submissions", f.queueBids() <= 9, true)
	want(f.rig, "the exit code", f.job(id).Result.ExitCode, 3)
	want(f.rig, "the reason", strings.HasPrefix(f.job(id).Reason, "10 of 1000 tasks failed, the first of them task 7"), true)

	if err := f.broker.Retry(f.now, f.job(id), nil); err != nil {
		t.Fatal(err)
	}
	f.flush()
	f.run()
	want(f.rig, "the job", f.job(id).State, model.JobSucceeded)
	want(f.rig, "starts", f.starts[6]+f.starts[7], 3)
	want(f.rig, "a second retry is refused", f.broker.Retry(f.now, f.job(id), nil) != nil, true)
}

func TestAMillionTasksAreOneRecordAndBeginWithNoBroker(t *testing.T) {
	h := slotRig(t, "a")
	id := h.submit(arrayOf(1_000_000))
	want(h, "jobs: the array, a holder at each site and a runner", len(h.disk.Jobs), 5)
	want(h, "the runner's range", slices.ContainsFunc(h.disk.Grants, func(g *model.Grant) bool {
		return g.Range != nil && g.Range.Tasks.Len() == maxRange && g.State == model.GrantWritten
	}), true)
	h.cancel(id)
	want(h, "the job", h.job(id).State, model.JobCancelled)
	want(h, "its cancelled tasks", h.job(id).Tally.Cancelled.Len(), 1_000_000)
	want(h, "what is left", len(h.broker.jobs)+len(h.broker.slots), 0)
}

func TestCancellingAnArrayAccountsForEveryTask(t *testing.T) {
	f := newFarm(slotRig(t, "a", "b"), 2)
	id := f.submit(arrayOf(5000))
	for f.job(id).Tally.Succeeded < 100 {
		f.turn()
	}
	f.cancel(id)
	f.run()
	tally := f.job(id).Tally
	want(f.rig, "the job", f.job(id).State, model.JobCancelled)
	want(f.rig, "its tasks", tally.Succeeded+tally.Cancelled.Len(), 5000)
}

func TestPilotsThatRunOutOfTimeAreReplaced(t *testing.T) {
	f := newFarm(slotRig(t, "a"), 3)
	spec := arrayOf(100_000)
	spec.Sites = []string{"a"}
	id := f.submit(spec)
	for f.job(id).Tally.Succeeded == 0 {
		f.turn()
	}
	want(f.rig, "pilots", f.queueBids(), 1)
	f.pass(62 * time.Minute)
	for range 5 {
		f.turn()
	}
	want(f.rig, "pilots", f.queueBids(), 2)
}

func TestTasksThatTakeAllOfAQueuesTimeGetAnAllocationEach(t *testing.T) {
	f := newFarm(slotRig(t, "a", "b"), 7)
	spec := arrayOf(5)
	spec.Request.Time = model.Day
	id := f.submit(spec)
	f.run()
	want(f.rig, "the job", f.job(id).State, model.JobSucceeded)
	want(f.rig, "guests", len(f.disk.Bids)-f.queueBids(), 0)
}

func TestAnArrayThatNoSiteTakesFailsWithTheReason(t *testing.T) {
	h := slotRig(t, "a")
	holdBack[*SubmitBid](h, "a")
	spec := arrayOf(10)
	spec.Sites = []string{"a"}
	id := h.submit(spec)
	h.step(Submitted{Bid: take[*SubmitBid](h).Bid.ID, Fault: fault(model.FaultImpossible, "invalid account")})
	h.release()
	want(h, "the job", h.job(id).State, model.JobFailed)
	want(h, "the reason", strings.Contains(h.job(id).Reason, "invalid account"), true)
}

func TestAnArrayRunsInABookedSlot(t *testing.T) {
	f := newFarm(slotRig(t, "a"), 4)
	hold := f.at(0)
	hold.Window = model.Window{}
	spec := arrayOf(200)
	spec.Slot = f.book(hold)
	id := f.submit(spec)
	for !f.job(id).State.Final() {
		f.turn()
	}
	want(f.rig, "the job", f.job(id).State, model.JobSucceeded)
	want(f.rig, "the slot", f.slot(spec.Slot).State, model.SlotActive)
}

func TestJobsShareAPoolsPilotsWhichThenLeave(t *testing.T) {
	h := newRig(t, "a")
	h.settings.Sites[0].MaxIdle, h.free["a"] = time.Minute, rigCores
	h.restart(false)
	f := newFarm(h, 5)
	for range 100 {
		f.submit(model.Spec{Pool: "p", Request: model.Request{Time: time.Minute}})
	}
	f.run()
	want(h, "starts", f.starts[0], 100)
	want(h, "few pilots", f.queueBids() <= 4, true)
	want(h, "slots", len(h.disk.Slots), 1)
}

func TestAJobRunsAfterOthersOrIsCancelledWithThem(t *testing.T) {
	h := slotRig(t, "a")
	first := h.submit(model.Spec{})
	second := h.submit(model.Spec{After: []model.JobID{first}})
	third := h.submit(model.Spec{After: []model.JobID{second, first}})
	bid := h.bid("a")
	h.start(bid)
	h.restart(false)
	want(h, "bids", len(h.disk.Bids), 1)
	h.finish(bid, succeeded)

	bid = h.bid("a")
	want(h, "the next bid's job", bid.Job, second)
	h.start(bid)
	h.finish(bid, model.Result{Cause: model.CauseExit, ExitCode: 1})
	want(h, "the third", h.job(third).State, model.JobCancelled)
	want(h, "its reason", h.job(third).Reason, "it was to run after j2, which failed")

	_, err := h.broker.Submit(h.now, Submission{Spec: &model.Spec{After: []model.JobID{first}}})
	want(h, "with no word of a job that has left", err, ErrUndecided)
	if err := h.broker.Retry(h.now, h.job(second), Outcomes{first: model.JobSucceeded}); err != nil {
		t.Fatal(err)
	}
	h.flush()
	want(h, "the retry's bid", h.bid("a").ID > bid.ID, true)
}
