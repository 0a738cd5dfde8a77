// Package slurm drives a Slurm cluster through its own commands, here or over ssh.
//
// It reads the commands' formatted text. Their JSON changes from release to release, and in 22.05
// shows no jobs, and exits 0, when the controller is down.
package slurm

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/link"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/platform"
	"github.com/berth/berth/internal/relay"
)

const commandTimeout = time.Minute

// Driver implements [site.Driver].
type Driver struct {
	site    config.Site
	link    *link.Link
	cluster atomic.Pointer[string] // the cluster's own name, once Describe has seen it
}

// New returns a driver for the site.
func New(settings config.Site, l *link.Link) *Driver { return &Driver{site: settings, link: l} }

// inherited are the variables of a job that the broker, or a submitter, may have been started in.
// sbatch would take them for options.
var inherited = []string{"SLURM_", "SLURMD_", "SBATCH_", "SRUN_", "SALLOC_", "PMI_", "PMIX_", "BERTH_TASK_ID="}

// preferences are variables by which people filter and format the commands' output.
var preferences = []string{"SQUEUE_", "SINFO_", "SCANCEL_", "SCONTROL_", "SLURM_CLUSTERS="}

// environment returns the environment of the scheduler's commands.
func (d *Driver) environment(info relay.Info) platform.Env {
	env := info.Env
	if d.link.Here() {
		env = env.Without(inherited...)
		if conf := info.Env.Get("SLURM_CONF"); conf != "" {
			env = env.With("SLURM_CONF=" + conf)
		}
	}
	return env.With(d.site.Environ()...)
}

// query runs one of Slurm's commands, and returns its output if it succeeds.
func (d *Driver) query(ctx context.Context, timeout time.Duration, argv ...string) (string, error) {
	out, err := d.run(ctx, timeout, argv)
	return out.Stdout, err
}

func (d *Driver) run(ctx context.Context, timeout time.Duration, argv []string) (relay.Output, error) {
	info, err := d.link.Info(ctx)
	if err != nil {
		return relay.Output{}, err
	}
	env := d.environment(info).Without(preferences...).With("LC_ALL=C", "SLURM_TIME_FORMAT=%s")
	out, err := relay.Exec.Call(ctx, d.link, relay.Command{Argv: argv, Env: env, Path: env.Get("PATH"), Timeout: timeout})
	if err == nil && out.Code != 0 {
		err = fmt.Errorf("%s", complaint(argv[0], out))
	}
	return out, err
}

// complaint returns what a command that failed has to say, on one line.
func complaint(program string, out relay.Output) string {
	var lines []string
	for line := range strings.Lines(out.Stderr) {
		line = strings.TrimPrefix(strings.TrimPrefix(strings.TrimSpace(line), program+": "), "error: ")
		if line != "" && !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	if len(lines) == 0 {
		return fmt.Sprintf("%s failed with exit code %d", program, out.Code)
	}
	return program + ": " + strings.Join(lines[max(len(lines)-6, 0):], "; ")
}

// separator stands before each field that Berth asks for. It tells rows from whatever a site's
// wrapper prints around them, and is unlikely in a comment.
const separator = "|~"

// format returns a --format option for these fields.
func format(fields ...string) string {
	return "--format=" + separator + strings.Join(fields, separator)
}

// rows returns the fields of each line that has n of them.
func rows(text string, n int) [][]string {
	var rows [][]string
	for line := range strings.Lines(text) {
		if fields := strings.SplitN(strings.TrimRight(line, "\r\n"), separator, n+1); len(fields) == n+1 {
			rows = append(rows, fields[1:])
		}
	}
	return rows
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
	_, err := d.query(ctx, commandTimeout, slices.Concat([]string{"scancel"}, onCluster(h.Cluster), []string{h.ID})...)
	if err != nil && (strings.Contains(err.Error(), "Invalid job id") || strings.Contains(err.Error(), "already complet")) {
		return nil
	}
	return err
}
