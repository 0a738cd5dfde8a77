package sitetest

import (
	"bytes"
	_ "embed" // for the MPI program
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/site"
	"github.com/berth/berth/internal/testbed"
)

// RunOnSlurm runs the trials that need a testbed cluster of two idle nodes. Call it within
// [testbed.Enclose], for mpirun's sake.
func RunOnSlurm(t *testing.T, open Open) {
	t.Helper()
	run(t, open, []namedTrial{
		{"guests and their steps keep to their nodes", spreadsGuests},
		{"guests have GPUs and memory of their own", sharesGPUs},
		{"mpirun keeps to a guest's share", runsMPI},
		{"an MPI program runs on a guest's share", runsAnMPIProgram},
		{"runners cover the nodes, and their tasks share the GPUs", spreadsRunners},
		{"a task with an allocation of its own can use srun", runsATaskApart},
		{"gigabytes of output are cut to their ends", capsOutput},
		{"a task that ignores SIGTERM is killed", killsAStubbornTask},
		{"a guest on another node outlives SIGTERM", revokesFarGuests},
		{"a long allocation is cut to its job", shortens},
		{"a pilot starts in its reservation", usesAReservation},
	})
}

// meet is shell that waits until all of the files exist.
func meet(files ...string) string {
	return "until [ -e " + strings.Join(files, " -a -e ") + " ]; do sleep 0.05; done"
}

func (t *trial) nodes() (names []string) {
	for _, s := range t.partition.Shapes {
		names = append(names, s.Names...)
	}
	return names
}

func (b *bid) wrote(name string, want ...string) {
	b.trial.Helper()
	if got := slices.Sorted(strings.FieldsSeq(b.file(name))); !slices.Equal(got, want) {
		b.trial.Errorf("%s holds %q, want %q", name, got, want)
	}
}

func spreadsGuests(t *trial) {
	n := t.nodes()
	h := t.newHolder(model.Request{Nodes: 2, TasksPerNode: 4, Memory: model.Memory{Bytes: model.GiB, Per: model.PerNode}, Time: time.Hour}, t.at(3*time.Second))
	// No step ends before all have begun.
	step := `echo $SLURMD_NODENAME $SLURM_NTASKS $SLURM_JOB_NODELIST $(cat $BERTH_HOSTFILE) | tr ' ' / >%[1]s.env
		srun sh -c 'echo $SLURMD_NODENAME:$SLURM_CPUS_ON_NODE >>%[1]s; ` + meet("a", "b", "c") + `' &&
		srun -n1 -N1 sh -c 'echo $SLURMD_NODENAME' >%[1]s.one`
	guests := []*bid{
		h.newGuest(model.Request{CoresPerTask: 3}, fmt.Sprintf(step, "a")),
		h.newGuest(model.Request{Tasks: 2}, fmt.Sprintf(step, "b")),
		h.newGuest(model.Request{Tasks: 3}, fmt.Sprintf(step, "c")),
	}
	wide := h.newGuest(model.Request{CoresPerTask: 8}, "true")
	for _, g := range guests {
		g.ends(model.CauseExit)
	}
	t.Logf("a guest started on the second node %v after the slot", guests[1].await(model.RecordStarted).At.Sub(h.spec.Window.Earliest))
	h.wrote("a", n[0]+":3")
	h.wrote("b", n[1]+":2", n[1]+":2")
	h.wrote("c", n[0]+":1", n[1]+":2", n[1]+":2")
	h.wrote("b.env", strings.Join([]string{n[1], "2", n[1], n[1], n[1]}, "/"))
	h.wrote("b.one", n[1])
	h.wrote("a.one", n[0])
	wide.isTurnedAway(model.CauseUnfit, "--ntasks")

	for name, tasks := range map[string]int{"most": 6, "all": 8} {
		h.newGuest(model.Request{Tasks: tasks}, fmt.Sprintf(`srun -N2 -n2 sh -c 'echo $SLURMD_NODENAME' >%[1]s.each &&
			srun sh -c 'echo $SLURMD_NODENAME' >%[1]s && cat $BERTH_HOSTFILE >%[1]s.share`, name)).ends(model.CauseExit)
		h.wrote(name+".each", n...)
		share := strings.Fields(h.file(name + ".share")) // uneven if an earlier guest's pilot has yet to leave
		if h.wrote(name, share...); len(share) != tasks {
			t.Errorf("%d tasks have the share %q", tasks, share)
		}
	}
}

func sharesGPUs(t *trial) {
	gpus := func(n int) model.GPUs { return model.GPUs{Count: n, Per: model.PerJob} }
	memory := func(n int64) model.Memory { return model.Memory{Bytes: n * model.GiB, Per: model.PerNode} }
	h := t.newHolder(model.Request{Nodes: 2, TasksPerNode: 4, Memory: memory(4), Time: time.Hour}, model.Window{})
	h.newGuest(model.Request{Memory: memory(5)}, "true").isTurnedAway(model.CauseUnfit, "at most 4 cores, 4G of memory on one")
	t.must(t.Cancel(t.Context(), h.Handle))

	h = t.newHolder(model.Request{Tasks: 4, GPUs: gpus(2), Memory: memory(4), Time: time.Hour}, model.Window{})
	script := `srun sh -c "echo [$CUDA_VISIBLE_DEVICES][\$CUDA_VISIBLE_DEVICES] >%s; ` + meet("a", "b", "c") + `"`
	for _, g := range []*bid{
		h.newGuest(model.Request{GPUs: gpus(1), Memory: memory(2)}, fmt.Sprintf(script, "a")),
		h.newGuest(model.Request{GPUs: gpus(1), Memory: memory(2)}, fmt.Sprintf(script, "b")),
		h.newGuest(model.Request{}, fmt.Sprintf(script, "c")),
	} {
		g.ends(model.CauseExit)
	}
	h.wrote("a", "[0][0]")
	h.wrote("b", "[1][1]")
	h.wrote("c", "[][]")
}

func runsMPI(t *trial) {
	testbed.Require(t, "mpirun")
	h := t.newHolder(model.Request{Nodes: 2, TasksPerNode: 3, Time: time.Hour}, model.Window{})
	script := `mpirun --allow-run-as-root --bind-to none --mca oob_tcp_if_include lo sh -c 'echo $SLURMD_NODENAME >>%s; ` + meet("a", "b") + `'`
	for _, g := range []*bid{
		h.newGuest(model.Request{Tasks: 2}, fmt.Sprintf(script, "a")),
		h.newGuest(model.Request{Tasks: 4}, fmt.Sprintf(script, "b")),
	} {
		g.ends(model.CauseExit)
	}
	n := t.nodes()
	h.wrote("a", n[0], n[0])
	h.wrote("b", n[0], n[1], n[1], n[1])
}

//go:embed testdata/ring.c
var ringProgram []byte

func runsAnMPIProgram(t *trial) {
	testbed.Require(t, "mpirun", "mpicc")
	h := t.newHolder(model.Request{Nodes: 2, TasksPerNode: 3, Time: time.Hour}, model.Window{})
	mpicc := exec.CommandContext(t.Context(), "mpicc", "-x", "c", "-", "-o", filepath.Join(h.spec.SubmitDir, "ring"))
	mpicc.Stdin = bytes.NewReader(ringProgram)
	if out, err := mpicc.CombinedOutput(); err != nil {
		t.Fatalf("mpicc: %v\n%s", err, out)
	}
	h.newGuest(model.Request{Tasks: 2}, "exec sleep 600").await(model.RecordStarted)

	// Both nodes are this machine, so their ranks must not find each other's shared memory.
	const settings = "export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,tcp OMPI_MCA_btl_tcp_if_include=lo OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_mpi_yield_when_idle=1\n"
	n := t.nodes()
	for name, launcher := range map[string]string{
		"mpirun": "mpirun --allow-run-as-root --bind-to none",
		"srun":   "srun --mpi=list 2>&1 | grep -q pmix_v || { echo none >srun; exit; }; srun --mpi=pmix",
	} {
		h.newGuest(model.Request{Tasks: 4}, settings+launcher+" ./ring >"+name).ends(model.CauseExit)
		if h.file(name) == "none" {
			t.Log("this Slurm has no PMIx plugin")
			continue
		}
		h.wrote(name, n[0]+":10", n[1]+":10", n[1]+":10", n[1]+":10")
	}
}

func spreadsRunners(t *trial) {
	n := t.nodes()
	h := t.newHolder(model.Request{Nodes: 2, TasksPerNode: 3, Time: time.Hour}, model.Window{})
	// No task ends before six have begun.
	script := `echo $SLURMD_NODENAME:$(cat $BERTH_HOSTFILE) >>where; until [ $(wc -l <where) = 6 ]; do sleep 0.05; done`
	for _, r := range []*bid{h.newRunner(shellTasks(script), first(3)), h.newRunner(shellTasks(script), first(3))} {
		r.results(model.CauseExit, 3)
	}
	h.wrote("where", slices.Concat(slices.Repeat([]string{n[0] + ":" + n[0]}, 3), slices.Repeat([]string{n[1] + ":" + n[1]}, 3))...)
	wide := shellTasks("true")
	wide.Request.Tasks = 4
	h.newRunner(wide, first(1)).isTurnedAway(model.CauseUnfit, "on 1 node")
	t.must(t.Cancel(t.Context(), h.Handle))

	h = t.newHolder(model.Request{Tasks: 4, GPUs: model.GPUs{Count: 2, Per: model.PerJob}, Time: time.Hour}, model.Window{})
	spec := shellTasks(`mkdir gpu$CUDA_VISIBLE_DEVICES && echo $CUDA_VISIBLE_DEVICES >>gpus &&
		until [ $(wc -l <gpus) -ge 2 ]; do sleep 0.05; done && rmdir gpu$CUDA_VISIBLE_DEVICES`)
	spec.Request.GPUs = model.GPUs{Count: 1, Per: model.PerJob}
	r := h.newRunner(spec, first(20))
	failed := slices.ContainsFunc(r.results(model.CauseExit, 20), func(r model.TaskResult) bool { return !r.Succeeded() })
	gpus := slices.Compact(slices.Sorted(strings.FieldsSeq(h.file("gpus"))))
	if lanes := r.await(model.RecordUp).Lanes; failed || lanes != 2 || !slices.Equal(gpus, []string{"0", "1"}) {
		t.Errorf("%d lanes had the GPUs %q, and printed:\n%s", lanes, gpus, r.printed())
	}

	spec = shellTasks("")
	spec.Script = &model.Script{Text: []byte("#!/bin/sh\n! scontrol show job $SLURM_JOB_ID && ! scontrol show job $SLURM_ARRAY_JOB_ID")}
	spec.Command = []string{"job.sh"}
	if r := h.newRunner(spec, first(1)); !r.results(model.CauseExit, 1)[0].Succeeded() {
		t.Errorf("a task's ids name a real job:\n%s", r.printed())
	}
}

func runsATaskApart(t *trial) {
	spec := shellTasks("")
	spec.Lanes, spec.Task, spec.Request, spec.Chdir = 0, 5, model.Request{Nodes: 2}, t.TempDir()
	spec.Command, spec.Script = []string{"job.sh"}, &model.Script{
		Text: []byte("#!/bin/sh\nsrun sh -c 'test -d $TMPDIR && echo $SLURM_ARRAY_TASK_ID $SLURM_JOB_ID'"),
	}
	b := t.newBidFor(spec, nil)
	b.grant(1)
	b.submit()
	b.ends(model.CauseExit)
	if got, _ := b.collect(); string(got) != strings.Repeat("5 "+b.Handle.ID+"\n", 2) {
		t.Errorf("it printed %q", got)
	}
}

func revokesFarGuests(t *trial) {
	h := t.newHolder(model.Request{Nodes: 2, Time: time.Hour}, model.Window{})
	h.newGuest(model.Request{}, "exec sleep 600")
	killed := h.newGuest(model.Request{}, "sleep 600 & echo $! >child; kill -KILL $PPID; wait")
	killed.awaitExit()
	h.awaitDeath("child")

	far := h.newGuest(model.Request{}, "trap 'sleep 1; echo saved >saved; exit' TERM; echo $SLURMD_NODENAME >up; sleep 600 & wait")
	h.wrote("up", t.nodes()[1])
	t.must(t.Cancel(t.Context(), h.Handle))
	far.ends(model.CauseRevoked)
	h.wrote("saved", "saved")
}

func shortens(t *trial) {
	script := `until [ $(squeue -h -j $SLURM_JOB_ID -o %L | tr -cd : | wc -c) = 1 ]; do sleep 0.05; done`
	spec := &model.Spec{Command: []string{"sh", "-c", script}, Request: model.Request{Time: 10 * time.Minute}}
	b := t.newBidFor(spec, func(b *model.Bid) { b.Time = 5 * time.Hour })
	b.grant(1)
	b.submit()
	b.ends(model.CauseExit)
}

func usesAReservation(t *trial) {
	t = t.with(Broker{Now: func() time.Time { return time.Now().Add(5 * time.Minute) }, MaxIdle: time.Minute})
	spec := &model.Spec{Command: []string{"sh", "-c", `[ -n "$SLURM_JOB_RESERVATION" ]`}, Request: model.Request{Tasks: 20, Time: time.Minute}}
	b := t.newBidFor(spec, func(b *model.Bid) { b.Reserve, b.Time, b.Begin = true, 2*time.Minute, t.at(2*time.Second).Earliest })
	b.submit()
	reserver := t.Driver.(site.Reserver)
	if up := b.await(model.RecordUp); up.At.Before(b.Begin) {
		t.Errorf("the pilot came %v before its reservation", b.Begin.Sub(up.At))
	}
	if reserver.Unreserve(t.Context(), b.Bid) == nil {
		t.Error("a reservation was removed from under its job")
	}
	b.grant(1)
	b.ends(model.CauseExit)
	testbed.Eventually(t, "the reservation to be removed", func() bool { return reserver.Unreserve(t.Context(), b.Bid) == nil })
	t.must(reserver.Unreserve(t.Context(), b.Bid))

	atOnce := t.newBidFor(spec, func(b *model.Bid) { b.Reserve = true })
	atOnce.grant(1)
	atOnce.submit()
	atOnce.ends(model.CauseExit)
}
