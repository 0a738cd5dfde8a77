package testbed

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

// Options describe a private cluster.
type Options struct {
	Name  string   // default "private"
	Nodes int      // default 2
	Extra []string // lines for the end of slurm.conf, where they override earlier settings
	// Hyperthreads makes the CPUs of a node two threads on each of half as many cores.
	Hyperthreads bool
	// Hide lists folders, which must exist, that jobs see as empty. What a job writes there stays on
	// its node, as in a real node's /tmp.
	Hide []string
	// Accounting adds slurmdbd and MariaDB, so that sacct works. The test must use [Enclose].
	Accounting bool
}

// Cluster is a running Slurm cluster.
//
// Each node has 16 CPUs, 64000 MB and the features x86 and avx2, except that the last has x86,
// avx512, bigmem and two GPUs of type "fake". The partition batch is the default and allows a day;
// debug has the first node and allows 30 minutes.
type Cluster struct {
	Name  string
	Conf  string   // the path of slurm.conf
	Nodes []string // c1n1, c1n2, ...

	dir        string
	ports      *portBlock
	munged     *daemon
	controller *daemon
	slurmds    []*daemon
	accounting []*daemon
	uncounted  atomic.Int64 // the submissions that are not the current test's own
}

// NewCluster starts a cluster for this test alone, and stops it at the end.
func NewCluster(tb testing.TB, opts Options) *Cluster {
	tb.Helper()
	requireSlurm(tb)
	if len(opts.Hide) > 0 {
		requireNamespaces(tb)
	}
	if opts.Accounting {
		requireAccounting(tb)
	}
	c, err := startCluster(opts)
	must(tb, err)
	tb.Cleanup(func() { must(tb, c.Close()) })
	return c
}

func requireSlurm(tb testing.TB) {
	tb.Helper()
	Require(tb, "munged", "slurmctld", "slurmd", "sbatch")
	if slurmHost().alias != "" {
		requireNamespaces(tb)
	}
}

func startCluster(opts Options) (*Cluster, error) {
	if opts.Nodes < 0 || opts.Nodes > maxNodes {
		return nil, fmt.Errorf("a cluster has 1 to %d nodes, not %d", maxNodes, opts.Nodes)
	}
	ports, err := claimPorts()
	if err != nil {
		return nil, err
	}
	c := &Cluster{Name: cmp.Or(opts.Name, "private"), ports: ports}
	for i := range cmp.Or(opts.Nodes, 2) {
		c.Nodes = append(c.Nodes, fmt.Sprintf("%sn%d", c.Name, i+1))
	}
	if err := c.start(opts); err != nil {
		return nil, errors.Join(fmt.Errorf("start cluster %s: %w", c.Name, err), c.destroy())
	}
	return c, nil
}

func (c *Cluster) start(opts Options) (err error) {
	if c.dir, err = tempDir(); err != nil {
		return err
	}
	c.Conf = c.path("slurm.conf")
	if opts.Accounting {
		opts.Extra = append(c.accountingConfig(), opts.Extra...)
	}
	if err := c.writeConfig(opts); err != nil {
		return err
	}
	if err := c.startMunge(); err != nil {
		return err
	}
	if opts.Accounting {
		if err := c.startAccounting(opts.Extra); err != nil {
			return err
		}
	}
	if err := c.startController(); err != nil {
		return err
	}
	for _, node := range c.Nodes {
		spec := c.slurmDaemon(node+".log", "slurmd", "-D", "-N", node)
		spec.Hide = opts.Hide
		slurmd, err := startDaemon(spec)
		if err != nil {
			return err
		}
		c.slurmds = append(c.slurmds, slurmd)
	}
	for i, slurmd := range c.slurmds {
		if err := slurmd.awaitReady(func() bool { return c.idle(c.Nodes[i]) }); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) startMunge() (err error) {
	socket := c.path("munge.sock")
	c.munged, err = startDaemon(daemonSpec{Log: c.path("munged.log"), Argv: []string{
		"munged", "--foreground", "--origin=127.0.0.1", "--socket=" + socket,
		"--key-file=" + c.path("munge.key"), "--pid-file=" + c.path("munged.pid"), "--seed-file=" + c.path("munged.seed"),
	}})
	if err != nil {
		return err
	}
	return c.munged.awaitReady(func() bool { return c.Command("munge", "--no-input", "--socket="+socket).Run() == nil })
}

func (c *Cluster) slurmDaemon(log string, argv ...string) daemonSpec {
	return daemonSpec{Argv: argv, Env: c.Env(), Log: c.path(log), Hostname: slurmHost().alias}
}

// idle asks about all nodes: of a single one, sinfo repeats the count of busy CPUs that it last gave.
func (c *Cluster) idle(node string) bool {
	states, err := c.output("sinfo", "--noheader", "--Node", "--format=%N=%T")
	return err == nil && slices.Contains(strings.Fields(states), node+"=idle")
}

// Close cancels all jobs, stops the daemons and removes their files. It is called for every cluster
// when its time is up, so a test needs it only to lose a private cluster early.
func (c *Cluster) Close() error {
	if c.controller.running() {
		// This gives jobs the chance to clean up. Whatever is left, the keepers kill.
		_ = c.thaw()
		_ = c.drain()
	}
	return c.destroy()
}

func (c *Cluster) destroy() error {
	for _, d := range slices.Concat(c.slurmds, c.accounting, []*daemon{c.controller, c.munged}) {
		d.kill()
	}
	c.ports.release()
	return os.RemoveAll(c.dir)
}

// Env returns the variables that point Slurm's commands at this cluster.
func (c *Cluster) Env() []string { return []string{"SLURM_CONF=" + c.Conf} }

// Command returns a command that talks to this cluster. It runs in the cluster's own folder, so that
// no slurm-1.out lands among the sources.
func (c *Cluster) Command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(locate(name), args...)
	cmd.Dir = c.dir
	cmd.Env = append(slices.DeleteFunc(cmd.Environ(), steersSlurm), c.Env()...)
	return cmd
}

// steersSlurm reports whether a variable would change what Slurm's commands do, as those do that a
// test inherits when it runs inside a job.
func steersSlurm(variable string) bool {
	prefix, _, _ := strings.Cut(variable, "_")
	return slices.Contains([]string{"SLURM", "SBATCH", "SCANCEL", "SCONTROL", "SINFO", "SQUEUE", "SRUN"}, prefix)
}

// Run runs a command that must succeed, and returns its standard output without the space around it.
func (c *Cluster) Run(tb testing.TB, name string, args ...string) string {
	tb.Helper()
	out, err := c.output(name, args...)
	must(tb, err)
	return out
}

func (c *Cluster) output(name string, args ...string) (string, error) {
	return output(c.Command(name, args...))
}

func (c *Cluster) path(name string) string { return filepath.Join(c.dir, name) }
