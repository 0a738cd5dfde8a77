package testbed

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
)

// Where Debian keeps Grid Engine's helpers and its defaults.
const (
	gridEngineLib   = "/usr/lib/gridengine"
	gridEngineShare = "/usr/share/gridengine"
)

// Cell is a running Grid Engine on this machine, with the parallel environments smp ($pe_slots) and
// mpi ($fill_up), and the queue all.q of 16 slots.
type Cell struct {
	dir           string
	ports         *portBlock
	master, execd *daemon
}

// NewCell starts a cell, and stops it at the end. Its daemons listen on every address, so the test must use [Enclose].
func NewCell(tb testing.TB) *Cell {
	tb.Helper()
	Require(tb, "sge_qmaster", "sge_execd", "qconf")
	if os.Getenv(enclosedVariable) == "" {
		tb.Fatal("Grid Engine runs only within testbed.Enclose")
	}
	c := &Cell{}
	var err error
	c.ports, err = claimPorts()
	must(tb, err)
	tb.Cleanup(func() {
		c.execd.kill()
		c.master.kill()
		c.ports.release()
		must(tb, os.RemoveAll(c.dir))
	})
	c.dir, err = tempDir()
	must(tb, err)
	host, err := os.Hostname()
	must(tb, err)
	c.spool(tb, host)

	c.master = c.start(tb, "sge_qmaster")
	must(tb, c.master.awaitReady(func() bool { return c.Command("qconf", "-sh").Run() == nil }))
	c.Run(tb, "qconf", "-as", host)
	c.Configure(tb, "-Msconf", c.Run(tb, "qconf", "-ssconf"), map[string]string{
		"schedule_interval": "0:0:1", "flush_submit_sec": "1", "flush_finish_sec": "1", "job_load_adjustments": "NONE",
	})
	for _, pe := range []string{"smp", "mpi"} {
		c.Run(tb, "qconf", "-Ap", filepath.Join(gridEngineShare, "util/resources/pe", pe))
	}
	c.Configure(tb, "-Aq", c.Run(tb, "qconf", "-sq"), map[string]string{
		"qname": "all.q", "hostlist": host, "slots": "16", "load_thresholds": "NONE", "pe_list": "smp mpi", "shell": "/bin/sh", "tmpdir": c.dir,
	})
	c.execd = c.start(tb, "sge_execd")
	must(tb, c.execd.awaitReady(func() bool {
		out, _ := output(c.Command("qstat", "-f", "-xml"))
		return strings.Contains(out, "<load_avg>") && !strings.Contains(out, "<state>")
	}))
	return c
}

// spool writes what the master needs to start.
func (c *Cell) spool(tb testing.TB, host string) {
	tb.Helper()
	me, err := user.Current()
	must(tb, err)
	defaults, err := os.ReadFile(filepath.Join(gridEngineShare, "default-configuration"))
	must(tb, err)
	must(tb, writeFiles(c.dir, map[string]string{
		"default/common/act_qmaster":  host + "\n",
		"default/common/host_aliases": strings.Join(append([]string{host}, loopbackNames(host)...), " ") + "\n",
		"default/common/bootstrap": fmt.Sprintf("admin_user none\ndefault_domain none\nignore_fqdn true\nspooling_method berkeleydb\n"+
			"spooling_lib libspoolb\nspooling_params %[1]s/db\nbinary_path %[2]s\nqmaster_spool_dir %[1]s/master\nsecurity_mode none\n"+
			"listener_threads 2\nworker_threads 2\nscheduler_threads 1\n", c.dir, gridEngineLib),
		"global": withSettings(string(defaults), map[string]string{
			"execd_spool_dir": c.dir + "/execd", "mailer": "/bin/true", "administrator_mail": "none", "min_uid": "0", "min_gid": "0",
			"load_report_time": "00:00:02",
		}),
	}))
	arch := c.Run(tb, filepath.Join(gridEngineShare, "util/arch"))
	for _, dir := range []string{"db", "master/job_scripts", "execd", "bin", "lib", "utilbin"} {
		must(tb, os.MkdirAll(filepath.Join(c.dir, dir), 0o755))
	}
	for _, dir := range []string{"bin", "lib", "utilbin"} {
		must(tb, os.Symlink(gridEngineLib, filepath.Join(c.dir, dir, arch)))
	}
	must(tb, os.Symlink(filepath.Join(gridEngineShare, "util"), filepath.Join(c.dir, "util")))
	c.Run(tb, gridEngineLib+"/spoolinit", "berkeleydb", "libspoolb", c.dir+"/db", "init")
	for _, args := range [][]string{
		{"configuration", c.dir + "/global"}, {"complexes", gridEngineShare + "/util/resources/centry"},
		{"usersets", gridEngineShare + "/util/resources/usersets"}, {"managers", me.Username},
	} {
		c.Run(tb, gridEngineLib+"/spooldefaults", args...)
	}
}

// loopbackNames returns the other names that the master may know a client on this machine by.
func loopbackNames(host string) (names []string) {
	hosts, _ := os.ReadFile("/etc/hosts")
	seen := map[string]bool{host: true}
	for line := range strings.Lines(string(hosts)) {
		line, _, _ = strings.Cut(line, "#")
		if f := strings.Fields(line); len(f) > 1 && strings.HasPrefix(f[0], "127.") {
			for _, name := range f[1:] {
				if !seen[name] {
					seen[name], names = true, append(names, name)
				}
			}
		}
	}
	return names
}

func (c *Cell) start(tb testing.TB, program string) *daemon {
	tb.Helper()
	env := append(c.environ(), "SGE_ND=1", "SGE_QMASTER_PIDFILE="+c.dir+"/master.pid") // SGE_ND keeps it in the foreground
	d, err := startDaemon(daemonSpec{Argv: []string{program}, Env: env, Log: filepath.Join(c.dir, program+".log")})
	must(tb, err)
	return d
}

func withSettings(text string, settings map[string]string) string {
	for key, value := range settings {
		text = regexp.MustCompile(`(?m)^`+key+`\s.*$`).ReplaceAllLiteralString(text, key+" "+value)
	}
	return text + "\n"
}

// Configure gives qconf an object's text, with some settings replaced.
func (c *Cell) Configure(tb testing.TB, option, text string, settings map[string]string) {
	tb.Helper()
	must(tb, writeFiles(c.dir, map[string]string{"object": withSettings(text, settings)}))
	c.Run(tb, "qconf", option, filepath.Join(c.dir, "object"))
}

// Env returns the variables that point Grid Engine's commands at this cell.
func (c *Cell) Env() map[string]string {
	return map[string]string{
		"SGE_ROOT": c.dir, "SGE_CELL": "default", "SGE_QMASTER_PORT": fmt.Sprint(c.ports.first), "SGE_EXECD_PORT": fmt.Sprint(c.ports.first + 1),
	}
}

func (c *Cell) environ() (env []string) {
	for name, value := range maps.All(c.Env()) {
		env = append(env, name+"="+value)
	}
	return env
}

// Command returns a command that talks to this cell.
func (c *Cell) Command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(locate(name), args...)
	cmd.Dir, cmd.Env = c.dir, append(os.Environ(), c.environ()...)
	return cmd
}

// Run runs a command that must succeed, and returns its standard output without the space around it.
func (c *Cell) Run(tb testing.TB, name string, args ...string) string {
	tb.Helper()
	var stdout, stderr strings.Builder // it complains on both
	cmd := c.Command(name, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		tb.Fatal(errors.Join(fmt.Errorf("%s: %w", cmd, err), errors.New(stdout.String()+stderr.String())))
	}
	return strings.TrimSpace(stdout.String())
}

// Fill occupies every slot, with a job that has an hour to run, until release is called.
func (c *Cell) Fill(tb testing.TB) (release func()) {
	tb.Helper()
	id := c.Run(tb, "qsub", "-terse", "-N", "blocker", "-pe", "smp", "16", "-l", "h_rt=3600", "-j", "y", "-o", "/dev/null", "-b", "y", "sleep", "3600")
	state := func() string { return regexp.MustCompile(`(?m)^ *` + id + ` .*`).FindString(c.Run(tb, "qstat")) }
	Eventually(tb, "a job to fill the cell", func() bool { return strings.Contains(state(), " r ") })
	return sync.OnceFunc(func() {
		c.Run(tb, "qdel", id)
		Eventually(tb, "the job that fills the cell to end", func() bool { return state() == "" })
	})
}

// StopMaster kills the master.
func (c *Cell) StopMaster() { c.master.kill() }
