package testbed

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

// keeperName is the argv[0] that makes the test binary a keeper.
const keeperName = "testbed-keeper"

// A daemonSpec says how to run a daemon.
type daemonSpec struct {
	Argv []string // it must stay in the foreground
	Env  []string // on top of PATH
	Log  string   // the file that its output is appended to

	// These need namespaces.
	Hide     []string // folders that it sees as empty
	Hostname string
}

// A daemon is a running server, the child of a keeper.
//
// A parent-death signal alone would end the server, but not the job steps and ssh sessions that it
// has set loose. The keeper is a copy of the test binary that adopts them all, and kills them when
// its standard input closes: on request, or because the test process is gone.
type daemon struct {
	spec     daemonSpec
	pid      int
	keeper   int
	lifeline io.Closer
	done     chan struct{} // closed once the keeper and all its descendants have ended
}

func startDaemon(spec daemonSpec) (*daemon, error) {
	spec.Argv = append([]string{locate(spec.Argv[0])}, spec.Argv[1:]...)
	spec.Env = append([]string{"PATH=" + os.Getenv("PATH")}, spec.Env...)
	arg, err := json.Marshal(spec)
	if err != nil {
		return nil, err
	}
	log, err := os.OpenFile(spec.Log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()

	cmd := &exec.Cmd{Path: "/proc/self/exe", Args: []string{keeperName, string(arg)}, Stderr: log, SysProcAttr: keeperAttr(spec)}
	d := &daemon{spec: spec, done: make(chan struct{})}
	if d.lifeline, err = cmd.StdinPipe(); err != nil {
		return nil, err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("start %s: %w", spec.Argv[0], err)
	}
	d.keeper = cmd.Process.Pid
	_, err = fmt.Fscanln(stdout, &d.pid)
	go func() {
		_ = cmd.Wait() // the log says more than the status
		close(d.done)
	}()
	if err != nil {
		d.kill()
		return nil, d.failure("did not start")
	}
	return d, nil
}

// running is false for a nil daemon too.
func (d *daemon) running() bool {
	if d == nil {
		return false
	}
	select {
	case <-d.done:
		return false
	default:
		return true
	}
}

// awaitReady waits for ready to be true, and gives up at once if the daemon ends.
func (d *daemon) awaitReady(ready func() bool) error {
	return await(d.name()+" to be ready", func() (bool, error) {
		if !d.running() {
			return false, d.failure("has ended")
		}
		return ready(), nil
	})
}

func (d *daemon) signal(sig syscall.Signal) error {
	if !d.running() {
		return fmt.Errorf("%s is not running", d.name())
	}
	return syscall.Kill(d.pid, sig)
}

// kill ends the daemon and all that it started, and waits for that. A nil daemon has ended already.
func (d *daemon) kill() {
	if d != nil {
		d.lifeline.Close()
		<-d.done
	}
}

func (d *daemon) name() string { return filepath.Base(d.spec.Argv[0]) }

// log returns what the daemon has written, in this run and earlier ones.
func (d *daemon) log() string {
	data, _ := os.ReadFile(d.spec.Log)
	return string(data)
}

func (d *daemon) failure(what string) error {
	lines := strings.Split(strings.TrimSpace(d.log()), "\n")
	return fmt.Errorf("%s %s:\n%s", d.name(), what, strings.Join(lines[max(0, len(lines)-15):], "\n"))
}
