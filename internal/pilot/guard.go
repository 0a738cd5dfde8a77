package pilot

import (
	"cmp"
	"os"
	"syscall"
	"time"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/pack"
)

// How a runner stops its tasks.

const (
	// guardInterval is how often a runner looks at its tasks' time and output.
	guardInterval = 100 * time.Millisecond
	// signalLag is how much later than a task the pilot may hear the scheduler's SIGTERM.
	signalLag = 100 * time.Millisecond
)

// guard watches over the running tasks until done is closed.
func (r *runner) guard(done <-chan struct{}) {
	for tick := time.Tick(guardInterval); ; {
		select {
		case <-done:
			return
		case <-tick:
			r.mu.Lock()
			r.enforce()
			r.mu.Unlock()
			for _, l := range r.lanes {
				l.stdout.trim()
				l.stderr.trim()
			}
			r.reaper.sweep()
		case sig := <-r.signals:
			r.relay(sig)
		}
	}
}

// relay passes a signal on to the tasks, or after SIGTERM stops them. It holds the lock while it finds
// out why, so that none is started, and none that exits when told to passes for a success.
func (r *runner) relay(sig os.Signal) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if number, _ := sig.(syscall.Signal); number != syscall.SIGTERM {
		for _, l := range r.lanes {
			l.current.signal(number)
		}
	} else if why := cmp.Or(r.stopped, r.dismissal()); why != "" {
		r.stop(why, false)
	} else {
		fate, _ := r.fate()
		r.stop(cmp.Or(fate, model.CauseRevoked), fate != "")
	}
}

// stop ends the range. signaled says that the scheduler has sent SIGTERM to every process, and a second
// one would run their traps again. The caller holds the lock.
func (r *runner) stop(cause model.Cause, signaled bool) {
	if r.stopped != "" {
		return
	}
	r.stopped = cause
	close(r.halted)
	r.claimed.Broadcast()
	for _, l := range r.lanes {
		if t := l.current; t != nil && t.cause == "" {
			t.cause, t.stopped, t.signaled = cause, time.Now(), signaled && t.pid != 0
			if cause == model.CauseTimeLimit {
				t.detail = "its slot ended"
			}
		}
	}
	r.enforce()
}

// enforce sends the signals that are due. The caller holds the lock.
func (r *runner) enforce() {
	for _, l := range r.lanes {
		t := l.current
		if t == nil || t.pid == 0 {
			continue
		}
		ran := time.Since(t.began)
		if limit := r.grant.Time; t.cause == "" && limit > 0 && ran >= limit {
			t.cause, t.stopped = model.CauseTimeLimit, time.Now()
		}
		switch {
		case t.cause == "" && ran >= t.warnAt:
			warning, _ := r.lodging.warning(r.grant)
			t.signal(warning)
			t.warnAt = pack.Forever
		case t.cause == "":
		case !t.signaled:
			t.signaled = true
			_ = syscall.Kill(-t.pid, syscall.SIGTERM) // it may have just ended
		case time.Since(t.stopped) >= killGrace:
			_ = syscall.Kill(-t.pid, syscall.SIGKILL)
			t.signal(syscall.SIGKILL) // should it have left its group
		}
	}
}

// signal signals a task's first process, if there is one.
func (t *running) signal(sig syscall.Signal) {
	if t != nil && t.pid != 0 {
		_ = syscall.Kill(t.pid, sig) // it may have just ended
	}
}

// started puts a task's process under guard.
func (r *runner) started(t *running, pid int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	t.pid = pid
}

// exited takes it out again, and adds to its result why it was stopped, if it was.
func (r *runner) exited(t *running, result *model.TaskResult) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if t.pid = 0; t.cause == "" && result.ExitCode == 128+int(syscall.SIGTERM) {
		r.mu.Unlock()
		select {
		case <-r.halted:
		case <-time.After(signalLag):
		}
		r.mu.Lock()
	}
	result.Cause, result.Detail = cmp.Or(t.cause, result.Cause), cmp.Or(t.detail, result.Detail)
}
