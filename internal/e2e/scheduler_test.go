package e2e

import (
	"strings"
	"testing"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/testbed"
)

// These tests have the scheduler, or its nodes, misbehave.

const sbatchTimesOut = `echo "sbatch: error: Batch job submission failed: Socket timed out on send/recv operation" >&2; exit 1`

func TestASubmissionThatTimesOutButLandsRunsOnce(t *testing.T) {
	t.Parallel()
	cluster := testbed.NewCluster(t, testbed.Options{Nodes: 1, Extra: []string{"MessageTimeout=3"}})
	u, alpha := oneOutpost(t, testbed.LoginOptions{Cluster: cluster})
	u.ok("run", "--", "true") // so that sbatch is all that is left to wait for

	cluster.Freeze(t)
	submit := u.start(append([]string{"submit"}, u.stamping("")...)...)
	testbed.Eventually(t, "an id", func() bool { return submit.stdout.String() != "" })
	id := strings.TrimSpace(submit.stdout.String())
	u.await(id, "to have sbatch time out", anyBid("alpha", bidIs("unknown")))
	cluster.Thaw(t)

	submit.wait()
	u.ok("wait", id)
	alpha.awaitEmptyQueue()
	u.stamped("alpha")
}

func TestASubmissionThatLandsAfterTheJobHasRunIsSwept(t *testing.T) {
	t.Parallel()
	u, f := newField(t, 2)
	alpha := f[0]
	alpha.wrap("sbatch", `script=$(cat "${@: -1}")
(cd; `+u.untilWritten("land")+`; real "${@:1:$#-1}" <<<"$script" >landed) >/dev/null 2>&1 &
`+sbatchTimesOut)
	u.ok(append([]string{"run"}, u.stamping("")...)...)
	if n := alpha.calls("sbatch"); n == 0 {
		t.Fatal("alpha was not asked")
	}

	alpha.cluster.Fill(t) // so that only the broker can end it
	u.write("land", "")
	testbed.Eventually(t, "the submission to land", func() bool { return alpha.size("landed") > 0 })
	alpha.awaitEmptyQueue()
	u.stamped("beta")
}

// A controller that crashes can miss the end of a job, or start it again, fail to launch it and hold it for ever.
func TestAnEndedBidThatSlurmBringsBackIsSwept(t *testing.T) {
	t.Parallel()
	u, f := newField(t, 1)
	alpha := f[0]
	id := u.submit("--", "true")
	u.ok("wait", id)
	alpha.awaitEmptyQueue()
	u.ok("stop")

	ours := model.FindTag(*u.job(id).Dir)
	anothers := model.NewTag(1, model.BidOfTag(ours), 99<<16)
	for _, tag := range []string{anothers, ours} {
		alpha.cluster.Run(t, "sbatch", "--output=/dev/null", "--comment="+tag, "--wrap=sleep 600")
		alpha.cluster.Run(t, "sbatch", "--hold", "--output=/dev/null", "--comment="+tag, "--wrap=true")
	}
	queued := func() string { return alpha.cluster.Run(t, "squeue", "--noheader", "--format=%k") }
	u.ok("run", "--", "true") // so that the last look comes after those, however slow the machine
	testbed.Eventually(t, "the sweep", func() bool { return !strings.Contains(queued(), ours) })
	if n := strings.Count(queued(), anothers); n != 2 {
		t.Errorf("%d of another store's 2 bids are left", n)
	}
}

func TestAJobThatSqueueHasForgottenIsNeitherFailedNorRepeated(t *testing.T) {
	t.Parallel()
	u, f := newField(t, 1)
	alpha := f[0]
	alpha.wrap("squeue", "true")
	id := u.submit(u.stamping(u.untilWritten("go"))...)
	u.awaitFile("stamps")

	// Longer than a silent pilot is waited for: only its heartbeats speak for it.
	testbed.Eventually(t, "six empty listings", func() bool { return alpha.calls("squeue") >= 6 })
	if job := u.job(id); job.State != client.Running {
		t.Errorf("the job is %s", job.State)
	}
	alpha.wrap("squeue", `echo "squeue: error: Unable to contact slurm controller (connect failure)" >&2; exit 1`)
	u.write("go", "")
	u.ok("wait", id)
	u.stamped("alpha")
}

func TestAJobWhosePilotIsKilledIsLostAndNotRepeated(t *testing.T) {
	t.Parallel()
	u, f := newField(t, 1)
	contains(t, u.exits(125, append([]string{"run"}, u.stamping("kill -9 $PPID; sleep 600")...)...).stderr, "lost")
	f.awaitEmptyQueues()
	u.stamped("alpha")
}

func TestAQueueThatFailsEveryPilotCoolsDownAndIsTriedAgain(t *testing.T) {
	t.Parallel()
	u, f := newField(t, 1, func(s *settings) { s.Setup = "cat ~/health" })
	alpha := f[0]
	id := u.submit(u.stamping("")...)
	u.await(id, "to lose a pilot", anyBid("alpha", bidIs("failed")))
	contains(t, u.ok("site", "list"), "cooling down", "health: No such file")

	alpha.write("health", "")
	u.ok("wait", id)
	u.stamped("alpha")
	if bids := u.job(id).Bids; len(bids) > 3 {
		t.Errorf("it took %d bids", len(bids))
	}
}
