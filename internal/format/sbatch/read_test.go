package sbatch

import (
	"errors"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/berth/berth/internal/format/batch"
	"github.com/berth/berth/internal/model"
)

var testOptions = batch.Options{Plugins: []string{"container-image", "x11"}}

// script makes a script with one directive for each line of directives. The first is on line 2.
func script(directives string) string {
	return "#!/bin/sh\n#SBATCH " + strings.ReplaceAll(directives, "\n", "\n#SBATCH ") + "\ntrue\n"
}

func mustRead(t *testing.T, source string) *batch.File {
	t.Helper()
	f, err := Read("job", []byte(source), testOptions)
	if err != nil {
		t.Fatalf("reading %q: %v", source, err)
	}
	return f
}

// wantInvalid checks that err is an *InvalidError whose message starts with want.
func wantInvalid(t *testing.T, source string, err error, want string) {
	t.Helper()
	if e, ok := errors.AsType[*model.InvalidError](err); !ok || !strings.HasPrefix(e.Error(), want) {
		t.Errorf("reading %.200q:\n got %v\nwant %s…", source, err, want)
	}
}

func TestRead(t *testing.T) {
	const source = `#!/bin/bash -l
# Train the model.
#SBATCH -J "big run" --chdir=/scratch/me   # or --time=1
#SBATCH -N2 --ntasks-per-node 4 -c8 --gres=gpu:a100:4,scratch:100G

##SBATCH --mem=1G
# SBATCH --mem=2G
#SBATCH --mem=200gb -t 1-0 -C "ib&(zen3|zen4)"
#SBATCH -p gpu,preempt -A lab -q high --reservation=class -w g[1-2] -x g[08-09]
#SBATCH -i none --out=%x.%j.out -e %x.err --open-mode=append --comment='try #2'
#SBATCH --requeue --signal=B:USR1@120 --container-image torch.sqsh
srun python train.py
`
	want := &batch.File{Tasks: 1, Calls: "srun", Spec: model.Spec{
		Name:  "big run",
		Chdir: "/scratch/me",
		Request: model.Request{
			Nodes: 2, TasksPerNode: 4, CoresPerTask: 8,
			Memory:   model.Memory{Bytes: 200 * model.GiB, Per: model.PerNode},
			GPUs:     model.GPUs{Count: 4, Per: model.PerNode, Type: "a100", Generic: true},
			Features: "ib&(zen3|zen4)",
			Time:     model.Day,
		},
		Script: &model.Script{
			Text:    []byte(source),
			Streams: model.Streams{Stdin: "/dev/null", Stdout: "%x.%j.out", Stderr: "%x.err", Append: true},
			Names: model.Names{
				Partitions: []string{"gpu", "preempt"}, Account: "lab", QOS: "high", Reservation: "class",
				Nodes: []string{"g1", "g2"}, Exclude: []string{"g08", "g09"},
			},
			Comment: "try #2",
			Directives: []model.Directive{
				{Name: "gres", Value: "scratch:100G"},
				{Name: "requeue"},
				{Name: "signal", Value: "B:USR1@120"},
				{Name: "container-image", Value: "torch.sqsh", Plugin: true},
			},
			Restartable: true,
			Warning:     new(2 * time.Minute),
			CallsSrun:   true,
		},
	}}
	for name, saved := range map[string]string{
		"clean":      source,
		"on Windows": "\uFEFF" + strings.ReplaceAll(strings.TrimSpace(source), "\n", "\r\n"),
	} {
		if diff := cmp.Diff(want, mustRead(t, saved), cmpopts.IgnoreFields(batch.File{}, "Name", "Interpreter", "Body", "Portable")); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestReadAddsInterpreter(t *testing.T) {
	f := mustRead(t, "#SBATCH --wait\ntrue")
	if got, want := string(f.Spec.Script.Text), "#!/bin/bash\n#SBATCH --wait\ntrue\n"; got != want {
		t.Errorf("text = %q, want %q", got, want)
	}
	want := []string{
		"job:1: --wait is ignored: Berth does the waiting itself",
		"job:1: the first line is not a #! line, so the script runs with /bin/bash",
	}
	if diff := cmp.Diff(want, f.Notices); diff != "" {
		t.Errorf("notices (-want +got):\n%s", diff)
	}
}

func TestReadRefusesFile(t *testing.T) {
	for source, want := range map[string]string{
		"":                                     "job: the script is empty",
		" \n\n":                                "job: the script is empty",
		"\x7fELF\x02\x01\x00\x00":              "job: this is binary data",
		"#!/bin/sh\nexit\n\x1f\x8b\x00":        "job:3: the script carries a binary payload",
		"#!/bin/sh\u00a0\ntrue":                "job:1: the #! line has a no-break space",
		"#SBATCH -n0":                          `job:1: --ntasks "0"`,
		script(strings.Repeat("-n1\n", 1<<19)): "job: the script is over Slurm's limit of 4M",
	} {
		_, err := Read("job", []byte(source), batch.Options{})
		wantInvalid(t, source, err, want)
	}
}

func TestNotices(t *testing.T) {
	const sh = "#!/bin/sh\n"
	for source, want := range map[string]string{
		sh + "  #SBATCH -n2\n":                     "job:2: this line is ignored",
		sh + "#sbatch -n2\n":                       "job:2: this line is ignored",
		sh + "#SBTACH -n2\n":                       "job:2: this line is ignored",
		sh + "#SLURM -n2\n":                        "job:2: #SLURM is read as #SBATCH",
		sh + "set -e\n\n#SBATCH -n2\n#SBATCH -c2":  "job:4: #SBATCH lines from here on are ignored, as sbatch ignores them: move them above the first command, on line 2",
		sh + "#SBATCH -n2\n#PBS -N a\n#PBS -q b\n": "job:3: #PBS lines are ignored",
		script(`-n2 "" -c2`):                       `job:2: what follows "" on this line is ignored`,
		script("-n1\n-N2"):                         "job:3: 1 task cannot use 2 nodes, so the job asks for 1",
		script("--mem-per-gpu=1G"):                 "job:2: --mem-per-gpu needs GPUs",
		script("--cluster=a"):                      "job:2: --clusters is ignored",
		script("-vv"):                              "job:2: --verbose is ignored",

		sh + "##SBATCH -n2\n# SBATCH -n2\n#sbatch this file\n": "",
		sh + "sbatch <<'END'\n#SBATCH -n2\n#PBS -N a\nEND\n":   "",
		sh + "#SBATCH --ignore-pbs\n#PBS -N a\n":               "",
		script("--mail-type=END"):                              "",
	} {
		f := mustRead(t, source)
		got := strings.Join(f.Notices, "\n")
		if len(f.Notices) != min(len(want), 1) || !strings.HasPrefix(got, want) || f.Unrunnable != nil {
			t.Errorf("reading %q:\n got %q, %v\nwant %q…", source, got, f.Unrunnable, want)
		}
	}
}

func TestUnrunnable(t *testing.T) {
	for source, want := range map[string]string{
		script("-d afterok:1"):     "job:2: --dependency: ",
		script("-H\nhetjob"):       "job:2: --hold: ",
		script("-n1\nhetjob\n-n2"): "job:3: hetjob: this version does not run heterogeneous jobs",
		script("--test-only"):      "job:2: --test-only: ",
		script("--wrap=date"):      "job:2: --wrap: ",
		script("-F hosts"):         "job:2: --nodefile: ",
		script("-w ./hosts"):       `job:2: --nodelist "./hosts": Berth does not read a file of nodes`,
		script("--uid=0"):          "job:2: --uid: ",
		script("--gid=0"):          "job:2: --gid: ",
		script("-G a100:1,v100:1"): `job:2: --gpus "a100:1,v100:1": a request has one type of GPU`,
	} {
		wantInvalid(t, source, mustRead(t, source).Unrunnable, want)
	}
}

func TestAnotherSchedulersScript(t *testing.T) {
	for source, want := range map[string]string{
		"#!/bin/sh\n#PBS -l nodes=2\ntrue": "job:2: this is a script for another scheduler, PBS, and its requirements would be ignored",
		"#$ -pe smp 4\ntrue":               "job:1: this is a script for another scheduler, Grid Engine",
		"#!/bin/sh\n#BSUB -n 4\ntrue":      "job:2: this is a script for another scheduler, LSF",
	} {
		_, err := Read("job", []byte(source), batch.Options{})
		wantInvalid(t, source, err, want)
	}
}

func TestArraySize(t *testing.T) {
	for array, want := range map[string]int{
		"": 1, "7": 1, "0-15": 16, "1-10:3%2": 4, "1,3,7,": 3, "1-3%0": 3, "[0-4]": 5, "[1-3]%2": 3, "[1-3%2]": 3,
	} {
		if got := mustRead(t, script("--array="+array)).Tasks; got != want {
			t.Errorf("--array=%s has %d tasks, want %d", array, got, want)
		}
	}
}

func TestComponents(t *testing.T) {
	f := mustRead(t, script("-J first -c4 -t5 --mem=1G\nhetjob\n-J second -n3\nPACKJOB\n-t9"))
	memory := model.Memory{Bytes: model.GiB, Per: model.PerNode}
	want := []model.Request{
		{CoresPerTask: 4, Memory: memory, Time: 5 * time.Minute},
		{Tasks: 3, Memory: memory, Time: 5 * time.Minute},
		{Memory: memory, Time: 9 * time.Minute},
	}
	if diff := cmp.Diff(want, f.Components); diff != "" {
		t.Errorf("components (-want +got):\n%s", diff)
	}
	if f.Spec.Name != "first" || f.Spec.Request != want[0] {
		t.Errorf("spec = %+v, want that of the first component", f.Spec)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(script("-N2-4 -n8 --mem=4G -t 1-0 -J 'a b' # c\n--gres=gpu:a:2,b:1 -x n[1-3] --x11"))
	f.Add(script("--signal=B:USR1@9 -a [1-9:2]%3\nhetjob\n-Osc2 -G 1"))
	f.Add("#PBS -N a\ncat <<E\nE\nif [ $SLURM_X ]; then srun a \\\n b; fi; scontrol requeue 1")
	located := regexp.MustCompile(`^job:[1-9]\d*: `)
	f.Fuzz(func(t *testing.T, source string) {
		file, err := Read("job", []byte(source), testOptions)
		if err != nil {
			wantInvalid(t, source, err, "job:")
			return
		}
		for _, notice := range file.Notices {
			if !located.MatchString(notice) {
				t.Errorf("notice %q names no line", notice)
			}
		}
		if text := string(file.Spec.Script.Text); !strings.HasPrefix(text, "#!") || !strings.HasSuffix(text, "\n") {
			t.Errorf("text %q is not ready to run", text)
		}
		if again := mustRead(t, scriptFor(file.Spec.Request)).Spec.Request; again != file.Spec.Request {
			t.Errorf("request %+v reads back as %+v", file.Spec.Request, again)
		}
	})
}
