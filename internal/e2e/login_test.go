package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/testbed"
)

func TestBannersDoNotDisturbReplies(t *testing.T) {
	t.Parallel()
	const banner = `echo 12345; echo "Submitted batch job 99"; echo "Quota: 97%" >&2; printf 'no newline 7'` + "\n"
	u, alpha := oneOutpost(t, testbed.LoginOptions{
		Profile: banner + "trap 'echo 4242 goodbye' EXIT",
		RC:      banner + "while printf 'Broadcast 31337: down at 18:00'; do sleep 0.01; done &",
	})
	for _, program := range []string{"squeue", "sinfo", "scontrol"} {
		alpha.wrap(program, `echo "2 days to maintenance"; real "$@"; code=$?; echo 777; exit $code`)
	}
	data := incompressible(3 * megabyte)
	u.write("data", data)

	release := alpha.cluster.Fill(t)
	id := u.submit("--in", "data", "--", "cat", "data")
	job := u.await(id, "to be listed", anyBid("alpha", listedAs("PENDING")))
	if queued := alpha.cluster.Jobs(t); len(queued) != 1 || queued[0].ID != *job.Bids[0].NativeID {
		t.Errorf("the bid is known as %s, and the queue holds %v", *job.Bids[0].NativeID, queued)
	}
	release()
	if out := u.ok("logs", "-f", id); out != data {
		t.Errorf("the job's %d bytes of output came back as %d others", len(data), len(out))
	}
	if n := alpha.login.Accepted(); n != 1 {
		t.Errorf("it took %d sessions, want the first to last", n)
	}
}

func TestOtherLoginShellsWorkAndLeaveNoStrayFiles(t *testing.T) {
	t.Parallel()
	for shell, profile := range map[string]string{"tcsh": "setenv GREETING 'from the profile'", "fish": "set -x GREETING 'from the profile'"} {
		t.Run(shell, func(t *testing.T) {
			t.Parallel()
			u, alpha := oneOutpost(t, testbed.LoginOptions{Shell: shell, Profile: profile, RC: "echo welcome 123"})
			alpha.login.Run(t, "true") // fish makes folders of its own at its first start
			want := append(alpha.list("."), ".berth")
			slices.Sort(want)

			if out := u.ok("run", "--", "printenv", "GREETING"); out != "from the profile\n" {
				t.Errorf("stdout = %q", out)
			}
			if got := alpha.list("."); !slices.Equal(got, want) {
				t.Errorf("the home folder holds %q, want %q", got, want)
			}
		})
	}
}

func TestPathsInSSHOptionsStartFromTheFolderOfTheSettings(t *testing.T) {
	t.Parallel()
	u, alpha := oneOutpost(t, testbed.LoginOptions{})
	must(t, os.Symlink(alpha.login.SSHConfig, filepath.Join(u.home, "ssh_config")))
	alpha.SSHOptions = []string{"-F", "ssh_config"}
	u.configure(alpha.settings)
	contains(t, u.exits(0, "site", "login", "alpha").stderr, "logged in")
}

func TestASlowProfileIsReadOnceASession(t *testing.T) {
	t.Parallel()
	path, slurm := testbed.PathWithoutSlurm(t)
	u, alpha := oneOutpost(t, testbed.LoginOptions{Path: path, Profile: "sleep 1; echo >>~/profiles; PATH=$PATH:" + slurm})
	for range 2 {
		contains(t, u.ok("run", "--", "sh", "-c", "command -v srun"), slurm)
	}
	if n := alpha.size("profiles"); n != 1 {
		t.Errorf("the profile was read %d times", n)
	}
}

func TestALoginThatNeedsAPersonIsWaitedFor(t *testing.T) {
	t.Parallel()
	u, alpha := oneOutpost(t, testbed.LoginOptions{Passphrase: "492817"})
	u.env = append(u.env, alpha.login.AskpassEnv()...) // which the broker must not use

	// needsLogin pesters the broker, which must not pester the site.
	needsLogin := func(id string, state client.JobState) {
		t.Helper()
		testbed.Eventually(t, "alpha to need a login", func() bool { return u.siteNamed("alpha").State == "needs-login" })
		before := alpha.login.Logins()
		for range 10 {
			contains(t, u.ok("site", "list")+u.ok("explain", id), "berth site login alpha")
		}
		if n := alpha.login.Logins() - before; n > 1 {
			t.Errorf("it tried %d more logins", n)
		}
		if job := u.job(id); job.State != state {
			t.Fatalf("the job is %s, want %s", job.State, state)
		}
	}

	submitted := u.exits(0, append([]string{"submit"}, u.stamping(u.untilWritten("go"))...)...)
	contains(t, submitted.stderr, "berth site login alpha")
	id := strings.TrimSpace(submitted.stdout)
	needsLogin(id, client.Pending)
	u.ok("site", "login", "alpha")
	u.await(id, "to start", is(client.Running))

	alpha.login.KillSessions(t)
	u.write("go", "")
	needsLogin(id, client.Running)
	u.ok("site", "login", "alpha")
	u.ok("wait", id)
	u.stamped("alpha")
}

func TestOneSessionCarriesEverything(t *testing.T) {
	t.Parallel()
	// The passphrase keeps ssh from quietly making a second connection when a session is refused.
	u, alpha := oneOutpost(t, testbed.LoginOptions{Config: []string{"MaxSessions 1"}, Passphrase: "492817"})
	u.env = append(u.env, alpha.login.AskpassEnv()...)
	u.ok("site", "login", "alpha")

	var running []*command
	for _, name := range []string{"a", "b", "c", "d"} {
		u.write(name, name)
		running = append(running, u.start("run", "--in", name, "--out", "*.copy", "--", "cp", name, name+".copy"))
	}
	for _, c := range running {
		if r := c.wait(); r.code != 0 {
			t.Error(r)
		}
	}
	if got := u.read("a.copy") + u.read("b.copy") + u.read("c.copy") + u.read("d.copy"); got != "abcd" {
		t.Errorf("the results are %q", got)
	}
	if n := alpha.login.Logins(); n != 1 {
		t.Errorf("it made %d connections", n)
	}
}
