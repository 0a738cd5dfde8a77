package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/testbed"
)

// These tests are about where a job may start, how it ends, and when it may start again.

func TestATimeLimitGivesExitCode124(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	r := u.exits(124, "run", "--time", "1s", "--", "sh", "-c", "trap 'echo stopping; exit 0' TERM; sleep 600 & wait")
	contains(t, r.stdout, "stopping")
	contains(t, r.stderr, "time limit")
}

func TestCtrlCCancelsAndASecondDetaches(t *testing.T) {
	t.Parallel()
	u, f := newField(t, 1)
	alpha := f[0]
	interrupt := func(c *command) {
		must(t, c.Process.Signal(os.Interrupt))
		testbed.Eventually(t, "the interrupt to be heard", func() bool { return strings.Contains(c.stderr.String(), "cancelling") })
	}
	running := func() *command {
		c := u.start("run", "--", "sh", "-c", "echo $BERTH_JOB_ID; exec sleep 600")
		testbed.Eventually(t, "the job to start", func() bool { return c.stdout.String() != "" })
		return c
	}
	cancelled := func(c *command) {
		if r := c.wait(); r.code != 125 || !strings.Contains(r.stderr, " cancelled") {
			t.Errorf("got %s", r)
		}
		alpha.awaitEmptyQueue()
	}

	release := alpha.cluster.Fill(t)
	run := u.start(append([]string{"run"}, u.stamping("")...)...)
	testbed.Eventually(t, "the scheduler's reason", func() bool { return strings.Contains(run.stderr.String(), "Resources") })
	interrupt(run)
	cancelled(run)
	release()
	u.stamped()

	run = running()
	interrupt(run)
	cancelled(run)

	// With its site out of reach, the job can't be stopped yet.
	run = running()
	alpha.login.Cut(t)
	interrupt(run)
	must(t, run.Process.Signal(os.Interrupt))
	r := run.wait()
	id := strings.TrimSpace(r.stdout)
	if state := u.job(id).State; r.code != 125 || state != client.Cancelling {
		t.Errorf("the job is %s after %s", state, r)
	}
	contains(t, r.stderr, "detached")
	alpha.login.Restore(t)
	u.await(id, "to be cancelled", is(client.Cancelled))
	alpha.awaitEmptyQueue()
}

func TestNeedsAndCheckKeepAJobFromSitesThatLackSomething(t *testing.T) {
	t.Parallel()
	u, f := newField(t, 2)
	alpha, beta := f[0], f[1]
	alpha.Paths = map[string]string{"GENOME": alpha.path("genome")}
	beta.Paths = map[string]string{"GENOME": beta.path("genome"), "MODELS": "/opt/models"}
	u.configure(alpha.settings, beta.settings)
	beta.write("genome", "GATTACA")

	if out := u.ok("run", "--needs", "MODELS", "--", "printenv", "BERTH_SITE", "MODELS"); out != "beta\n/opt/models\n" {
		t.Errorf("got %q", out)
	}
	if n := alpha.cluster.Submitted(t); n != 0 {
		t.Errorf("alpha got %d bids", n)
	}

	release := beta.cluster.Fill(t)
	id := u.submit(u.stamping("", "--needs", "GENOME", "--check", `cat "$GENOME"`)...)
	u.await(id, "to fail its check", anyBid("alpha", bidIs("failed")))
	contains(t, u.ok("explain", id), "--check failed", "No such file")
	release()
	u.ok("wait", id)

	r := u.exits(125, append([]string{"run"}, u.stamping("", "--site", "alpha", "--check", "echo no licence; false")...)...)
	contains(t, r.stderr, "no licence")
	u.stamped("beta")
}

func TestRetriesAllowSoManyMoreStarts(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	succeedAtThird := func(retries string) []string {
		u.write("stamps", "")
		return append([]string{"run"}, u.stamping(`[ $(wc -l <"$0") = 3 ] || exit 9`, "--retries", retries)...)
	}
	u.exits(9, succeedAtThird("1")...)
	u.stamped("local", "local")
	u.ok(succeedAtThird("5")...)
	u.stamped("local", "local", "local")
}

func TestAPreemptedJobStartsAgainOnlyIfItMay(t *testing.T) {
	t.Parallel()
	u, f := newField(t, 1)
	alpha := f[0]
	cases := []struct {
		name, directive string
		flags           []string
		code, starts    int
	}{
		{name: "once", code: 143, starts: 1},
		{name: "requeue", directive: "#SBATCH --requeue", starts: 2},
		{name: "retries", flags: []string{"--retries", "1"}, starts: 2},
	}
	ids := make([]string, len(cases))
	for i, c := range cases {
		script := "#!/bin/sh\n" + c.directive + "\necho >>$1\n[ $(wc -l <$1) = 2 ] || exec sleep 600\n"
		ids[i] = u.submit(append(c.flags, u.write("job.sbatch", script), u.write(c.name, ""))...)
	}
	for _, c := range cases {
		u.awaitFile(c.name)
	}

	// With the broker away, nothing cancels the second lives: the pilots must know for themselves.
	u.ok("stop")
	for _, job := range alpha.cluster.Jobs(t) {
		alpha.cluster.Run(t, "scontrol", "requeue", job.ID)
	}
	alpha.awaitEmptyQueue()

	for i, c := range cases {
		r := u.run("wait", ids[i])
		if starts := len(u.read(c.name)); r.code != c.code || starts != c.starts {
			t.Errorf("%s: %d starts and %s\nwant %d starts and exit code %d", c.name, starts, r, c.starts, c.code)
		}
	}
	contains(t, u.ok("show", ids[0]), "requeued it", "--retries")
}
