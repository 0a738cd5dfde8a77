package slurm

import (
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
