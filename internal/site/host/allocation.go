package host

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"syscall"
	"time"

	"github.com/berth/berth/internal/machine"
	"github.com/berth/berth/internal/mailbox"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/pack"
	"github.com/berth/berth/internal/platform"
	"github.com/berth/berth/internal/wire"
)

// ticketDescriptor is where a pilot inherits its ticket's lock.
const ticketDescriptor = 3

// Allocation implements [pilot.Allocation] for a pilot that package machine started.
type Allocation struct {
	ticket string
	cores  int
}

// Enter returns this process's allocation. The ticket stays with the pilot alone, so that a program
// that the job leaves running does not keep the cores.
func Enter() *Allocation {
	syscall.CloseOnExec(ticketDescriptor)
	a := &Allocation{ticket: os.Getenv(machine.TicketVariable)}
	a.cores, _ = strconv.Atoi(os.Getenv(machine.CoresVariable))
	os.Unsetenv(machine.TicketVariable)
	os.Unsetenv(machine.CoresVariable)
	return a
}

// ID implements [pilot.Allocation].
func (a *Allocation) ID() string { return a.ticket }

// Nodes implements [pilot.Allocation].
func (a *Allocation) Nodes() ([]string, []int) { return []string{machine.Name()}, []int{a.cores} }

// Limit implements [pilot.Allocation]. Nothing but the pilot ends a job here.
func (*Allocation) Limit(time.Duration) time.Duration { return 0 }

// Fate implements [pilot.Allocation].
func (*Allocation) Fate(context.Context) (model.Cause, error) { return "", nil }

// Shorten implements [pilot.Allocation].
func (*Allocation) Shorten(context.Context, time.Duration) error { return nil }

// Inventory implements [pilot.Host].
func (a *Allocation) Inventory(context.Context) []pack.Node {
	return []pack.Node{{Name: machine.Name(), Cores: a.cores, Memory: platform.Memory()}}
}

// Launch implements [pilot.Host].
func (*Allocation) Launch(g *wire.Guest, _ string, argv []string) ([]string, platform.Env) {
	if g.Env == nil {
		return argv, os.Environ()
	}
	return argv, g.Env
}

// Confine implements [pilot.Host]. This site does not hand out GPUs, so a guest sees those that its
// submitter did.
func (*Allocation) Confine(env platform.Env, _ mailbox.Box, share *wire.Share, g *wire.Grant) (platform.Env, error) {
	own := Allocation{ticket: share.ID, cores: share.Nodes[0].Cores}
	return env.With(own.Env(nil, g)...), nil
}

// Env implements [pilot.Allocation]. A Slurm script gets the variables that such scripts lean on:
// left empty, "cd $SLURM_SUBMIT_DIR" and "rm -r /tmp/$SLURM_JOB_ID" would do harm.
func (a *Allocation) Env(_ []string, g *wire.Grant) []string {
	if g == nil || g.Layout == nil {
		return nil
	}
	env := []string{
		"SLURM_JOB_ID=" + a.ticket, "SLURM_JOBID=" + a.ticket, "SLURM_JOB_NAME=" + g.Name,
		"SLURM_SUBMIT_DIR=" + g.Command.Dir, "SLURM_JOB_NODELIST=" + machine.Name(), "SLURM_NODELIST=" + machine.Name(),
		"SLURM_JOB_NUM_NODES=1", "SLURM_NNODES=1",
		fmt.Sprint("SLURM_NTASKS=", g.Layout.TotalTasks()), fmt.Sprint("SLURM_CPUS_ON_NODE=", a.cores),
	}
	if g.Layout.CoresPerTask > 0 {
		env = append(env, fmt.Sprint("SLURM_CPUS_PER_TASK=", g.Layout.CoresPerTask))
	}
	return env
}
