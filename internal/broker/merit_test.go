package broker

import (
	"testing"

	"github.com/berth/berth/internal/model"
)

func TestWishesAndPreferencesReorderTheQueues(t *testing.T) {
	for site, spec := range map[string]model.Spec{"a": {}, "b": {Favour: `site == "b"`}, "c": {Wishes: []string{"policy=randomhost"}}} {
		h := newRig(t, "a", "b", "c")
		h.site("c").Capabilities = []string{"policy=randomhost"}
		h.reconfigure()
		spec.Policy = model.LeastLoaded
		h.submit(spec)
		want(h, "the bids", len(h.disk.Bids), 1)
		want(h, "the site", h.disk.Bids[0].Site, site)
	}
}

func TestARetryGoesElsewhereAndItsSuccessBlamesTheFirstSite(t *testing.T) {
	h := newRig(t, "a", "b")
	mpi := model.Spec{Policy: model.LeastLoaded, Retries: 1, Properties: []string{"job-type=mpi"}}
	last := func() *model.Bid { return h.disk.Bids[len(h.disk.Bids)-1] }
	run := func(site string, result model.Result) {
		t.Helper()
		bid := last()
		want(h, "the site", bid.Site, site)
		h.start(bid)
		h.finish(bid, result)
	}
	h.submit(mpi)
	run("a", model.Result{Cause: model.CauseExit, ExitCode: 1})
	want(h, "what is held against a so far", len(h.broker.Sites()[0].Reliability), 0)
	run("b", succeeded)
	h.submit(mpi)
	run("b", succeeded)
	h.submit(model.Spec{Policy: model.LeastLoaded})
	run("a", succeeded)
}
