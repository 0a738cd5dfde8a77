package sbatch

import (
	"testing"
	"time"

	"github.com/berth/berth/internal/model"
)

func TestRequest(t *testing.T) {
	for directives, want := range map[string]model.Request{
		"":                         {},
		"-N2-4":                    {Nodes: 2, MaxNodes: 4},
		"-N2-2":                    {Nodes: 2},
		"--nodes=-4":               {Nodes: 1, MaxNodes: 4},
		"-N2-4 -n1":                {Nodes: 1, Tasks: 1},
		"-Osn2 --tasks-per-node=2": {Tasks: 2, TasksPerNode: 2},
		"-t 1:01":                  {Time: 2 * time.Minute},
		"-t0":                      {Time: model.Unlimited},

		"--exclusive":      {Exclusive: true},
		"--exclusive=user": {},
		"--exclusive -s":   {},

		"--mem 32000":         {Memory: model.Memory{Bytes: 32000 * model.MiB, Per: model.PerNode}},
		"--mem-per-cpu=1500K": {Memory: model.Memory{Bytes: 2 * model.MiB, Per: model.PerCore}},
		"--mem=0":             {Memory: model.Memory{Per: model.PerNode}},
		"--mem-per-cpu=0":     {Memory: model.Memory{Per: model.PerNode}},
		"--mem-per-gpu=0":     {},

		"--gres=gpu":                     {GPUs: model.GPUs{Count: 1, Per: model.PerNode, Generic: true}},
		"--gres=gres:gpu:1g.5gb":         {GPUs: model.GPUs{Count: 1, Per: model.PerNode, Type: "1g.5gb", Generic: true}},
		"--gres=gpu:2 --gres=none":       {},
		"--gres=gpu:2 -G A100:4":         {GPUs: model.GPUs{Count: 4, Per: model.PerJob, Type: "A100"}},
		"-G0 --gpus-per-node=2":          {GPUs: model.GPUs{Count: 2, Per: model.PerNode}},
		"--gpus-per-t=1 --cpus-per-g=12": {GPUs: model.GPUs{Count: 1, Per: model.PerTask}, CoresPerGPU: 12},
	} {
		if got := mustRead(t, script(directives)).Spec.Request; got != want {
			t.Errorf("%q:\n got %+v\nwant %+v", directives, got, want)
		}
	}
}

func TestWarning(t *testing.T) {
	for signal, want := range map[string]time.Duration{
		"USR1": time.Minute, "b:sigterm@30": 30 * time.Second, "RB:10@0": 0,
	} {
		if got := mustRead(t, script("--signal="+signal)).Spec.Script.Warning; got == nil || *got != want {
			t.Errorf("--signal=%s warns %v ahead, want %v", signal, got, want)
		}
	}
}
