package gridengine

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/link"
	"github.com/berth/berth/internal/mailbox"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/site/command"
	"github.com/berth/berth/internal/testbed"
)

// bench is a driver on a real cell, whose bids run a piece of shell in place of a pilot.
type bench struct {
	*testing.T
	*Driver
	cell *testbed.Cell
	last model.BidID
}

func (b *bench) must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func (b *bench) bid(script string) *model.Bid {
	b.last++
	dir := filepath.Join(b.TempDir(), "a b:$HOME")
	b.must(os.Mkdir(dir, 0o700))
	b.must(os.WriteFile(mailbox.Box(dir).Path(mailbox.PilotScript), []byte(script), 0o700))
	return &model.Bid{
		Tag: model.NewTag(1, b.last, 0), Place: model.Place{Folder: dir, Dir: dir}, Target: model.Target{Queue: model.Queue{Partition: "all.q"}},
	}
}

func (b *bench) submit(bid *model.Bid, r model.Request) {
	b.Helper()
	var err error
	bid.Handle, err = b.Submit(b.Context(), bid, &model.Spec{Request: r})
	b.must(err)
}

func (b *bench) refuses(bid *model.Bid, r model.Request, why string) {
	b.Helper()
	_, err := b.Submit(b.Context(), bid, &model.Spec{Request: r})
	if f := model.AsFault(err); f == nil || f.Kind != model.FaultImpossible || !strings.Contains(f.Msg, why) {
		b.Errorf("%+v: got %#v, want it impossible: %s", r, f, why)
	}
}

func (b *bench) printed(bid *model.Bid) (text string) {
	testbed.Eventually(b, "the output of "+bid.Tag, func() bool {
		data, _ := os.ReadFile(mailbox.Box(bid.Place.Folder).Path(mailbox.PilotLog))
		text = string(data)
		return strings.HasSuffix(text, "\n")
	})
	return strings.TrimSpace(text)
}

func (b *bench) snapshot() model.Snapshot {
	s, err := b.Snapshot(b.Context(), nil)
	b.must(err)
	return s
}

func (b *bench) cancel(bid *model.Bid) {
	b.must(b.Cancel(b.Context(), bid.Handle))
	testbed.Eventually(b, "the queue to be empty", func() bool { return len(b.snapshot().Entries) == 0 })
}

func (b *bench) describe() model.Description {
	desc, err := b.Describe(b.Context())
	b.must(err)
	return desc
}

func TestARealCell(t *testing.T) {
	t.Parallel()
	testbed.Enclose(t, func() {
		cell := testbed.NewCell(t)
		host, _ := os.Hostname()
		cell.Configure(t, "-Mc", cell.Run(t, "qconf", "-sc")+"\ngpu gpu INT <= YES YES 0 0", map[string]string{"h_vmem": "h_vmem MEMORY <= YES YES 1G 0"})
		cell.Run(t, "qconf", "-mattr", "exechost", "complex_values", "gpu=2,h_vmem=64G", host)
		cell.Configure(t, "-Aq", cell.Run(t, "qconf", "-sq", "all.q"), map[string]string{"qname": "a.q", "seq_no": "5", "h_rt": "0:30:0", "slots": "2", "pe_list": "NONE"})
		l := link.New(t.TempDir(), nil, nil)
		t.Cleanup(l.Close)
		env := cell.Env()
		env["TZ"] = "JST-9"
		b := &bench{cell: cell, Driver: New(config.Site{Env: env}, l)}
		for _, c := range []struct {
			name string
			test func(*bench)
		}{
			{"it is described while a GPU is in use", isDescribed},
			{"what can never start is refused", refusesTheImpossible},
			{"a job in error is hopeless", reportsEqw},
			{"others' jobs are listed", listsOthers},
			{"a job runs in its reservation", usesAReservation},
			{"a master that is down gives no answer", losesItsMaster},
		} {
			t.Run(c.name, func(t *testing.T) {
				b.T = t
				c.test(b)
			})
		}
	})
}

func isDescribed(b *bench) {
	bid := b.bid(`echo $PE $NSLOTS $(ulimit -v); exec sleep 600`)
	b.submit(bid, model.Request{CoresPerTask: 4, Memory: model.Memory{Bytes: 8 * model.GiB, Per: model.PerNode}, GPUs: model.GPUs{Count: 1, Per: model.PerJob}})
	if got := b.printed(bid); got != "smp 4 8388608" {
		b.Errorf("the job had %q", got)
	}
	desc := b.describe()
	if len(desc.Partitions) != 2 || !desc.MayReserve || !strings.HasPrefix(desc.Scheduler, "Grid Engine 8.") {
		b.Fatalf("got %+v", desc)
	}
	all, short := desc.Partitions[0], desc.Partitions[1]
	if node := all.Shapes[0]; all.Name != "all.q" || !all.Default || all.MaxTime != 0 || node.Cores != 16 || node.GPUs[""] != 2 || node.Memory == 0 ||
		short.MaxTime != 30*time.Minute || desc.Load["all.q"].FreeCores != 12 {
		b.Errorf("got %+v", desc)
	}
	if left := b.cell.Run(b, "qstat", "-F", "gpu", "-q", "all.q"); !strings.Contains(left, "hc:gpu=1") {
		b.Errorf("want one GPU left:\n%s", left)
	}
	b.cancel(bid)
}

func refusesTheImpossible(b *bench) {
	b.refuses(b.bid(""), model.Request{Tasks: 17}, "no suitable queue")
	b.refuses(b.bid(""), model.Request{Nodes: 2, TasksPerNode: 3}, "no parallel environment that gives 6 slots on 2 nodes")
	b.refuses(b.bid(""), model.Request{Memory: model.Memory{Bytes: 65 * model.GiB, Per: model.PerNode}}, "no suitable queue")
	for why, queue := range map[string]model.Queue{
		"unknown queue": {Partition: "none"}, `project "p1" does not exist`: {Partition: "all.q", Account: "p1"}, "no suitable queue": {Partition: "a.q"},
	} {
		bid := b.bid("")
		bid.Target.Queue = queue
		b.refuses(bid, model.Request{Time: time.Hour}, why)
	}
}

func reportsEqw(b *bench) {
	bid := b.bid("")
	bid.Place.Folder += "/gone"
	b.submit(bid, model.Request{})
	var e model.Entry
	testbed.Eventually(b, "the job to be in error", func() bool {
		e = b.snapshot().Entries[0]
		return e.Hopeless
	})
	if e.Tag != bid.Tag || e.Phase != model.PhaseWaiting || !strings.Contains(e.Reason, "(Eqw): can't open output file") {
		b.Errorf("it is listed as %+v", e)
	}
	b.cancel(bid)
}

func listsOthers(b *bench) {
	release := b.cell.Fill(b)
	var ids []string
	native := []string{"-terse", "-b", "y", "-j", "y", "-o", "/dev/null", "-N", "<a&b>", "-l", "h_rt=1:0:0", "-pe", "mpi", "3"}
	for _, more := range [][]string{{"true"}, {"-h", "true"}, {"-a", "203601010000", "true"}} {
		ids = append(ids, b.cell.Run(b, "qsub", slices.Concat(native, more)...))
	}
	later := b.bid("")
	later.Begin = time.Date(2036, 3, 9, 2, 30, 0, 0, time.UTC)
	b.submit(later, model.Request{})
	if text, _ := b.Query(b.Context(), time.Minute, "qstat", "-j", later.Handle.ID); !strings.Contains(text, "Mar  9 02:3") {
		b.Errorf("a bid for %v is:\n%s", later.Begin, text)
	}
	s := b.snapshot()
	if len(s.Others) != 2 || len(s.Entries) != 5 || s.Load["all.q"] != (model.PartitionLoad{Cores: 16}) {
		b.Fatalf("got %+v", s)
	}
	for i, o := range s.Others {
		if o.Partition != "all.q" || o.Running != (i == 0) || o.Cores != []int{16, 3}[i] || o.Limit != time.Hour || o.Waited+o.Ran > time.Hour {
			b.Errorf("got %+v", o)
		}
	}
	b.cell.Run(b, "qdel", ids...)
	release()
	b.cancel(later)
}

func usesAReservation(b *bench) {
	request := model.Request{CoresPerTask: 12, Time: time.Minute}
	for _, lead := range []time.Duration{0, 2 * time.Second} {
		bid, second := b.bid("date +%s; exec sleep 600"), b.bid("")
		bid.Reserve, second.Reserve, bid.Begin = true, true, time.Now().Add(lead)
		b.submit(bid, request)
		if began := time.Unix(int64(command.Amount(b.printed(bid)))+1, 0); began.Before(bid.Begin) {
			b.Errorf("it began at %v, before %v", began, bid.Begin)
		}
		if text := b.cell.Run(b, "qstat", "-j", bid.Handle.ID); !strings.Contains(text, "ar_id:") {
			b.Errorf("it is in no reservation:\n%s", text)
		}
		b.refuses(second, request, "no reservation could be made: qrsub: advance_reservation: no suitable queues")
		b.cancel(bid)
		b.must(b.Unreserve(b.Context(), bid))
		testbed.Eventually(b, "the reservation to be gone", func() bool { return b.cell.Run(b, "qrstat") == "" })
		b.must(b.Unreserve(b.Context(), bid))
	}

	b.cell.Run(b, "qrsub", "-a", "203601010000", "-d", "60")
	if all := b.describe().Reservations; len(all) != 1 || all[0].Until.Sub(all[0].From) != time.Minute || all[0].From.Year() < 2035 {
		b.Errorf("the reservations are %+v", all)
	}
}

func losesItsMaster(b *bench) {
	b.cell.StopMaster()
	if _, err := b.Submit(b.Context(), b.bid(""), &model.Spec{}); err == nil || model.AsFault(err).IsRefusal() {
		b.Errorf("a submission got %#v", err)
	}
	if _, err := b.Snapshot(b.Context(), nil); err == nil || b.Cancel(b.Context(), model.Handle{ID: "1"}) == nil {
		b.Error("a listing or a cancellation succeeded")
	}
}
