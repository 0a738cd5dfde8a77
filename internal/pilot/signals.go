package pilot

import (
	"os"
	"os/signal"
	"syscall"

	"github.com/berth/berth/internal/model"
)

// listen has the signals sent to the pilot, until stop is called.
func (p *pilot) listen() (stop func()) {
	interpreter, ok := p.alloc.(Interpreter)
	if !ok {
		signal.Notify(p.signals, Forwarded...)
		return func() { signal.Stop(p.signals) }
	}
	raw := make(chan os.Signal, cap(p.signals))
	signal.Notify(raw, Forwarded...)
	go func() {
		for sig := range raw {
			if sig = interpreter.Interpret(sig); sig != nil {
				p.signals <- sig
			}
		}
	}()
	return func() {
		signal.Stop(raw)
		close(raw)
	}
}

// Forwarded are the signals that a job may ask its scheduler for.
var Forwarded = []os.Signal{
	syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGABRT, syscall.SIGUSR1, syscall.SIGUSR2,
	syscall.SIGALRM, syscall.SIGTERM, syscall.SIGXCPU, syscall.SIGTSTP, syscall.SIGWINCH,
}

// terminated returns the move of a pilot that got SIGTERM before it had a job.
func (p *pilot) terminated() Move {
	if why := p.dismissal(); why != "" {
		return Move{Leave: why}
	}
	if fate, _ := p.fate(); fate == model.CauseRequeued {
		return Move{Leave: fate}
	}
	return Move{Leave: model.CauseRevoked}
}
