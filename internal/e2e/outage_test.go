package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/testbed"
)

func TestAJobIsAdoptedAfterTheLinkWasDownAndTheBrokerRestarted(t *testing.T) {
	t.Parallel()
	u, alpha, beta := twoOutposts(t)
	release := map[*outpost]func(){alpha: alpha.cluster.Fill(t), beta: beta.cluster.Fill(t)}
	id := u.submit(u.stamping("echo done; exit 3")...)
	favourite, other := alpha, beta
	u.await(id, "to be queued at both, with a standing grant", func(job client.Job) bool {
		favourite, other = other, favourite
		standing := anyBid(favourite.Name, func(b client.Bid) bool { return b.Standing })
		return standing(job) && anyBid(other.Name, bidIs("queued"))(job) && !job.Placing
	})

	favourite.login.Cut(t)
	u.killBroker()
	release[favourite]()
	favourite.awaitEmptyQueue()
	release[other]()
	u.await(id, "to have a pilot that could run it again", anyBid(other.Name, bidIs("ready")))
	testbed.Eventually(t, "explain to name the holdup", func() bool { return strings.Contains(u.ok("explain", id), "can't be reached") })

	favourite.login.Restore(t)
	u.exits(3, "wait", id)
	contains(t, u.ok("logs", id), "done")
	other.awaitEmptyQueue()
	u.stamped(favourite.Name)
}

func TestWorkCompletesThoughSessionsAreKilledAgainAndAgain(t *testing.T) {
	t.Parallel()
	u, alpha := oneOutpost(t, testbed.LoginOptions{})
	// No session lives long enough for a whole copy, either way.
	reaper := passThen(3*megabyte, "kill -9 $$")
	alpha.tamper(u, "exec < <("+reaper+") > >("+reaper+")")
	data := incompressible(7 * megabyte)
	u.write("data", data)

	run := u.start(append([]string{"run"}, u.stamping("echo one; "+u.untilWritten("go")+"; echo two; cp data copy", "--in", "data", "--out", "copy")...)...)
	testbed.Eventually(t, "the job to start", func() bool { return run.stdout.String() != "" })
	alpha.login.KillSessions(t)
	u.write("go", "")
	if r := run.wait(); r.code != 0 || r.stdout != "one\ntwo\n" {
		t.Fatal(r)
	}
	if u.read("copy") != data {
		t.Error("the result differs from the input")
	}
	u.stamped("alpha")
	if n := alpha.login.Accepted(); n < 6 {
		t.Errorf("there were only %d sessions, so the fault was not injected", n)
	}
}

func TestASiteThatHangsInACopyHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	u, alpha, beta := twoOutposts(t)
	alpha.tamper(u, "exec < <("+passThen(2*megabyte, "echo >>~/hung; exec sleep 600")+")")
	u.write("data", incompressible(4*megabyte))
	release := beta.cluster.Fill(t)

	id := u.submit(u.stamping("", "--in", "data")...)
	testbed.Eventually(t, "alpha to hang", func() bool { return alpha.size("hung") > 0 })
	u.await(id, "to be queued at beta while alpha's copy hangs", func(job client.Job) bool {
		return anyBid("beta", bidIs("queued"))(job) && anyBid("alpha", func(b client.Bid) bool { return b.Copy != nil })(job)
	})
	release()
	u.ok("wait", id)
	u.stamped("beta")
	if n := alpha.cluster.Submitted(t); n != 0 {
		t.Errorf("alpha got %d bids without their input", n)
	}
}

func TestAPurgedWorkdirIsFilledAgain(t *testing.T) {
	t.Parallel()
	u, alpha := oneOutpost(t, testbed.LoginOptions{})
	u.write("data", "content")
	release := alpha.cluster.Fill(t)
	id := u.submit(u.stamping("", "--in", "data")...)
	u.await(id, "to be listed", anyBid("alpha", listedAs("PENDING")))

	// With the folder went the only proof that the job has not started.
	must(t, os.RemoveAll(alpha.path(".berth")))
	contains(t, u.exits(125, "wait", id).stderr, "lost", "vanished, perhaps in a purge")
	alpha.awaitEmptyQueue()
	release()

	contains(t, u.ok("run", "--in", "data", "--", "cat", "data"), "content")
	u.ok("stop")
	must(t, os.RemoveAll(alpha.path(".berth")))
	contains(t, u.ok("run", "--in", "data", "--", "cat", "data"), "content")
	u.stamped()
}

func TestAFullWorkdirIsNamedAndOtherSitesCarryOn(t *testing.T) {
	t.Parallel()
	const quota = "ulimit -f 1024" // KiB
	u, alpha, beta := twoOutposts(t)
	alpha.write("session.sh", quota)
	contains(t, u.exits(1, "site", "check", "alpha").stdout, "can't store berth in ~/.berth", "free some space")
	if left := alpha.list(".berth/bin/" + strings.Join(alpha.list(".berth/bin"), "")); len(left) > 0 {
		t.Errorf("the failed upload left %q", left)
	}

	// Now there is room for berth, but not for the input.
	alpha.write("session.sh", "")
	alpha.tamper(u, quota)
	u.write("data", incompressible(2*megabyte))
	release := beta.cluster.Fill(t)
	id := u.submit(u.stamping("", "--in", "data")...)
	u.await(id, "to fail at alpha", anyBid("alpha", bidIs("failed")))
	contains(t, u.ok("explain", id), "file too large")
	release()
	u.ok("wait", id)
	u.stamped("beta")
}
