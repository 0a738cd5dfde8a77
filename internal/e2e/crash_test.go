package e2e

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/testbed"
)

// These tests take the broker away.

func TestKillingTheBrokerLosesNoJobAndRepeatsNone(t *testing.T) {
	t.Parallel()
	const kills = 16
	u, f := newField(t, 3)
	release := f.fill() // so that jobs race, and grants move

	random := rand.New(rand.NewPCG(2, 9))
	submit := func() *command { return u.start(append([]string{"submit"}, u.signing()...)...) }
	var submits []*command
	for i := range kills {
		if site := len(f) - i/4; i%4 == 0 && site < len(f) {
			release[f[site].Name]()
		}
		first := submit()
		testbed.Eventually(t, "a job to be acknowledged", func() bool { return first.stdout.String() != "" })
		submits = append(submits, first, submit())
		// From 1 ms to 1 s, since the steps of a job are spread as unevenly.
		time.Sleep(time.Duration(float64(time.Millisecond) * math.Pow(1000, random.Float64())))
		u.killBroker()
	}

	var acknowledged, known []string
	for _, c := range submits {
		acknowledged = append(acknowledged, strings.Fields(c.wait().stdout)...)
	}
	for _, job := range decode[client.JobList](u, "list", "--all").Jobs {
		known = append(known, job.ID)
	}
	for _, id := range acknowledged {
		if !slices.Contains(known, id) {
			t.Errorf("%s was acknowledged, and is not among %v", id, known)
		}
	}
	if len(known) > len(submits) {
		t.Errorf("%d submissions made %d jobs", len(submits), len(known))
	}
	u.ok(append([]string{"wait"}, known...)...)
	f.awaitEmptyQueues()
	u.signed(known...)
}

func TestASubmissionThatTheBrokerDiedInIsAdopted(t *testing.T) {
	t.Parallel()
	u, f := newField(t, 1)
	alpha := f[0]
	release := alpha.cluster.Fill(t)
	alpha.wrap("sbatch", `real "$@"; `+u.untilWritten("answer"))
	submit := u.start(append([]string{"submit"}, u.stamping("")...)...)
	testbed.Eventually(t, "the submission", func() bool { return len(alpha.cluster.Jobs(t)) == 1 })
	u.killBroker()
	u.write("answer", "")

	id := strings.TrimSpace(submit.wait().stdout)
	job := u.await(id, "to be adopted", anyBid("alpha", bidIs("queued")))
	if queued := alpha.cluster.Jobs(t); len(queued) != 1 || queued[0].ID != *job.Bids[0].NativeID {
		t.Errorf("the bid is known as %s, and the queue holds %v", *job.Bids[0].NativeID, queued)
	}
	release()
	u.ok("wait", id)
	alpha.awaitEmptyQueue()
	u.stamped("alpha")
	if n := alpha.cluster.Submitted(t); n != 1 {
		t.Errorf("it was submitted %d times", n)
	}
}

func TestTheFavouriteRunsTheJobWithNoBroker(t *testing.T) {
	t.Parallel()
	u, f := newField(t, 3, briefIdle)
	release := f.fill()
	id := u.submit(u.stamping("echo done | tee result; exit 3", "--out", "result")...)
	favourite, others := f.awaitQueued(u, id)
	u.ok("stop")

	// One pilot comes up before the favourite, and one after it.
	for _, o := range (field{others[0], favourite, others[1]}) {
		release[o.Name]()
		o.awaitEmptyQueue()
	}
	u.stamped(favourite.Name)
	if _, err := u.client().Broker(t.Context()); err == nil {
		t.Fatal("something has started the broker")
	}

	u.exits(3, "wait", id)
	if logs, result := u.ok("logs", id), u.read("result"); logs != "done\n" || result != "done\n" {
		t.Errorf("the output is %q and the result %q", logs, result)
	}
	job := u.await(id, "to have no live bid", func(job client.Job) bool {
		return !slices.ContainsFunc(job.Bids, func(b client.Bid) bool { return !model.BidState(b.State).Final() })
	})
	for _, o := range others {
		if !anyBid(o.Name, func(b client.Bid) bool { return b.IdleS >= 2 && b.IdleS < 30 })(job) {
			t.Errorf("the idle time at %s is not accounted for:\n%s", o.Name, u.ok("show", id))
		}
	}
	f.awaitEmptyQueues()
	u.stamped(favourite.Name)
}

func TestAnAttendedJobWaitsForTheBroker(t *testing.T) {
	t.Parallel()
	u, f := newField(t, 1, briefIdle)
	release := f.fill()
	id := u.submit(u.stamping("", "--attended")...)
	u.await(id, "to be queued", anyBid("alpha", bidIs("queued")))
	u.ok("stop")

	release["alpha"]()
	f.awaitEmptyQueues()
	u.stamped()

	u.ok("wait", id)
	u.stamped("alpha")
	if job := u.job(id); !anyBid("alpha", bidIs("expired"))(job) {
		t.Errorf("no bid has expired:\n%s", u.ok("show", id))
	}
}
