package slurm

import (
	"slices"
	"strings"
	"testing"

	"github.com/berth/berth/internal/model"
)

func TestReadFate(t *testing.T) {
	for state, want := range map[string]model.Cause{
		"RUNNING Reason=None\n   Requeue=1 Restarts=1":                     "",
		"RUNNING Reason=None\n   Restarts=1\n   Comment=JobState=TIMEOUT":  "",
		"SOMETHING_NEW Reason=None\n   Restarts=1":                         "",
		"COMPLETING Reason=BeginTime\n   Requeue=1 Restarts=2":             model.CauseRequeued,
		"PENDING Reason=BeginTime\n   Restarts=1":                          model.CauseRequeued,
		"COMPLETING Reason=TimeLimit\n   Restarts=1":                       model.CauseTimeLimit,
		"COMPLETING Reason=None\n   Restarts=1":                            model.CauseRevoked,
		"CANCELLED Reason=None\n   Restarts=1\n   Comment=then Restarts=9": model.CauseRevoked,
	} {
		got, err := readFate("JobId=7 JobName=x JobState=FAILED\n   UserId=ada(1001)\n   JobState="+state+"\n", 1)
		if got != want || err != nil {
			t.Errorf("%q: got %q, %v; want %q", state, got, err, want)
		}
	}
	if _, err := readFate("Please do not poll the scheduler\n", 0); err == nil {
		t.Error("a reply with no state was understood")
	}
}

func TestNodes(t *testing.T) {
	t.Setenv("SLURM_JOB_NODELIST", "a[1-2],b")
	t.Setenv("SLURMD_NODENAME", "a1")
	t.Setenv("SLURM_CPUS_ON_NODE", "6")
	for counts, want := range map[string][]int{"6(x2),4": {6, 6, 4}, "garbled": {6}} {
		t.Setenv("SLURM_JOB_CPUS_PER_NODE", counts)
		if names, cores := (Allocation{}).Nodes(); !slices.Equal(cores, want) || !slices.Equal(names, []string{"a1", "a2", "b"}[:len(want)]) {
			t.Errorf("%s: got %v and %v", counts, names, cores)
		}
	}
}

func TestGivenVariablesReachStepsWhateverIsExported(t *testing.T) {
	for exported, want := range map[string]string{
		"":           "",
		"ALL,SEED=1": "",
		"NONE":       "SLURM_EXPORT_ENV=A,B",
		"PATH":       "SLURM_EXPORT_ENV=PATH,A,B",
		"ALLOC":      "SLURM_EXPORT_ENV=ALLOC,A,B",
	} {
		t.Setenv("SLURM_EXPORT_ENV", exported)
		if got := strings.Join(Allocation{}.Env([]string{"A=1", "B=x,y"}, nil), " "); got != want {
			t.Errorf("--export=%s: got %q, want %q", exported, got, want)
		}
	}
}
