package slurm

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/berth/berth/internal/format/hostlist"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/wire"
)

// Allocation implements [pilot.Allocation] inside a Slurm batch job.
type Allocation struct{}

// ID implements [pilot.Allocation].
func (Allocation) ID() string { return os.Getenv("SLURM_JOB_ID") }

// Nodes implements [pilot.Allocation].
func (Allocation) Nodes() (names []string, cores []int) {
	names, namesErr := hostlist.Expand(os.Getenv("SLURM_JOB_NODELIST"))
	cores, coresErr := hostlist.ExpandCounts(os.Getenv("SLURM_JOB_CPUS_PER_NODE"))
	if namesErr != nil || coresErr != nil || len(names) == 0 || len(names) != len(cores) {
		return []string{cmp.Or(os.Getenv("SLURMD_NODENAME"), "localhost")}, []int{max(integer(os.Getenv("SLURM_CPUS_ON_NODE")), 1)}
	}
	return names, cores
}

// Limit implements [pilot.Allocation]. Slurm's time limits are whole minutes.
func (Allocation) Limit(asked time.Duration) time.Duration {
	return model.CeilDiv(asked, time.Minute) * time.Minute
}

// Env implements [pilot.Allocation]. After --export=NONE or a list, srun passes on only what is
// listed, so the variables that the job was given are added to the list.
func (Allocation) Env(given []string, _ *wire.Grant) []string {
	exported := os.Getenv("SLURM_EXPORT_ENV")
	if first, _, _ := strings.Cut(exported, ","); first == "" || strings.EqualFold(first, "ALL") {
		return nil
	}
	var names []string
	if !strings.EqualFold(exported, "NONE") && !strings.EqualFold(exported, "NIL") {
		names = append(names, exported)
	}
	for _, entry := range given {
		name, _, _ := strings.Cut(entry, "=")
		names = append(names, name)
	}
	return []string{"SLURM_EXPORT_ENV=" + strings.Join(names, ",")}
}

// Fate implements [pilot.Allocation].
func (a Allocation) Fate(ctx context.Context) (model.Cause, error) {
	text, err := scontrol(ctx, "show", "job", a.ID())
	if err != nil {
		return "", err
	}
	return readFate(text, integer(os.Getenv("SLURM_RESTART_COUNT")))
}

// Shorten implements [pilot.Allocation]. Unlike a time limit, an end can be set to the second.
func (a Allocation) Shorten(ctx context.Context, left time.Duration) error {
	_, err := scontrol(ctx, "update", "JobId="+a.ID(), "EndTime="+instant(time.Now().Add(left)))
	return err
}

// scontrol runs that command on a compute node.
func scontrol(ctx context.Context, args ...string) (string, error) {
	for try := 1; ; try++ {
		cmd := exec.CommandContext(ctx, "scontrol", args...)
		cmd.WaitDelay = 100 * time.Millisecond
		out, err := cmd.Output()
		// The SIGTERM that ends an allocation may hit scontrol too.
		if killed := cmd.ProcessState != nil && !cmd.ProcessState.Exited(); !killed || try == 3 || ctx.Err() != nil {
			return string(out), err
		}
	}
}

// readFate reads "scontrol show job" for a pilot that began after so many restarts. It starts at the
// line of the job's state, past the job's name, which could hold anything.
func readFate(text string, restarts int) (model.Cause, error) {
	_, text, _ = strings.Cut(text, "\n   JobState=")
	jobs := records("JobState="+strings.ReplaceAll(text, "\n", " "), "JobState")
	switch job := jobs[0]; {
	case job["JobState"] == "":
		return "", errors.New("scontrol shows no state for the job")
	case integer(job["Restarts"]) > restarts, phases[job["JobState"]] == model.PhaseWaiting:
		return model.CauseRequeued, nil
	case job["JobState"] == "TIMEOUT", job["Reason"] == "TimeLimit":
		return model.CauseTimeLimit, nil
	case job["JobState"] == "COMPLETING", job["JobState"] == "PREEMPTED", phases[job["JobState"]] == model.PhaseEnded:
		return model.CauseRevoked, nil
	}
	return "", nil
}
