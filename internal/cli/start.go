package cli

import (
	"context"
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

// maxLogSize is the size at which the broker's log is set aside, at its next start.
const maxLogSize = 8 << 20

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
	path := c.home.LogFile()
	if info, err := os.Stat(path); err == nil && info.Size() > maxLogSize {
		_ = os.Rename(path, path+".1") // at worst it grows on
	}
	log, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	from, _ := log.Seek(0, io.SeekEnd)

	cmd := exec.Command(self, "serve", "--unless-running")
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = "/", os.Environ(), log, log
	if os.Getenv("BERTH_HOME") != "" {
		cmd.Env = append(cmd.Env, "BERTH_HOME="+filepath.Dir(c.home.ConfigFile))
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		log.Close()
		return nil, fmt.Errorf("start the broker: %w", err)
	}
	exited := make(chan error, 1)
	go func() {
		defer log.Close()
		if err := cmd.Wait(); err == nil || !cmd.ProcessState.Exited() {
			exited <- nil
			return
		}
		said, _ := io.ReadAll(io.NewSectionReader(log, from, 4096))
		exited <- fmt.Errorf("the broker did not start: %s", strings.TrimPrefix(strings.TrimSpace(string(said)), "berth: "))
	}()
	return exited, nil
}
