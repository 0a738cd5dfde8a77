package cli

import (
	"slices"
	"testing"
	"testing/fstest"

	"github.com/berth/berth/client"
)

func TestForgottenInputsAreThoseThatTheJobNames(t *testing.T) {
	folder := fstest.MapFS{"count.py": {}, "data/a.txt": {}, "logs/old.out": {}, "results/old.csv": {}, "usr/x": {}, "HOME/x": {}}
	script := &client.Script{Content: []byte("#!/bin/sh\n#SBATCH --output=logs/x\n/usr/bin/python3 ./count.py --from='data/a.txt' $HOME/x ../data >results/new.csv\n")}
	for _, c := range []struct {
		spec client.JobSpec
		want []string
	}{
		{client.JobSpec{Script: script}, []string{"count.py", "data", "results"}},
		{client.JobSpec{Script: script, Inputs: []string{"data/a.txt"}, Outputs: []string{"results/*.csv"}}, []string{"count.py"}},
		{client.JobSpec{Command: []string{"wc", "data/a.txt", "data/b.txt", "."}}, []string{"data"}},
		{client.JobSpec{Command: []string{"false"}}, nil},
	} {
		if got := forgotten(folder, c.spec); !slices.Equal(got, c.want) {
			t.Errorf("%+v: got %q, want %q", c.spec, got, c.want)
		}
	}
}
