package bpdl

import (
	"errors"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/internal/model"
)

// FuzzRead checks that a document is refused with its name, or else survives being written.
func FuzzRead(f *testing.F) {
	f.Add(Description{
		ID: "a", Kind: "slurm", PollS: 0.5, Security: 1, Measured: []Figure{{"wait", "q", 2}},
		Capabilities: []string{"x", model.JobType + "=mpi", model.SchedulingBy + "=randomhost", model.FaultTolerance + "=checkpointing"},
	}.Document())
	f.Fuzz(func(t *testing.T, data []byte) {
		d, err := Read("f", data)
		if e, ok := errors.AsType[*model.InvalidError](err); ok && e.File == "f" {
			return
		} else if err != nil {
			t.Fatalf("got %#v, want an InvalidError in f", err)
		}
		again, err := Read("f", d.Document())
		if diff := cmp.Diff(d, again); err != nil || diff != "" {
			t.Errorf("%v (-read +read back)\n%s", err, diff)
		}
	})
}
