package bpdl

import (
	"bytes"
	"os/exec"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/internal/testbed"
)

func TestADescriptionReadsBackAndValidates(t *testing.T) {
	want := Description{
		ID: "alpha", Kind: "slurm", Address: "me@alpha", PollS: 60, Security: 2,
		Capabilities: []string{"a<b", "fault-tolerance=checkpointing", "file-access=s3", "job-type=mpi", "middleware=arc", "policy=schedulebycpu"},
		Measured:     []Figure{{"slowdown", "", 1.5}}, Predicted: []Figure{{"reliability", "gpus", 0.25}},
	}
	got, err := Read("f", want.Document())
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
	testbed.Require(t, "xmllint")
	cmd := exec.Command("xmllint", "--nonet", "--noout", "--schema", "bpdl.xsd", "-")
	cmd.Stdin = bytes.NewReader(want.Document())
	if said, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%s", said)
	}
}
