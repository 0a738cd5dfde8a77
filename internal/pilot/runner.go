package pilot

import (
	"cmp"
	"errors"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	"github.com/berth/berth/internal/mailbox"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/wire"
)

const (
	// maxThreads bounds the threads that start a runner's tasks at the same moment.
	maxThreads = 4
	// gcPercent keeps the garbage of many tasks from doubling the pilot's heap.
	gcPercent = 25
	// spareAfter is how long a lane is idle before it is given back. Lanes that end together go back
	// together, or the next runner would get only the first.
	spareAfter = time.Second
	// maxDetail bounds what a result says, which may quote a task's line.
	maxDetail = 200
)

// runner is a pilot that runs a range of tasks. Its lanes start them, its own goroutine writes the
// journal, and another stops those that must end, so that neither waits for the disk.
type runner struct {
	*pilot
	grant  *wire.Grant
	tasks  *array
	names  patternValues
	reaper *reaper
	null   *os.File
	logs   struct{ stdout, stderr, files taskLog }
	lanes  []*lane

	hungry  chan struct{} // a lane waits for a claim
	halted  chan struct{} // closed once stopped is set
	recalls int           // that it has answered
	kept    int           // lanes, as its holder knows
	writing time.Duration // what the last record took

	mu      sync.Mutex
	claimed sync.Cond
	rota    *Rota
	stopped model.Cause
	detail  string
}

// runRange runs the tasks of a grant that the pilot has claimed.
func (p *pilot) runRange(g *wire.Grant, run int) model.Result {
	r := &runner{
		pilot: p, grant: g, tasks: p.openArray(g), names: p.patternValues(g), reaper: newReaper(), rota: NewRota(g.Array.Tasks),
		hungry: make(chan struct{}, 1), halted: make(chan struct{}), kept: len(p.lodging.share.Lanes),
	}
	r.claimed.L = &r.mu
	defer r.close()
	p.journal.Add(time.Now(), model.Record{Kind: model.RecordStarted, Grant: g.ID, Run: run})
	if err := r.open(); err != nil {
		r.stopped, r.detail = model.CauseBroken, err.Error()
	} else {
		r.dispatch()
	}
	r.syncLogs()
	p.journal.Add(time.Now(), r.progress(r.rota.Last()))
	return model.Result{Cause: cmp.Or(r.stopped, model.CauseExit), Detail: r.detail}
}

func (r *runner) open() error {
	var errs [4]error
	r.null, errs[0] = os.Open(os.DevNull)
	r.logs.stdout.file, errs[1] = os.Create(r.box.Path(mailbox.Stdout))
	r.logs.stderr.file, errs[2] = os.Create(r.box.Path(mailbox.Stderr))
	r.logs.files.file, errs[3] = os.Create(r.box.Path(mailbox.Files))
	for i := range min(r.kept, cmp.Or(r.grant.Array.Lanes, r.kept), len(r.rota.positions)) {
		l := &lane{runner: r, index: i}
		if err := l.prepare(); err != nil {
			return err
		}
		r.lanes = append(r.lanes, l)
	}
	return errors.Join(errs[:]...)
}

func (r *runner) close() {
	for _, f := range []*os.File{r.null, r.logs.stdout.file, r.logs.stderr.file, r.logs.files.file} {
		f.Close()
	}
	r.reaper.close()
	r.tasks.close()
}

// dispatch runs the lanes, and writes their progress until they are done.
func (r *runner) dispatch() {
	// With a processor to spare, the runtime does not hand over those of lanes that wait for their tasks.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(min(len(r.lanes), maxThreads) + 2))
	defer debug.SetGCPercent(debug.SetGCPercent(gcPercent))
	r.heed()
	var lanes, guard sync.WaitGroup
	for _, l := range r.lanes {
		lanes.Go(l.work)
	}
	done := make(chan struct{})
	go func() {
		lanes.Wait()
		close(done)
	}()
	guard.Go(func() { r.guard(done) })
	defer guard.Wait()

	for looked := time.Now(); ; {
		r.report()
		reported := time.Now()
		select {
		case <-done:
			return
		case <-time.After(recordInterval):
		case <-r.hungry:
			r.mu.Lock()
			patience := r.rota.patience()
			r.mu.Unlock()
			time.Sleep(patience - time.Since(reported))
		}
		if time.Since(looked) >= watchInterval/2 {
			r.heed()
			r.spare()
			looked = time.Now()
		}
	}
}

// heed takes in what the broker and the holder ask.
func (r *runner) heed() {
	why, recalls := r.dismissal(), r.box.Recalls(r.grant.ID)
	r.mu.Lock()
	defer r.mu.Unlock()
	if why != "" {
		r.stop(why, false)
	}
	if len(recalls) > r.recalls {
		r.recalls = len(recalls)
		r.rota.HandBack(recalls[0])
		r.claimed.Broadcast()
	}
}

// report writes a record, if there is anything to say, and lets the lanes start what it claims.
func (r *runner) report() {
	r.mu.Lock()
	select {
	case <-r.hungry:
	default:
	}
	lanes := len(r.lanes)
	if r.stopped != "" {
		lanes = 0
	}
	progress, claimed := r.rota.Report(lanes, recordInterval*5/4+2*r.writing)
	r.mu.Unlock()
	if progress == nil {
		return
	}

	began := time.Now()
	r.syncLogs()
	err := r.insist(r.progress(progress))
	r.writing = min(time.Since(began), time.Second)
	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil {
		r.detail = err.Error()
		r.stop(model.CauseBroken, false)
		return
	}
	r.rota.Allow(claimed)
	r.claimed.Broadcast()
}

func (r *runner) progress(p *model.Progress) model.Record {
	return model.Record{Kind: model.RecordTasks, Grant: r.grant.ID, Progress: p}
}

func (r *runner) syncLogs() {
	r.logs.stdout.sync()
	r.logs.stderr.sync()
	r.logs.files.sync()
}

// spare gives the holder back the lanes that will start no more tasks.
func (r *runner) spare() {
	var busy []int
	r.mu.Lock()
	for _, l := range r.lanes {
		if l.retired.IsZero() || time.Since(l.retired) < spareAfter {
			busy = append(busy, l.index)
		}
	}
	r.mu.Unlock()
	if len(busy) < r.kept && r.box.Keep(busy) == nil {
		r.kept = len(busy)
	}
}

// next waits until the lane may start a task, and returns it, or nil if there will be none.
func (l *lane) next() *running {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.stopped == "" && !l.rota.Exhausted() {
		if why := TaskOverstays(l.grant.Time, l.rota.longest, l.lodging.left()); why != "" {
			l.detail = why
			l.rota.HandBack(0)
			l.claimed.Broadcast()
			break
		}
		if position, ok := l.rota.Take(); ok {
			l.current = &running{task: l.tasks.task(position), began: time.Now()}
			_, l.current.warnAt = l.lodging.warning(l.grant)
			return l.current
		}
		select {
		case l.hungry <- struct{}{}:
		default:
		}
		l.claimed.Wait()
	}
	l.retired = time.Now()
	return nil
}

func (l *lane) finish(t *running, result model.TaskResult) {
	result.Detail = strings.ToValidUTF8(result.Detail[:min(len(result.Detail), maxDetail)], "?")
	l.mu.Lock()
	defer l.mu.Unlock()
	l.current = nil
	l.rota.Finish(result, time.Since(t.began))
}
