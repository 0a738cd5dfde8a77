package cli

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
)

func (a *app) stopCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "stop",
		Short: "Stop the broker, leaving jobs running",
		Long:  "Stop the broker. Running jobs carry on, and waiting ones start at their favourite site. The next command that needs the broker starts it again.\nIt warns of the slots that need the broker, and says from when.",
		Args:  arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			stopped, err := a.stop(cmd.Context())
			if err != nil {
				return err
			}
			if !stopped {
				a.notef("no broker is running")
			}
			type result struct {
				Stopped bool `json:"stopped"`
			}
			return present(a, result{stopped}, silently)
		},
	}
}

// stop returns once the broker has let go of the home, and reports whether there was one.
func (a *app) stop(ctx context.Context) (stopped bool, err error) {
	c, err := ownBroker() // whoever has logged in to a shared one does not mean that
	if err != nil {
		return false, err
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	broker, err := c.Stop(ctx)
	if held := c.home.Holder(); errors.Is(err, context.DeadlineExceeded) && held != nil {
		return false, fmt.Errorf("the broker (pid %d) does not answer, and may be suspended; killing it loses nothing", held.PID)
	} else if gone(err) {
		if held := c.home.Holder(); held != nil && !held.Here {
			return false, held
		}
		return false, nil
	} else if err != nil {
		return false, err
	}
	for deadline := time.Now().Add(startTimeout); c.home.Holder() != nil && syscall.Kill(broker.PID, 0) == nil; time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false, fmt.Errorf("the broker (pid %d) has not stopped; see %s", broker.PID, c.home.LogFile())
		}
	}
	a.warnOfStop(broker.Slots)
	return true, nil
}

// warnOfStop says which slots depend on the broker that has been stopped.
func (a *app) warnOfStop(slots []client.Slot) {
	for _, slot := range slots {
		id, from := slot.ID, "now"
		if slot.Job != nil {
			id = *slot.Job
		}
		if slot.AttendFrom.After(time.Now()) {
			from = "from " + moment(slot.AttendFrom)
		}
		switch {
		case slot.Pool:
			a.notef("the pool %s runs the jobs that its pilots have, and needs the broker for any others; berth list starts it again", orZero(slot.Name))
		case slot.Job == nil && slot.Series == nil && (slot.State != client.SlotBound || unattended(slot)):
			a.notef("%s runs the jobs that it has, but to be kept while it is idle it needs the broker %s; berth list starts it again", id, from)
		default:
			a.notef("%s needs the broker %s; berth list starts it again", id, from)
		}
	}
}
