package sitetest

import (
	"fmt"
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
	h.wrote("c.one", n[0])
	wide.isTurnedAway(model.CauseUnfit, "--ntasks")

	for name, tasks := range map[string]int{"most": 6, "all": 8} {
		h.newGuest(model.Request{Tasks: tasks}, fmt.Sprintf(`srun -N2 -n2 sh -c 'echo $SLURMD_NODENAME' >%[1]s.each &&
			srun sh -c 'echo $SLURMD_NODENAME' >%[1]s`, name)).ends(model.CauseExit)
		h.wrote(name+".each", n...)
		h.wrote(name, slices.Concat(slices.Repeat(n[:1], tasks/2), slices.Repeat(n[1:], tasks/2))...)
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
