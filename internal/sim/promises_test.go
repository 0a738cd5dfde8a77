package sim

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/broker"
	"github.com/berth/berth/internal/model"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed of the fault simulation")
	seeds     = flag.Uint64("seeds", 200, "how many seeds to run")
)

func TestPromisesHoldUnderFaults(t *testing.T) {
	crashes, states := 0, map[model.JobState]int{}
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		c := newChaos(seed)
		if err := audit(c); err != nil {
			t.Fatalf("at %s: %v\nreplay it with: go test ./internal/sim -run %s -seed %d -seeds 1", c.now, err, t.Name(), seed)
		}
		crashes += c.crashes
		for _, j := range c.disk.jobs {
			states[j.State]++
		}
	}
	t.Logf("%d crashes; jobs: %v", crashes, states)
	if *seeds >= 100 && (crashes == 0 || len(states) < 4) {
		t.Errorf("the faults are too mild to show anything: %d crashes; jobs: %v", crashes, states)
	}
}

// A broker that forgets an unclaimed grant in a crash issues a second one. Sooner or later two pilots
// each claim theirs.
func TestAuditCatchesADoubleGrant(t *testing.T) {
	for seed := range uint64(200) {
		c := newChaos(seed)
		c.tamper = func(state *broker.State) {
			state.Grants = slices.DeleteFunc(state.Grants, func(g *model.Grant) bool { return g.State.Open() })
		}
		if err := audit(c); err != nil && strings.HasPrefix(err.Error(), "once:") {
			t.Logf("seed %d: %v", seed, err)
			return
		}
	}
	t.Fatal("no seed caught the double grant")
}

func TestFaultsReplayExactly(t *testing.T) {
	x, y := newChaos(7), newChaos(7)
	for x.step() && y.step() {
		if x.now != y.now || x.disk.last != y.disk.last {
			t.Fatalf("the runs part at %s", x.now)
		}
	}
	if !slices.Equal(x.outcomes, y.outcomes) || len(x.outcomes) == 0 {
		t.Error("the outcomes differ")
	}
}

// auditor checks the promises from outside the broker: by the sites' folders and the disk.
type auditor struct {
	*chaos
	folders []*folder // all there have been
	known   map[*folder]bool
	broken  error
}

// audit runs the world to its end, checking after every step.
func audit(c *chaos) error {
	a := &auditor{chaos: c, known: map[*folder]bool{}}
	for _, site := range c.sites {
		site.asSite.Driver = &pollCounter{cluster: site, auditor: a}
	}
	for c.step() {
		if err := a.check(); err != nil {
			return err
		}
		if c.now > 30*model.Day {
			break
		}
	}
	return a.checkEnd()
}

// pollCounter notices listings that follow each other too closely.
type pollCounter struct {
	*cluster
	auditor  *auditor
	last     time.Duration
	crashes  int // a broker does not know when the one before it polled
	previous int
}

func (p *pollCounter) Snapshot(ctx context.Context, clusters []string) (model.Snapshot, error) {
	a := p.auditor
	if p.last > 0 && p.previous == a.crashes && a.now-p.last < p.Poll {
		a.broken = fmt.Errorf("good guest: %s was listed twice in %s", p.Name, a.now-p.last)
	}
	p.last, p.previous, p.crashes = a.now, p.crashes, a.crashes
	return p.cluster.Snapshot(ctx, clusters)
}

// deeds is what has really happened to a job.
type deeds struct {
	starts, offers, running int
	succeeded               bool
	startedAt               time.Time
}

func (a *auditor) deeds() map[int]deeds {
	for _, site := range a.sites {
		for _, f := range site.folders {
			if !a.known[f] {
				a.known[f], a.folders = true, append(a.folders, f)
			}
		}
	}
	all := make(map[int]deeds, chaosJobs)
	for _, f := range a.folders {
		d := all[f.outcome]
		for i := range f.records {
			if r := &f.records[i]; r.Kind == model.RecordStarted && r.Run == 0 {
				d.starts, d.startedAt = d.starts+1, r.At
			} else if r.Result != nil && r.Result.Cause == model.CauseExit {
				d.succeeded = true
			}
		}
		for i := range f.offers {
			if f.offers[i].Claims == 0 && !f.closed && !f.vanished && f.queued != nil {
				d.offers++
			}
		}
		if f.life != nil && f.life.grant != nil {
			d.running++
		}
		all[f.outcome] = d
	}
	return all
}

func (a *auditor) check() error {
	deeds := a.deeds()
	for i, outcome := range a.submitted[:a.disk.last.Job] {
		j, d := a.disk.jobs[model.JobID(i+1)], deeds[int(outcome)]
		harmed, cancelled := a.harmed[int(outcome)], a.cancelled[int(outcome)]
		w := j.Spec.Window
		missed := w.Timed() && d.starts == j.Attempts && j.Result == nil && !a.time().Before(w.Latest)
		switch {
		case d.starts > 0 && (d.startedAt.Before(w.Earliest) || w.Timed() && d.startedAt.After(w.Latest.Add(model.Lateness))):
			return fmt.Errorf("on time: %s started at %s, outside its window", j.ID, d.startedAt)
		case d.starts > 1+j.Spec.Retries:
			return fmt.Errorf("once: %s has started %d times", j.ID, d.starts)
		case d.starts+d.offers > 1+j.Spec.Retries || d.offers > 1:
			return fmt.Errorf("once: %s has started %d times and can still be claimed in %d places", j.ID, d.starts, d.offers)
		case j.State == model.JobSucceeded && !d.succeeded:
			return fmt.Errorf("nothing lost: %s is said to have succeeded, and no pilot says so", j.ID)
		case j.State == model.JobCancelled && (!cancelled || d.running > 0):
			return fmt.Errorf("nothing lost: %s is said to be cancelled, and was not or still runs", j.ID)
		case (j.State == model.JobLost || j.State == model.JobFailed) && !harmed && !missed:
			return fmt.Errorf("nothing lost: %s is %s for no reason: %s", j.ID, j.State, j.Reason)
		}
	}
	for _, f := range a.folders {
		switch l := f.life; {
		case f.submissions > 1:
			return fmt.Errorf("once: %s was submitted twice", f.tag)
		case f.submissions > 0 && a.disk.bids[f.bid] == nil:
			return fmt.Errorf("nothing left behind: %s was submitted before it was recorded", f.tag)
		case l != nil && l.grant == nil && a.now-max(l.upAt, f.purpose.Window.Earliest.Sub(epoch)) > maxIdle+idleLook:
			return fmt.Errorf("nothing left behind: the pilot of %s has idled for %s", f.tag, a.now-l.upAt)
		}
	}
	live := map[string]int{}
	for _, b := range a.disk.bids {
		if !b.State.Final() {
			if live[b.Site]++; live[b.Site] > a.byName[b.Site].MaxBids {
				return fmt.Errorf("good guest: %s has %d live bids", b.Site, live[b.Site])
			}
		}
	}
	return a.broken
}

func (a *auditor) checkEnd() error {
	if len(a.disk.jobs) != chaosJobs {
		return fmt.Errorf("nothing lost: %d of %d jobs are on disk", len(a.disk.jobs), chaosJobs)
	}
	for _, j := range a.disk.jobs {
		if !j.Settled {
			return fmt.Errorf("nothing lost: %s is stuck, %s", j.ID, j.State)
		}
	}
	for _, s := range a.disk.slots {
		if !s.State.Final() {
			return fmt.Errorf("nothing lost: %s is stuck, %s", s.ID, s.State)
		}
	}
	for _, site := range a.sites {
		if len(site.handles) > 0 || site.machine.Free() != site.Cores {
			return fmt.Errorf("nothing left behind: %s still has %d bids", site.Name, len(site.handles))
		}
	}
	return nil
}
