package pilot

import (
	"cmp"
	"context"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/platform"
	"github.com/berth/berth/internal/wire"
)

const (
	// watchInterval is how often a busy pilot looks whether it has been dismissed, and copies output.
	watchInterval = 250 * time.Millisecond
	// killGrace is how long a job has between SIGTERM and SIGKILL.
	killGrace = 10 * time.Second
)

// attempt is one run of a job, under watch.
type attempt struct {
	*pilot
	grant  *wire.Grant
	run    int
	proc   *process
	reaper *reaper // of a task
	began  time.Time
	ending Ending
	kill   <-chan time.Time // fires when a job that was stopped has had its grace
}

// runJob runs a job that the pilot has claimed, and sees it through whatever becomes of the broker.
func (p *pilot) runJob(g *wire.Grant, run int) model.Result {
	a := &attempt{pilot: p, grant: g, run: run, began: time.Now()}
	names := p.patternValues(g)
	var tasks *array
	if g.Array != nil {
		tasks, a.reaper = p.openArray(g), newReaper()
		defer tasks.close()
		defer a.reaper.close()
		names = tasks.patternValues(names, g.Array.Tasks.Nth(0))
	} else if p.image != nil { // a runtime that is killed leaves its helpers
		a.reaper = newReaper()
		defer a.reaper.close()
	}
	streams, err := p.openStreams(g, names)
	defer streams.close()
	// The claim already says that the job may have run, so a failure here need not stop it.
	_ = p.record(model.Record{Kind: model.RecordStarted, Grant: g.ID, Run: run, Files: streams.files})
	if err == nil && tasks != nil {
		err = a.startTask(tasks, streams)
	} else if err == nil {
		err = a.begin(&g.Command, "BERTH_JOB_ID="+platform.Env(g.Command.Env).Get("BERTH_JOB_ID"), streams)
	}
	if err != nil {
		code, detail := startFailure(err)
		return model.Result{Cause: model.CauseExit, ExitCode: code, Detail: detail}
	}

	a.watch(streams)
	a.ending.Elapsed = time.Since(a.began)
	a.ending.ExitCode, a.ending.Detail = a.proc.status()
	a.proc.signalAll(syscall.SIGKILL) // as Slurm ends what a script leaves behind
	a.image.endAll()
	a.reaper.end(a.proc.cmd.Process.Pid)
	a.askWhy()
	return Judge(g, a.ending)
}

// startTask starts a task that has the pilot to itself.
func (a *attempt) startTask(tasks *array, s *streams) error {
	t := tasks.task(a.grant.Array.Tasks.Nth(0))
	if err := cmp.Or(t.err, tasks.scratchErr); err != nil {
		return err
	}
	c := a.grant.Command
	c.Argv, c.Env = tasks.argv(t), slices.Concat(c.Env, tasks.variables(nil, t, tasks.scratch))
	return a.begin(&c, t.mark(), s)
}

// begin starts the attempt's first process. mark is an entry of its environment.
func (a *attempt) begin(c *wire.Command, mark string, s *streams) error {
	_, err := a.reaper.start(mark, func() (pid int, err error) {
		if a.proc, err = a.start(c, a.grant, s.stdin, s.stdout, s.stderr); err != nil {
			return 0, err
		}
		return a.proc.cmd.Process.Pid, nil
	})
	return err
}

func (a *attempt) watch(streams *streams) {
	// Where the allocation ends with the job's time, the limit is the scheduler's to enforce, and an
	// administrator's to extend.
	var timeUp <-chan time.Time
	if t := a.grant.Time; t > 0 && (a.bid.Length > t || t != a.alloc.Limit(t)) {
		timeUp = time.After(t)
		defer a.shorten()()
	}
	warning, due := a.lodging.warning(a.grant)
	warn := time.After(due)
	for tick := time.Tick(watchInterval); ; {
		select {
		case <-a.proc.done:
			return
		case <-tick:
			streams.mirror(mirrorBurst)
			a.reaper.sweep()
			if why := a.dismissal(); why != "" {
				a.stop(why)
			}
		case <-timeUp:
			a.stop(model.CauseTimeLimit)
		case <-warn:
			a.proc.signal(warning)
		case <-a.kill:
			a.proc.signalAll(syscall.SIGKILL)
		case sig := <-a.signals:
			a.relay(sig)
		}
	}
}

// shorten gives back, in the background, the part of a long allocation that the job can't use. The
// scheduler times its warning signals by the allocation's end.
func (a *attempt) shorten() (stop func()) {
	ctx, stop := context.WithTimeout(context.Background(), time.Minute)
	if t := a.grant.Time; a.bid.Length > t && a.limit()-time.Since(a.pilot.began) > t {
		go func() { _ = a.alloc.Shorten(ctx, t) }() // the pilot keeps the limit in any case
	}
	return stop
}

// stop ends the job on the pilot's own authority.
func (a *attempt) stop(cause model.Cause) {
	if a.ending.Stopped == "" {
		a.ending.Stopped = cause
		a.announce()
		a.proc.signalAll(syscall.SIGTERM)
		a.kill = time.After(killGrace)
	}
}

// relay passes a signal on to the job. When the scheduler is ending the allocation, it sends SIGTERM
// to every process itself, and a second one would run the job's trap again.
func (a *attempt) relay(sig os.Signal) {
	if sig == syscall.SIGTERM {
		if why := a.dismissal(); why != "" {
			a.stop(why)
			return
		}
		a.ending.Terminated = true
		if a.ending.Fate, a.ending.FateKnown = a.fate(); a.ending.Fate != "" {
			a.announce()
			return
		}
	}
	a.ending.Warned = true
	a.proc.signal(sig)
}

// announce records why the job is about to end, in case the pilot is killed along with it.
func (a *attempt) announce() {
	e := a.ending
	e.Elapsed = time.Since(a.began)
	if r := Judge(a.grant, e); !r.Continues {
		complain(a.record(model.Record{Kind: model.RecordEnding, Grant: a.grant.ID, Run: a.run, Cause: r.Cause}))
	}
}

// askWhy completes the ending of a job that has exited. A script that requeues itself may exit 0
// before any signal arrives, so only the scheduler can tell that from success.
func (a *attempt) askWhy() {
	e := &a.ending
	if e.Stopped != "" || e.Fate != "" {
		return
	}
	e.Fate, e.FateKnown = a.fate()
	if !e.FateKnown && !e.Terminated && a.grant.Restartable {
		select {
		case sig := <-a.signals:
			e.Terminated = sig == syscall.SIGTERM
		case <-time.After(fateTimeout):
		}
	}
	for len(a.signals) > 0 {
		e.Terminated = <-a.signals == syscall.SIGTERM || e.Terminated
	}
	if a.box.Closed() && (e.Terminated || e.Fate != "") {
		e.Stopped = model.CauseDismissed
	}
}
