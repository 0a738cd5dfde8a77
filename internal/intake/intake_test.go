package intake

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/allow"
	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/model"
)

var sites = config.Config{Sites: []config.Site{{Name: "near"}, {Name: "far", SSH: "login"}}}

// read takes in a script with those directives, or else a command.
func read(directives string, in client.JobSpec) (*model.Spec, []string, error) {
	if directives != "" {
		in.Script = &client.Script{Name: "job.sbatch", Content: []byte("#!/bin/sh\n#SBATCH " + directives + "\ntrue\n")}
	} else if in.Command == nil {
		in.Command = []string{"true"}
	}
	if in.SubmitDir == "" {
		in.SubmitDir = "/"
	}
	return Read(in, sites, now, allow.Anything)
}

func TestFlagsOverrideTheScript(t *testing.T) {
	type flags = client.JobSpec
	for _, tt := range []struct {
		directives string
		flags      flags
		want       model.Request
		passed     string // the directives that go to sbatch as they are
	}{
		{"", flags{Cores: 8}, model.Request{Nodes: 1, Tasks: 1, CoresPerTask: 8}, ""},
		{"", flags{Cores: 8, Nodes: 2}, model.Request{Nodes: 2, CoresPerTask: 4}, ""},
		{"", flags{Cores: 8, Tasks: 4}, model.Request{Tasks: 4, CoresPerTask: 2}, ""},
		{"-N2 --ntasks-per-node=2 -c8", flags{Cores: 8}, model.Request{Nodes: 2, TasksPerNode: 2, CoresPerTask: 2}, ""},
		{"-N2 --ntasks-per-node=2", flags{Tasks: 6}, model.Request{Nodes: 2, Tasks: 6}, ""},
		{"-N4", flags{Tasks: 2}, model.Request{Nodes: 2, Tasks: 2}, ""},
		{"-N2-4", flags{Nodes: 3}, model.Request{Nodes: 3}, ""},
		{"-t 10 -C old", flags{TimeS: 90, Features: "new"}, model.Request{Time: 90 * time.Second, Features: "new"}, ""},
		{"--mem-per-cpu=1G", flags{MemoryBytes: model.MiB}, model.Request{Memory: model.Memory{Bytes: model.MiB, Per: model.PerNode}}, ""},
		{"--gres=gpu:a100:2,nvme:1", flags{GPUs: 1}, model.Request{GPUs: model.GPUs{Count: 1, Per: model.PerJob, Type: "a100"}}, "--gres=nvme:1"},
	} {
		spec, _, err := read(tt.directives, tt.flags)
		if err != nil {
			t.Errorf("%q: %v", tt.directives, err)
			continue
		}
		var passed []string
		if spec.Script != nil {
			for _, d := range spec.Script.Directives {
				passed = append(passed, d.String())
			}
		}
		if diff := cmp.Diff(tt.want, spec.Request) + cmp.Diff(tt.passed, strings.Join(passed, " ")); diff != "" {
			t.Errorf("%q with %+v (-want +got):\n%s", tt.directives, tt.flags, diff)
		}
	}
}

func TestMistakesNameTheFlag(t *testing.T) {
	twins := []string{filepath.Join(t.TempDir(), "data"), filepath.Join(t.TempDir(), "data")}
	if err := errors.Join(os.Mkdir(twins[0], 0o700), os.Mkdir(twins[1], 0o700)); err != nil {
		t.Fatal(err)
	}
	for want, in := range map[string]client.JobSpec{
		"nothing to run":                   {Command: []string{""}},
		"--cores 5 can't be shared evenly": {Cores: 5, Nodes: 2},
		"--ntasks 2 can't use --nodes 3":   {Tasks: 2, Nodes: 3},
		"--gpus -1":                        {GPUs: -1},
		"bytes of memory":                  {MemoryBytes: -1},
		"--time":                           {TimeS: 1e18},
		"--retries -1":                     {Retries: -1},
		"--name is 201 bytes":              {Name: strings.Repeat("n", 201)},
		`--env "A B=c"`:                    {Env: []string{"A B=c"}},
		`--needs "/data"`:                  {Needs: []string{"/data"}},
		"NUL":                              {Command: []string{"echo", "a\x00b"}},
		"submit_dir":                       {SubmitDir: "relative"},
		`--in ""`:                          {Inputs: []string{""}},
		"would both be data":               {Inputs: twins, SubmitDir: t.TempDir()},
		`--out "/etc/*"`:                   {Outputs: []string{"/etc/*"}},
		`--out "[a"`:                       {Outputs: []string{"[a"}},
		`--out ""`:                         {Outputs: []string{""}},
	} {
		_, _, err := read("", in)
		if _, invalid := errors.AsType[*model.InvalidError](err); !invalid || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestNoticesTellWhatDoesNotTravel(t *testing.T) {
	venv := []string{"VIRTUAL_ENV=/me/venv"}
	for _, tt := range []struct {
		in   client.JobSpec
		want string
	}{
		{client.JobSpec{SubmitEnv: venv}, "the active environment /me/venv does not travel to far"},
		{client.JobSpec{SubmitEnv: []string{"CONDA_DEFAULT_ENV=ml"}}, "the active environment ml does not travel to far"},
		{client.JobSpec{SubmitEnv: venv, Sites: []string{"near"}}, ""},
		{client.JobSpec{Command: []string{"./sim"}}, "./sim will not be at far"},
		{client.JobSpec{Command: []string{"./sim"}, Chdir: "project"}, ""},
	} {
		_, notices, err := read("", tt.in)
		if got, _, _ := strings.Cut(strings.Join(notices, "\n"), ";"); err != nil || got != tt.want {
			t.Errorf("%+v: got %q, %v; want %q", tt.in, notices, err, tt.want)
		}
	}
}
