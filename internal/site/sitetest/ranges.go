package sitetest

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/internal/logs"
	"github.com/berth/berth/internal/mailbox"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/site"
	"github.com/berth/berth/internal/testbed"
)

// The trials of runners and their ranges.

// parent is the array that all runners are children of.
const parent model.JobID = 17

// newSlot returns a holder of so many cores for an hour.
func (t *trial) newSlot(cores int) *bid {
	return t.newHolder(model.Request{CoresPerTask: cores, Time: time.Hour}, model.Window{})
}

// shellTasks returns the spec of a runner for a piece of shell, whose tasks' ids are their positions.
func shellTasks(script string) *model.Spec {
	return &model.Spec{
		Name: "tasks", Command: []string{"sh", "-c", script}, Parent: parent, Lanes: 1000,
		Array: &model.Array{IDs: []model.IDRange{{First: 0, Last: 999_999, Step: 1}}},
	}
}

func first(n int) model.Range { return model.Range{Tasks: model.Tasks{{From: 0, To: n}}} }

// newRunner grants a range and lodges its runner. Unless it has inputs, it runs in the guests' folder.
func (b *bid) newRunner(spec *model.Spec, tasks model.Range) *bid {
	r := b.stageRunner(spec, tasks)
	r.lodge()
	return r
}

func (b *bid) stageRunner(spec *model.Spec, tasks model.Range) *bid {
	t := b.trial
	if len(spec.Inputs) == 0 {
		spec.Chdir = b.spec.SubmitDir
	}
	r := t.newBidFor(spec, func(r *model.Bid) { r.Host = model.Host{Bid: b.ID, Folder: b.Place.Folder} })
	t.must(t.dispatcher().GrantRange(t.Context(), r.Bid, 1, &tasks, spec))
	return r
}

func (t *trial) dispatcher() site.Dispatcher {
	dispatcher, ok := t.Courier.(site.Dispatcher)
	if !ok {
		t.Fatal("the site takes no ranges")
	}
	return dispatcher
}

func (b *bid) recall(from int) {
	b.trial.must(b.trial.dispatcher().Recall(b.trial.Context(), b.Bid, 1, from))
}

// account returns a runner's latest progress, with all of its results so far in order of position. It
// checks that no task was started before it was claimed.
func (b *bid) account() (all model.Progress) {
	b.trial.Helper()
	for _, r := range b.trial.heard.journal(b.ID) {
		if p := r.Progress; p != nil {
			if p.Next < all.Next || p.Reach < p.Next || p.Limit != nil && p.Reach > *p.Limit ||
				slices.ContainsFunc(p.Done, func(d model.TaskResult) bool { return d.Task >= min(all.Reach, p.Next) }) {
				b.trial.Fatalf("after next %d and reach %d comes %+v", all.Next, all.Reach, p)
			}
			all = model.Progress{Next: p.Next, Reach: p.Reach, Limit: p.Limit, Done: append(all.Done, p.Done...)}
		}
	}
	slices.SortFunc(all.Done, func(x, y model.TaskResult) int { return x.Task - y.Task })
	return all
}

// results waits for a runner to end in order, and returns the results of the so many tasks that it started.
func (b *bid) results(cause model.Cause, want int) []model.TaskResult {
	b.trial.Helper()
	b.ends(cause)
	a := b.account()
	if len(a.Done) != want || a.Reach != a.Next {
		b.trial.Fatalf("want %d results and no claim left, got %+v; it printed:\n%s", want, a, b.printed())
	}
	return a.Done
}

// collect returns what the broker has of a bid's two streams, once it has fetched all.
func (b *bid) collect() (stdout, stderr printout) {
	t := b.trial
	delivery, err := t.Collect(t.Context(), b.Bid, b.spec, model.Harvest{Since: b.CreatedAt})
	if err != nil || delivery.Incomplete {
		t.Fatalf("Collect = %+v, %v", delivery, err)
	}
	read := func(stream logs.Stream) printout {
		var text bytes.Buffer
		_, err := t.broker.Shared.Logs.Copy(&text, b.Job, []model.BidID{b.ID}, stream, 0)
		t.must(err)
		return text.Bytes()
	}
	return read(logs.Stdout), read(logs.Stderr)
}

type printout []byte

func (p printout) at(e model.Extent) string { return string(p[e[0]:][:e[1]]) }

func (b *bid) touch(name string) {
	b.trial.must(os.WriteFile(filepath.Join(b.spec.SubmitDir, name), nil, 0o600))
}

func runsARange(t *trial) {
	h := t.newSlot(2)
	spec := shellTasks(`echo $BERTH_TASK_ID $BERTH_JOB_ID $BERTH_CORES $(wc -l <$BERTH_HOSTFILE) $(ls -A $TMPDIR)
		echo $TMPDIR >&2; [ $((BERTH_TASK_ID % 4)) = 0 ] && touch $TMPDIR/mine; echo end; exit $((BERTH_TASK_ID % 3))`)
	spec.Array.IDs = []model.IDRange{{First: 10, Last: 1000, Step: 5}}
	tasks := model.Range{Tasks: model.Tasks{{From: 2, To: 30}, {From: 100, To: 122}}}
	r := h.stageRunner(spec, tasks)
	t.must(t.dispatcher().GrantRange(t.Context(), r.Bid, 1, &model.Range{}, spec))
	r.lodge()
	results := r.results(model.CauseExit, 50)
	if up := r.await(model.RecordUp); up.Lanes != 2 || len(up.Nodes) != 1 {
		t.Errorf("the runner says %+v", up)
	}
	stdout, stderr := r.collect()
	tmpdirs := map[string]bool{}
	for i, result := range results {
		id := 10 + 5*result.Task
		if result.Task != tasks.Tasks.Nth(i) || result.ExitCode != id%3 || stdout.at(result.Stdout) != fmt.Sprintf("%d j17 1 1\nend\n", id) {
			t.Errorf("%+v printed %q", result, stdout.at(result.Stdout))
		}
		dir := strings.TrimSpace(stderr.at(result.Stderr))
		if _, err := os.Stat(filepath.Dir(dir)); err == nil || tmpdirs[dir] {
			t.Errorf("the TMPDIR %q is shared, or still there", dir)
		}
		tmpdirs[dir] = true
	}

	throttled := h.newRunner(shellTasks("mkdir alone && sleep 0.02 && rmdir alone"), model.Range{Tasks: first(5).Tasks, Lanes: 1})
	missing := shellTasks("")
	missing.Command = []string{"no-such-program"}
	for r, code := range map[*bid]int{throttled: 0, h.newRunner(missing, first(5)): 127} {
		for _, result := range r.results(model.CauseExit, 5) {
			if result.ExitCode != code {
				t.Errorf("got %+v, want the code %d", result, code)
			}
		}
	}
}

func (b *bid) awaitLimit(want int) {
	b.trial.Helper()
	testbed.Eventually(b.trial, "the limit "+strconv.Itoa(want), func() bool {
		limit := b.account().Limit
		return limit != nil && *limit == want
	})
}

func handsTasksBack(t *trial) {
	h := t.newSlot(2)
	unbegun := h.stageRunner(shellTasks("true"), first(100))
	unbegun.recall(0)
	unbegun.lodge()
	unbegun.results(model.CauseExit, 0)
	unbegun.awaitLimit(0)

	r := h.newRunner(shellTasks(`echo up >up$BERTH_TASK_ID; `+meet("go$BERTH_TASK_ID")), first(100))
	h.file("up0")
	h.file("up1")
	if a := r.account(); a.Reach > 2 {
		t.Errorf("with two long tasks running, it claims up to %d", a.Reach)
	}
	r.recall(50)
	r.awaitLimit(50)
	r.recall(1)
	r.recall(50) // a call that was slow on its way
	r.awaitLimit(2)

	// The lane that falls idle goes to another guest.
	h.touch("go0")
	h.newGuest(model.Request{}, "touch go1").ends(model.CauseExit)
	r.results(model.CauseExit, 2)
}

func readsALongJournal(t *trial) {
	t.unless(Tethered)
	const records, each = 64, 1024
	b := t.newBid("true")
	journal, err := mailbox.Box(b.Place.Folder).OpenJournal("life")
	t.must(err)
	defer journal.Close()
	for i := range records {
		p := &model.Progress{Next: i * each, Reach: (i + 1) * each}
		for task := max(i-1, 0) * each; task < p.Next; task++ {
			p.Done = append(p.Done, model.TaskResult{Task: task, Millis: 1000, Stdout: model.Extent{int64(task), 1}})
		}
		journal.Add(time.Now(), model.Record{Kind: model.RecordTasks, Progress: p})
	}
	t.must(journal.Append(time.Now()))

	for _, read := range []func(){func() { t.heard.Reported(b.look()) }, func() { t.Follow(b.Bid) }} {
		clear(t.heard.journals)
		read()
		testbed.Eventually(t, "the whole journal", func() bool { return len(t.heard.journal(b.ID)) == records })
		if n := len(b.account().Done); n != (records-1)*each || t.heard.largest > n/6 {
			t.Errorf("%d results came, and %d of them at once", n, t.heard.largest)
		}
	}
}
