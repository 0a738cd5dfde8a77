package daemon

import (
	"context"
	"fmt"
	"time"

	"github.com/berth/berth/internal/broker"
	"github.com/berth/berth/internal/home"
)

// lacksRoom reports whether an answer is that of a job whose output has not fitted on the broker's disk.
func (d *Daemon) lacksRoom(answer broker.Event) bool {
	collected, ok := answer.(broker.Collected)
	return ok && collected.Fault != nil && home.NoRoom(d.logs.Probe())
}

// awaitRoom reports whether there is room for output again, or else gives up with the call or at a stop. The
// core is not told meanwhile: after a few tries it would end the job with its output cut short.
func (t *term) awaitRoom(ctx context.Context) bool {
	d := t.daemon
	t.post(func(time.Time) {
		if t.cramped++; t.cramped == 1 {
			d.log.Error(t.roomHoldup())
		}
	})
	defer t.post(func(time.Time) { t.cramped-- })
	for home.NoRoom(d.logs.Probe()) {
		select {
		case <-time.After(recoverAfter):
		case <-ctx.Done():
			return false
		case <-d.stopping:
			return false
		}
	}
	return true
}

// roomHoldup says why jobs can't end, if that is for want of room.
func (t *term) roomHoldup() string {
	if t.cramped == 0 {
		return ""
	}
	return fmt.Sprintf("the disk of %s is full; make room there. Until then the jobs' output stays at their sites", t.daemon.logs)
}
