// Package link reaches a site: through one session of the system's ssh that runs the relay, or
// directly for a site on this machine. It connects when a call needs it, and never retries by itself:
// how often a site is tried is the core's decision.
package link

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/relay"
)

const (
	// idleClose is how long a session outlives its last call, so that no relay lingers on a login node.
	idleClose = 10 * time.Minute
	// failureShared is how long a failed attempt answers for the calls that were made along with it.
	failureShared = 500 * time.Millisecond
)

// Link is the way to one site, for one user.
type Link struct {
	// Now is the broker's clock. A test may set it off before the first call.
	Now  func() time.Time
	skew atomic.Pointer[measurement]
	// Broken, if it is set before the first call, is told when a session ends that nobody here has closed.
	Broken func()

	workdir  string
	ssh      *SSH // nil for this machine
	binaries *Binaries
	adrift   error // of a link that is fed, what calls say while it has no connection

	ctx    context.Context
	cancel func()

	mu      sync.Mutex
	attempt *attempt // the latest
	users   int
	idle    *time.Timer
}

// attempt is one try at connecting, and then the session that came of it.
type attempt struct {
	done chan struct{} // closed when the rest is set
	conn *relay.Conn
	info relay.Info
	err  error
	at   time.Time
}

// New returns a link that is not connected yet. workdir is absolute, or starts with "~/". ssh is nil
// for a site on this machine.
func New(workdir string, ssh *SSH, binaries *Binaries) *Link {
	l := &Link{Now: time.Now, workdir: workdir, ssh: ssh, binaries: binaries}
	l.ctx, l.cancel = context.WithCancel(context.Background())
	return l
}

// Here reports whether the site is on this machine.
func (l *Link) Here() bool { return l.ssh == nil && l.adrift == nil }

// Close ends the session, and every later one before it begins.
func (l *Link) Close() { l.cancel() }

// Dial implements [relay.Dialer].
func (l *Link) Dial(ctx context.Context) (*relay.Conn, func(), error) {
	a, err := l.acquire(ctx)
	if err != nil {
		return nil, nil, err
	}
	return a.conn, l.release, nil
}

// Info returns what the relay knows of the site.
func (l *Link) Info(ctx context.Context) (relay.Info, error) {
	a, err := l.acquire(ctx)
	if err != nil {
		return relay.Info{}, err
	}
	l.release()
	return a.info, nil
}

// Connected reports whether a call could be made without logging in.
func (l *Link) Connected() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.Here() || l.attempt != nil && closed(l.attempt.done) && l.attempt.err == nil && !closed(l.attempt.conn.Done())
}

func (l *Link) acquire(ctx context.Context) (*attempt, error) {
	l.mu.Lock()
	if l.attempt == nil || l.attempt.spent() {
		if l.adrift != nil {
			l.mu.Unlock()
			return nil, l.adrift
		}
		l.attempt = &attempt{done: make(chan struct{})}
		go l.connect(l.attempt)
	}
	a := l.attempt
	l.users++
	l.mu.Unlock()

	select {
	case <-a.done:
		if a.err == nil {
			return a, nil
		}
		l.release()
		return nil, a.err
	case <-ctx.Done():
		l.release()
		return nil, context.Cause(ctx)
	}
}

func (l *Link) release() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.users--; l.users > 0 || l.ssh == nil {
		return
	}
	if l.idle == nil {
		l.idle = time.AfterFunc(idleClose, l.closeIdle)
	}
	l.idle.Reset(idleClose)
}

func (l *Link) closeIdle() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if a := l.attempt; l.users == 0 && a != nil && closed(a.done) && a.err == nil {
		l.attempt = nil
		go a.conn.Close()
	}
}

// spent reports whether a new call needs a new attempt.
func (a *attempt) spent() bool {
	switch {
	case !closed(a.done):
		return false
	case a.err != nil:
		return time.Since(a.at) > failureShared
	}
	return closed(a.conn.Done())
}

func (l *Link) connect(a *attempt) {
	if l.Here() {
		a.conn, a.info, a.err = l.connectHere()
	} else {
		a.conn, a.info, a.err = l.ssh.connect(l.ctx, l.workdir, l.binaries)
	}
	a.at = time.Now()
	close(a.done)
	if a.err != nil || l.Here() || l.Broken == nil {
		return
	}
	<-a.conn.Done()
	l.mu.Lock()
	broken := l.attempt == a && l.ctx.Err() == nil
	l.mu.Unlock()
	if broken {
		l.Broken()
	}
}

func (l *Link) connectHere() (*relay.Conn, relay.Info, error) {
	r, err := relay.New(Resolve(l.workdir, os.Getenv("HOME")), os.Environ())
	if err != nil {
		return nil, relay.Info{}, model.Faultf(model.FaultUnreachable, "%v", err)
	}
	conn := relay.Direct(r)
	info, err := relay.Hello.Call(l.ctx, conn, false)
	return conn, info, err
}

// Resolve returns a path at a site with "~" replaced by the home folder there.
func Resolve(path, home string) string {
	if path == "~" || strings.HasPrefix(path, "~/") {
		return filepath.Join(home, path[1:])
	}
	return path
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
