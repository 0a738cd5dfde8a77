package testbed

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// condorRootVariable names a Debian 13 tree with the package condor. Debian 12 has no HTCondor.
const condorRootVariable = "BERTH_CONDOR_ROOT"

// CondorUser is whom a [Condor] takes the test's user for. HTCondor runs no jobs for root.
const CondorUser = "tester"

// Condor is an HTCondor pool of one machine, with 16 cores and 64000 MiB in a partitionable slot. Its
// daemons, its jobs and its commands see the Debian 13 tree, and of this machine only the temporary folders.
type Condor struct {
	// Bin holds its commands, which are on no PATH.
	Bin string
	// Config is its configuration file, for CONDOR_CONFIG.
	Config string
}

const condorConfig = `RELEASE_DIR = /usr
LIBEXEC = /usr/libexec/condor
LOCAL_DIR = %[1]s
LOCAL_CONFIG_FILE =
LOCAL_CONFIG_DIR =
LOG = %[1]s/log
SPOOL = %[1]s/spool
EXECUTE = %[1]s/execute
LOCK = %[1]s/lock
RUN = %[1]s/run
DAEMON_LIST = MASTER COLLECTOR NEGOTIATOR SCHEDD STARTD

# It is on loopback, and tells nobody of itself.
CONDOR_HOST = 127.0.0.1
COLLECTOR_HOST = 127.0.0.1:%[2]d
NETWORK_INTERFACE = 127.0.0.1
BIND_ALL_INTERFACES = false
ENABLE_IPV6 = false
USE_SHARED_PORT = false
CONDOR_DEVELOPERS = NONE
CONDOR_DEVELOPERS_COLLECTOR = NONE
CONDOR_VIEW_HOST =
MAIL = /bin/true
SEC_DEFAULT_AUTHENTICATION = REQUIRED
SEC_DEFAULT_AUTHENTICATION_METHODS = FS
ALLOW_READ = %[3]s@* condor@*
ALLOW_WRITE = $(ALLOW_READ)
ALLOW_DAEMON = $(ALLOW_READ)
ALLOW_NEGOTIATOR = $(ALLOW_READ)
ALLOW_ADMINISTRATOR = $(ALLOW_READ)

# It leaves the machine alone.
ENABLE_KERNEL_TUNING = false
BASE_CGROUP =
STARTD_DETECT_GPUS =
SINGULARITY =
RUNBENCHMARKS = false
MOUNT_UNDER_SCRATCH =
NUM_CPUS = 16
MEMORY = 64000

# It is in a hurry.
NEGOTIATOR_INTERVAL = 1
NEGOTIATOR_CYCLE_DELAY = 1
NEGOTIATOR_MIN_INTERVAL = 1
SCHEDD_INTERVAL = 1
SCHEDD_MIN_INTERVAL = 1
UPDATE_INTERVAL = 1
POLLING_INTERVAL = 1
PERIODIC_EXPR_INTERVAL = 1
CLAIM_WORKLIFE = 0
CONDOR_FSYNC = false
`

// NewCondor starts a pool that ends with the test. The lines are added to its configuration.
func NewCondor(tb testing.TB, lines ...string) *Condor {
	tb.Helper()
	Require(tb, "bwrap")
	root := os.Getenv(condorRootVariable)
	if _, err := os.Stat(filepath.Join(root, "usr/sbin/condor_master")); root == "" || err != nil {
		unavailable(tb, condorRootVariable+" must name a Debian 13 tree with the package condor, such as .ci/run makes")
	}
	dir, err := tempDir()
	must(tb, err)
	tb.Cleanup(func() { must(tb, os.RemoveAll(dir)) })
	ports, err := claimPorts()
	must(tb, err)
	tb.Cleanup(ports.release)
	host, err := os.Hostname()
	must(tb, err)

	c := &Condor{Bin: filepath.Join(dir, "bin"), Config: filepath.Join(dir, "condor_config")}
	must(tb, writeFiles(dir, map[string]string{
		"condor_config": fmt.Sprintf(condorConfig, dir, ports.first, CondorUser) + strings.Join(lines, "\n") + "\n",
		"passwd":        CondorUser + ":x:1000:1000::" + dir + ":/bin/sh\n",
		"hosts":         "127.0.0.1 " + host + " localhost\n",
	}))
	for _, name := range []string{"bin", "log", "spool", "execute", "lock", "run"} {
		must(tb, os.Mkdir(filepath.Join(dir, name), 0o755))
	}
	enter := condorSandbox(root, dir)
	if _, err := output(exec.Command(enter[0], append(enter[1:], "true")...)); err != nil {
		unavailable(tb, fmt.Sprintf("this test needs user namespaces: %v", err))
	}
	words := []string{"#!/bin/sh\nexec"}
	for _, word := range enter {
		words = append(words, shellQuote(word))
	}
	script := strings.Join(words, " ")
	for _, name := range []string{"config_val", "hold", "q", "release", "rm", "status", "submit", "vacate_job", "version"} {
		must(tb, os.WriteFile(filepath.Join(c.Bin, "condor_"+name), []byte(script+" /usr/bin/condor_"+name+` "$@"`+"\n"), 0o755))
	}

	master, err := startDaemon(daemonSpec{
		Argv: append(enter, "/usr/sbin/condor_master", "-f"), Env: []string{"CONDOR_CONFIG=" + c.Config}, Log: filepath.Join(dir, "master.log"),
	})
	must(tb, err)
	tb.Cleanup(master.kill)
	must(tb, master.awaitReady(func() bool {
		slots, _ := output(c.command("condor_status", "-af", "Name"))
		_, err := output(c.command("condor_q"))
		return slots != "" && err == nil
	}))
	return c
}

// condorSandbox returns the command that runs another in the tree, as an ordinary user.
func condorSandbox(root, dir string) []string {
	argv := []string{locate("bwrap"), "--unshare-user", "--uid", "1000", "--gid", "1000", "--dev", "/dev", "--bind", "/proc", "/proc"}
	for _, name := range []string{"/usr", "/etc", "/bin", "/sbin", "/lib", "/lib64"} {
		argv = append(argv, "--ro-bind-try", root+name, name)
	}
	for _, name := range []string{"passwd", "hosts"} {
		argv = append(argv, "--ro-bind", filepath.Join(dir, name), "/etc/"+name)
	}
	return append(argv, "--bind", "/tmp", "/tmp", "--bind", os.TempDir(), os.TempDir())
}

// Env returns the variables that lead to its commands, as a site's settings take them.
func (c *Condor) Env() map[string]string {
	return map[string]string{"CONDOR_CONFIG": c.Config, "PATH": c.Bin + ":/usr/bin:/bin"}
}

func (c *Condor) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(c.Bin, program), args...)
	cmd.Env, cmd.Dir = []string{"CONDOR_CONFIG=" + c.Config, "PATH=/usr/bin:/bin"}, filepath.Dir(c.Config)
	return cmd
}

// Run runs one of its commands, and returns the trimmed output.
func (c *Condor) Run(tb testing.TB, program string, args ...string) string {
	tb.Helper()
	out, err := output(c.command(program, args...))
	must(tb, err)
	return out
}
