package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/internal/testbed"
)

// These tests run one script through bare sbatch and through Berth, and compare what it prints.

// prelude gives a script "same", which hides what must differ between two jobs, and "variables",
// which prints all that Slurm has told it.
const prelude = `
exec 2>&1
same() { sed -e "s|$PWD|DIR|g" -e "s/$SLURM_JOB_ID/ID/g" | sort; }
variables() { env | grep -E '^(SLURM|SRUN|CUDA|GPU)' | grep -Ev '_(PID|PRIO_PROCESS|JOB_(START|END)_TIME)=' | same; }
`

type parityCase struct {
	directives []string
	body       string
	want       []string // what shows that the script got what it asked for
}

func (c parityCase) script() string {
	return "#!/bin/bash\n#SBATCH " + strings.Join(c.directives, "\n#SBATCH ") + prelude + c.body + "\n"
}

// sbatch submits the script as its user would without Berth, after a piece of shell. It returns the
// folder that the job runs in.
func (o *outpost) sbatch(script, before string) (dir string) {
	o.tb.Helper()
	dir, err := os.MkdirTemp(o.path(), "bare-")
	must(o.tb, err)
	must(o.tb, os.WriteFile(filepath.Join(dir, "job.sbatch"), []byte(script), 0o644))
	o.login.Run(o.tb, "cd "+dir+" && bash -lc '"+before+"\nsbatch job.sbatch'")
	return dir
}

// compare fails the test unless the output is that of the bare job in dir, once the queue is empty.
func (c parityCase) compare(o *outpost, dir, got string) {
	o.tb.Helper()
	o.awaitEmptyQueue()
	files, err := filepath.Glob(filepath.Join(dir, "*.out"))
	if err != nil || len(files) != 1 {
		o.tb.Fatalf("sbatch left the output files %q: %v", files, err)
	}
	bare, err := os.ReadFile(files[0])
	must(o.tb, err)
	contains(o.tb, string(bare), c.want...)
	if diff := cmp.Diff(string(bare), got); diff != "" {
		o.tb.Errorf("-sbatch +berth:\n%s", diff)
	}
}

// check runs the script both ways, in turn, so that both jobs get the same nodes.
func (c parityCase) check(t *testing.T, u user, o outpost) {
	t.Helper()
	u.tb, o.tb = t, t
	dir := o.sbatch(c.script(), o.Setup)
	o.awaitEmptyQueue()
	u.write("job.sbatch", c.script())
	c.compare(&o, dir, u.ok("run", "job.sbatch"))
}

var hybrid = []string{"--nodes=2", "--ntasks-per-node=2", "--cpus-per-task=4", "--time=5"}

func TestScriptsPrintTheSameAsUnderSbatch(t *testing.T) {
	t.Parallel()
	testbed.Require(t, "modulecmd")
	cluster := testbed.NewCluster(t, testbed.Options{Name: "alpha", Extra: []string{"FirstJobId=70707"}}) // like no other number
	alpha := newOutpost(t, "alpha", testbed.LoginOptions{Cluster: cluster})
	alpha.write("modules/solver/2.1", "#%Module\nsetenv SOLVER_VERSION 2.1\n")
	alpha.write("modules/mesher/0.9", "#%Module\nsetenv MESHER_VERSION 0.9\n")
	alpha.Setup = "module use " + alpha.path("modules") + "; module load solver"
	u := newUser(t)
	u.configure(alpha.settings)

	for name, c := range map[string]parityCase{
		"tasks and threads": {
			hybrid,
			`variables; srun -c $SLURM_CPUS_PER_TASK sh -c 'echo task $SLURM_PROCID on $SLURMD_NODENAME has $SLURM_CPUS_PER_TASK' | same`,
			[]string{"task 0 on alphan1 has 4", "task 3 on alphan2 has 4"},
		},
		"steps side by side": {
			[]string{"-n 2", "--mem-per-cpu=100M"},
			`variables; for i in 1 2; do srun --exact -n1 sh -c "touch $i; until [ -e 1 -a -e 2 ]; do sleep 0.1; done; echo step $i" & done | same`,
			[]string{"step 1\nstep 2"},
		},
		"exclusive":   {[]string{"--exclusive", "--mem=0"}, "variables", []string{"SLURM_CPUS_ON_NODE=16"}},
		"constrained": {[]string{`-C "avx512&bigmem"`, "--mem=3G", "-J big"}, "variables", []string{"NODELIST=alphan2", "NODE=3072"}},
		"partition":   {[]string{"-p debug", "-t 0:30", "--nice=5"}, "variables; squeue -hj $SLURM_JOB_ID -o '%l %y'", []string{"PARTITION=debug", "1:00 5"}},
		"gres":        {[]string{"--gres=gpu:fake:2"}, "variables; srun printenv CUDA_VISIBLE_DEVICES", []string{"CUDA_VISIBLE_DEVICES=0,1"}},
		"a GPU a task": {
			[]string{"--ntasks=2", "--gpus-per-task=1", "--cpus-per-gpu=3"},
			"variables; srun --label printenv CUDA_VISIBLE_DEVICES | same",
			[]string{"0: 0\n1: 1"},
		},
		"export none": {
			[]string{"--export=NONE"},
			`echo "ssh: ${SSH_CONNECTION-unset}"; export OWN=1; srun /bin/sh -c 'echo "step: ${OWN-unset}"'`,
			[]string{"ssh: unset", "step: unset"},
		},
		"export a list": {
			[]string{"--export=ALL,SEED=42"}, "variables; srun printenv SEED", []string{"\n42\n"},
		},
		"output patterns": {
			[]string{"-J fit", "--output=%x-%6j-%N-100%%.out", "--error=%u-%j.err"},
			"ls *.out *.err | same",
			[]string{"fit-0ID-", "-100%.out", "-ID.err"},
		},
		"modules": {
			[]string{"--time=1"}, "module load mesher; echo $SOLVER_VERSION $MESHER_VERSION", []string{"2.1 0.9"},
		},
		"the process": {
			[]string{"--time=1"},
			`umask; ulimit -Sn; ulimit -Ss; grep -E '^Sig(Blk|Ign)' /proc/self/status; ls /proc/self/fd; wc -c`,
			[]string{"SigBlk"},
		},
	} {
		t.Run(name, func(t *testing.T) { c.check(t, *u, *alpha) })
	}

	script := parityCase{directives: []string{"--export=NONE"}, body: "srun /usr/bin/printenv SEED BERTH_SITE"}.script()
	if out := u.ok("run", "--env", "SEED=1,2", u.write("job.sbatch", script)); out != "1,2\nalpha\n" {
		t.Errorf("after --export=NONE, a step has %q of Berth's variables", out)
	}
}

func TestMpirunStartsTheSameRanksAsUnderSbatch(t *testing.T) {
	t.Parallel()
	testbed.Require(t, "mpirun")
	testbed.Enclose(t, func() {
		u, alpha := oneOutpost(t, testbed.LoginOptions{})
		parityCase{
			hybrid,
			`export OMP_NUM_THREADS=$SLURM_CPUS_PER_TASK
mpirun --allow-run-as-root --bind-to none --mca oob_tcp_if_include lo \
	sh -c 'echo rank $OMPI_COMM_WORLD_RANK of $OMPI_COMM_WORLD_SIZE on $SLURMD_NODENAME has $OMP_NUM_THREADS' | sort`,
			[]string{"rank 0 of 4 on c1n1 has 4", "rank 3 of 4 on c1n2 has 4"},
		}.check(t, *u, *alpha)
	})
}

func TestAScriptRequeuesItselfAsUnderSbatchWithNoBroker(t *testing.T) {
	t.Parallel()
	u, f := newField(t, 1)
	alpha := f[0]
	c := parityCase{
		[]string{"--time=2", "--signal=B:USR1@120", "--open-mode=append"},
		`if [ -e checkpoint ]; then echo "resumed at $(cat checkpoint) after $SLURM_RESTART_COUNT restart"; exit 0; fi
trap 'echo warned; echo 41 >checkpoint; scontrol requeue $SLURM_JOB_ID; exit 0' USR1
echo started
sleep 600 & wait`,
		[]string{"started\nwarned\n", "resumed at 41 after 1 restart\n"},
	}
	// Both at once, because Slurm looks for signals to send only twice a minute.
	dir := alpha.sbatch(c.script(), "")
	id := u.submit(u.write("job.sbatch", c.script()))
	u.ok("stop")
	alpha.awaitEmptyQueue()
	u.ok("wait", id)

	// Slurm's word that it is requeuing the job is in the pilot's log instead.
	files, _ := filepath.Glob(filepath.Join(dir, "*.out"))
	alpha.login.Run(t, "sed -i '/^slurmstepd/d' "+strings.Join(files, " "))
	c.compare(alpha, dir, u.ok("logs", id))
}
