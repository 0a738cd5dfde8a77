// Package slurm drives a Slurm cluster through its own commands, here or over ssh.
//
// It reads the commands' formatted text. Their JSON changes from release to release, and in 22.05
// shows no jobs, and exits 0, when the controller is down.
package slurm

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/link"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/site/command"
)

// Driver implements [site.Driver].
type Driver struct {
	command.Runner
	cluster atomic.Pointer[string] // the cluster's own name, once Describe has seen it
}

// New returns a driver for the site.
func New(settings config.Site, l *link.Link) *Driver {
	return &Driver{Runner: command.Runner{Site: settings, Link: l, Manners: manners}}
}

var manners = command.Manners{
	Inherited:   []string{"SLURM_", "SLURMD_", "SBATCH_", "SRUN_", "SALLOC_", "PMI_", "PMIX_"},
	Locators:    []string{"SLURM_CONF"},
	Preferences: []string{"SQUEUE_", "SINFO_", "SCANCEL_", "SCONTROL_", "SLURM_CLUSTERS="},
	Format:      []string{"SLURM_TIME_FORMAT=%s"},
}

// onCluster returns the option that reaches a submission that was routed to another cluster.
func onCluster(cluster string) []string {
	if cluster == "" {
		return nil
	}
	return []string{"--clusters=" + cluster}
}

// Cancel implements [site.Driver].
func (d *Driver) Cancel(ctx context.Context, h model.Handle) error {
	_, err := d.Query(ctx, command.Timeout, slices.Concat([]string{"scancel"}, onCluster(h.Cluster), []string{h.ID})...)
	if err != nil && (strings.Contains(err.Error(), "Invalid job id") || strings.Contains(err.Error(), "already complet")) {
		return nil
	}
	return err
}
