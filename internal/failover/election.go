// Package failover lets several servers share one database. One leads, and the others forward to it until
// its lease runs out.
//
// The database alone keeps a deposed leader from committing. The leader's own clock only makes it fall
// silent sooner: it counts its lease from before it asked for it, so it gives up before another can win.
package failover

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/berth/berth/internal/store"
)

const (
	// leaseLife is how long a silent leader is waited for.
	leaseLife = 5 * time.Second
	// pace is the pause between renewals, and between a standby's looks at the lease.
	pace = 500 * time.Millisecond
)

var errLapsed = errors.New("the lease was not renewed in time")

// Tenure is one unbroken time as the leader. As a context, it is done once that is over.
type Tenure struct {
	context.Context
	Holder string

	end     context.CancelCauseFunc
	renewed atomic.Pointer[time.Time]
}

// Held reports whether no other server can have taken over. Once false, it stays so. Unlike Done it does not
// wait for a timer, which a process that has just thawed may run late.
func (t *Tenure) Held() bool {
	if t.left() <= 0 {
		t.end(errLapsed)
	}
	return t.Err() == nil
}

// left goes by both clocks: one stands still while the machine is suspended, and the other can be set back.
func (t *Tenure) left() time.Duration {
	renewed := *t.renewed.Load()
	return leaseLife - max(time.Since(renewed), time.Since(renewed.Round(0)))
}

// Election is one server's part in choosing the leader.
type Election struct {
	Lease    *store.Lease
	URL, Pin string // by which the others reach and know this server
	Log      *slog.Logger
	// Follow is told whenever the lease is in other hands than before, or in none.
	Follow func(store.Leader)
	// Lead serves until the tenure is over, or returns sooner to leave the election.
	Lead func(*Tenure) error

	followed store.Leader
	failure  string
}

// Run stands by and leads in turn, until ctx is done or Lead leaves.
func (e *Election) Run(ctx context.Context) error {
	for ctx.Err() == nil {
		t, err := e.campaign(ctx)
		if e.note(err); t == nil {
			pause(ctx)
		} else if deposed, err := e.serve(t); !deposed {
			return err
		}
	}
	return nil
}

// campaign looks at the lease, and takes it if it is free.
func (e *Election) campaign(ctx context.Context) (*Tenure, error) {
	ctx, cancel := context.WithTimeout(ctx, leaseLife)
	defer cancel()
	leader, err := e.Lease.Leader(ctx)
	if err != nil {
		return nil, err
	}
	if leader != e.followed {
		if e.followed = leader; leader.Holder != "" {
			e.Log.Info("standing by", "leader", leader.URL)
		}
		e.Follow(leader)
	}
	if leader.Holder != "" {
		return nil, nil
	}
	t, asked := &Tenure{Holder: rand.Text()}, time.Now()
	if won, err := e.Lease.Take(ctx, store.Leader{Holder: t.Holder, URL: e.URL, Pin: e.Pin}, leaseLife); !won {
		return nil, err
	}
	t.Context, t.end = context.WithCancelCause(context.Background()) // it lasts while a leader that is stopping drains
	t.renewed.Store(&asked)
	return t, nil
}

// serve leads for one tenure, and then frees the lease, so that nobody need wait for it to run out.
func (e *Election) serve(t *Tenure) (deposed bool, err error) {
	e.Log.Info("leading")
	var renewing sync.WaitGroup
	renewing.Go(func() { e.renew(t) })
	err = e.Lead(t)
	if deposed = !t.Held() || errors.Is(err, store.ErrDeposed); deposed {
		t.end(store.ErrDeposed)
		e.Log.Warn("no longer leading", "why", context.Cause(t))
	}
	t.end(nil)
	renewing.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), 2*pace)
	defer cancel()
	_, _ = e.Lease.Renew(ctx, t.Holder, 0) // or else it runs out
	return deposed, err
}

func (e *Election) renew(t *Tenure) {
	for pause(t); t.Held(); pause(t) {
		asked := time.Now()
		ctx, cancel := context.WithTimeout(t, t.left())
		held, err := e.Lease.Renew(ctx, t.Holder, leaseLife)
		cancel()
		switch e.note(err); {
		case held && t.Held():
			t.renewed.Store(&asked)
		case !held && err == nil:
			t.end(store.ErrDeposed)
		}
	}
}

// note logs a failure once.
func (e *Election) note(err error) {
	if err == nil || errors.Is(err, context.Canceled) {
		e.failure = ""
	} else if err.Error() != e.failure {
		e.failure = err.Error()
		e.Log.Error("the lease is out of reach", "error", err)
	}
}

func pause(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-time.After(pace):
	}
}
