package lease

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/berth/berth/internal/platform"
)

// rental is the folder that records one lease on this machine, from before it is acquired until it has
// been given back. The user's commands outlive a broker that is killed, and leave their outcome there:
//
//	lock                     held while one of them runs
//	acquire.out, .err        what it printed
//	acquire.exit             its exit code, once it has ended
//	release.out, .err, .exit likewise, for the latest try
type rental string

const (
	acquiring = "acquire"
	releasing = "release"
)

func (r rental) path(name string) string { return filepath.Join(string(r), name) }

func (r rental) exists() bool {
	_, err := os.Stat(string(r))
	return !errors.Is(err, fs.ErrNotExist)
}

// runner holds the lock for as long as the command runs, and keeps it from whatever that leaves running.
const runner = `/bin/sh -c "$1" >"$2.out" 2>"$2.err" 3>&-; echo $? >"$2.part"; mv "$2.part" "$2.exit"`

// lock waits until no command runs for the lease. One that an earlier broker has left hanging is waited
// for no longer than patience.
func (r rental) lock(ctx context.Context, patience time.Duration) (*os.File, error) {
	f, err := os.OpenFile(r.path("lock"), os.O_CREATE|os.O_RDWR, 0o600)
	for deadline := time.Now().Add(patience); err == nil; {
		var got bool
		if got, err = platform.TryLock(f); got || time.Now().After(deadline) {
			return f, nil
		}
		select {
		case <-ctx.Done():
			err = context.Cause(ctx)
		case <-time.After(20 * time.Millisecond):
		}
	}
	f.Close()
	return nil, err
}

// run runs one of the user's commands, under the lock, and waits for it or for ctx. One that takes longer
// than patience is killed.
func (r rental) run(ctx context.Context, lock *os.File, step, script, dir string, env []string, patience time.Duration) error {
	os.Remove(r.path(step + ".exit"))
	cmd := exec.Command("/bin/sh", "-c", runner, "berth", script, r.path(step))
	cmd.Dir, cmd.Env, cmd.ExtraFiles = dir, env, []*os.File{lock}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("%s: %w", step, err)
	}
	done := make(chan struct{})
	overdue := time.AfterFunc(patience, func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) })
	go func() {
		_ = cmd.Wait() // its files tell how it ended
		overdue.Stop()
		close(done)
	}()
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-done:
		return r.outcome(step)
	}
}

// begun reports whether a command has ever been started.
func (r rental) begun(step string) bool {
	_, err := os.Stat(r.path(step + ".out"))
	return err == nil
}

// outcome returns nil if a command that is not running any more has succeeded.
func (r rental) outcome(step string) error {
	text, _ := os.ReadFile(r.path(step + ".exit"))
	said := strings.TrimSuffix(": "+lastLine(r.path(step+".err")), ": ")
	switch code, err := strconv.Atoi(strings.TrimSpace(string(text))); {
	case err != nil:
		return fmt.Errorf("%s did not finish%s", step, said)
	case code != 0:
		return fmt.Errorf("%s failed with exit code %d%s", step, code, said)
	}
	return nil
}

// destination returns the machine's address for ssh, or "" if it has not been acquired.
func (r rental) destination() string {
	if r.outcome(acquiring) != nil {
		return ""
	}
	return lastLine(r.path(acquiring + ".out"))
}

func lastLine(path string) string {
	text := strings.TrimSpace(platform.Tail(path, 1024))
	return strings.TrimSpace(text[strings.LastIndexByte(text, '\n')+1:])
}
