package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/testbed"
)

// tenant returns a user whose one site leases real sshds. before is shell that acquire runs first.
func tenant(t *testing.T, maxIdle, before string) (*user, *testbed.Cloud) {
	t.Helper()
	u, cloud := newUser(t), testbed.NewCloud(t, testbed.CloudOptions{})
	must(t, os.WriteFile(u.paths().ConfigFile, fmt.Appendf(nil,
		"sites: [{name: cloud, kind: lease, cores: 2, price: 1800, startup: 5s, poll: 1s, max_idle: %s, acquire: %q, release: %q, expire: %q, ssh_options: [%s]}]",
		maxIdle, before+cloud.Acquire, cloud.Release, cloud.Expire, strings.Join(cloud.SSHOptions, ", ")), 0o600))
	return u, cloud
}

func awaitGivenBack(t *testing.T, cloud *testbed.Cloud, leases int) {
	t.Helper()
	testbed.Eventually(t, "the machines to be given back", func() bool { return len(cloud.Released()) >= leases && len(cloud.Running()) == 0 })
	if acquired := cloud.Acquired(); len(acquired) != leases || !slices.Equal(acquired, cloud.Released()) {
		t.Errorf("acquired %v, released %v; want %d of each", acquired, cloud.Released(), leases)
	}
}

func TestALeasedMachineRunsAJobAndIsGivenBack(t *testing.T) {
	t.Parallel()
	u, cloud := tenant(t, "5m", "")
	u.write("input", "leased")
	host := u.ok("run", "--by", "+10m", "--time", "1m", "--budget", "100", "--in", "input", "--out", "output", "--", "sh", "-c", "cp input output; hostname")
	awaitGivenBack(t, cloud, 1)
	if strings.TrimSpace(host) != cloud.Acquired()[0] || u.read("output") != "leased" {
		t.Errorf("it ran on %q, and its output is %q", host, u.read("output"))
	}
	contains(t, u.ok("usage", "--by", "site"), "cloud")
	contains(t, u.exits(125, "run", "--time", "1m", "--budget", "60", "--", "true").stderr, "over the budget")
}

func TestABrokerKilledWhileItAcquiresRentsOneMachine(t *testing.T) {
	t.Parallel()
	gate := t.TempDir()
	u, cloud := tenant(t, "5m", fmt.Sprintf("touch %[1]s/asked; until [ -e %[1]s/go ]; do sleep 0.05; done; ", gate))
	submit := u.start("submit", "--", "true")
	testbed.Eventually(t, "acquire to run", func() bool {
		_, err := os.Stat(gate + "/asked")
		return err == nil
	})
	u.killBroker()
	submit.wait()
	must(t, os.WriteFile(gate+"/go", nil, 0o600))
	u.ok("wait", "j1")
	awaitGivenBack(t, cloud, 1)
}

func TestALeaseEndsByItselfIfTheBrokerStaysAway(t *testing.T) {
	t.Parallel()
	u, cloud := tenant(t, "10s", "")
	gate := t.TempDir()
	id := u.submit("--", "sh", "-c", "until [ -e "+gate+"/go ]; do sleep 0.05; done")
	u.await(id, "the job to run", is(client.Running))
	u.killBroker()
	must(t, os.WriteFile(gate+"/go", nil, 0o600))
	testbed.Eventually(t, "the machine to end", func() bool { return len(cloud.Running()) == 0 })
	if released := cloud.Released(); len(released) > 0 {
		t.Fatalf("with no broker, something released %v", released)
	}

	// The result went with the machine. The provider is told all the same.
	u.await(id, "the job to be lost", is(client.Lost))
	awaitGivenBack(t, cloud, 1)
}
