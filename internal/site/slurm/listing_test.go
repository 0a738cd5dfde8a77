package slurm

import (
	"maps"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/testbed"
)

func TestListingTellsBidsFromCompetitors(t *testing.T) {
	c := testbed.NewCluster(t, testbed.Options{})
	c.Fill(t)
	l := listing{uid: strconv.Itoa(os.Getuid()), mark: "m4rk"}
	submit := func(options ...string) string {
		return c.Run(t, "sbatch", append(options, "--parsable", "--output=/dev/null", "--wrap=true")...)
	}
	tag := model.NewTag(1, 1, 1)
	bid := submit("--comment=" + tag)
	rival := submit("--ntasks=3", "--time=90")
	submit("--hold", "--comment=x\n"+separator+strings.Join([]string{"guess", bid, "FAILED", "None", l.uid, "me", bid, "batch", "1", "1", "1", "1", tag}, separator))

	squeue := c.Command(l.command()[0], l.command()[1:]...)
	squeue.Env = append(squeue.Env, "SLURM_TIME_FORMAT=%s")
	text, err := squeue.Output()
	if err != nil {
		t.Fatal(err)
	}
	var got model.Snapshot
	l.read(&got, string(text), time.Now().Add(10*time.Minute))

	var bids []model.Entry
	for _, e := range got.Entries {
		if e.Tag != "" {
			bids = append(bids, e)
		}
	}
	if len(bids) != 1 || bids[0].Handle.ID != bid || bids[0].Phase != model.PhaseWaiting {
		t.Errorf("the bids are %+v, want %s waiting", bids, bid)
	}
	if len(got.Others) != 2 {
		t.Fatalf("the competitors are %+v, want the blocker and job %s", got.Others, rival)
	}
	for _, o := range got.Others {
		blocker := o.Running && o.Limit == time.Hour && o.Ran >= 10*time.Minute && o.Waited < 10*time.Minute
		waiting := !o.Running && strconv.FormatInt(o.Key, 10) == rival && o.Cores == 3 && o.Limit == 90*time.Minute && o.Waited >= 10*time.Minute
		if o.Partition != "batch" || !blocker && !waiting {
			t.Errorf("a competitor is %+v", o)
		}
	}

	got = model.Snapshot{}
	l.uid = "4242"
	if l.read(&got, string(text), time.Now()); len(got.Entries) != 0 || len(got.Others) != 3 {
		t.Errorf("another user sees the entries %+v, and the competitors %+v", got.Entries, got.Others)
	}
}

func TestAPartitionThatIsDownHasNoFreeCores(t *testing.T) {
	t.Parallel()
	d, cluster := driverHere(t, testbed.Options{Nodes: 1})
	cluster.Run(t, "scontrol", "update", "PartitionName=debug", "State=DOWN")
	snapshot, err := d.Snapshot(t.Context(), nil)
	if want := (model.Load{"batch": {Cores: 16, FreeCores: 16}, "debug": {Cores: 16}}); err != nil || !maps.Equal(snapshot.Load, want) {
		t.Errorf("got %v, %v; want %v", snapshot.Load, err, want)
	}
}

// row returns a line of a listing with the mark "m", for a job of the user 7.
func row(state, reason string) string {
	return separator + strings.Join([]string{"m", "12", state, reason, "7", "me", "12", "batch", "4", "1:00:00", "900", "950", "(null)"}, separator) + "\n"
}

func TestStatesAndReasons(t *testing.T) {
	for _, want := range []model.Entry{
		{State: "RESV_DEL_HOLD", Reason: "Reservation class was deleted", Phase: model.PhaseWaiting, Hopeless: true},
		{State: "PENDING", Reason: "launch failed requeued held", Phase: model.PhaseWaiting, Hopeless: true},
		{State: "PENDING", Reason: "JobHoldMaxRequeue", Phase: model.PhaseWaiting, Hopeless: true},
		{State: "PENDING", Reason: "JobHeldUser", Phase: model.PhaseWaiting},
		{State: "SPECIAL_EXIT", Reason: "JobHeldUser", Phase: model.PhaseWaiting},
		{State: "STOPPED", Phase: model.PhaseRunning},
		{State: "REVOKED"}, // it runs on another cluster of the federation
		{State: "STAGE_OUT"},
		{State: "A_LATER_RELEASES"},
	} {
		var got model.Snapshot
		listing{uid: "7", mark: "m"}.read(&got, row(want.State, want.Reason), time.Now())
		if want.Handle.ID = "12"; len(got.Entries) != 1 || got.Entries[0] != want {
			t.Errorf("got %+v, want %+v", got.Entries, want)
		}
	}
}
