package pilot

import (
	"cmp"
	"context"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/mailbox"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/pack"
	"github.com/berth/berth/internal/wire"
)

// lodging is a guest's allocation: its share of its holder's.
type lodging struct {
	Allocation
	share wire.Share
	began time.Time
}

func (l *lodging) ID() string { return l.share.ID }

func (l *lodging) Nodes() (names []string, cores []int) {
	for _, p := range l.share.Nodes {
		names, cores = append(names, p.Node), append(cores, p.Cores)
	}
	return names, cores
}

func (l *lodging) Limit(time.Duration) time.Duration {
	if l.share.End.IsZero() {
		return 0
	}
	return max(l.share.End.Sub(l.began), 1)
}

// Shorten leaves the allocation alone, since it is the holder's.
func (*lodging) Shorten(context.Context, time.Duration) error { return nil }

// Fate is never a requeue: a guest's pilot is started once.
func (l *lodging) Fate(ctx context.Context) (model.Cause, error) {
	if why := l.over(); why != "" {
		return why, nil
	}
	fate, err := l.Allocation.Fate(ctx)
	if fate == model.CauseRequeued {
		fate = model.CauseRevoked
	}
	return fate, err
}

// left returns what remains of the slot's time.
func (l *lodging) left() time.Duration {
	if l.share.End.IsZero() {
		return pack.Forever
	}
	return time.Until(l.share.End)
}

// warning returns the signal that a guest's script asks for before its time is up, or 0, and how long
// from now to send it.
func (l *lodging) warning(g *wire.Grant) (syscall.Signal, time.Duration) {
	if l == nil || g.Signal == "" || g.Warning == nil {
		return 0, pack.Forever
	}
	number, _ := strconv.Atoi(g.Signal)
	signal := cmp.Or(syscall.Signal(number), unix.SignalNum("SIG"+g.Signal))
	left := min(cmp.Or(g.Time, pack.Forever), l.left())
	return signal, max(left-*g.Warning, time.Second) // it needs a moment to set its trap
}

// over returns why the slot is over, or "".
func (l *lodging) over() model.Cause {
	if l.left() <= 0 {
		return model.CauseTimeLimit
	}
	return mailbox.Box(l.share.Host).Vacated()
}
