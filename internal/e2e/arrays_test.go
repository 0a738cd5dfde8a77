package e2e

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/testbed"
)

// entering returns the arguments of an array whose tasks enter their ids and sites in the user's file
// "ledger", and then run a piece of shell.
func (u *user) entering(then string, flags ...string) []string {
	return append(flags, "--", "sh", "-c", `echo $BERTH_TASK_ID $BERTH_SITE >>"$0"; `+then, filepath.Join(u.dir, "ledger"))
}

// ledger returns how often each task has started, and how many starts each site has had.
func (u *user) ledger() (tasks map[int]int, sites map[string]int) {
	tasks, sites = map[int]int{}, map[string]int{}
	for line := range strings.Lines(u.read("ledger")) {
		id, site, _ := strings.Cut(strings.TrimSpace(line), " ")
		n, _ := strconv.Atoi(id)
		tasks[n]++
		sites[site]++
	}
	return tasks, sites
}

func (u *user) awaitStarts(n int) {
	u.tb.Helper()
	testbed.Eventually(u.tb, fmt.Sprint(n, " tasks to start"), func() bool { return strings.Count(u.read("ledger"), "\n") >= n })
}

// started fails the test unless the tasks from 1 to n have started once, and the first few twice.
func (u *user) started(n, twice int) {
	u.tb.Helper()
	tasks, _ := u.ledger()
	for id := 1; id <= n; id++ {
		if want := 1 + min(twice/id, 1); tasks[id] != want || len(tasks) != n {
			u.tb.Fatalf("task %d of %d started %d times, want %d", id, len(tasks), tasks[id], want)
		}
	}
}

func TestAnArrayOnThreeClustersOutlastsTheBroker(t *testing.T) {
	t.Parallel()
	const tasks = 2000
	u, f := newField(t, 3)
	// Tasks wait until every site has one, since a pilot that comes up late for so little work is given back.
	const meet = `: >"$0.$BERTH_SITE"; until [ -e "$0.alpha" -a -e "$0.beta" -a -e "$0.gamma" -o ! -e "$0" ]; do sleep 0.2; done; `
	id := u.submit(u.entering(meet+"echo task $BERTH_TASK_ID; sleep 0.25", "--array", fmt.Sprint("1-", tasks))...)
	for _, n := range []int{tasks / 10, tasks / 2} {
		u.awaitStarts(n)
		u.killBroker()
		u.ok("show", id)
	}
	u.ok("wait", id)
	u.started(tasks, 0)

	printed := slices.Sorted(strings.Lines(u.ok("logs", id)))
	if n := len(printed); n != tasks || len(slices.Compact(printed)) != tasks {
		t.Errorf("the output has %d lines, want one for each task", n)
	}
	contains(t, u.ok("logs", id, "--task", "1234"), "task 1234\n")
	f.leftNothing()
	_, sites := u.ledger()
	for _, o := range f {
		n := o.cluster.Submitted(t)
		if t.Logf("%s ran %d tasks in %d submissions", o.Name, sites[o.Name], n); sites[o.Name] == 0 || n > 3 {
			t.Errorf("want some tasks at %s, in at most 3 submissions:\n%s", o.Name, u.ok("explain", id))
		}
	}
}

// killPilots ends a runner and its holder with SIGKILL, of which scancel would first warn them.
func killPilots(tb testing.TB, runner string) {
	tb.Helper()
	status, err := os.ReadFile("/proc/" + runner + "/status")
	must(tb, err)
	holder := regexp.MustCompile(`PPid:\s*(\d+)`).FindSubmatch(status)[1]
	for _, pid := range []string{string(holder), runner} {
		command, _ := os.ReadFile("/proc/" + pid + "/cmdline")
		if n, _ := strconv.Atoi(pid); strings.Contains(string(command), "\x00pilot\x00") {
			_ = syscall.Kill(n, syscall.SIGKILL) // the runner may have died with its holder
		}
	}
}

func TestAKilledPilotCostsOnlyItsOwnTasks(t *testing.T) {
	t.Parallel()
	const tasks, atOnce = 12, 4
	// killed returns an array whose first pilot has been killed with its first tasks.
	killed := func(u *user, flags ...string) (id string, alpha *outpost) {
		alpha = newOutposts(u.tb, 1)[0]
		u.use(alpha)
		id = u.submit(u.entering(`echo $PPID >"$0.$BERTH_TASK_ID"; `+u.untilWritten("go"), append(flags, "--array", fmt.Sprintf("1-%d%%%d", tasks, atOnce))...)...)
		u.awaitStarts(atOnce)
		pilot := *u.job(id).Bids[0].NativeID
		u.awaitFile("ledger.1")
		killPilots(u.tb, strings.TrimSpace(u.read("ledger.1")))
		testbed.Eventually(u.tb, "the pilot to be gone", func() bool {
			return !slices.ContainsFunc(alpha.cluster.Jobs(u.tb), func(j testbed.Job) bool { return j.ID == pilot })
		})
		u.write("go", "")
		return id, alpha
	}
	together(t, map[string]func(*user){
		"they are lost": func(u *user) {
			id, alpha := killed(u)
			contains(u.tb, u.exits(125, "wait", id).stderr, "4 of 12 tasks got lost", "berth retry "+id)
			if job := u.job(id); job.Tasks[client.Succeeded] != tasks-atOnce || *job.Array.LostIDs != "1-4" {
				u.tb.Errorf("want tasks 1-4 lost, and no others:\n%s", u.ok("show", id))
			}
			u.started(tasks, 0)
			u.ok("retry", id)
			u.ok("wait", id)
			u.started(tasks, atOnce)
			alpha.awaitEmptyQueue()
		},
		"or repeated": func(u *user) {
			id, alpha := killed(u, "--retries", "1")
			u.ok("wait", id)
			u.started(tasks, atOnce)
			alpha.awaitEmptyQueue()
		},
	})
}

func TestAQueuedArrayTellsWhyAndStartsWithNoBroker(t *testing.T) {
	t.Parallel()
	u, f := newField(t, 1, briefIdle)
	release := f.fill()
	r := u.exits(0, append([]string{"submit"}, u.entering("", "--array", "1-40")...)...)
	if r.stderr != "" {
		t.Errorf("want no warning, got %s", r)
	}
	waiting := u.start("wait", "j1")
	testbed.Eventually(t, "the scheduler's reason", func() bool {
		return regexp.MustCompile(`alpha/batch: queued as \d+ \(\w+`).MatchString(waiting.stderr.String())
	})
	u.ok("stop")
	release["alpha"]()
	u.awaitStarts(40)
	f.leftNothing()
	if _, err := u.client().Broker(t.Context()); err == nil {
		t.Fatal("something has started the broker")
	}
	u.ok("show", "j1")
	if r := waiting.wait(); r.code != 0 {
		t.Errorf("wait ended with %s", r)
	}
	u.started(40, 0)
}

func TestArraysPoolsAndDependenciesOnTwoClusters(t *testing.T) {
	t.Parallel()
	f := newOutposts(t, 2, queuesOnly, briefIdle)
	scenarios := map[string]func(*user){
		"a script's own array": scriptsOwnArray, "srun": srunArray, "after": afterAcrossSites,
		"a pool": sharedPool, "in a slot": arrayInASlot, "a flood": floodingTask, "lines and files": linesAndFiles,
	}
	for name, scenario := range scenarios {
		scenarios[name] = func(u *user) {
			u.use(f...)
			scenario(u)
			testbed.Eventually(u.tb, "the bids to end", func() bool {
				return !slices.ContainsFunc(decode[client.SiteList](u, "site", "list").Sites, func(s client.Site) bool { return s.LiveBids > 0 })
			})
		}
	}
	together(t, scenarios)
	f.leftNothing()
}

func scriptsOwnArray(u *user) {
	u.write("sweep.sbatch", `#!/bin/bash
#SBATCH --array=2-8:3 --time=1 --output=out-%A_%a.txt
echo $SLURM_ARRAY_JOB_ID $SLURM_ARRAY_TASK_ID $SLURM_ARRAY_TASK_{COUNT,MIN,MAX,STEP}
`)
	array, _, _ := strings.Cut(u.ok("run", "--site", "alpha", "sweep.sbatch"), " ")
	for _, task := range []int{2, 5, 8} {
		name := fmt.Sprintf("out-%s_%d.txt", array, task)
		if got, want := u.read(name), fmt.Sprintln(array, task, 3, 2, 8, 3); got != want {
			u.tb.Errorf("%s holds %q, want %q", name, got, want)
		}
	}
}

func linesAndFiles(u *user) {
	u.write("names", "one\r\ntwo words\r\n")
	u.write("greeting", "hello\n")
	u.ok("run", "--each-line", "names", "--in", "greeting", "--out", "*.txt", "--", "cp", "greeting", "{}.txt")
	if got := u.read("one.txt") + u.read("two words.txt"); got != "hello\nhello\n" {
		u.tb.Errorf("the results are %q", got)
	}
}

func srunArray(u *user) {
	u.write("steps.sbatch", "#!/bin/bash\n#SBATCH --array=1-3 --time=1\nsrun printenv SLURM_JOB_ID\n")
	r := u.exits(0, "run", "--site", "beta", "steps.sbatch")
	contains(u.tb, r.stderr, "calls srun, so each task gets an allocation of its own")
	var submitted []string
	for _, b := range u.job("j1").Bids {
		submitted = append(submitted, *b.NativeID)
	}
	slices.Sort(submitted)
	if ran := slices.Sorted(strings.FieldsSeq(r.stdout)); len(slices.Compact(submitted)) != 3 || !slices.Equal(ran, submitted) {
		u.tb.Errorf("the steps ran in %q, want one in each of three allocations: %q", ran, submitted)
	}
}

func afterAcrossSites(u *user) {
	first := u.submit(u.stamping(u.untilWritten("go"), "--site", "alpha")...)
	second := u.submit(u.stamping("exit 3", "--site", "beta", "--after", first)...)
	third := u.submit(u.stamping("", "--after", second)...)
	u.awaitFile("stamps")
	if job := u.job(second); len(job.Bids) > 0 || !slices.Equal(job.Awaits, []string{first}) {
		u.tb.Errorf("want %s to wait for %s, with no bid:\n%s", second, first, u.ok("show", second))
	}
	u.write("go", "")
	contains(u.tb, u.exits(125, "wait", third).stderr, "it was to run after "+second+", which failed")
	u.stamped("alpha", "beta")
}

func sharedPool(u *user) {
	const jobs = 8
	ids := []string{"wait"}
	for range jobs {
		ids = append(ids, u.submit("--pool", "shared", "--site", "alpha", "--", "sh", "-c", u.untilWritten("go")))
	}
	u.write("go", "")
	u.ok(ids...)
	slots := map[string]bool{}
	for _, id := range ids[1:] {
		slots[u.job(id).Slot] = true
	}
	pool := decode[client.Slot](u, "show", slices.Collect(maps.Keys(slots))[0])
	if len(slots) != 1 || len(pool.Bids) > jobs/2 {
		u.tb.Errorf("%d jobs had %d pools and %d submissions", jobs, len(slots), len(pool.Bids))
	}
}

func arrayInASlot(u *user) {
	slot := u.book("--site", "beta", "--cores", "2", "--time", "10m")
	u.ok(append([]string{"run"}, u.entering(`test $BERTH_SLOT_ID = `+slot.ID, "--slot", slot.ID, "--array", "1-50")...)...)
	u.started(50, 0)
	if bids := decode[client.Slot](u, "show", slot.ID).Bids; len(bids) != 1 {
		u.tb.Errorf("the slot has %d bids, want 1", len(bids))
	}
	u.release(slot.ID)
}

func floodingTask(u *user) {
	const keeps = 64_000_000
	id := u.submit("--site", "beta", "--array", "1-3%1", "--", "sh", "-c", "echo head; [ $BERTH_TASK_ID != 2 ] || head -c 500M /dev/zero; echo tail")
	u.ok("wait", id)
	flood := u.ok("logs", id, "--task", "2")
	if n := len(flood); n > keeps || !strings.HasPrefix(flood, "head\n") || !strings.HasSuffix(flood, "tail\n") || !strings.Contains(flood, "bytes are left out here") {
		u.tb.Errorf("want the two ends of the flood, in at most %d bytes; got %d", keeps, n)
	}
	if next := u.ok("logs", id, "--task", "3"); next != "head\ntail\n" {
		u.tb.Errorf("the next task printed %.100q", next)
	}
}
