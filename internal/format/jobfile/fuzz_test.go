package jobfile

import (
	"errors"
	"strings"
	"testing"

	"github.com/berth/berth/internal/format/batch"
	"github.com/berth/berth/internal/model"
)

func FuzzPBS(f *testing.F) {
	fuzz(f, "pbs", "#!/bin/sh\n#PBS -N a -l select=2:ncpus=4:mpiprocs=2:mem=1gb+1:ngpus=1,place=pack -J 1-9:2 -j oe\n#PBS -v \"A='a,b',C\" -a 01051000\ntrue\n",
		"#PBS -l nodes=2:ppn=4:ib,pmem=1gw,walltime=1:00:00 -W depend=afterok:j1 -q a@b -t 0-3%2 -o h:$PBS_JOBID.out -m abe")
}

func FuzzGridEngine(f *testing.F) {
	fuzz(f, "gridengine", "#$ -pe mpi 4-8 -l h_rt=1::,h_vmem=1.5g,gpu,excl -t 2-10:4 -tc 2 -soft -q a@b\ntrue\n#$ -S /bin/sh -j y -o $JOB_ID -hold_jid j1 -wd d")
}

func FuzzHTCondor(f *testing.F) {
	fuzz(f, "htcondor", "n = 2\nexecutable = a\nrequest_cpus = $(n)\narguments = \"'a b' \\\n $Fn(x)\"\nenvironment = A=1;B=2\noutput = $(Process)\nqueue 2 x,y from (\na.c b\n)\n",
		"executable = a\nrequest_memory = 1G\nrequest_gpus = 1\ninitialdir = d$(Step)\ntransfer_input_files = a, b/\ngetenv = A\n+X = 1\nqueue in (a, b)\nqueue matching *.a")
}

func FuzzJSDL(f *testing.F) {
	fuzz(f, "jsdl", definition("<Argument>ab</Argument>", `<Sweep><Assignment><Parameter>substring(//Argument[1],1,1)</Parameter><Loop start="1" end="2"/></Assignment></Sweep>`),
		definition("<TotalCPUCount><Range><LowerBound>4</LowerBound></Range></TotalCPUCount>", "<SDL><Constraints><Time><Duration>60</Duration></Time></Constraints></SDL>"),
		`<JobDefinition><JobDescription><Application><SPMDApplication><Executable>a</Executable><ProcessesPerHost>2</ProcessesPerHost></SPMDApplication></Application>
<DataStaging><FileName>a</FileName><Source><URI>file:/a</URI></Source><Target/></DataStaging></JobDescription></JobDefinition>`)
}

func FuzzTES(f *testing.F) {
	fuzz(f, "tes", executors+`, "resources": {"cpu_cores": 2, "ram_gb": 0.5, "backend_parameters": {"gpus": "1", "time": "1h", "retries": "1"}}}`,
		executors+`, "inputs": [{"path": "/a", "url": "s3://bucket/a/"}], "outputs": [{"path": "/o/*", "path_prefix": "/o", "url": "/b"}], "volumes": ["/v"]}`)
}

// FuzzSlurm is for the translations. Package sbatch fuzzes the reader itself.
func FuzzSlurm(f *testing.F) {
	fuzz(f, "slurm", "#!/bin/sh\n#SBATCH -N2 -n5 -c2 --mem=1G -G2 -t 1-0 -a 1,3-9:2%2 -J 'a b' -o %x.%4a --export=A=1 --mail-type=ALL\necho $SLURM_JOB_ID\n")
}

// fuzz checks that a file is refused with its name, or else is a valid job, and that each of its translations
// is refused likewise or reads back with as many tasks.
func fuzz(f *testing.F, format string, seeds ...string) {
	f.Helper()
	opts := batch.Options{Dir: f.TempDir(), Confined: true}
	for _, seed := range seeds {
		if file, err := Read("job", []byte(seed), opts); err != nil || file.Format != format {
			f.Fatalf("the seed %q is not read as %s: %v", seed, format, err)
		}
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, source string) {
		refused := func(err error) bool {
			if e, ok := errors.AsType[*model.InvalidError](err); err != nil && (!ok || e.File != "job") {
				t.Fatalf("got %#v, want an InvalidError in job", err)
			}
			return err != nil
		}
		file, err := Read("job", []byte(source), opts)
		if refused(err) || file.Unrunnable != nil {
			return
		}
		if err := file.Spec.Request.Validate(); err != nil || file.Tasks < 1 || file.Tasks > model.MaxTasks {
			t.Fatalf("%d tasks of %+v: %v", file.Tasks, file.Spec.Request, err)
		}
		if text := string(file.Spec.Script.Text); !strings.HasPrefix(text, "#!") || strings.Contains(text, "\x00") {
			t.Fatalf("%q is not ready to run", text)
		}
		for _, to := range Names() {
			out, err := Translate("job", []byte(source), to, opts)
			if refused(err) || to == "jsdl" && file.Tasks > 100 { // a sweep is slow to read, and may be too long
				continue
			}
			again, err := Read("job", out.Text, opts)
			if err != nil {
				t.Fatalf("for %s it is\n%s\nwhich is refused: %v", to, out.Text, err)
			} else if again.Tasks != file.Tasks {
				t.Fatalf("for %s it is\n%s\nwhich has %d tasks, want %d", to, out.Text, again.Tasks, file.Tasks)
			}
		}
	})
}
