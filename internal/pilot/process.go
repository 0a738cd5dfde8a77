package pilot

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/mailbox"
	"github.com/berth/berth/internal/platform"
	"github.com/berth/berth/internal/wire"
)

const hostfileVariable = "BERTH_HOSTFILE"

// process is a command that runs in a process group of its own.
type process struct {
	cmd  *exec.Cmd
	done chan struct{}
}

// start starts a command. g is nil for the check.
func (p *pilot) start(c *wire.Command, g *wire.Grant, stdin, stdout, stderr *os.File) (*process, error) {
	env, err := p.environment(c, g, p.lodging, p.box)
	if err != nil {
		return nil, err
	}
	argv, env := p.image.wrap(c.Argv, env, c)
	path, err := platform.LookPath(argv[0], env.Get("PATH"), c.Dir)
	if err != nil {
		return nil, err
	}
	cmd, err := launch(path, argv, func(path string, argv []string) (*exec.Cmd, error) {
		cmd := &exec.Cmd{Path: path, Args: argv, Dir: c.Dir, Env: env, Stdout: stdout, Stderr: stderr, SysProcAttr: platform.Dependent()}
		if stdin != nil {
			cmd.Stdin = stdin
		}
		return cmd, cmd.Start()
	})
	if err != nil {
		return nil, err
	}
	proc := &process{cmd, make(chan struct{})}
	go func() {
		_ = cmd.Wait() // status reads the outcome
		close(proc.done)
	}()
	return proc, nil
}

// launch starts a program, or a script with no #! line, which shells run all the same.
func launch[Process any](path string, argv []string, start func(path string, argv []string) (Process, error)) (Process, error) {
	proc, err := start(path, argv)
	if errors.Is(err, syscall.ENOEXEC) {
		return start("/bin/sh", append([]string{"/bin/sh", path}, argv[1:]...))
	}
	return proc, err
}

// environment returns the pilot's own, which the site's setup has been through, with Berth's
// variables and then the user's on top. A guest's is confined to l, with the help of a folder for files.
func (p *pilot) environment(c *wire.Command, g *wire.Grant, l *lodging, files mailbox.Box) (platform.Env, error) {
	names, cores := p.alloc.Nodes()
	var hosts strings.Builder
	total := 0
	for i, name := range names {
		hosts.WriteString(strings.Repeat(name+"\n", cores[i]))
		total += cores[i]
	}
	hostfile := p.box.Path(mailbox.Hosts)
	if err := os.WriteFile(hostfile, []byte(hosts.String()), 0o600); err != nil {
		return nil, err
	}
	given := platform.Env{"BERTH_CORES=" + strconv.Itoa(total), hostfileVariable + "=" + hostfile}.With(c.Env...)
	env := platform.Env(os.Environ()).With("PWD=" + c.Dir).With(p.alloc.Env(given, g)...)
	if l != nil {
		var err error
		if env, err = l.Confine(env, files, &l.share, g); err != nil {
			return nil, err
		}
	}
	alloc := p.alloc
	if l != nil {
		alloc = l
	}
	own, err := standIns(g, alloc, l != nil, files)
	return env.With(own...).With(given...), err
}

// signal signals the command's first process only, as Slurm does for --signal=B:.
func (p *process) signal(sig os.Signal) { _ = p.cmd.Process.Signal(sig) }

// signalAll signals whatever is left of the process group.
func (p *process) signalAll(sig syscall.Signal) { _ = syscall.Kill(-p.cmd.Process.Pid, sig) }

// status returns the exit code of a process that is done, as a shell would have it.
func (p *process) status() (code int, detail string) {
	ws, _ := p.cmd.ProcessState.Sys().(syscall.WaitStatus)
	return exitStatus(ws)
}

func exitStatus(ws syscall.WaitStatus) (code int, detail string) {
	if ws.Signaled() {
		return 128 + int(ws.Signal()), "killed by " + unix.SignalName(ws.Signal())
	}
	return ws.ExitStatus(), ""
}

// startFailure returns the exit code that a shell gives a command that it can't start.
func startFailure(err error) (code int, detail string) {
	code = 126
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		code = 127
	}
	return code, fmt.Sprintf("it could not be started: %v", err)
}

// setback returns a failure to prepare for a command. It hides err, which must not pass for a missing command.
func setback(doing string, err error) error { return errors.New(doing + ": " + err.Error()) }
