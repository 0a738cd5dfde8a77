package e2e

import (
	"fmt"
	"slices"
	"testing"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/testbed"
)

// These tests put a site's own wrappers and filters around the scheduler's commands.

func TestTheJobIDIsFoundWhateverSbatchPrints(t *testing.T) {
	t.Parallel()
	u, alpha := oneOutpost(t, testbed.LoginOptions{})
	alpha.cluster.Fill(t)
	for name, reply := range map[string]string{
		"a checklist":      `echo "--> Checking 3 quotas ... 100 OK"; echo $id`,
		"its own cluster":  `echo "$id;` + alpha.cluster.Name + `"`,
		"prose":            `echo 2; echo "Submitted batch job $id"`,
		"a second number":  `echo 1; echo $id`,
		"a misleading one": `echo 999999; echo "Your job is number $id."`,
	} {
		alpha.wrap("sbatch", `id=$(real "$@") || exit; `+reply)
		id := u.submit("--", "true")
		job := u.await(id, "to be listed", anyBid("alpha", listedAs("PENDING")))
		if queued := alpha.cluster.Jobs(t); len(queued) != 1 || queued[0].ID != *job.Bids[0].NativeID {
			t.Fatalf("after %s, the bid is known as %s, and the queue holds %v", name, *job.Bids[0].NativeID, queued)
		}
		u.ok("cancel", id)
		alpha.awaitEmptyQueue()
		_, err := u.client().Reconnect(t.Context(), "alpha") // ends the cooling down after an unclear reply
		must(t, err)
	}
}

func TestABidThatIsRoutedToAnotherClusterIsFollowedThere(t *testing.T) {
	t.Parallel()
	other := smallCluster(t, "other")
	u, alpha := oneOutpost(t, testbed.LoginOptions{})
	alpha.wrap("sbatch", fmt.Sprintf(`echo "$(SLURM_CONF=%s real "$@");%s"`, other.Conf, other.Name))
	for _, program := range []string{"squeue", "scancel"} {
		// The real --clusters needs slurmdbd.
		alpha.wrap(program, fmt.Sprintf(`if [ "$1" = --clusters=%s ]; then shift; SLURM_CONF=%s; fi; real "$@"`, other.Name, other.Conf))
	}
	other.Fill(t)

	id := u.submit("--", "true")
	u.await(id, "to be listed", anyBid("alpha", listedAs("PENDING")))
	u.ok("cancel", id)
	testbed.Eventually(t, "the other cluster's queue to empty", func() bool { return len(other.Jobs(t)) == 0 })
}

// policyRefusal returns a piece of shell that fails as sbatch does at one of the accounting's limits.
func policyRefusal(limit string) string {
	return `echo "sbatch: error: ` + limit + `
sbatch: error: Batch job submission failed: Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)" >&2; exit 1`
}

func TestASubmitLimitIsBackedOffFrom(t *testing.T) {
	t.Parallel()
	u, alpha, beta := twoOutposts(t)
	alpha.wrap("sbatch", policyRefusal("QOSMaxSubmitJobPerUserLimit"))
	release := beta.cluster.Fill(t)
	ids := []string{u.submit(u.stamping("")...)}
	u.await(ids[0], "to be refused", anyBid("alpha", bidIs("refused")))
	contains(t, u.ok("site", "list"), "cooling down", "QOSMaxSubmitJobPerUserLimit")

	for range 7 {
		ids = append(ids, u.submit(u.stamping("")...))
	}
	release()
	u.ok(append([]string{"wait"}, ids...)...)
	u.stamped(slices.Repeat([]string{"beta"}, len(ids))...)
	if n := alpha.calls("sbatch"); n >= len(ids)/2 {
		t.Errorf("alpha was asked %d times for %d jobs", n, len(ids))
	}
}

func TestAnImpossibleJobIsNotSubmittedAgain(t *testing.T) {
	t.Parallel()
	u, alpha := oneOutpost(t, testbed.LoginOptions{})
	alpha.wrap("sbatch", policyRefusal("QOSMaxWallDurationPerJobLimit"))
	contains(t, u.exits(125, "run", "--", "true").stderr, "alpha/batch", "QOSMaxWallDurationPerJobLimit")
	if n := alpha.calls("sbatch"); n != 1 {
		t.Errorf("it was submitted %d times", n)
	}
}

func TestAnOptionThatAFilterRejectsCanBeReplaced(t *testing.T) {
	t.Parallel()
	u, alpha := oneOutpost(t, testbed.LoginOptions{})
	alpha.wrap("sbatch", `case "$*" in *--mem=*)
	echo "sbatch: error: Memory goes with cores here: do not use --mem" >&2
	echo "sbatch: error: Batch job submission failed: Unspecified error" >&2; exit 1
esac; real "$@"`)
	contains(t, u.exits(1, "site", "check").stdout, "FAIL", "do not use --mem", "drop_options")

	alpha.Drop, alpha.Add = []string{"mem"}, []string{"--mem-per-cpu=300"}
	u.configure(alpha.settings)
	if out := u.ok("run", "--mem", "1G", "--", "printenv", "SLURM_MEM_PER_CPU"); out != "300\n" {
		t.Errorf("SLURM_MEM_PER_CPU = %q", out)
	}
}

func TestAnUnknownStateIsShownAsItCame(t *testing.T) {
	t.Parallel()
	u, alpha := oneOutpost(t, testbed.LoginOptions{})
	alpha.wrap("squeue", `real "$@" | sed -e s/PENDING/PENDI+/ -e s/RUNNING/HIBERNATING/ -e /CANCELLED/d`)
	release := alpha.cluster.Fill(t)
	id := u.submit(u.stamping(u.untilWritten("go"))...)
	job := u.await(id, "to be listed", anyBid("alpha", listedAs("PENDI+")))
	contains(t, u.ok("show", id), "PENDI+")

	alpha.cluster.Run(t, "scancel", *job.Bids[0].NativeID)
	u.await(id, "to miss the bid that left the queue", anyBid("alpha", bidIs("failed")))
	release()
	_, err := u.client().Reconnect(t.Context(), "alpha") // ends the cooling down
	must(t, err)
	u.await(id, "to be listed again", anyBid("alpha", listedAs("HIBERNATING")))
	u.write("go", "")
	u.ok("wait", id)
	u.stamped("alpha")
}

func TestOneListingServesAllJobsAndWatchers(t *testing.T) {
	t.Parallel()
	const jobs, watchers = 1000, 10
	u, alpha := oneOutpost(t, testbed.LoginOptions{})
	alpha.Poll, alpha.MaxBids = "1h", watchers // so that no listing can be what tells of a start
	u.configure(alpha.settings)
	alpha.wrap("squeue", `real "$@"`)
	release := alpha.cluster.Fill(t)
	u.ok("site", "list")

	c := u.client()
	submit := func(command ...string) string {
		sub, err := c.Submit(t.Context(), client.JobSpec{Command: command, SubmitDir: u.dir})
		must(t, err)
		return sub.ID
	}
	var watching []*command
	for range watchers {
		watching = append(watching, u.start("wait", submit("true")))
	}
	for range jobs - watchers {
		submit("sh", "-c", u.untilWritten("never"))
	}
	testbed.Eventually(t, "a listing", func() bool { return alpha.calls("squeue") > 0 })
	testbed.Eventually(t, "the bids", func() bool { return alpha.cluster.Submitted(t) >= watchers })
	if n := len(decode[client.JobList](u, "list", "--all").Jobs); n != jobs || u.siteNamed("alpha").LiveBids != watchers {
		t.Errorf("there are %d jobs, and %d bids", n, u.siteNamed("alpha").LiveBids)
	}

	release()
	for _, wait := range watching {
		if r := wait.wait(); r.code != 0 {
			t.Error(r)
		}
	}
	if n := alpha.calls("squeue"); n != 1 {
		t.Errorf("squeue was called %d times", n)
	}
}
