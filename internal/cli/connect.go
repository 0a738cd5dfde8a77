package cli

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/home"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/tether"
)

const (
	// startTimeout is how long a broker may take to answer, which includes an old one's stopping.
	startTimeout = time.Minute
	// failoverTimeout is how long a shared broker may be away.
	failoverTimeout = 15 * time.Second
	// maxRestarts is how often one call starts a broker that dies under it.
	maxRestarts = 5
	// maxLogSize is the size at which the broker's log is set aside, at its next start.
	maxLogSize = 8 << 20
)

// connection is the way to the user's broker.
type connection struct {
	*client.Client
	home home.Home
	// server is the URL of a shared broker, or empty for the user's own.
	server string

	starting sync.Mutex
}

// connect returns the way to the broker, which need not be running.
func (a *app) connect() (*connection, error) {
	if a.broker != nil {
		return a.broker, nil
	}
	l, err := findLogin()
	if err == nil && l.Server != "" {
		a.broker, err = l.connect()
	} else if err == nil {
		a.broker, err = ownBroker()
	}
	return a.broker, err
}

func ownBroker() (*connection, error) {
	h, err := home.Find(os.Getenv)
	if err != nil {
		return nil, err
	}
	socket, err := h.Socket()
	if err != nil {
		return nil, err
	}
	return &connection{Client: client.New(socket), home: h}, nil
}

// ask makes a call that is safe to repeat, starting the broker if it is not running or dies meanwhile.
func ask[Arg, Result any](ctx context.Context, a *app, call func(*client.Client, context.Context, Arg) (Result, error), arg Arg) (result Result, err error) {
	c, err := a.connect()
	for restarts := 0; err == nil; restarts++ {
		result, err = call(c.Client, ctx, arg)
		problem, answered := errors.AsType[*client.Error](err)
		switch {
		case restarts == maxRestarts:
			return result, err
		case answered && problem.Type == client.ProblemTooFast:
			err = sleep(ctx, time.Second)
		case gone(err):
			err = c.start(ctx)
		default:
			return result, err
		}
	}
	return result, err
}

// get is ask for a call that takes nothing.
func get[Result any](ctx context.Context, a *app, call func(*client.Client, context.Context) (Result, error)) (Result, error) {
	return ask(ctx, a, func(c *client.Client, ctx context.Context, _ struct{}) (Result, error) { return call(c, ctx) }, struct{}{})
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// awaitServer gives a shared broker the time that a failover takes.
func (c *connection) awaitServer(ctx context.Context) error {
	patience := time.Now().Add(failoverTimeout)
	for {
		try, cancel := context.WithTimeout(ctx, failoverTimeout)
		_, err := c.Broker(try)
		cancel()
		_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
		switch {
		case untrusted || errors.Is(err, tether.ErrOtherKey):
			return fmt.Errorf("%s is not trusted: %s; give berth login the --pin that its operator tells you, or set BERTH_PIN", c.server, lastClause(err))
		case ctx.Err() != nil || !gone(err) && !errors.Is(err, context.DeadlineExceeded):
			return err
		case time.Now().After(patience):
			return fmt.Errorf("%s does not answer: %s", c.server, lastClause(err))
		}
		_ = sleep(ctx, 250*time.Millisecond) // the next try tells
	}
}

func lastClause(err error) string {
	return strings.TrimSpace(err.Error()[strings.LastIndex(err.Error(), ": ")+1:])
}

func gone(err error) bool {
	return errors.Is(err, client.ErrUnavailable) || errors.Is(err, client.ErrStopped)
}

func (c *connection) running(ctx context.Context) bool {
	_, err := c.Broker(ctx)
	_, refused := errors.AsType[*client.Error](err) // then the next call says why
	return err == nil || refused
}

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
