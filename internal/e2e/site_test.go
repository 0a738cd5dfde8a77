package e2e

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/testbed"
)

func (o *outpost) addArgs(more ...string) []string {
	return append([]string{"site", "add", o.Name, "--ssh", o.SSH, "--ssh-option=-F", "--ssh-option", o.login.SSHConfig}, more...)
}

func TestASiteIsAddedCheckedAndRemoved(t *testing.T) {
	t.Parallel()
	alpha := newOutpost(t, "alpha", testbed.LoginOptions{})
	u := newUser(t)

	memory := new(int64(64000 * megabyte))
	plain := client.Shape{Nodes: 1, Cores: 16, MemoryBytes: memory, GPUs: map[string]int{}, Features: []string{"x86", "avx2"}}
	fancy := client.Shape{Nodes: 1, Cores: 16, MemoryBytes: memory, GPUs: map[string]int{"fake": 2}, Features: []string{"x86", "avx512", "bigmem"}}
	want := []client.Partition{
		{Name: "batch", Default: true, MaxTimeS: new(86400.0), Cores: 32, FreeCores: 32, Shapes: []client.Shape{plain, fancy}},
		{Name: "debug", MaxTimeS: new(1800.0), Cores: 16, FreeCores: 16, Shapes: []client.Shape{plain}},
	}
	if diff := cmp.Diff(want, decode[client.Site](u, alpha.addArgs()...).Partitions); diff != "" {
		t.Errorf("partitions (-want +got):\n%s", diff)
	}
	contains(t, u.ok("site", "list"), "alpha/batch (default)", "30m", "2 fake GPUs", "avx512")
	contains(t, u.ok("site", "check", "alpha"), "Slurm", "the job ran", "a file went there and came back")

	alpha.cluster.Fill(t)
	contains(t, u.exits(1, "site", "check", "--timeout", "1s").stdout, "FAIL", "--timeout")
	alpha.awaitEmptyQueue()

	id := u.submit("--site", "alpha", "--", "true") // or it would move to local, which stands in for the last site
	contains(t, u.exits(1, "site", "remove", "alpha").stderr, "1 live bid", "--force")
	u.ok("site", "remove", "--force", "alpha")
	if !u.siteNamed("alpha").Retired {
		t.Error("a removed site with a live bid is not shown as retired")
	}
	u.ok("cancel", id)
	alpha.awaitEmptyQueue()
	testbed.Eventually(t, "alpha to be forgotten", func() bool { return len(decode[client.SiteList](u, "site", "list").Sites) == 1 })
}

func TestSiteCheckSaysWhatToMend(t *testing.T) {
	t.Parallel()
	t.Run("a login node that is down", func(t *testing.T) {
		t.Parallel()
		u, alpha := oneOutpost(t, testbed.LoginOptions{})
		alpha.login.Cut(t)
		contains(t, u.exits(1, "site", "check").stdout, "Connection refused", "see that ssh "+alpha.SSH+" works")
	})
	t.Run("no Slurm on the PATH", func(t *testing.T) {
		t.Parallel()
		path, _ := testbed.PathWithoutSlurm(t)
		u, _ := oneOutpost(t, testbed.LoginOptions{Path: path})
		contains(t, u.exits(1, "site", "check").stdout, "is not on the PATH", "set PATH under the site's env")
	})
	t.Run("a setup that fails", func(t *testing.T) {
		t.Parallel()
		u, alpha := oneOutpost(t, testbed.LoginOptions{})
		alpha.Setup = "modul load gcc"
		u.configure(alpha.settings)
		contains(t, u.exits(1, "site", "check").stdout, "modul: command not found", "the site's setup failed")
		alpha.awaitEmptyQueue()
	})
	t.Run("a workdir that the nodes do not share", func(t *testing.T) {
		t.Parallel()
		scratch := t.TempDir()
		u, alpha := oneOutpost(t, testbed.LoginOptions{Hide: []string{scratch}})
		alpha.Workdir = scratch + "/berth"
		u.configure(alpha.settings)
		contains(t, u.exits(1, "site", "check").stdout, "a folder that the compute nodes share")
	})
}
