package e2e

import (
	"slices"
	"testing"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/testbed"
)

func TestPruneClearsASiteOnceItCanBeReached(t *testing.T) {
	t.Parallel()
	u, alpha := oneOutpost(t, testbed.LoginOptions{})
	alpha.write("project/model", "weights")
	u.ok("run", "--", "sh", "-c", "touch checkpoint; ln -s ~/project link")
	u.ok("run", "--chdir", "~/project", "--", "touch", "result")
	testbed.Eventually(t, "both to be settled", func() bool {
		return len(decode[client.Pruned](u, "prune", "--older-than", "0s", "--dry-run").Jobs) == 2
	})
	if bids, jobs := alpha.list(".berth/bids"), alpha.list(".berth/jobs"); len(bids) != 2 || len(jobs) != 1 {
		t.Fatalf("before the prune, alpha has %q and %q", bids, jobs)
	}

	alpha.login.Cut(t)
	contains(t, u.exits(1, "prune", "--older-than", "0s").stderr, "kept j1 j2: alpha can't be reached")
	u.ok("show", "j1")

	alpha.login.Restore(t)
	testbed.Eventually(t, "a prune to succeed", func() bool { return u.run("prune", "--older-than", "0s").code == 0 })
	u.exits(2, "show", "j1")
	if left := append(alpha.list(".berth/bids"), alpha.list(".berth/jobs")...); len(left) > 0 {
		t.Errorf("alpha still has %q", left)
	}
	if own := alpha.list("project"); !slices.Equal(own, []string{"model", "result"}) {
		t.Errorf("the user's folder holds %q", own)
	}
}
