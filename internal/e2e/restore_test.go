package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/testbed"
)

func TestAfterARestoreResultsAreFoundAndNothingRunsAgain(t *testing.T) {
	t.Parallel()
	u, alpha := oneOutpost(t, testbed.LoginOptions{})
	release := alpha.cluster.Fill(t)
	ran, waits := u.submit(u.stamping("echo done; exit 3")...), u.submit(u.stamping("")...)
	job := u.await(waits, "to have its standing grant", anyBid("alpha", func(b client.Bid) bool { return b.Standing }))
	alpha.cluster.Run(t, "scontrol", "hold", *job.Bids[0].NativeID)
	u.await(ran, "to have its standing grant", anyBid("alpha", func(b client.Bid) bool { return b.Standing }))
	u.ok("stop")
	database := filepath.Join(u.home, "berth.db")
	backup, err := os.ReadFile(database)
	must(t, err)

	forgotten := u.submit("--", "true")
	u.ok("stop")
	release()
	testbed.Eventually(t, "all but the held bid to end", func() bool { return len(alpha.cluster.Jobs(t)) == 1 })
	must(t, os.WriteFile(database, backup, 0o600))

	u.exits(3, "wait", ran)
	contains(t, u.ok("logs", ran), "done")
	contains(t, u.exits(125, "wait", waits).stderr, "lost", "restored from a backup")
	u.exits(2, "show", forgotten)
	alpha.awaitEmptyQueue()
	u.stamped("alpha")
}
