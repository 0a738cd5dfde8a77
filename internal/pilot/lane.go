package pilot

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/berth/berth/internal/mailbox"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/platform"
)

// lane runs one task after another on its portion of the node. What they have in common is prepared
// once, so that a task costs little more than its process.
type lane struct {
	*runner
	index int

	env            platform.Env // without a task's own variables, and with room for them
	program, path  string       // the last that was looked up
	tmpdir         tmpdir
	stdout, stderr spool

	// The runner's lock guards these.
	current *running
	retired time.Time // when it found no task left
}

// running is a task that has been taken.
type running struct {
	*task
	began  time.Time
	pid    int           // 0 until it has a process
	warnAt time.Duration // from began

	cause    model.Cause // why it is being stopped
	detail   string
	stopped  time.Time
	signaled bool // it has had its SIGTERM
}

// prepare makes the lane's environment.
func (l *lane) prepare() error {
	if l.tasks.scratchErr != nil {
		return l.tasks.scratchErr
	}
	dir := filepath.Join(l.tasks.scratch, "lane-"+strconv.Itoa(l.index))
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	own := *l.lodging
	own.share.Nodes = own.share.Lanes[l.index:][:1]
	env, err := l.environment(&l.grant.Command, l.grant, &own, mailbox.Box(dir))
	var names []string
	for _, entry := range l.variables(nil, &task{}, "") {
		names = append(names, entry[:strings.IndexByte(entry, '=')+1])
	}
	env = env.Without(names...).Distinct()
	l.env = env.With(names...)[:len(env)]
	return err
}

// variables adds a task's own to env. Tasks that shared a job's id would share their scratch folders.
func (l *lane) variables(env []string, t *task, tmpdir string) []string {
	if env = l.tasks.variables(env, t, tmpdir); l.tasks.script() && l.grant.Dialect == model.DialectSlurm {
		id := taskJobID(l.bid.Tag, t.position)
		env = append(env, "SLURM_JOB_ID="+id, "SLURM_JOBID="+id)
	}
	return env
}

// work runs tasks until there are none left for it.
func (l *lane) work() {
	defer l.tmpdir.remove()
	defer l.closeSpools()
	for t := l.next(); t != nil; t = l.next() {
		l.finish(t, l.run(t))
	}
}

func (l *lane) closeSpools() {
	l.stdout.close()
	l.stderr.close()
}

func (l *lane) run(t *running) model.TaskResult {
	result := model.TaskResult{Task: t.position}
	var out taskStreams
	defer out.close()
	pid, err := l.start(t, &out)
	if err != nil {
		result.ExitCode, result.Detail = startFailure(err)
		l.exited(t, &result)
		return result
	}
	l.started(t, pid)
	var status syscall.WaitStatus
	for _, err = syscall.Wait4(pid, &status, 0, nil); errors.Is(err, syscall.EINTR); {
		_, err = syscall.Wait4(pid, &status, 0, nil)
	}
	result.Millis = time.Since(t.began).Milliseconds()
	if result.ExitCode, result.Detail = exitStatus(status); err != nil {
		result.Cause, result.Detail = model.CauseBroken, fmt.Sprintf("its end was not seen: %v", err)
	}
	l.exited(t, &result)

	_ = syscall.Kill(-pid, syscall.SIGKILL) // mostly there is nobody left
	l.image.endTask(t.task, status)
	gone := l.reaper.end(pid)
	var outErr, errErr error
	result.Stdout, outErr = out.stdout.keep(&l.stdout, &l.logs.stdout)
	result.Stderr, errErr = out.stderr.keep(&l.stderr, &l.logs.stderr)
	err = cmp.Or(outErr, errErr)
	if err != nil {
		result.Detail = cmp.Or(result.Detail, fmt.Sprintf("its output could not be kept: %v", err))
	}
	if !gone || err != nil { // the next task must not share its files with what is left of this one
		l.closeSpools()
		l.tmpdir.remove()
	}
	l.tmpdir.clear()
	return result
}

func (l *lane) start(t *running, out *taskStreams) (pid int, err error) {
	if t.err != nil {
		return 0, t.err
	}
	if err := l.tmpdir.make(l.tasks.scratch, t.id); err != nil {
		return 0, setback("make its TMPDIR", err)
	}
	if err := l.openStreams(t, out); err != nil {
		return 0, err
	}
	dir := l.grant.Command.Dir
	argv, env := l.image.wrap(l.tasks.argv(t.task), l.variables(l.env, t.task, l.tmpdir.path), &l.grant.Command)
	if argv[0] != l.program || l.path == "" {
		l.program = argv[0]
		if l.path, err = platform.LookPath(argv[0], env.Get("PATH"), dir); err != nil {
			return 0, err
		}
	}
	attr := &syscall.ProcAttr{
		Dir: dir, Env: env, Sys: platform.Dependent(),
		Files: []uintptr{out.stdin.Fd(), out.stdout.file.Fd(), out.stderr.file.Fd()},
	}
	spawn := func(path string, argv []string) (int, error) {
		return l.reaper.start(t.mark(), func() (int, error) { return syscall.ForkExec(path, argv, attr) })
	}
	if pid, err = outlast(l.halted, func() (int, error) { return launch(l.path, argv, spawn) }); err != nil {
		return 0, &os.PathError{Op: "fork/exec", Path: l.path, Err: err}
	}
	return pid, nil
}

// outlast starts a process, and tries again for a minute or two while the node has no room for one. A
// task that has taken all the room would otherwise fail the whole range within seconds.
func outlast(halted <-chan struct{}, start func() (int, error)) (int, error) {
	for pause := 10 * time.Millisecond; ; pause *= 2 {
		pid, err := start()
		if pause > time.Minute || !errors.Is(err, syscall.EAGAIN) && !errors.Is(err, syscall.ENOMEM) {
			return pid, err
		}
		select {
		case <-halted:
			return pid, err
		case <-time.After(pause):
		}
	}
}
