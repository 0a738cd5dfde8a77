package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/testbed"
)

func TestFilesTravelToASiteThatCannotSeeThem(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	hide := []string{u.dir, u.home}
	alpha := newOutpost(t, "alpha", testbed.LoginOptions{Cluster: testbed.NewCluster(t, testbed.Options{Nodes: 1, Hide: hide}), Hide: hide})
	u.configure(alpha.settings)
	u.write("data/a.txt", "a\n")
	u.write("data/deep/b.txt", "b\n")
	must(t, os.Mkdir(filepath.Join(u.dir, "data/empty"), 0o755))
	u.write("sim", "#!/bin/sh\nmkdir results; cat data/a.txt data/deep/b.txt >results/all.csv; touch results/scratch.tmp\n")
	u.write("job.sbatch", `#!/bin/bash
#SBATCH --output=logs/%x.out --error=%x.err --job-name=fit
set -e
test ! -e `+u.dir+`/sim
test -d data/empty
./sim
echo fitted; echo warned >&2
`)
	must(t, os.Mkdir(filepath.Join(u.dir, "logs"), 0o755))

	contains(t, u.exits(1, "run", "job.sbatch").stderr, "if it reads files from here, add --in data --in sim")
	for _, log := range []string{"logs/fit.out", "fit.err"} {
		must(t, os.Remove(filepath.Join(u.dir, log)))
	}

	r := u.exits(0, "run", "--in", "data", "--in", "sim", "--out", "results/*.csv", "--out", "plots", "job.sbatch")
	contains(t, r.stderr, "--out plots matched nothing")
	for name, want := range map[string]string{"results/all.csv": "a\nb\n", "logs/fit.out": "fitted\n", "fit.err": "warned\n"} {
		if got := u.read(name); got != want {
			t.Errorf("%s holds %q, want %q", name, got, want)
		}
	}
	if _, err := os.Stat(filepath.Join(u.dir, "results/scratch.tmp")); err == nil {
		t.Error("a file that --out does not name came back")
	}
}

func TestUnchangedContentIsNotSentAgain(t *testing.T) {
	t.Parallel()
	u, alpha := oneOutpost(t, testbed.LoginOptions{RC: "exec < <(tee -a ~/received)"})
	u.write("data/large", incompressible(2*megabyte))
	u.write("data/small", "first")
	u.ok("run", "--in", "data", "--", "sh", "-c", "echo spoiled >data/large")
	before := alpha.size("received")

	u.ok("stop") // so that it is the site that remembers
	must(t, os.Rename(filepath.Join(u.dir, "data/large"), filepath.Join(u.dir, "data/renamed")))
	u.write("data/small", "later")
	if out := u.ok("run", "--in", "data", "--", "cat", "data/small", "data/renamed"); out != "later"+u.read("data/renamed") {
		t.Errorf("the job read %d bytes: %.20q", len(out), out)
	}
	if sent := alpha.size("received") - before; sent > megabyte/4 {
		t.Errorf("%d bytes were sent for the second job", sent)
	}
}

func TestResultsDoNotOverwriteWhatChangedMeanwhile(t *testing.T) {
	t.Parallel()
	u, _ := oneOutpost(t, testbed.LoginOptions{})
	u.write("old.csv", "from an earlier run")
	u.write("edited.csv", "from an earlier run")
	id := u.submit("--out", "*.csv", "--", "sh", "-c", u.untilWritten("go")+"; printf theirs | tee old.csv edited.csv new.csv")
	u.await(id, "to start", is(client.Running))
	u.write("edited.csv", "mine")
	u.write("go", "")

	contains(t, u.exits(0, "wait", id).stderr, "edited.csv has changed here", "edited.csv."+id)
	for name, want := range map[string]string{"old.csv": "theirs", "new.csv": "theirs", "edited.csv": "mine", "edited.csv." + id: "theirs"} {
		if got := u.read(name); got != want {
			t.Errorf("%s holds %q, want %q", name, got, want)
		}
	}
}

func TestChdirUsesTheSiteThatHasTheFolder(t *testing.T) {
	t.Parallel()
	u, alpha, beta := twoOutposts(t)
	beta.write("project/model", "weights\n")
	if out := u.ok("run", "--chdir", "~/project", "--out", "copy", "--", "sh", "-c", "pwd; cp model copy"); out != beta.path("project")+"\n" {
		t.Errorf("it ran in %q", out)
	}
	if got := u.read("copy"); got != "weights\n" {
		t.Errorf("the result is %q", got)
	}
	contains(t, u.exits(125, "run", "--chdir", "nowhere", "--", "true").stderr,
		"has no folder "+alpha.path("nowhere"), "has no folder "+beta.path("nowhere"))
	if got := strings.Join(beta.list("project"), " "); got != "copy model" {
		t.Errorf("afterwards the folder holds %s", got)
	}
}

func TestLongCopiesShowProgress(t *testing.T) {
	t.Parallel()
	u, alpha := oneOutpost(t, testbed.LoginOptions{})
	pause := func(until string) string { return passThen(2*megabyte, u.untilWritten(until)+"; exec cat") }
	alpha.tamper(u, "exec < <("+pause("seen-in")+") > >("+pause("seen-out")+")")
	u.write("data", incompressible(4*megabyte))

	run := u.start("run", "--in", "data", "--out", "copy", "--", "cp", "data", "copy")
	for _, step := range [][2]string{{"copying to alpha", "seen-in"}, {"copying from alpha", "seen-out"}} {
		testbed.Eventually(t, step[0], func() bool { return strings.Contains(run.stderr.String(), step[0]) })
		u.write(step[1], "")
	}
	r := run.wait()
	if r.code != 0 || u.read("copy") != u.read("data") {
		t.Error(r)
	}
	contains(t, r.stderr, "% of 4M")
}

func TestOnlyWhatAJobMadeStaysAtTheSites(t *testing.T) {
	t.Parallel()
	u, alpha, beta := twoOutposts(t)
	u.write("data/input", "content")
	alpha.cluster.Fill(t)
	release := beta.cluster.Fill(t)
	id := u.submit("--in", "data", "--", "touch", "checkpoint")
	for _, site := range []string{"alpha", "beta"} {
		u.await(id, "to be queued at "+site, anyBid(site, bidIs("queued")))
	}
	if dirs := alpha.list(".berth/jobs"); len(dirs) != 1 {
		t.Fatalf("alpha has the job folders %q", dirs)
	}

	release()
	u.ok("wait", id)
	testbed.Eventually(t, "the loser's folder to go", func() bool { return len(alpha.list(".berth/jobs")) == 0 })
	won := ".berth/jobs/" + filepath.Base(*u.job(id).Dir)
	testbed.Eventually(t, "the winner's inputs to go", func() bool { return strings.Join(beta.list(won), " ") == "checkpoint" })
}
