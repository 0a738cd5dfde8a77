package relay

import (
	"context"
	"errors"
	"time"

	"github.com/berth/berth/internal/mailbox"
)

// Keeper is the tether that a relay inside an allocation is part of.
type Keeper interface {
	// Launch starts the pilot of a staged bid, unless it has done so before.
	Launch(mailbox.Box) error
	// Release says that the broker wants nothing more.
	Release()
}

// KeptBy makes the relay that of one life of a tether, whose program is self. It comes before any call.
func (r *Relay) KeptBy(k Keeper, life, self string) {
	r.keeper, r.info.Life, r.info.Self = k, life, self
}

var errNoKeeper = errors.New("this relay is in no allocation")

// Launch has a tether start its pilot.
var Launch = define("launch", time.Minute, func(_ context.Context, r *Relay, box mailbox.Box) (None, error) {
	if r.keeper == nil {
		return false, errNoKeeper
	}
	return false, r.keeper.Launch(box)
})

// Release lets a tether go. It may leave before it has answered.
var Release = define("release", 5*time.Second, func(_ context.Context, r *Relay, _ None) (None, error) {
	if r.keeper == nil {
		return false, errNoKeeper
	}
	r.keeper.Release()
	return false, nil
})

// work counts a call as under way until done. Those that a broker makes merely by being there are no work.
func (r *Relay) work(op string) (done func()) {
	if op == Hello.name || op == Clock.name || op == Watch.name || op == Renew.name {
		return func() {}
	}
	r.busy.Add(1)
	return func() {
		r.worked.Store(time.Now().UnixNano())
		r.busy.Add(-1)
	}
}

// Worked returns when the relay last did something for the broker.
func (r *Relay) Worked() time.Time {
	if r.busy.Load() > 0 {
		return time.Now()
	}
	return time.Unix(0, r.worked.Load())
}
