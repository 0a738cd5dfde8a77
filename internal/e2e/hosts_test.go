package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/berth/berth/internal/testbed"
)

// These tests are about hosts that differ from one another.

// It is not parallel, because a program can't be started while a fork holds it open for writing.
func TestNodesOfAnotherArchitectureGetTheirOwnBinary(t *testing.T) {
	u, alpha := oneOutpost(t, testbed.LoginOptions{})
	alpha.wrap("uname", `if [ -n "$SLURM_JOB_ID" ]; then echo riscv64; else real "$@"; fi`)
	contains(t, u.exits(1, "site", "check").stdout, "FAIL", "no build of berth for Linux riscv64", "put berth-linux-riscv64 beside berth")
	u.ok("stop")

	// The nodes only pretend, so their build is ours with a byte more.
	program, err := os.ReadFile(testbed.Berth(t))
	must(t, err)
	theirs := u.write("bin/berth-linux-riscv64", string(program)+"!")
	start := exec.Command(u.write("bin/berth", string(program)), "list")
	start.Env = append(os.Environ(), u.env...)
	must(t, start.Run())
	u.ok("run", "--", "sh", "-c", `cmp /proc/$PPID/exe "$0"`, theirs)
}

func TestASecondHostDoesNotStartABrokerInTheSameHome(t *testing.T) {
	t.Parallel()
	onAnotherHost := func(argv ...string) *exec.Cmd {
		return exec.Command("unshare", append([]string{"--map-current-user", "--keep-caps", "--uts", "sh", "-c", `hostname elsewhere && exec "$@"`, "sh"}, argv...)...)
	}
	if out, err := onAnotherHost("true").CombinedOutput(); err != nil {
		t.Skipf("this test needs user namespaces: %v: %s", err, out)
	}
	u := newUser(t)
	first := onAnotherHost(testbed.Berth(t), "list")
	first.Env = append(os.Environ(), u.env...)
	must(t, first.Run())
	socket, err := u.paths().Socket()
	must(t, err)
	// A socket in a shared folder does not lead to another host.
	aside := filepath.Join(filepath.Dir(socket), "aside")
	must(t, os.Rename(socket, aside))
	defer os.Rename(aside, socket) //nolint:errcheck // so that the broker can be stopped

	for _, command := range []string{"serve", "list", "stop"} {
		contains(t, u.exits(1, command).stderr, "in use by the broker on elsewhere")
	}
}
