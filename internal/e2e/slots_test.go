package e2e

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/testbed"
)

// These tests book machines for a set time, on clusters that are real and by a clock that is.

const (
	// ahead is long enough for an idle cluster to be promised, on a machine that is busy with other tests.
	ahead = "+25s"
	// tardy is so long after its time that no busy machine explains it. [BenchmarkPromptness] has the real delay.
	tardy = 30 * time.Second
)

// The tests' user is root, who may reserve.
func queuesOnly(s *settings) { s.Reserve = new(false) }

// together runs subtests, each with a user of its own, at once however few cores there are: they mostly
// wait for the clock.
func together(t *testing.T, subtests map[string]func(*user)) {
	t.Helper()
	var all sync.WaitGroup
	for name, subtest := range subtests {
		all.Go(func() { t.Run(name, func(t *testing.T) { subtest(newUser(t)) }) })
	}
	all.Wait()
}

// leftNothing fails the test unless the clusters come to have no job and no reservation.
func (f field) leftNothing() {
	for _, o := range f {
		o.awaitEmptyQueue()
		testbed.Eventually(o.tb, o.Name+" to have no reservation", func() bool { return o.reservations() == "" })
	}
}

func (o *outpost) reservations() string {
	o.tb.Helper()
	return strings.TrimPrefix(o.cluster.Run(o.tb, "scontrol", "--oneliner", "show", "reservation"), "No reservations in the system")
}

func (u *user) book(args ...string) client.Slot {
	u.tb.Helper()
	return decode[client.Slot](u, append([]string{"book"}, args...)...)
}

// acquired waits for a slot, and fails the test unless it is acquired before its time, and at that site.
func (u *user) acquired(slot client.Slot, site string) client.Slot {
	u.tb.Helper()
	slot = decode[client.Slot](u, "wait", slot.ID)
	if slot.AcquiredAt == nil || !slot.AcquiredAt.Before(*slot.Start) || site != "" && *slot.Site != site {
		u.tb.Fatalf("want %s acquired at %q before its start:\n%s", slot.ID, site, u.ok("show", slot.ID))
	}
	return slot
}

// timing returns the arguments of a job that prints when it started, and then runs a piece of shell.
func timing(then string, flags ...string) []string {
	return append(flags, "--", "sh", "-c", "date +%s%N; "+then)
}

// startOf waits for a timing job to succeed, and returns when it started by its own account.
func (u *user) startOf(id string) time.Time {
	u.tb.Helper()
	u.ok("wait", id)
	first, _, _ := strings.Cut(u.ok("logs", id), "\n")
	nanoseconds, err := strconv.ParseInt(first, 10, 64)
	must(u.tb, err)
	return time.Unix(0, nanoseconds)
}

func (u *user) startedOnTime(id string, want time.Time) {
	u.tb.Helper()
	late := u.startOf(id).Sub(want)
	if u.tb.Logf("%s started %s after its time", id, late); late < 0 || late > tardy {
		u.tb.Errorf("want 0 to %s:\n%s", tardy, u.ok("explain", id))
	}
}

// release gives a slot back, and waits until that is done.
func (u *user) release(id string) {
	u.tb.Helper()
	u.ok("cancel", id)
	testbed.Eventually(u.tb, id+" to be released", func() bool { return decode[client.Slot](u, "show", id).State == client.SlotReleased })
}

func TestSlotsOnThreeClustersOfWhichTwoAreFull(t *testing.T) {
	t.Parallel()
	f := newOutposts(t, 3, queuesOnly)
	f[:2].fill()
	scenarios := map[string]func(*user){
		"jobs in a slot": jobsInASlot, "the broker is killed": slotOutlastsTheBroker, "windows": windows,
		"an input": slotWaitsForInput, "a series": series, "unattended": unattendedSlot, "missed": missedSlot,
	}
	var ready sync.WaitGroup // so that no booking competes with the others' logins
	ready.Add(len(scenarios))
	for name, scenario := range scenarios {
		scenarios[name] = func(u *user) {
			func() {
				defer ready.Done()
				u.use(f...)
			}()
			ready.Wait()
			scenario(u)
		}
	}
	together(t, scenarios)
	f.leftNothing()
}

func jobsInASlot(u *user) {
	slot := u.book("--at", ahead, "--cores", "4", "--time", "5m")
	if plan := slot.Promise.Plan; *slot.Probability < 0.95 || !slices.ContainsFunc(plan, func(b client.PlannedBid) bool { return b.Site == "gamma" }) {
		u.tb.Errorf("want 95%% from a bid at gamma, got %+v", slot.Promise)
	}
	// Each of these ends only once the other has started.
	left := u.submit(timing("echo >"+u.dir+"/left; "+u.untilWritten("right"), "--slot", slot.ID, "--cores", "2")...)
	right := u.submit(timing("echo >"+u.dir+"/right; "+u.untilWritten("left"), "--slot", slot.ID, "--cores", "2")...)
	whole := u.submit(timing("echo $BERTH_SLOT_ID $BERTH_SITE $BERTH_CORES", "--slot", slot.ID, "--cores", "4")...)
	u.acquired(slot, "gamma")
	u.startedOnTime(left, *slot.Start)
	u.startedOnTime(right, *slot.Start)
	if start := u.startOf(whole); start.Before(u.startOf(left)) || start.Before(u.startOf(right)) {
		u.tb.Error("the job that needs the whole slot did not wait its turn")
	}
	contains(u.tb, u.ok("logs", whole), slot.ID+" gamma 4\n")
	u.exits(7, "run", "--slot", slot.ID, u.write("job.sbatch", "#!/bin/sh\n#SBATCH -n 3\n[ $(srun hostname | wc -l) = 3 ] && exit 7\n"))
	u.release(slot.ID)
}

func slotOutlastsTheBroker(u *user) {
	slot := u.book("--at", ahead, "--cores", "1", "--time", "5m")
	u.killBroker() // as it makes the bid
	id := u.submit(timing("", "--slot", slot.ID)...)
	u.acquired(slot, "gamma")
	u.killBroker()
	u.startedOnTime(id, *slot.Start)
	u.release(slot.ID)
}

func windows(u *user) {
	by := u.submit(timing("", "--by", "+10m", "--time", "1m")...)
	later := u.submit(timing("", "--not-before", "+12s", "--time", "1m", "--site", "gamma")...)
	if start, job := u.startOf(by), u.job(by); start.After(*job.LatestStart) || *job.Site != "gamma" {
		u.tb.Errorf("it started at %s:\n%s", start, u.ok("explain", by))
	}
	if start, earliest := u.startOf(later), *u.job(later).EarliestStart; start.Before(earliest) {
		u.tb.Errorf("it started at %s, before %s", start, earliest)
	}
}

func slotWaitsForInput(u *user) {
	script := u.write("fit.sbatch", "#!/bin/sh\n#SBATCH -t 5 --signal=B:USR1@60\ncat obs.txt\n")
	run := u.start("run", "--at", ahead, "--wait-for", "obs.txt", "--in", "obs.txt", script)
	testbed.Eventually(u.tb, "the slot to begin", func() bool { return strings.Contains(u.ok("list"), "active") })
	u.write("obs.txt", "fresh observations")
	if r := run.wait(); r.code != 0 || r.stdout != "fresh observations" {
		u.tb.Errorf("got %s", r)
	}
}

func series(u *user) {
	first := u.job(u.submit(timing("", "--at", ahead, "--every", "1m", "--time", "20s")...))
	u.startedOnTime(first.ID, *first.EarliestStart)
	next := decode[client.Slot](u, "wait", *decode[client.Slot](u, "show", first.Slot).Next)
	if got := next.Start.Sub(*first.EarliestStart); got != time.Minute {
		u.tb.Errorf("the next is %s later", got)
	}
	u.ok("cancel", first.ID)
	u.exits(125, "wait", *next.Job)
	if jobs := decode[client.JobList](u, "list").Jobs; len(jobs) != 2 {
		u.tb.Errorf("the series went on: %+v", jobs)
	}
}

func unattendedSlot(u *user) {
	job := u.job(u.submit(timing("echo >"+u.dir+"/ran", "--at", ahead, "--time", "1m", "--unattended")...))
	if r := u.exits(0, "stop"); r.stderr != "" {
		u.tb.Errorf("stop warned: %s", r.stderr)
	}
	u.awaitFile("ran")
	u.startedOnTime(job.ID, *job.EarliestStart)
}

func missedSlot(u *user) {
	flags := []string{"--at", "+12s", "--time", "1m", "--site", "alpha", "--site", "beta"}
	contains(u.tb, u.exits(125, append([]string{"book"}, flags...)...).stderr, "95% was asked for", "--best-effort")
	slot := u.book(append(flags, "--best-effort")...)
	id := u.submit(u.stamping("", "--slot", slot.ID)...)
	contains(u.tb, u.exits(125, "wait", slot.ID).stderr, "no bid was ready in time")
	contains(u.tb, u.exits(125, "wait", id).stderr, "the slot was missed")
	u.stamped()
}

func TestASlotMovesWhenItsFavouritesControllerStops(t *testing.T) {
	t.Parallel()
	u, f := newField(t, 3, queuesOnly)
	f[:1].fill()
	for _, o := range f { // so near its time a slot bids at once, and the controller must be gone before that arrives
		o.wrap("sbatch", u.untilWritten("stopped")+`; real "$@"`)
	}
	slot := u.book("--at", "+35s", "--cores", "4", "--time", "5m")
	id := u.submit(timing("", "--slot", slot.ID)...)
	favourite, other := f[1], f[2]
	if slot.Promise.Plan[0].Site == other.Name {
		favourite, other = other, favourite
	}
	favourite.cluster.StopController(t)
	u.write("stopped", "")

	u.acquired(slot, other.Name)
	u.startedOnTime(id, *slot.Start)
	favourite.cluster.StartController(t)
	u.release(slot.ID)
	f.leftNothing()
}

func TestASlotWarnsAtOnceWhenItsOnlySiteIsLost(t *testing.T) {
	t.Parallel()
	u, f := newField(t, 1, queuesOnly)
	slot := u.book("--at", "+1h", "--cores", "4", "--time", "5m", "--confidence", "90%")
	id := u.submit("--slot", slot.ID, "--", "true")
	wait, waitForJob := u.start("wait", slot.ID), u.start("wait", id)
	f[0].login.Cut(t)

	const warning = "the chance of starting in time has fallen to 0%"
	testbed.Eventually(t, "wait to warn", func() bool {
		return strings.Contains(wait.stderr.String(), slot.ID+" is at risk: "+warning) && strings.Contains(waitForJob.stderr.String(), warning)
	})
	contains(t, u.ok("show", slot.ID), warning)
	contains(t, u.ok("list"), "bound, at risk", "pending, at risk")
	contains(t, u.log(), "level=WARN msg=at-risk slot="+slot.ID)
	u.ok("cancel", slot.ID)
	if r := wait.wait(); r.code != 125 {
		t.Errorf("got %s", r)
	}
	waitForJob.wait()
}

func TestReservations(t *testing.T) {
	t.Parallel()
	f := newOutposts(t, 3)
	full, idle, plain := f[0], f[1], f[2]
	full.cluster.Fill(t)
	queuesOnly(&plain.settings)
	together(t, map[string]func(*user){
		"one is made": func(u *user) {
			u.use(idle)
			// The queue alone can't promise so much, so the slot stands or falls with its reservation.
			r := u.exits(0, "book", "--at", ahead, "--cores", "4", "--time", "5m", "--confidence", "99.9%")
			contains(u.tb, r.stderr, "it is reserved at beta/batch")
			contains(u.tb, idle.reservations(), "ReservationName=berth-")
			slot := u.acquired(client.Slot{ID: strings.TrimSpace(r.stdout)}, "beta")
			u.startedOnTime(u.submit(timing("", "--slot", slot.ID)...), *slot.Start)
			u.release(slot.ID)
		},
		"one slot of two gets none": func(u *user) {
			u.use(full, idle)
			const two = `two = ClusterOf (a) [4] <%s, 5m> { a = [Site == "beta"] } LowBW ClusterOf (b) [4] <%s, 5m> { b = [Site == "alpha"] }`
			file := u.write("two.vgdl", fmt.Sprintf(two, clause(time.Now().Add(2*time.Hour)), clause(time.Now().Add(time.Minute))))
			if r := u.exits(125, "book", file); r.stdout != "" || !strings.Contains(r.stderr, "two.2: the chance of starting in time is") {
				u.tb.Errorf("got %s", r)
			}
			u.exits(125, "wait", "s1")
		},
		"none can be had": func(u *user) {
			u.use(full, plain)
			r := u.exits(125, "book", "--at", ahead, "--cores", "4", "--time", "5m", "--site", "alpha")
			contains(u.tb, r.stderr, "95% was asked for")
			slot := u.acquired(u.book("--at", ahead, "--cores", "4", "--time", "5m"), "gamma")
			u.startedOnTime(u.submit(timing("", "--slot", slot.ID)...), *slot.Start)
			u.release(slot.ID)
		},
	})
	f.leftNothing()
}

func TestASlotInAReservationThatExists(t *testing.T) {
	t.Parallel()
	alpha := newOutpost(t, "alpha", testbed.LoginOptions{})
	queuesOnly(&alpha.settings)
	alpha.Queues = []string{"batch"}
	reserve := func(name, partition, node string) {
		alpha.cluster.Run(t, "scontrol", "create", "reservation", "ReservationName="+name, "PartitionName="+partition, "Nodes="+node,
			"StartTime=now", "Duration=60", "Users="+alpha.cluster.Run(t, "id", "-un"))
	}
	reserve("elsewhere", "debug", "c1n1")
	reserve("class", "batch", "c1n2")
	u := newUser(t)
	u.use(alpha)

	flags := []string{"--at", "+10s", "--time", "1m", "--reservation"}
	contains(t, u.exits(125, slices.Concat([]string{"book"}, flags, []string{"elsewhere"})...).stderr, "is on the partition debug")
	job := u.job(u.submit(timing("echo $SLURM_JOB_RESERVATION", append(flags, "class")...)...))
	u.startedOnTime(job.ID, *job.EarliestStart)
	contains(t, u.ok("logs", job.ID), "class\n")
	alpha.awaitEmptyQueue()
	contains(t, alpha.reservations(), "ReservationName=class") // it is not Berth's to remove
}

// The examples of figure 1 of the paper on resource slots, as printed but for their times.
const (
	twoSlots = `two-slots =
    cluster1 = ClusterOf (nd1) [16] <%s, 0:0:8>
                { nd1 = [Processor == “Itanium 2”] } HighBW
    cluster2 = ClusterOf(nd2) [4] <%s, 0:30:0>
                { nd2 = [Processor == “Opteron”] }
`
	singleSlot = `single-slot = TightBagOf (clr) [2] <%s, 0:30:0>
    { clr = ClusterOf (nd) [16]  { nd = [Processor == “Opteron”] } }
`
)

// linked gives the user two clusters with a fast link, and with these processors.
func (u *user) linked(alpha, beta string) field {
	u.tb.Helper()
	f := newOutposts(u.tb, 2, queuesOnly)
	f[0].Attributes, f[1].Attributes = map[string]string{"Processor": alpha}, map[string]string{"Processor": beta}
	u.links = []link{{Between: []string{"alpha", "beta"}, Bandwidth: "10Gbit/s"}}
	u.use(f...)
	return f
}

func clause(t time.Time) string { return t.Format("1/2/2006@15:4:5") }

func TestThePapersExamples(t *testing.T) {
	t.Parallel()
	together(t, map[string]func(*user){
		"a producer and a consumer": func(u *user) {
			f := u.linked("Opteron", "Itanium 2")
			start := time.Now().Add(25 * time.Second).Truncate(time.Second)
			then := start.Add(8 * time.Second)
			ids := strings.Fields(u.ok("book", u.write("a.vgdl", fmt.Sprintf(twoSlots, clause(start), clause(then)))))
			if len(ids) != 2 {
				u.tb.Fatalf("booked %q", ids)
			}
			producer := u.submit(timing("echo $BERTH_CORES from $BERTH_SITE >made", "--slot", ids[0], "--cores", "16", "--out", "made")...)
			consumer := u.submit(timing("echo $(cat made) to $BERTH_SITE", "--slot", ids[1], "--cores", "4", "--wait-for", "made", "--in", "made")...)
			u.startedOnTime(producer, start)
			u.startedOnTime(consumer, then)
			contains(u.tb, u.ok("logs", consumer), "16 from beta to alpha")
			f[1].awaitEmptyQueue() // the first slot ends by itself
			u.release(ids[1])
			f.leftNothing()
		},
		"co-allocation": func(u *user) {
			f := u.linked("Opteron", "Opteron")
			slot := u.book(u.write("b.vgdl", fmt.Sprintf(singleSlot, clause(time.Now().Add(25*time.Second)))))
			a := u.submit(timing("echo >"+u.dir+"/a; "+u.untilWritten("b"), "--slot", slot.ID+"/1", "--cores", "16")...)
			b := u.submit(timing("echo >"+u.dir+"/b; "+u.untilWritten("a"), "--slot", slot.ID+"/clr.2", "--cores", "16")...)
			if slot = u.acquired(slot, ""); slot.Cores != 32 || *slot.Parts[0].Site == *slot.Parts[1].Site {
				u.tb.Errorf("want 16 cores at each site:\n%s", u.ok("show", slot.ID))
			}
			u.startedOnTime(a, *slot.Start)
			u.startedOnTime(b, *slot.Start)
			u.release(slot.ID)
			f.leftNothing()
		},
	})
}
