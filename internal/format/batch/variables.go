package batch

import (
	"maps"
	"slices"

	"github.com/berth/berth/internal/model"
)

// Fact is something that a scheduler tells a job in its environment.
type Fact int

// The facts.
const (
	JobID Fact = iota
	JobName
	SubmitDir
	NodeCount
	TotalCores
	NodeCores // on the script's own node
	Threads   // of each task
	HostFile
	ArrayID
	TaskID
	FirstTask
	LastTask
	TaskStep
	TaskCount
)

// variables has each scheduler's names for the facts, the usual one first.
var variables = map[model.Dialect]map[Fact][]string{
	model.DialectSlurm: {
		JobID: {"SLURM_JOB_ID", "SLURM_JOBID"}, JobName: {"SLURM_JOB_NAME"}, SubmitDir: {"SLURM_SUBMIT_DIR"},
		NodeCount: {"SLURM_JOB_NUM_NODES", "SLURM_NNODES"}, NodeCores: {"SLURM_CPUS_ON_NODE"}, Threads: {"SLURM_CPUS_PER_TASK"},
		ArrayID: {"SLURM_ARRAY_JOB_ID"}, TaskID: {"SLURM_ARRAY_TASK_ID"}, TaskCount: {"SLURM_ARRAY_TASK_COUNT"},
		FirstTask: {"SLURM_ARRAY_TASK_MIN"}, LastTask: {"SLURM_ARRAY_TASK_MAX"}, TaskStep: {"SLURM_ARRAY_TASK_STEP"},
	},
	model.DialectPBS: {
		JobID: {"PBS_JOBID"}, JobName: {"PBS_JOBNAME"}, SubmitDir: {"PBS_O_WORKDIR"}, HostFile: {"PBS_NODEFILE"},
		NodeCount: {"PBS_NUM_NODES"}, TotalCores: {"PBS_NP"}, NodeCores: {"NCPUS", "PBS_NUM_PPN"}, Threads: {"OMP_NUM_THREADS"},
		ArrayID: {"PBS_ARRAY_ID"}, TaskID: {"PBS_ARRAY_INDEX", "PBS_ARRAYID"},
	},
	model.DialectGridEngine: {
		JobID: {"JOB_ID"}, JobName: {"JOB_NAME"}, SubmitDir: {"SGE_O_WORKDIR", "SGE_CWD_PATH"}, HostFile: {"PE_HOSTFILE"},
		NodeCount: {"NHOSTS"}, TotalCores: {"NSLOTS"},
		TaskID: {"SGE_TASK_ID"}, FirstTask: {"SGE_TASK_FIRST"}, LastTask: {"SGE_TASK_LAST"}, TaskStep: {"SGE_TASK_STEPSIZE"},
	},
	// HTCondor has macros for the ids, so these two are for the script that is made of a submit file.
	model.DialectHTCondor: {
		JobID: {"BERTH_CLUSTER_ID"}, TaskID: {"BERTH_PROC_ID"}, SubmitDir: {"_CONDOR_SCRATCH_DIR"}, Threads: {"OMP_NUM_THREADS"},
	},
}

// Variable returns a scheduler's usual name for a fact, or "".
func Variable(d model.Dialect, fact Fact) string {
	if names := variables[d][fact]; len(names) > 0 {
		return names[0]
	}
	return ""
}

// Meaning returns the fact that one of a scheduler's variables holds.
func Meaning(d model.Dialect, name string) (Fact, bool) {
	for fact, names := range variables[d] {
		if slices.Contains(names, name) {
			return fact, true
		}
	}
	return 0, false
}

// Variables returns the entries by which a scheduler would tell a job the facts.
func Variables(d model.Dialect, facts map[Fact]string) (env []string) {
	for _, fact := range slices.Sorted(maps.Keys(facts)) {
		for _, name := range variables[d][fact] {
			env = append(env, name+"="+facts[fact])
		}
	}
	return env
}
