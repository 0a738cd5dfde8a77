package e2e

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/testbed"
)

// engine runs another program in a copy of one of the examples, with berth on its PATH.
func (u *user) engine(example string, argv ...string) string {
	u.tb.Helper()
	must(u.tb, os.CopyFS(u.dir, os.DirFS(filepath.Join("..", "..", "examples", example))))
	ctx, cancel := context.WithTimeout(context.Background(), 2*commandTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir = u.dir
	cmd.Env = append(append(cmd.Environ(), u.env...), "PATH="+filepath.Dir(testbed.Berth(u.tb))+":"+os.Getenv("PATH"))
	said, err := cmd.CombinedOutput()
	if err != nil {
		u.tb.Fatalf("%s: %v\n%s\n%s", argv[0], err, said[max(len(said)-5000, 0):], u.run("logs", "j1"))
	}
	return string(said)
}

// throughTES returns a user whose broker serves TES, before a cluster that can't see the user's folder.
func throughTES(t *testing.T) (u *user, url, token string) {
	testbed.Require(t, "bwrap")
	u = newUser(t)
	cluster := testbed.NewCluster(t, testbed.Options{Name: "far", Nodes: 2, Hide: []string{u.dir}})
	// The node's programs stand in for Snakemake's image, in which Debian's Python is called python. A task has its own /tmp.
	programs, err := os.MkdirTemp("/var/tmp", "berth-")
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(programs) })
	must(t, os.Symlink("/usr/bin/python3", filepath.Join(programs, "python")))
	u.configure(settings{Name: "far", Kind: "slurm", Poll: "1s", Setup: "PATH=" + programs + ":$PATH", Container: "none", Workdir: t.TempDir(), Env: map[string]string{"SLURM_CONF": cluster.Conf}})
	s := u.serve(testbed.Address(t))
	return u, s.url(), s.token()
}

func TestSnakemakeThroughTES(t *testing.T) {
	t.Parallel()
	testbed.Require(t, "snakemake")
	u, url, token := throughTES(t)
	u.env = append(u.env, "TES_TOKEN="+token)
	u.engine("snakemake", "snakemake", "--tes", url, "--jobs", "2", "--max-status-checks-per-second", "10")
	if total, jobs := u.read("results/total.txt"), decode[client.JobList](u, "list").Jobs; total != "5\n" || len(jobs) != 3 {
		t.Errorf("the total is %q, of %d jobs", total, len(jobs))
	}
}

func TestSnakemakeThroughItsClusterOption(t *testing.T) {
	t.Parallel()
	testbed.Require(t, "snakemake")
	u := newUser(t)
	near, far := testbed.NewCluster(t, testbed.Options{Name: "near", Nodes: 2}), testbed.NewCluster(t, testbed.Options{Name: "far", Nodes: 2, Hide: []string{u.dir}})
	site := func(c *testbed.Cluster) settings {
		return settings{Name: c.Name, Kind: "slurm", Poll: "1s", Workdir: t.TempDir(), Env: map[string]string{"SLURM_CONF": c.Conf}}
	}
	sharing := site(near)
	sharing.Paths = map[string]string{"WORKFLOWS": u.dir}
	u.configure(site(far), sharing)
	u.engine("snakemake", "snakemake", "--jobs", "2", "--cluster-status", "berth status",
		"--cluster", "berth submit --pool count --needs WORKFLOWS --cores {threads} --time 10m")
	if total, pilots := u.read("results/total.txt"), near.Submitted(t); total != "5\n" || pilots > 2 || far.Submitted(t) > 0 {
		t.Errorf("the total is %q, from %d pilots", total, pilots)
	}
}

func TestCromwellThroughTES(t *testing.T) {
	t.Parallel()
	jar := os.Getenv("BERTH_CROMWELL_JAR")
	if jar == "" {
		t.Skip("set BERTH_CROMWELL_JAR to cromwell.jar, which conda-forge has")
	}
	u, url, token := throughTES(t)
	said := u.engine("cromwell", "env", "BERTH_SERVER="+url, "BERTH_TOKEN="+token, "java", "-Dconfig.file=berth.conf", "-jar", jar, "run", "count.wdl")
	if !strings.Contains(said, `"count.sum": 5`) {
		t.Error(said)
	}
}
