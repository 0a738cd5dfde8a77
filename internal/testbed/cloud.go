package testbed

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Cloud rents out machines, each a real sshd with its own processes, host name and loopback address.
// Its fields are the settings of a lease site.
type Cloud struct {
	Acquire, Release, Expire string
	SSHOptions               []string

	dir string
}

// The sshd is the first process of its machine, so that all the others end with it.
const acquireScript = `set -e
cd %[1]s
echo "$BERTH_LEASE" >>acquired
address=127.0.9.$(grep -n -x "$BERTH_LEASE" acquired | head -1 | cut -d: -f1)
sed "s/^ListenAddress 127.0.0.1/ListenAddress $address/; s/^PidFile .*/PidFile none/" %[2]s/sshd_config >"$BERTH_LEASE.config"
setsid unshare %[6]s --uts --fork --kill-child sh -c 'hostname "$BERTH_LEASE"; exec %[3]s -D -f "$PWD/$BERTH_LEASE.config" -E "$PWD/$BERTH_LEASE.log"' </dev/null >/dev/null 2>&1 &
echo $! >"$BERTH_LEASE.pid"
echo "Creating the instance..."
echo "-o HostName=$address -o HostKeyAlias=[127.0.0.1]:%[4]d %[5]s"
`

const releaseScript = `cd %[1]s
if pid=$(cat "$BERTH_LEASE.pid") && grep -qs "BERTH_LEASE=$BERTH_LEASE" /proc/$pid/environ; then kill -KILL $pid; fi
echo "$BERTH_LEASE" >>released
`

// CloudOptions describe a cloud.
type CloudOptions struct {
	// SharedPIDs lets a test watch the machines' processes by their ids. Only the sshd then ends with a
	// machine, and Expire does nothing.
	SharedPIDs bool
}

// NewCloud returns a cloud, whose machines are ended with the test.
func NewCloud(tb testing.TB, opts CloudOptions) *Cloud {
	tb.Helper()
	requireNamespaces(tb)
	image := NewLogin(tb, LoginOptions{})
	image.Cut(tb)
	c := &Cloud{dir: image.path("cloud"), Expire: "kill 1", SSHOptions: []string{"-F", image.SSHConfig}}
	c.Acquire, c.Release = "sh "+filepath.Join(c.dir, "acquire"), "sh "+filepath.Join(c.dir, "release")
	apart := "--pid --mount-proc"
	if opts.SharedPIDs {
		apart, c.Expire = "", "true"
	}
	must(tb, os.Mkdir(c.dir, 0o700))
	must(tb, writeFiles(c.dir, map[string]string{
		"acquire": fmt.Sprintf(acquireScript, c.dir, image.dir, locate("sshd"), image.port, image.Host, apart),
		"release": fmt.Sprintf(releaseScript, c.dir),
	}))
	tb.Cleanup(func() {
		for _, lease := range c.Running() {
			c.Kill(tb, lease)
		}
	})
	return c
}

// Kill ends a machine, as its release does.
func (c *Cloud) Kill(tb testing.TB, lease string) {
	tb.Helper()
	cmd := exec.Command("sh", filepath.Join(c.dir, "release"))
	cmd.Env = append(os.Environ(), "BERTH_LEASE="+lease)
	must(tb, cmd.Run())
}

// Acquired lists the leases that have been asked for, in order.
func (c *Cloud) Acquired() []string { return c.list("acquired") }

// Released lists those that have been given back.
func (c *Cloud) Released() []string { return c.list("released") }

// Running lists those whose machines are up.
func (c *Cloud) Running() (running []string) {
	for _, lease := range c.Acquired() {
		for _, pid := range c.list(lease + ".pid") {
			if env, _ := os.ReadFile("/proc/" + pid + "/environ"); strings.Contains(string(env), "BERTH_LEASE="+lease) {
				running = append(running, lease)
			}
		}
	}
	return running
}

func (c *Cloud) list(name string) []string {
	text, _ := os.ReadFile(filepath.Join(c.dir, name))
	return strings.Fields(string(text))
}
