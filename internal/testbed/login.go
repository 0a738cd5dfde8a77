package testbed

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// LoginOptions describe a login node.
type LoginOptions struct {
	Cluster *Cluster // sessions get its SLURM_CONF; may be nil
	Shell   string   // bash (the default), tcsh or fish
	Profile string   // what only login shells read, in that shell's language
	RC      string   // what the shell reads for every ssh command
	// Path is the PATH that sessions start with, and that Profile finds. See [PathWithoutSlurm].
	Path string
	// Hide lists folders, which must exist, that sessions see as empty. What sessions write there
	// stays among them until [Login.Cut]. Jobs go by [Options.Hide] instead.
	Hide   []string
	Config []string // lines for the top of sshd_config, where they override later ones
	// Passphrase locks the client's key, so that a login needs a person, or [Login.AskpassEnv].
	Passphrase string
	// Accounts are more users, who exist only on this node. Each takes the keys in their own ~/.ssh/authorized_keys.
	Accounts []string
}

// Login is a real sshd that stands for a login node: ssh -F SSHConfig Host.
type Login struct {
	Host      string
	SSHConfig string
	Home      string // the sessions' $HOME, where they start

	dir   string
	port  int
	hide  []string
	homes string // of the Accounts
	sshd  *daemon
}

// NewLogin starts a login node, and stops it at the end of the test.
func NewLogin(tb testing.TB, opts LoginOptions) *Login {
	tb.Helper()
	opts.Shell = cmp.Or(opts.Shell, "bash")
	Require(tb, "sshd", "ssh", "ssh-keygen", opts.Shell)
	if len(opts.Hide)+len(opts.Accounts) > 0 {
		requireNamespaces(tb)
	}
	ports, err := claimPorts()
	must(tb, err)
	tb.Cleanup(ports.release)
	dir, err := tempDir()
	must(tb, err)
	l := &Login{
		Host:      fmt.Sprint("login-", ports.first),
		SSHConfig: filepath.Join(dir, "ssh_config"),
		Home:      filepath.Join(dir, "home"),
		dir:       dir,
		port:      ports.first,
		hide:      opts.Hide,
	}
	tb.Cleanup(func() {
		l.sshd.kill()
		// Jobs may still be writing in the home folder.
		Eventually(tb, dir+" to be removed", func() bool { return os.RemoveAll(dir) == nil })
	})
	must(tb, l.writeHome(opts))
	must(tb, l.writeConfig(opts))
	l.addAccounts(tb, opts.Accounts)
	l.Restore(tb)
	return l
}

// Command returns an ssh that runs a command line there, and never prompts.
func (l *Login) Command(line string) *exec.Cmd {
	return exec.Command("ssh", "-F", l.SSHConfig, "-o", "BatchMode=yes", l.Host, line)
}

// Run runs a command line that must succeed, and returns its standard output without the space around it.
func (l *Login) Run(tb testing.TB, line string) string {
	tb.Helper()
	out, err := output(l.Command(line))
	must(tb, err)
	return out
}

// AskpassEnv returns the variables that make ssh get the passphrase as if a person had typed it.
func (l *Login) AskpassEnv() []string {
	return []string{"SSH_ASKPASS=" + l.path("askpass"), "SSH_ASKPASS_REQUIRE=force"}
}

// Logins returns how many connections have tried to authenticate, whether or not they succeeded.
func (l *Login) Logins() int {
	// A client always opens by asking which methods there are.
	return strings.Count(l.sshd.log(), "service ssh-connection method none")
}

// Accepted returns how many connections have authenticated.
func (l *Login) Accepted() int { return strings.Count(l.sshd.log(), "Accepted publickey for ") }

// Cut takes the node off the network: its sessions die, and connections are refused.
func (l *Login) Cut(tb testing.TB) {
	tb.Helper()
	l.sshd.kill()
}

// Restore brings the node back after [Login.Cut], with the same port and keys.
func (l *Login) Restore(tb testing.TB) {
	tb.Helper()
	if l.sshd.running() {
		tb.Fatalf("%s is up already", l.Host)
	}
	// sshd writes this file once it listens.
	pidFile, log := l.path("sshd.pid"), l.path("sshd.log")
	must(tb, os.RemoveAll(pidFile))
	argv := []string{locate("sshd"), "-D", "-f", l.path("sshd_config"), "-E", log}
	if l.homes != "" {
		argv = append([]string{"sh", "-c", `mount --bind "$0" /etc/passwd && exec "$@"`, l.path("passwd")}, argv...)
	}
	sshd, err := startDaemon(daemonSpec{Argv: argv, Log: log, Hide: l.hide})
	must(tb, err)
	l.sshd = sshd
	must(tb, sshd.awaitReady(func() bool {
		_, err := os.Stat(pidFile)
		return err == nil
	}))
}

// KillSessions kills every process of the current sessions, detached ones too, as a site's reaper
// would. The node still takes new connections.
func (l *Login) KillSessions(tb testing.TB) {
	tb.Helper()
	if !l.sshd.running() {
		return
	}
	current := readProcesses()[l.sshd.pid]
	Eventually(tb, "the sessions of "+l.Host+" to end", func() bool {
		// Spare the listener, and any session that a client has opened in the meantime.
		p := readProcesses()
		p[l.sshd.pid] = slices.DeleteFunc(p[l.sshd.pid], func(pid int) bool { return !slices.Contains(current, pid) })
		victims := slices.DeleteFunc(p.descendants(l.sshd.keeper), func(pid int) bool { return pid == l.sshd.pid })
		killAll(victims)
		return len(victims) == 0
	})
}

func (l *Login) path(name string) string { return filepath.Join(l.dir, name) }
