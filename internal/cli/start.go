package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/model"
)

// start starts a broker in the background, unless one is running, and waits until one answers.
func (c *connection) start(ctx context.Context) error {
	c.starting.Lock()
	defer c.starting.Unlock()
	if c.server != "" {
		return c.awaitServer(ctx)
	}
	var exited <-chan error
	for deadline := time.Now().Add(startTimeout); !c.running(ctx); {
		if exited == nil {
			// The broker would say the same, but into its log.
			_, err := config.Load(c.home.ConfigFile)
			if err == nil {
				exited, err = c.spawn()
			}
			if err != nil {
				return err
			}
		}
		select {
		case err := <-exited:
			if exited = nil; err != nil {
				return err
			}
			time.Sleep(100 * time.Millisecond) // another broker is starting, or stopping
		case <-time.After(2 * time.Millisecond):
		case <-ctx.Done():
			return ctx.Err()
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("the broker has not answered in %s; see %s", model.FormatDuration(startTimeout), c.home.LogFile())
		}
	}
	return nil
}

// spawn starts "berth serve". The channel tells when it has exited: with nil if trying again may help.
func (c *connection) spawn() (<-chan error, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	log, err := c.home.OpenLog()
	if err != nil {
		return nil, err
	}
	from, _ := log.Seek(0, io.SeekEnd)
	report, reporter, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, log.Close())
	}
	defer reporter.Close()

	cmd := exec.Command(self, "serve", "--unless-running")
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = "/", append(os.Environ(), starterVariable+"=1"), log, log
	cmd.ExtraFiles = []*os.File{reporter}
	if os.Getenv("BERTH_HOME") != "" {
		cmd.Env = append(cmd.Env, "BERTH_HOME="+filepath.Dir(c.home.ConfigFile))
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		log.Close()
		report.Close()
		return nil, fmt.Errorf("start the broker: %w", err)
	}
	exited := make(chan error, 1)
	go func() {
		defer log.Close()
		defer report.Close()
		if err := cmd.Wait(); err == nil || !cmd.ProcessState.Exited() {
			exited <- nil
			return
		}
		said, _ := io.ReadAll(report)
		if len(said) == 0 { // it has crashed
			said, _ = io.ReadAll(io.NewSectionReader(log, from, 4096))
		}
		exited <- fmt.Errorf("the broker did not start: %s", cmp.Or(strings.TrimSpace(string(said)), cmd.ProcessState.String()))
	}()
	return exited, nil
}

// starterVariable tells a broker that its descriptor 3 is a pipe to the command that has started it. Its
// log can't say why it gives up, if that is for a full disk.
const starterVariable = "BERTH_STARTER"

// starter returns that pipe, or a writer to nobody. The programs that the broker starts get neither.
func starter() io.Writer {
	const descriptor = 3
	if os.Getenv(starterVariable) == "" {
		return io.Discard
	}
	os.Unsetenv(starterVariable)
	syscall.CloseOnExec(descriptor)
	return os.NewFile(descriptor, "starter")
}
