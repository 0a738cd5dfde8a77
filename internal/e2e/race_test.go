package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/testbed"
)

// field is the sites of a race: alpha, beta and gamma, in order of preference.
type field []*outpost

// newField returns a user with n sites, as newOutposts makes them.
func newField(tb testing.TB, n int, tune ...func(*settings)) (*user, field) {
	tb.Helper()
	f := newOutposts(tb, n, tune...)
	u := newUser(tb)
	u.use(f...)
	return u, f
}

// newOutposts returns n sites, each a cluster of one node that no other test uses. tune changes the
// settings of them all.
func newOutposts(tb testing.TB, n int, tune ...func(*settings)) (f field) {
	tb.Helper()
	for _, name := range []string{"alpha", "beta", "gamma"}[:n] {
		o := newOutpost(tb, name, testbed.LoginOptions{Cluster: smallCluster(tb, name)})
		for _, change := range tune {
			change(&o.settings)
		}
		f = append(f, o)
	}
	return f
}

// use makes these the user's sites, and waits until they are up.
func (u *user) use(outposts ...*outpost) {
	u.tb.Helper()
	sites := make([]settings, len(outposts))
	for i, o := range outposts {
		sites[i] = o.settings
	}
	u.configure(sites...)
	testbed.Eventually(u.tb, "the sites to be up", func() bool {
		return !slices.ContainsFunc(decode[client.SiteList](u, "site", "list").Sites, func(s client.Site) bool { return s.State != client.SiteUp })
	})
}

func briefIdle(s *settings) { s.MaxIdle = "2s" }

// fill occupies every site, so that a job bids at them all. It returns what frees each, by name.
func (f field) fill() map[string]func() {
	release := map[string]func(){}
	for _, o := range f {
		release[o.Name] = o.cluster.Fill(o.tb)
	}
	return release
}

func (f field) awaitEmptyQueues() {
	for _, o := range f {
		o.awaitEmptyQueue()
	}
}

// awaitQueued waits until the job is queued at every site, and returns the site that has the standing
// grant, and the others.
func (f field) awaitQueued(u *user, id string) (favourite *outpost, others field) {
	u.tb.Helper()
	u.await(id, "to be queued everywhere", func(job client.Job) bool {
		favourite, others = nil, nil
		for _, o := range f {
			switch {
			case !anyBid(o.Name, bidIs("queued"))(job):
				return false
			case anyBid(o.Name, func(b client.Bid) bool { return b.Standing })(job):
				favourite = o
			default:
				others = append(others, o)
			}
		}
		return favourite != nil && !job.Placing
	})
	return favourite, others
}

func (u *user) awaitFile(name string) {
	u.tb.Helper()
	testbed.Eventually(u.tb, name+" to be written", func() bool { return u.read(name) != "" })
}

// signing returns the arguments of a job that leaves its id in the user's file "ids".
func (u *user) signing() []string {
	return u.stamping("echo $BERTH_JOB_ID >>" + filepath.Join(u.dir, "ids"))
}

// signed fails the test unless just these signing jobs have started, once each.
func (u *user) signed(ids ...string) {
	u.tb.Helper()
	got, want := slices.Sorted(strings.FieldsSeq(u.read("ids"))), slices.Sorted(slices.Values(ids))
	if !slices.Equal(got, want) {
		u.tb.Errorf("the jobs that started are %v, want %v", got, want)
	}
}

func TestAJobRunsAtTheOneSiteThatIsFree(t *testing.T) {
	t.Parallel()
	u, f := newField(t, 3)
	f[:2].fill()
	script := u.write("train.sbatch", fmt.Sprintf(`#!/bin/bash
#SBATCH --cpus-per-task=4 --time=5
echo $BERTH_SITE >>%s/stamps
echo "$SLURM_CPUS_PER_TASK cores at $SLURM_CLUSTER_NAME"
%s
exit 7
`, u.dir, u.untilWritten("go")))

	run := u.start("run", script)
	testbed.Eventually(t, "output while the job runs", func() bool { return run.stdout.String() != "" })
	u.write("go", "")
	if r := run.wait(); r.code != 7 || r.stdout != "4 cores at gamma\n" {
		t.Errorf("got %s", r)
	}
	f.awaitEmptyQueues()
	u.stamped("gamma")
}

func TestLosingBidsGoAtOnceWhateverThePollInterval(t *testing.T) {
	t.Parallel()
	t.Logf("the losing bids were gone %v after the start", loseTwoBids(t))
}

// loseTwoBids runs a race at sites that are listed once an hour, and returns how long the losers outlast its start.
func loseTwoBids(tb testing.TB) time.Duration {
	tb.Helper()
	u, f := newField(tb, 3, func(s *settings) { s.Poll = "1h" })
	release := f.fill()
	id := u.submit(u.stamping(u.untilWritten("go"))...)
	favourite, others := f.awaitQueued(u, id)
	winner, losers := others[0], field{favourite, others[1]}

	release[winner.Name]()
	u.awaitFile("stamps")
	losers.awaitEmptyQueues()
	stamp, err := os.Stat(filepath.Join(u.dir, "stamps"))
	must(tb, err)
	lingered := time.Since(stamp.ModTime())
	u.write("go", "")
	u.ok("wait", id)
	u.stamped(winner.Name)
	return lingered
}

func TestThirtyJobsRunThirtyTimes(t *testing.T) {
	t.Parallel()
	u, f := newField(t, 3)
	var ids []string
	submit := func() {
		commands := make([]*command, 30)
		for i := range commands {
			commands[i] = u.start(append([]string{"submit"}, u.signing()...)...)
		}
		for _, c := range commands {
			r := c.wait()
			if r.code != 0 {
				t.Fatal(r)
			}
			ids = append(ids, strings.TrimSpace(r.stdout))
		}
	}
	finish := func() {
		u.ok(append([]string{"wait"}, ids...)...)
		f.awaitEmptyQueues()
		u.signed(ids...)
	}

	submit()
	finish()

	// Then the closest of races: each job has a bid at every site, and all sites come free together.
	for _, o := range f {
		o.cluster.Run(t, "scontrol", "update", "PartitionName=batch", "State=DOWN")
	}
	submit()
	for _, o := range f {
		testbed.Eventually(t, "30 bids at "+o.Name, func() bool { return len(o.cluster.Jobs(t)) == 30 })
	}
	for _, o := range f {
		o.cluster.Run(t, "scontrol", "update", "PartitionName=batch", "State=UP")
	}
	finish()
}

func TestNobodyElseGetsAJobWhileItsFavouriteIsCutOff(t *testing.T) {
	t.Parallel()
	u, f := newField(t, 2)
	release := f.fill()
	id := u.submit(u.stamping("")...)
	favourite, others := f.awaitQueued(u, id)

	favourite.login.Cut(t)
	release[others[0].Name]()
	u.await(id, "to have a pilot that waits in vain", func(job client.Job) bool {
		return anyBid(others[0].Name, bidIs("ready"))(job) && job.Reason != nil
	})
	contains(t, u.ok("explain", id), favourite.Name+" holds the grant and can't be reached", "no other site gets it")
	u.stamped()

	release[favourite.Name]()
	u.awaitFile("stamps")
	favourite.login.Restore(t)
	u.ok("wait", id)
	f.awaitEmptyQueues()
	u.stamped(favourite.Name)
}

func TestAnAttendedJobIsNotHeldUpByASiteThatIsCutOff(t *testing.T) {
	t.Parallel()
	u, f := newField(t, 2, briefIdle)
	release := f.fill()
	id := u.submit(u.stamping("", "--attended")...)
	u.await(id, "to be queued at alpha", anyBid("alpha", bidIs("queued")))

	f[0].login.Cut(t)
	release["beta"]()
	u.ok("wait", id)
	release["alpha"]()
	f.awaitEmptyQueues()
	u.stamped("beta")
}

func TestPilotsNeedNoNetwork(t *testing.T) {
	t.Parallel()
	testbed.RequireOffline(t)
	u, f := newField(t, 2, func(s *settings) {
		s.Setup = `[ -n "$OFFLINE" ] || OFFLINE=yes exec unshare --net --map-root-user "$0"`
	})
	release := f.fill()
	id := u.submit(u.stamping("cat /proc/$PPID/net/route /proc/$PPID/net/fib_trie | grep -c '[0-9]'; exit 3")...)
	_, others := f.awaitQueued(u, id)

	// The grant has to move, so messages travel both ways.
	release[others[0].Name]()
	u.exits(3, "wait", id)
	if out := u.ok("logs", id); out != "0\n" {
		t.Errorf("the pilot's count of routes and addresses is %q", out)
	}
	f.awaitEmptyQueues()
	u.stamped(others[0].Name)
}
