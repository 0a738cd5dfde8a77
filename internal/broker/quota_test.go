package broker

import (
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/model"
)

func (h *rig) submitAs(owner string, spec model.Spec) (model.JobID, error) {
	id, err := h.broker.Submit(h.now, Submission{Owner: owner, Spec: &spec, Insist: true})
	h.flush()
	return id, err
}

func (h *rig) wantRefused(owner string, spec model.Spec, why string) {
	h.Helper()
	if _, err := h.submitAs(owner, spec); err == nil || !strings.Contains(err.Error(), why) {
		h.Fatalf("got %v, want %q", err, why)
	}
}

func (h *rig) liveBids() (live []*model.Bid) {
	for _, b := range h.disk.Bids {
		if !b.State.Final() {
			live = append(live, b)
		}
	}
	return live
}

// runOldest has the oldest live bid run its job for a time, and returns the job's owner.
func (h *rig) runOldest(d time.Duration) string {
	bid := h.liveBids()[0]
	h.ready(bid, "first")
	h.claim(bid)
	h.pass(d)
	h.finish(bid, succeeded)
	return bid.Owner
}

func cores(n int) model.Spec { return model.Spec{Request: model.Request{Tasks: n, Time: time.Hour}} }

func TestAJobRunsInItsOwnersSeatOrNotAtAll(t *testing.T) {
	h := newRig(t, "a")
	base := h.site("a")
	base.Guarded, base.OpenTo = true, []string{"operator"}
	for _, seat := range []model.Seat{{Owner: "ann", Credential: "default"}, {Owner: "ann", Credential: "lab"}} {
		seated := h.settings.Sites[0]
		seated.Seat = seat
		h.settings.Sites = append(h.settings.Sites, seated)
	}
	h.restart(false)

	for _, c := range [][3]string{{"ann", "", "a@ann:default"}, {"ann", "lab", "a@ann:lab"}, {"operator", "", "a"}} {
		if _, err := h.submitAs(c[0], model.Spec{Credential: c[1]}); err != nil {
			t.Fatal(err)
		}
		h.restart(false)
		want(h, "submissions at "+c[2], count[*SubmitBid](h, c[2]), 1)
		want(h, "the site that the bid shows", h.bid("a").At(), c[2])
	}
	h.wantRefused("bob", model.Spec{}, "is not open to you")
	h.wantRefused("operator", model.Spec{Credential: "lab"}, "has no credential of yours called lab")
}

func TestJobsWaitForRoomInTheirQuotas(t *testing.T) {
	h := newRig(t, "a")
	h.settings.Quotas = model.Quotas{Users: map[string]model.Quota{model.Anyone: {Cores: 8}, "bob": {Jobs: 1}}}
	h.reconfigure()
	h.wantRefused("ann", cores(9), "needs 9 cores, and your quota is 8")
	for range 3 {
		_, _ = h.submitAs("ann", cores(4))
		_, _ = h.submitAs("bob", cores(16))
	}
	h.restart(false)
	want(h, "live bids", len(h.liveBids()), 3)
	want(h, "why one waits", h.job(5).Part.Verdicts[0].Detail, "your quota of 8 cores has 0 left")
	for range 6 {
		h.runOldest(time.Minute)
		want(h, "there are at most three live bids", len(h.liveBids()) <= 3, true)
	}
	want(h, "the last job", h.job(6).State, model.JobSucceeded)
}

func TestABookedSlotKeepsItsRoomInTheQuota(t *testing.T) {
	h := signingRig(t, map[string]int{"a": 16})
	h.settings.Quotas.Users = map[string]model.Quota{"": {Cores: 8}}
	h.reconfigure()
	slot := h.book(h.firmly(6))
	want(h, "a second slot", strings.Contains(h.tryBook(h.firmly(4)).Error(), "your quota of 8 cores has 2 left"), true)

	long := cores(4)
	long.Request.Time = 3 * time.Hour
	h.submit(long)
	want(h, "bids while the long job would run into the slot", len(h.liveBids()), 1)
	h.broker.Release(h.now, slot)
	h.flush()
	want(h, "the job that bids once it is released", h.liveBids()[0].Job, 2)
}

func TestAnArraysPilotsKeepWithinTheQuota(t *testing.T) {
	h := newRig(t, "a", "b")
	h.free["a"], h.free["b"], h.settings.Quotas.Users = rigCores, rigCores, map[string]model.Quota{"": {Cores: 6}}
	h.reconfigure()
	h.submit(model.Spec{Array: &model.Array{IDs: []model.IDRange{{First: 1, Last: 100, Step: 1}}}})
	h.pass(time.Hour)
	asked := 0
	for _, b := range h.liveBids() {
		asked += b.Meter.Cores
	}
	want(h, "the cores that are asked for", asked, 6)
}

func TestAProjectsSpendingIsLimitedForAllItsMembers(t *testing.T) {
	h := pricedRig(t)
	h.settings.Quotas.Projects = map[string]model.Quota{"ice": {Spend: &model.Allowance{Cost: new(3 * model.One / 2)}}}
	h.reconfigure()
	spec := cores(1)
	spec.Project, spec.Sites = "ice", []string{"a"}
	_, _ = h.submitAs("ann", spec)
	h.runOldest(time.Hour)
	want(h, "the project that is charged", h.disk.Charges[0].Project, "ice")
	h.wantRefused("bob", spec, "is over the quota of the project ice: it may cost 1.00, with 0.50 left")
}

func TestUsersWhoCompeteGetTheirShares(t *testing.T) {
	for name, limit := range map[string]func(*rig){
		"for a site":    func(h *rig) { h.site("a").MaxBids = 1 },
		"for a project": func(h *rig) { h.settings.Quotas.Projects = map[string]model.Quota{"ice": {Jobs: 1}} },
	} {
		h := newRig(t, "a")
		h.settings.Quotas.Users = map[string]model.Quota{"bob": {Share: 2}}
		limit(h)
		h.reconfigure()
		for _, owner := range []string{"ann", "bob"} { // all of ann's come first
			for range 30 {
				_, _ = h.submitAs(owner, model.Spec{Project: "ice"})
			}
		}
		turns := map[string]int{}
		for range 30 {
			turns[h.runOldest(10*time.Minute)]++
		}
		want(h, name, [2]int{turns["ann"], turns["bob"]}, [2]int{10, 20})
	}
}
