package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/testbed"
)

// The account nobody stands for an ordinary user. Whoever runs the tests is Slurm's administrator,
// from whom nothing is private.
const nobody = 65534

func asNobody(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
}

// newNobody returns a user who runs berth as nobody.
func newNobody(tb testing.TB) *user {
	tb.Helper()
	dir, err := os.MkdirTemp("/tmp", "berth-nobody-")
	must(tb, err)
	tb.Cleanup(func() { os.RemoveAll(dir) })
	must(tb, os.Chown(dir, nobody, nobody))
	berth := filepath.Join(dir, "berth")
	must(tb, exec.Command("install", testbed.Berth(tb), berth).Run())

	u := newUser(tb)
	u.home, u.dir = filepath.Join(dir, "home"), dir
	u.env = []string{"BERTH_HOME=" + u.home, "HOME=" + dir, "USER=nobody", "XDG_RUNTIME_DIR="}
	u.prepare = func(cmd *exec.Cmd) {
		cmd.Path = berth
		asNobody(cmd)
	}
	return u
}

func TestAccountingThatIsMissingOrFails(t *testing.T) {
	t.Parallel()
	alpha := newOutpost(t, "alpha", testbed.LoginOptions{})
	u := newUser(t)
	contains(t, u.exits(0, alpha.addArgs()...).stderr, "alpha keeps no accounting")
	contains(t, u.exits(1, "site", "import", "alpha").stderr, "alpha keeps no accounting", "berth site import alpha LOG")

	alpha.wrap("sacct", `echo "sacct: error: Problem talking to the database: Connection refused" >&2; exit 1`)
	contains(t, u.exits(1, "site", "import", "alpha").stderr, "the accounting of alpha", "Connection refused")
	u.ok("site", "remove", "alpha")
	contains(t, u.exits(0, alpha.addArgs()...).stderr, "Connection refused", "berth site import alpha tries again")

	alpha.wrap("sacct", `case "$*" in *-30days*) echo "sacct: error: Too wide of a date range in query" >&2; exit 1; esac
echo 'JobID|Partition|Eligible|Start|End|Timelimit|ReqCPUS|State'
echo '1|batch|1700000000|1700000600|1700000900|01:00:00|2|COMPLETED'`)
	contains(t, u.exits(0, "site", "import", "alpha").stderr, "from 1 past job")
}

func TestAPrivateSiteWithAccounting(t *testing.T) {
	if os.Getuid() != 0 {
		t.Skip("this test needs root, to be two users")
	}
	t.Parallel()
	testbed.Enclose(t, func() {
		cluster := testbed.NewCluster(t, testbed.Options{Accounting: true, Extra: []string{"PrivateData=jobs,usage,users"}})
		must(t, os.Chmod(cluster.Conf, 0o644))
		cluster.Run(t, "sacctmgr", "--immediate", "add", "account", "physics")
		cluster.Run(t, "sacctmgr", "--immediate", "add", "user", "nobody", "account=physics")
		add := []string{"site", "add", "alpha", "--poll", "1s", "--env", cluster.Env()[0]}
		admin, u := newUser(t), newNobody(t)
		contains(t, u.exits(0, add...).stderr, "the accounting of alpha shows you no job")

		for i := range 5 {
			sbatch := cluster.Command("sbatch", "--output=/dev/null", "--wrap=true")
			if i < 2 {
				asNobody(sbatch)
			}
			must(t, sbatch.Run())
		}
		testbed.Eventually(t, "sacct to show the jobs", func() bool {
			return strings.Count(cluster.Run(t, "sacct", "--allusers", "--allocations", "--format=State"), "COMPLETED") == 5
		})

		// The administrator sees everybody's jobs, and keeps nobody's name.
		contains(t, admin.exits(0, add...).stderr, "learnt the waits at alpha from 5 past jobs")
		admin.wait(small...)
		admin.ok("stop")
		admin.keepsNoName("nobody")

		first := decode[client.Import](u, "site", "import", "alpha")
		again := decode[client.Import](u, "site", "import", "alpha")
		if first.Outcome != client.ImportLearnt || first.Jobs != 2 || first.Waits == 0 || again.Waits != first.Waits {
			t.Errorf("the user's own two jobs gave %+v, and then %+v", first, again)
		}

		// All that the user sees of a full machine is that no core is free.
		if w := u.wait(small...); w.MedianS > 10 {
			t.Errorf("on an idle machine: %+v", w)
		}
		release := cluster.Fill(t)
		if w := u.waitAfterTwoPolls(small...); w.MedianS < 60 || w.BoundS < time.Hour.Seconds() || !w.LittleHistory {
			t.Errorf("on a full machine: %+v", w)
		}
		t.Log(u.ok("forecast", "--cores", "4", "--time", "10m"))
		id := u.submit(append(small, "--", "true")...)
		u.await(id, "a forecast of more than a minute", func(job client.Job) bool {
			return job.Forecast != nil && time.Until(job.Forecast.ExpectedStart) > time.Minute
		})
		release()
		u.ok("wait", id)
	})
}
