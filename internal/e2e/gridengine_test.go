package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/testbed"
)

// behindLogin returns the settings of a cell that is reached over ssh.
func behindLogin(tb testing.TB, cell *testbed.Cell) settings {
	tb.Helper()
	s := over("grid", testbed.NewLogin(tb, testbed.LoginOptions{}))
	s.Kind, s.Env = "gridengine", cell.Env()
	return s
}

func TestOneScriptRunsOnceOnWhicheverKindIsFree(t *testing.T) {
	t.Parallel()
	testbed.Enclose(t, func() {
		cell, alpha := testbed.NewCell(t), newOutpost(t, "alpha", testbed.LoginOptions{Cluster: smallCluster(t, "alpha")})
		u := newUser(t)
		pool := settings{Name: "lab", Kind: "host", Cores: 2, Poll: "1s"}
		machine := testbed.NewLogin(t, testbed.LoginOptions{})
		pool.SSHOptions, pool.Machines = []string{"-F", machine.SSHConfig}, []map[string]string{
			{"name": "a", "ssh": machine.Host, "workdir": t.TempDir()}, {"name": "b", "ssh": machine.Host, "workdir": t.TempDir()},
		}
		u.configure(alpha.settings, behindLogin(t, cell), pool)
		runs := u.write("runs", "")
		script := u.write("job.sbatch", "#!/bin/sh\n#SBATCH --cpus-per-task=2 --time=10 --mem=100M\necho $SLURM_CPUS_PER_TASK >>"+runs+"\n")

		fills := map[string]func() (release func()){
			"alpha": func() func() { return alpha.cluster.Fill(t) },
			"grid":  func() func() { return cell.Fill(t) },
			"lab": func() func() {
				var ids []string
				for _, name := range []string{"lab.a", "lab.b"} {
					ids = append(ids, u.submit("--site", name, "--cores", "2", "--", "sleep", "3600"))
					u.await(ids[len(ids)-1], "to run", is(client.Running))
				}
				return func() { u.ok(append([]string{"cancel"}, ids...)...) }
			},
		}
		releases := map[string]func(){}
		for name, fill := range fills {
			releases[name] = fill()
		}
		// All three are full until each has a bid, so that there is a race to win.
		for i, free := range []string{"grid", "alpha", "lab"} {
			id := u.submit(script)
			u.await(id, "to wait at all three", func(job client.Job) bool {
				for _, site := range []string{"alpha", "grid"} {
					if !anyBid(site, func(b client.Bid) bool { return b.NativeID != nil })(job) {
						return false
					}
				}
				return anyBid("lab.a", bidIs("queued"))(job) || anyBid("lab.b", bidIs("queued"))(job)
			})
			releases[free]()
			u.ok("wait", id)
			if site, _, _ := strings.Cut(*u.job(id).Site, "."); site != free {
				t.Errorf("it ran at %s, with only %s free", site, free)
			}
			alpha.awaitEmptyQueue()
			testbed.Eventually(t, "the bid at grid to be gone", func() bool { return !strings.Contains(cell.Run(t, "qstat"), "berth-") })
			if got := u.read("runs"); got != strings.Repeat("2\n", i+1) {
				t.Fatalf("after %d jobs the runs are %q", i+1, got)
			}
			releases[free] = fills[free]()
		}
		releases["lab"]()
	})
}

func TestGridEngineIsAddedAndCheckedBesideSitesThatFail(t *testing.T) {
	t.Parallel()
	testbed.Enclose(t, func() {
		cell, u := testbed.NewCell(t), newUser(t)
		add := []string{"site", "add", "grid", "--kind", "gridengine"}
		for name, value := range cell.Env() {
			add = append(add, "--env", name+"="+value)
		}
		contains(t, u.ok(add...), "all.q")
		for _, kind := range []string{"pbs", "gridengine"} {
			contains(t, u.exits(0, "site", "add", "no-"+kind, "--kind", kind, "--env", "PATH="+t.TempDir()).stderr, "is not on the PATH")
			if s := u.siteNamed("no-" + kind); s.State != "unavailable" {
				t.Errorf("a site with no commands is %s", s.State)
			}
		}
		contains(t, u.ok("site", "check", "grid"), "Grid Engine", "the job ran", "a file went there and came back")

		u.env = append(u.env, "ODD=a,b 'c' \"d\"\n$e")
		if got := u.ok("run", "--", "sh", "-c", `printf %s "$ODD"`); got != "a,b 'c' \"d\"\n$e" {
			t.Errorf("the submitter's variable came as %q", got)
		}
		u.exits(client.ExitTimeLimit, "run", "--time", "5s", "--", "sleep", "600")

		// A pilot starts under a limit on its address space.
		host, _ := os.Hostname()
		cell.Configure(t, "-Mc", cell.Run(t, "qconf", "-sc"), map[string]string{"h_vmem": "h_vmem MEMORY <= YES YES 100M 0"})
		cell.Run(t, "qconf", "-mattr", "exechost", "complex_values", "h_vmem=64G", host)
		u.ok("stop")
		contains(t, u.ok("run", "--", "sh", "-c", "ulimit -v"), "2097152")

		cell.Configure(t, "-Au", "name others\ntype ACL\nfshare 0\noticket 0\nentries nobody", nil)
		cell.Run(t, "qconf", "-mattr", "queue", "user_lists", "others", "all.q")
		contains(t, u.exits(1, "site", "check", "grid").stdout, "no queue takes batch jobs from")
	})
}

// benchmarkGridEngineStart is [BenchmarkStart] beside qsub. It stands apart because it needs a network of its own.
func benchmarkGridEngineStart(b *testing.B) {
	testbed.Enclose(b, func() {
		cell, u := testbed.NewCell(b), newUser(b)
		site := behindLogin(b, cell)
		site.Poll = ""
		u.configure(site)
		script := u.write("job.sbatch", "#!/bin/sh\ndate +%s%N >"+u.dir+"/started\n")
		u.ok("run", script) // the first job uploads the pilot
		compareStarts(b, u, script, "qsub", func() { cell.Run(b, "qsub", "-j", "y", "-o", os.DevNull, script) }, func() {
			testbed.Eventually(b, "the queue to be empty", func() bool { return cell.Run(b, "qstat") == "" })
		})
	})
}
