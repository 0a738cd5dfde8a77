package cli

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"iter"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/home"
	"github.com/berth/berth/internal/tether"
)

const (
	// startTimeout is how long a broker may take to answer, which includes an old one's stopping.
	startTimeout = time.Minute
	// failoverTimeout is how long a shared broker may be away.
	failoverTimeout = 15 * time.Second
	// maxRestarts is how often one call starts a broker that dies under it.
	maxRestarts = 5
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

// watch calls seen with each state of a job or a slot until it returns true or that has ended, and returns
// the last. It starts a broker that has died, but waits for one that was stopped on purpose.
func watch[T any](ctx context.Context, a *app, states func(*client.Client, context.Context, string) iter.Seq2[T, error], id string, seen func(T) (enough bool)) (last T, err error) {
	c, err := a.connect()
	for failures, began := 0, false; err == nil; failures++ {
		var now T
		for now, err = range states(c.Client, ctx, id) {
			if err == nil {
				if last, failures, began = now, 0, true; seen(last) {
					break
				}
			}
		}
		switch {
		case gone(err) && c.server != "" && began:
			err = c.awaitRunning(ctx, 250*time.Millisecond)
		case errors.Is(err, client.ErrStopped) && c.server == "":
			a.notef("the broker was stopped; %s carries on, and this resumes when a berth command starts it again", id)
			err = c.awaitRunning(ctx, time.Second)
		case gone(err) && failures < maxRestarts:
			err = c.start(ctx)
		default:
			return last, err
		}
	}
	return last, err
}

// awaitRunning waits until somebody has started the broker.
func (c *connection) awaitRunning(ctx context.Context, interval time.Duration) error {
	for {
		if err := sleep(ctx, interval); err != nil || c.running(ctx) {
			return err
		}
	}
}
