package pilot

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/platform"
	"github.com/berth/berth/internal/wire"
)

func unfit(format string, args ...any) Move {
	return Move{Leave: model.CauseUnfit, Detail: strings.TrimSuffix(fmt.Sprintf(format, args...), ": ")}
}

// check finds out, before anything is claimed, whether the job can run here. If not, it returns the
// move that leaves.
func (p *pilot) check() Move {
	if _, err := os.Stat(p.bid.Dir); err != nil {
		return unfit("the compute node can't see the job's folder: %v", err)
	}
	if move := p.openImage(); move.Leave != "" || p.bid.Check == nil {
		return move
	}
	return p.try("--check", p.bid.Check, 0)
}

// try runs a command that must succeed, within the site's max_idle unless it has a time of its own. If it
// does not, it returns the move that leaves.
func (p *pilot) try(what string, c *wire.Command, patience time.Duration) Move {
	allowed := model.FormatDuration(patience)
	if patience == 0 {
		patience, allowed = max(p.bid.MaxIdle, time.Minute), "the site's max_idle"
	}
	log, err := os.Create(p.box.Path("check.log"))
	if err != nil {
		return Move{Leave: model.CauseBroken, Detail: err.Error()}
	}
	defer log.Close()
	proc, err := p.start(c, nil, nil, log, log)
	if err != nil {
		return unfit("%s could not be started: %v", what, err)
	}
	defer proc.signalAll(syscall.SIGKILL)

	overdue := time.After(patience)
	for watch := time.Tick(watchInterval); ; {
		select {
		case <-proc.done:
			code, _ := proc.status()
			switch {
			case code == 0:
				return Move{}
			case p.box.Closed() || code == 128+int(syscall.SIGTERM):
				return p.terminated()
			}
			return unfit("%s failed with exit code %d: %s", what, code, platform.Tail(log.Name(), 512))
		case <-overdue:
			return unfit("%s took longer than %s: %s", what, allowed, platform.Tail(log.Name(), 512))
		case <-watch:
			if why := p.dismissal(); why != "" {
				return Move{Leave: why}
			}
		case sig := <-p.signals:
			if sig == syscall.SIGTERM {
				return p.terminated()
			}
		}
	}
}
