package jobfile

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/berth/berth/internal/format/batch"
)

func mustRead(t *testing.T, name, source string) *batch.File {
	t.Helper()
	f, err := Read(name, []byte(source), batch.Options{})
	if err != nil {
		t.Fatalf("%v, in\n%s", err, source)
	}
	return f
}

func size(f *batch.File) string {
	r := f.Spec.Request
	return fmt.Sprintf("%dc %dM %dg %v x%d", r.TotalCores(), r.TotalMemory()>>20, r.TotalGPUs(), r.Time, f.Tasks)
}

func TestRequestsNoticesAndErrors(t *testing.T) {
	for source, want := range map[string]string{
		"#PBS -lselect=2:ncpus=8:mpiprocs=2:mem=1gb:ngpus=1 -l walltime=90": "16c 2048M 2g 1m30s x1",
		"#PBS -l nodes=2:ppn=4,mem=8gb -t 1-4%2":                            "8c 8192M 0g 0s x4",
		"#PBS -l select=1:ncpus=2+1:ncpus=8":                                "job:1: the chunks differ",
		"#PBS -N a\ntrue\n#PBS -l ncpus=2":                                  "job:3: #PBS lines from here on are ignored",
		"#PBS -l waltime=5":                                                 "did you mean walltime?",
		"#PBS -l select=1\n#PBS -l nodes=1":                                 "job:2: -l nodes conflicts with select on line 1",
		"#PBS -W depend=afterok:12.server":                                  "job:1: -W depend=afterok:12.server: a job of one cluster",
		"#$ -pe smp 4\ntrue\n#$ -l h_vmem=1G,h_rt=1:: -t 2-10:4":            "4c 4096M 0g 1h0m0s x3",
		"#$ -l h_vmem=1g":                                                   "1c 953M",
		"#$ -cwd\n#$ -hold_jib 1":                                           "job:2: unknown option -hold_jib: did you mean -hold_jid?",
		"n=2\nExecutable=a\nRequestCpus=$(N)\nrequest_memory=$(m:1.5g)\nqueue 2 in (a, b c)": "2c 1536M 0g 0s x6",
		"executable = a\nrequest_cpu = 2\nreqest_cpus = 2\nqueue":                            "job:3: reqest_cpus is ignored: did you mean request_cpus?",
		"executable = a\na = $(b)\nb = $(a)x\narguments = $(a)\nqueue":                       "job:4: the macros grow without end",
		"executable = a\ntransfer_input_files = d$(Process)/x\nqueue 2":                      "job:2: d0/x and d1/x would both be x",
		"executable = a": "job: no job is queued",
	} {
		f, err := Read("job", []byte(source), batch.Options{})
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(size(f), f.Notices, f.Unrunnable)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%q gives %q, want %q", source, got, want)
		}
	}
}

// A script is taken through the formats at random. Its hostile values would show as more cores.
func TestTranslationsKeepTheSizeAndTheBody(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	text := func() string {
		return pick("plain", "a b", "x -pe smp 99", `x\" -l ncpus=99 \"`, "a#b", "$(request_cpus)", "a\rrequest_cpus = 99", "it's", "é,%j", "-c99")
	}
	for range 300 {
		body := pick("# a comment\n\n", "") + "echo \"$x\" \xe9\t \n" + pick("cat <<E\n#PBS -l ncpus=99\n#SBATCH -c99\nE\n", "")
		source := fmt.Sprintf("#!/bin/bash\n#SBATCH %s %s %s %s %s\n#SBATCH -J \"%s\" -o \"%s\" -A \"%s\" --export=\"A=%s\"\n%s",
			pick("", "-n6", "-N2 -n5", "-N3 --ntasks-per-node=2"), pick("", "-c4"), pick("", "--mem-per-cpu=300"), pick("", "-t 90", "-t 2-0"),
			pick("", "-a 0-9%2", "-a 3-9:3", "-a 1,2,7"), text(), text(), text(), text(), body)
		want := size(mustRead(t, "job", source))
		for _, to := range []string{pick(Names()[:3]...), pick(Names()[:3]...), pick("slurm", "htcondor")} {
			out, err := Translate("job", []byte(source), to, batch.Options{})
			if err != nil {
				t.Fatalf("to %s: %v, from\n%s", to, err, source)
			}
			f := mustRead(t, "job", string(out.Text))
			if f.Format != to || size(f) != want || to != "htcondor" && batch.Join(f.Body) != body {
				t.Fatalf("%s\nbecame %s of %s, want %s:\n%s", source, f.Format, size(f), want, out.Text)
			}
			source = string(out.Text)
		}
	}
}

func TestAnUnknownTypeOfInputIsRefused(t *testing.T) {
	_, err := Read("job", []byte(executors+`, "inputs": [{"path": "/a", "url": "s3://lab/a", "type": "folder"}]}`), batch.Options{})
	if want := `job: inputs[0].type "folder": want FILE or DIRECTORY`; err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}
