package relay

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/platform"
)

// Command is a program to run at the site. No shell comes between, so every argument arrives as it is.
type Command struct {
	Argv    []string
	Dir     string
	Env     platform.Env // all of it
	Path    string       // where to look for the program
	Timeout time.Duration
}

// Output is what a command printed, and its exit code.
type Output struct {
	Stdout, Stderr string
	Code           int
	At             time.Time // when it ended, by the site's clock
}

// Exec runs a command. A command that was not started is a fault of the kind model.FaultRefused.
var Exec = define("exec", 10*time.Minute, func(ctx context.Context, _ *Relay, c Command) (Output, error) {
	program, err := platform.LookPath(c.Argv[0], c.Path, c.Dir)
	if err != nil {
		return Output{}, model.Faultf(model.FaultRefused, "%s is not on the PATH (%s); have the login profile add it, or set PATH under the site's env", c.Argv[0], c.Path)
	}
	if c.Dir != "" {
		if _, err := os.Stat(c.Dir); err != nil {
			return Output{}, model.Faultf(model.FaultRefused, "the job's folder: %v", err)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()

	var stdout, stderr bytes.Buffer
	cmd := detached(ctx, program, c.Argv[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = c.Dir, c.Env, &stdout, &stderr
	if err := cmd.Start(); err != nil {
		return Output{}, model.Faultf(model.FaultRefused, "%v", err)
	}
	err = cmd.Wait()
	out := Output{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode(), time.Now()}
	switch {
	case out.Code >= 0:
		return out, nil
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return out, fmt.Errorf("%s gave no answer in %s", c.Argv[0], model.FormatDuration(c.Timeout))
	}
	return out, fmt.Errorf("%s: %w", c.Argv[0], err)
})

// detached returns a command that has no terminal to prompt on, whose children end with ctx too, and
// that is not waited for just because one of them keeps its output open.
func detached(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = 200 * time.Millisecond
	return cmd
}
