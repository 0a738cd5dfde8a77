package sitetest

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/testbed"
)

// The trials of what a task sees, and of tasks that misbehave.

// newTask lodges the child that is the one task at a position.
func (b *bid) newTask(spec model.Spec, position int) *bid {
	spec.Lanes, spec.Task, spec.Chdir = 0, position, b.spec.SubmitDir
	task := b.trial.newBidFor(&spec, func(g *model.Bid) { g.Host = model.Host{Bid: b.ID, Folder: b.Place.Folder} })
	task.grant(1)
	task.lodge()
	return task
}

func (b *bid) pid(name string) int {
	pid, err := strconv.Atoi(b.file(name))
	b.trial.must(err)
	return pid
}

func passesLines(t *trial) {
	h := t.newSlot(2)
	lines := []string{"skipped", `a b  'c' "d" \`, "$(touch hit); `touch hit` >hit", "", "-n", "{}", "\xff\xfe\t\r é %a", "nul\x00", strings.Repeat("x", 200_000), "last"}
	path := filepath.Join(t.TempDir(), "lines")
	t.must(os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o600))
	for _, c := range []struct {
		args   []string
		format string
	}{{nil, "[%[1]s][%[1]s]"}, {[]string{"{}.in", "{}{}"}, "[%[1]s][%[1]s.in][%[1]s%[1]s]"}} {
		spec := shellTasks(`printf '[%s]' "$BERTH_LINE" "$@"`)
		spec.Command, spec.Array.Lines = slices.Concat(spec.Command, []string{"sh"}, c.args), path
		r := h.newRunner(spec, model.Range{Tasks: model.Tasks{{From: 1, To: len(lines)}}})
		results := r.results(model.CauseExit, len(lines)-1)
		stdout, _ := r.collect()
		for _, result := range results {
			if result.Task == 7 || result.Task == 8 {
				if result.ExitCode != 126 || !strings.Contains(result.Detail, fmt.Sprint("line ", result.Task+1)) {
					t.Errorf("a line that can be no argument gives %+v", result)
				}
			} else if got, want := stdout.at(result.Stdout), fmt.Sprintf(c.format, lines[result.Task]); got != want {
				t.Errorf("%+v printed %q, want %q", result, got, want)
			}
		}
		task := h.newTask(*spec, 6)
		task.ends(model.CauseExit)
		if got, _ := task.collect(); string(got) != fmt.Sprintf(c.format, lines[6]) {
			t.Errorf("a task with a pilot of its own printed %q", got)
		}
	}
	if _, err := os.Stat(filepath.Join(h.spec.SubmitDir, "hit")); err == nil {
		t.Error("a line has met a shell")
	}
}

func runsScripts(t *trial) {
	h := t.newSlot(2)
	spec := shellTasks("")
	spec.Array.IDs, spec.Request.CoresPerTask = []model.IDRange{{First: 4, Last: 11, Step: 2}}, 1
	spec.Command, spec.Inputs = []string{"job.sh"}, []string{t.TempDir()} // so that it gets a folder of its own
	spec.Script = &model.Script{Streams: model.Streams{Stdout: "out/%A_%3a", Stderr: "%j.err"}, Text: []byte(`#!/bin/sh
		echo $SLURM_ARRAY_JOB_ID $SLURM_ARRAY_TASK_ID $SLURM_ARRAY_TASK_COUNT $SLURM_ARRAY_TASK_MIN $SLURM_ARRAY_TASK_MAX $SLURM_ARRAY_TASK_STEP \
			$SLURM_NTASKS $SLURM_CPUS_PER_TASK $SLURM_CPUS_ON_NODE $BERTH_JOB_ID $BERTH_TASK_ID $(ls -A $TMPDIR)
		echo $SLURM_JOB_ID >&2`)}
	want := func(id int) string { return fmt.Sprintf("4270000017 %d 4 4 10 2 1 1 1 j17 %[1]d", id) }
	r := h.newRunner(spec, first(3))
	results := r.results(model.CauseExit, 3)
	stdout, stderr := r.collect()
	seen := map[string]bool{h.Handle.ID: true}
	for _, result := range results {
		id, job := 4+2*result.Task, strings.TrimSpace(stderr.at(result.Stderr))
		if got := r.file(fmt.Sprintf("out/4270000017_%03d", id)); got != want(id) || stdout.at(result.Stdout) != got+"\n" {
			t.Errorf("task %d wrote %q, and its log has %q", id, got, stdout.at(result.Stdout))
		}
		if seen[job] || r.file(job+".err") != job {
			t.Errorf("task %d has the job id %s", id, job)
		}
		seen[job] = true
	}

	spec.Inputs = nil
	h.newTask(*spec, 3).ends(model.CauseExit)
	if got := h.file("out/4270000017_010"); got != want(10) {
		t.Errorf("a task with a pilot of its own wrote %q", got)
	}
}

func limitsTasks(t *trial) {
	h := t.newSlot(2)
	spec := shellTasks(`[ $BERTH_TASK_ID = 1 ] || exit 0; trap 'exit 0' TERM; sleep 600 & wait`)
	spec.Request.Time = time.Second
	for _, result := range h.newRunner(spec, first(4)).results(model.CauseExit, 4) {
		if late := result.Task == 1; result.Succeeded() == late || late && (result.Cause != model.CauseTimeLimit || result.Millis < 1000) {
			t.Errorf("got %+v", result)
		}
	}
	spec = shellTasks("true")
	spec.Request.Time = time.Hour
	h.newRunner(spec, first(1)).isTurnedAway(model.CauseUnfit, "a task asks for 1h")

	// In all they take longer than one may, and then there is no time for another.
	spec = shellTasks("sleep 0.5")
	spec.Request.Time = time.Hour - time.Since(h.await(model.RecordStarted).At) - 2*time.Second
	r := h.newRunner(spec, first(100))
	r.ends(model.CauseExit)
	if a := r.account(); a.Next == 0 || a.Next > 10 || a.Reach != a.Next || len(a.Done) != a.Next {
		t.Errorf("with two seconds to spare, a runner got to %+v", a)
	}
}

func killsAStubbornTask(t *trial) {
	spec := shellTasks("")
	spec.Request.Time, spec.Command, spec.Script = 2*time.Second, []string{"job.sh"}, &model.Script{
		Text:       []byte("#!/bin/sh\ntrap '' TERM; trap 'echo warned' USR1; rm -r ${TMPDIR%/*}/lane-0 && rmdir $TMPDIR ${TMPDIR%/*}; [ $BERTH_TASK_ID = 1 ] && exit; sleep 600 & wait; wait"),
		Directives: []model.Directive{{Name: "signal", Value: "B:USR1@1"}}, Warning: new(time.Second),
	}
	r := t.newSlot(1).newRunner(spec, first(2))
	results := r.results(model.CauseExit, 2)
	stdout, _ := r.collect()
	if got := results[0]; got.Cause != model.CauseTimeLimit || got.ExitCode != 137 || stdout.at(got.Stdout) != "warned\n" || !results[1].Succeeded() {
		t.Errorf("got %+v, and the output %q", results, stdout)
	}
}

func stopsRunners(t *trial) {
	h := t.newSlot(2)
	stop := func(name string, cause model.Cause, how func(r *bid) error) {
		r := h.newRunner(shellTasks(`[ $BERTH_TASK_ID = 0 ] && exit; echo $$ >`+name+`$BERTH_TASK_ID; exec sleep 600`), first(100))
		h.file(name + "1")
		h.file(name + "2")
		t.must(how(r))
		r.ends(cause)
		// A scheduler that signals the tasks first may free a lane for one more.
		for i, result := range r.results(cause, max(r.account().Next, 3)) {
			if i == 0 && !result.Succeeded() || i > 0 && result.Cause != cause {
				t.Errorf("%s: got %+v", name, result)
			}
		}
		h.awaitDeath(name + "1")
	}
	stop("dismissed", model.CauseDismissed, func(r *bid) error { return t.Dismiss(t.Context(), r.Bid) })
	stop("revoked", model.CauseRevoked, func(*bid) error { return t.Cancel(t.Context(), h.Handle) })
}

func survivesAKilledRunner(t *trial) {
	h := t.newSlot(2)
	r := h.newRunner(shellTasks(`echo $BERTH_TASK_ID >>ran; [ $BERTH_TASK_ID != 700 ] || { echo $TMPDIR >tmp; kill -KILL $PPID; }`), first(65536))
	r.awaitExit()
	a, ran := r.account(), strings.Fields(h.file("ran"))
	for _, id := range ran {
		if n, _ := strconv.Atoi(id); n >= a.Reach {
			t.Fatalf("task %s ran, and the last claim reaches to %d", id, a.Reach)
		}
	}
	t.Logf("%d tasks ran, %d have results, and %d are in doubt", len(ran), len(a.Done), a.Reach-len(a.Done))
	if len(slices.Compact(slices.Sorted(slices.Values(ran)))) != len(ran) || a.Reach > 10_000 {
		t.Errorf("a task ran twice, or the claim of %d is far ahead", a.Reach)
	}
	if _, err := os.Stat(filepath.Dir(h.file("tmp"))); err == nil {
		t.Error("its scratch folder is still there")
	}
}

func endsTrees(t *trial) {
	h := t.newSlot(2)
	// Each stray is an orphan at once. The last has left the group, and has no environment to be known by.
	strays := `stray() { name=$1$BERTH_TASK_ID; shift; ("$@" sh -c "echo \$\$ >$name; exec sleep 600" &); ` + meet("$name") + `; }
		stray grouped env; stray apart setsid; stray bare setsid env -i PATH=/bin:/usr/bin
		`
	r := h.newRunner(shellTasks(`case $BERTH_TASK_ID in
		0) `+strays+meet("go")+` ;;
		1) `+meet("bare0")+"; "+strays+` ;;
		2) setsid sh -c 'for i in $(seq 200); do (setsid sh -c "echo \$\$ >>swarm; while echo noise; do sleep 1; done" &); done; echo up >up; sleep 600' &
			`+meet("up")+` ;;
		*) sleep 0.5; echo quiet ;;
		esac`), first(4))
	testbed.Eventually(t, "all but the first task to end", func() bool { return len(r.account().Done) == 3 })
	for _, name := range []string{"grouped0", "apart0", "bare0"} {
		if !h.alive(h.pid(name)) {
			t.Errorf("%s was killed while its task ran", name)
		}
	}
	for _, pid := range append(strings.Fields(h.file("swarm")), h.file("grouped1"), h.file("apart1")) {
		if n, _ := strconv.Atoi(pid); h.alive(n) {
			t.Fatalf("the process %s has outlived its task", pid)
		}
	}
	h.touch("go")
	results := r.results(model.CauseExit, 4)
	for _, name := range []string{"grouped0", "apart0", "bare0", "bare1"} {
		h.awaitDeath(name)
	}
	if stdout, _ := r.collect(); stdout.at(results[3].Stdout) != "quiet\n" || slices.ContainsFunc(results, func(r model.TaskResult) bool { return !r.Succeeded() }) {
		t.Errorf("the results are %+v, and the last task printed %q", results, stdout.at(results[3].Stdout))
	}

	h.newTask(*shellTasks(strays + "echo $TMPDIR >tmp; touch $TMPDIR/mine"), 9).ends(model.CauseExit)
	h.awaitDeath("bare9")
	if _, err := os.Stat(h.file("tmp")); err == nil {
		t.Error("a task with a pilot of its own has left its TMPDIR")
	}
}

func capsOutput(t *trial) {
	h := t.newSlot(1)
	// The first task ends only once its output takes up little of the disk.
	r := h.newRunner(shellTasks(`echo head; [ $BERTH_TASK_ID = 1 ] && exit; head -c 2000000000 /dev/zero; echo tail
		until [ $(stat -L -c %b /proc/$$/fd/1) -lt 140000 ]; do sleep 0.05; done; grep VmHWM /proc/$PPID/status >&2`), first(2))
	results := r.results(model.CauseExit, 2)
	stdout, stderr := r.collect()
	got := stdout.at(results[0].Stdout)
	head, rest, _ := strings.Cut(got, "\nberth: ")
	note, tail, _ := strings.Cut(rest, "\n")
	missing := fmt.Sprint(2_000_000_010-len(head)-len(tail), " bytes are left out")
	if len(got) > 64e6 || len(got) < 63e6 || !strings.HasPrefix(head, "head\n") || !strings.HasSuffix(tail, "tail\n") || !strings.HasPrefix(note, missing) {
		t.Errorf("%d bytes are kept, with the note %q", len(got), note)
	}
	if next := stdout.at(results[1].Stdout); next != "head\n" {
		t.Errorf("the next task printed %.100q", next)
	}
	t.Logf("the runner's %s", stderr)
}
