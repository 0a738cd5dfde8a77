package pilot

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/platform"
)

// check finds out, before anything is claimed, whether the job can run here. If not, it returns the
// move that leaves.
func (p *pilot) check() Move {
	unfit := func(format string, args ...any) Move {
		return Move{Leave: model.CauseUnfit, Detail: strings.TrimSuffix(fmt.Sprintf(format, args...), ": ")}
	}
	if _, err := os.Stat(p.bid.Dir); err != nil {
		return unfit("the compute node can't see the job's folder: %v", err)
	}
	if p.bid.Check == nil {
		return Move{}
	}

	log, err := os.Create(p.box.Path("check.log"))
	if err != nil {
		return Move{Leave: model.CauseBroken, Detail: err.Error()}
	}
	defer log.Close()
	proc, err := p.start(p.bid.Check, nil, nil, log, log)
	if err != nil {
		return unfit("--check could not be started: %v", err)
	}
	defer proc.signalAll(syscall.SIGKILL)

	overdue := time.After(max(p.bid.MaxIdle, time.Minute))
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
			return unfit("--check failed with exit code %d: %s", code, platform.Tail(log.Name(), 512))
		case <-overdue:
			return unfit("--check took longer than the site's max_idle: %s", platform.Tail(log.Name(), 512))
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
