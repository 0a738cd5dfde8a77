// Package sitetest is the suite that every kind of site passes. It plays the broker, and runs real
// pilots.
package sitetest

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/courier"
	"github.com/berth/berth/internal/link"
	"github.com/berth/berth/internal/logs"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/site"
	"github.com/berth/berth/internal/testbed"
)

// Open returns a new driver and courier, as a broker that starts would get. Every call reaches the
// same site, whose default partition has one idle node.
type Open func(t *testing.T, b Broker) site.Site

// Broker is what a site is opened with.
type Broker struct {
	Shared  courier.Shared
	Now     func() time.Time // for the link
	MaxIdle time.Duration    // for the site's settings
}

// Linked opens a site whose driver runs commands through a link, and whose pilots share a folder with it. ssh is
// nil for a site on this machine.
func Linked[D site.Driver](settings config.Site, workdir string, ssh *link.SSH, driver func(config.Site, *link.Link) D) Open {
	return func(t *testing.T, b Broker) site.Site {
		t.Helper()
		settings := settings
		settings.MaxIdle = b.MaxIdle
		l := link.New(workdir, ssh, b.Shared.Binaries)
		l.Now = b.Now
		t.Cleanup(l.Close)
		return site.Site{Driver: driver(settings, l), Courier: courier.New(t.Context(), settings, l, b.Shared)}
	}
}

// A Trait is a way in which a kind of site differs from what the trials take for granted.
type Trait string

// Elastic is the trait of a site that has a new machine for each bid, so that none waits for another.
const Elastic Trait = "each bid has a machine of its own"

// Tethered is the trait of a site where a bid's folder is in its allocation: it is out of reach until that has
// started, and the allocation stays until it is tidied.
const Tethered Trait = "a bid's folder is in its allocation"

// Contained is the trait of a site where each allocation is a container, which takes seconds to set up and
// numbers its own processes. It must see the test's temporary folders.
const Contained Trait = "each allocation is a container"

// Roomy is the trait of a site whose node has cores for several trials at once.
const Roomy Trait = "trials run side by side"

// unless skips a trial at a site that has a trait.
func (t *trial) unless(trait Trait) {
	if t.has(trait) {
		t.Skip(trait)
	}
}

func (t *trial) has(trait Trait) bool { return slices.Contains(t.traits, trait) }

// Run runs the suite. The test's package must have testbed.Main for its TestMain.
func Run(t *testing.T, open Open, traits ...Trait) {
	t.Helper()
	run(t, open, []namedTrial{
		{"it describes its nodes", describes},
		{"a granted job runs and its results come back", runsAJob},
		{"a withdrawn grant is not run", honoursWithdrawal},
		{"bids wait their turn and can be cancelled", queuesAndCancels},
		{"a dismissed pilot stops its job", stopsAJob},
		{"a bid outlives its broker", outlivesTheBroker},
		{"a purged folder is reported", reportsAPurge},
		{"a job starts at its time by the broker's clock", keepsToAWindow},
		{"a pilot that comes too late leaves", missesAWindow},
		{"guests run in turn and side by side", runsGuests},
		{"a slot ends on time, with its guests", endsASlot},
		{"guests are killed, dismissed and revoked", stopsGuests},
		{"a slot lasts while the broker renews it", keepsALease},
		{"a bid that begins later holds up no other", defersABid},
		{"a runner runs its range", runsARange},
		{"a runner hands back tasks and lanes", handsTasksBack},
		{"a task's line stays text", passesLines},
		{"a script's tasks have ids and files of their own", runsScripts},
		{"tasks keep to their time, and to the slot's", limitsTasks},
		{"runners are dismissed and revoked", stopsRunners},
		{"a killed runner has started only what it claimed", survivesAKilledRunner},
		{"a task's processes end with it", endsTrees},
		{"a runner's long journal comes in pages", readsALongJournal},
	}, traits...)
}

// alone names the trials that need all of the node.
var alone = []string{"it describes its nodes", "bids wait their turn and can be cancelled", "a bid that begins later holds up no other"}

type namedTrial struct {
	name string
	test func(*trial)
}

func run(t *testing.T, open Open, trials []namedTrial, traits ...Trait) {
	t.Helper()
	for _, c := range trials {
		t.Run(c.name, func(t *testing.T) {
			if slices.Contains(traits, Roomy) && !slices.Contains(alone, c.name) {
				t.Parallel()
			}
			trial := newTrial(t, open)
			trial.traits = traits
			c.test(trial)
		})
	}
}

func describes(t *trial) {
	p := t.partition
	if len(p.Shapes) != 1 || p.Shapes[0].Count != 1 || len(p.Shapes[0].Names) != 1 && !t.has(Elastic) || p.Shapes[0].Cores < 1 {
		t.Fatalf("want one node, got %+v", p)
	}
	idle := model.PartitionLoad{Cores: p.Shapes[0].Cores, FreeCores: p.Shapes[0].Cores}
	if load := t.snapshot().Load[p.Name]; load != idle {
		t.Errorf("the load is %+v, want %+v", load, idle)
	}
}

func runsAJob(t *trial) {
	b := t.newBid("echo $BERTH_CORES $(cat input); echo result >output; exit 3")
	b.spec.Inputs, b.spec.Request.CoresPerTask = []string{"input"}, 2
	t.must(os.WriteFile(filepath.Join(b.spec.SubmitDir, "input"), []byte("cores"), 0o600))
	b.stage()
	b.submit()
	if up := b.await(model.RecordUp); up.NativeID != b.Handle.ID || !slices.Equal(up.Nodes, t.partition.Shapes[0].Names) && !t.has(Elastic) {
		t.Errorf("the pilot of %v says %+v", b.Handle, up)
	}
	b.await(model.RecordReady)
	b.grant(1)
	b.grant(1)
	if result := *b.await(model.RecordEnded).Result; result != (model.Result{Cause: model.CauseExit, ExitCode: 3}) {
		t.Errorf("the result is %+v", result)
	}
	if !b.withdraw(1) {
		t.Error("a grant was withdrawn after its job had run")
	}

	for range 2 {
		delivery, err := t.Collect(t.Context(), b.Bid, b.spec, model.Harvest{Globs: []string{"output"}, Since: b.CreatedAt})
		if err != nil || delivery.Incomplete {
			t.Fatalf("Collect = %+v, %v", delivery, err)
		}
	}
	var stdout bytes.Buffer
	_, err := t.broker.Shared.Logs.Copy(&stdout, b.Job, []model.BidID{b.ID}, logs.Stdout, 0)
	t.must(err)
	if output, _ := os.ReadFile(filepath.Join(b.spec.SubmitDir, "output")); stdout.String() != "2 cores\n" || string(output) != "result\n" {
		t.Errorf("it printed %q, and its result is %q", &stdout, output)
	}
	b.awaitPhase(model.PhaseEnded)
	t.must(t.Tidy(t.Context(), b.Bid))
	t.must(t.Tidy(t.Context(), b.Bid))
}

func honoursWithdrawal(t *trial) {
	b := t.newBid("true")
	if !t.has(Tethered) {
		b.grant(1)
	} else {
		b.submit()
		b.await(model.RecordReady)
	}
	for range 2 {
		if b.withdraw(1) {
			t.Fatal("a grant was claimed with no pilot")
		}
	}
	b.grant(1) // a call that was slow on its way
	if !t.has(Tethered) {
		b.submit()
	}
	b.await(model.RecordReady)
	b.grant(2)
	if started := b.await(model.RecordStarted); started.Grant != 2 {
		t.Errorf("the pilot started grant %d", started.Grant)
	}
}

func queuesAndCancels(t *trial) {
	t.unless(Elastic)
	first, second, third := t.newBid("true"), t.newBid("true"), t.newBid("true")
	for _, b := range []*bid{first, second, third} {
		b.spec.Request.Exclusive = true
		b.submit()
		first.awaitPhase(model.PhaseRunning) // Kubernetes may start Jobs that come together in any order
	}
	if e := second.awaitPhase(model.PhaseWaiting); e.Handle != second.Handle || e.Hopeless {
		t.Errorf("%v is listed as %+v", second.Handle, e)
	}
	testbed.Eventually(t, "no core to be free", func() bool { return t.snapshot().Load[t.partition.Name].FreeCores == 0 })

	for _, b := range []*bid{second, first} {
		t.must(t.Cancel(t.Context(), b.Handle))
		b.awaitPhase(model.PhaseEnded)
		t.must(t.Cancel(t.Context(), b.Handle))
	}
	t.must(t.Cancel(t.Context(), model.Handle{ID: "999999"}))
	third.await(model.RecordReady)
	if records := second.look().Records; len(records) > 0 {
		t.Errorf("a bid that was cancelled while it waited wrote %+v", records)
	}
}

func stopsAJob(t *trial) {
	b := t.newBid("exec sleep 600")
	b.grant(1)
	b.submit()
	b.await(model.RecordStarted)
	t.must(t.Dismiss(t.Context(), b.Bid))
	t.must(t.Dismiss(t.Context(), b.Bid))
	if result := b.await(model.RecordEnded).Result; result.Cause != model.CauseDismissed {
		t.Errorf("the result is %+v", result)
	}
	b.awaitPhase(model.PhaseEnded)
}

func outlivesTheBroker(t *trial) {
	b := t.newBid("true")
	t.Run("the first broker", func(inner *testing.T) {
		b.trial = newTrial(inner, t.open)
		var err error
		b.Handle, err = b.trial.Submit(inner.Context(), b.Bid, b.spec)
		b.trial.must(err)
	})
	if t.has(Tethered) { // its pilots call the latest broker
		t = t.with(t.broker)
	}
	b.trial = t
	t.Follow(b.Bid)
	if e := b.awaitPhase(model.PhaseRunning); e.Handle != b.Handle {
		t.Errorf("%v is listed as %+v", b.Handle, e)
	}
	b.grant(1)
	b.await(model.RecordEnded)
}

func reportsAPurge(t *trial) {
	t.unless(Tethered)
	b := t.newBid("true")
	t.must(os.RemoveAll(b.Place.Folder))
	if !b.look().Vanished {
		t.Error("a look does not show that the folder has vanished")
	}
	_, withdrawErr := t.Withdraw(t.Context(), b.Bid, 1)
	for _, err := range []error{withdrawErr, t.Grant(t.Context(), b.Bid, 1, b.spec)} {
		if f := model.AsFault(err); f == nil || f.Kind != model.FaultVanished {
			t.Errorf("got %v, want a vanished folder", err)
		}
	}
	t.must(t.Dismiss(t.Context(), b.Bid))
}
