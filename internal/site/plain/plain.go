// Package plain is the allocation of a pilot whose scheduler does no more than start it and end it. The
// kinds of site that do more embed it.
package plain

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/berth/berth/internal/format/hostlist"
	"github.com/berth/berth/internal/mailbox"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/pack"
	"github.com/berth/berth/internal/platform"
	"github.com/berth/berth/internal/wire"
)

// Allocation implements [pilot.Allocation].
type Allocation struct {
	Job   string   // the scheduler's name for it
	Hosts []string // the pilot's own first
	Cores []int    // on each
	// Limited is set if the scheduler ends it after the time that was asked for.
	Limited bool
	// Silent is set if the scheduler does not say why it ends one, so that the pilot must go by the time.
	Silent bool
}

// Add adds cores on a host.
func (a *Allocation) Add(host string, cores int) {
	if i := slices.Index(a.Hosts, host); i >= 0 {
		a.Cores[i] += cores
	} else {
		a.Hosts, a.Cores = append(a.Hosts, host), append(a.Cores, cores)
	}
}

// ID implements [pilot.Allocation].
func (a *Allocation) ID() string { return a.Job }

// Nodes implements [pilot.Allocation].
func (a *Allocation) Nodes() ([]string, []int) { return a.Hosts, a.Cores }

// Limit implements [pilot.Allocation].
func (a *Allocation) Limit(asked time.Duration) time.Duration {
	if a.Limited {
		return asked
	}
	return 0
}

// Fate implements [pilot.Allocation].
func (a *Allocation) Fate(context.Context) (model.Cause, error) {
	if a.Silent {
		return "", errors.ErrUnsupported
	}
	return "", nil
}

// Shorten implements [pilot.Allocation].
func (*Allocation) Shorten(context.Context, time.Duration) error { return nil }

// Inventory implements [pilot.Host]. Guests can be started on the pilot's own node alone.
func (a *Allocation) Inventory(context.Context) []pack.Node {
	return []pack.Node{{Name: a.Hosts[0], Cores: a.Cores[0], Memory: platform.Memory()}}
}

// Launch implements [pilot.Host].
func (*Allocation) Launch(g *wire.Guest, _ string, argv []string) ([]string, platform.Env) {
	if g.Env == nil {
		return argv, os.Environ()
	}
	return argv, g.Env
}

// Confine implements [pilot.Host]. GPUs are not handed out, so a guest sees those that its holder or its
// submitter did.
func (*Allocation) Confine(env platform.Env, _ mailbox.Box, share *wire.Share, g *wire.Grant) (platform.Env, error) {
	own := Allocation{Job: share.ID}
	for _, node := range share.Nodes {
		own.Hosts, own.Cores = append(own.Hosts, node.Node), append(own.Cores, node.Cores)
	}
	return env.With(own.Env(nil, g)...), nil
}

// Env implements [pilot.Allocation]. A Slurm script gets the variables that such scripts lean on:
// left empty, "cd $SLURM_SUBMIT_DIR" and "rm -r /tmp/$SLURM_JOB_ID" would do harm.
func (a *Allocation) Env(_ []string, g *wire.Grant) []string {
	if g == nil || g.Layout == nil || g.Dialect != model.DialectSlurm {
		return nil
	}
	nodes := hostlist.Compress(a.Hosts)
	env := []string{
		"SLURM_JOB_ID=" + a.Job, "SLURM_JOBID=" + a.Job, "SLURM_JOB_NAME=" + g.Name,
		"SLURM_SUBMIT_DIR=" + g.Command.Dir, "SLURM_JOB_NODELIST=" + nodes, "SLURM_NODELIST=" + nodes,
		fmt.Sprint("SLURM_JOB_NUM_NODES=", len(a.Hosts)), fmt.Sprint("SLURM_NNODES=", len(a.Hosts)),
		fmt.Sprint("SLURM_NTASKS=", g.Layout.TotalTasks()), fmt.Sprint("SLURM_CPUS_ON_NODE=", a.Cores[0]),
	}
	if g.Layout.CoresPerTask > 0 {
		env = append(env, fmt.Sprint("SLURM_CPUS_PER_TASK=", g.Layout.CoresPerTask))
	}
	return env
}
