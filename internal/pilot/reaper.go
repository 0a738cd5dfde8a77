package pilot

import (
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/berth/berth/internal/platform"
)

// reapTimeout bounds the wait for processes that have been killed. One that hangs on a disk may never die.
const reapTimeout = 2 * time.Second

// reaper ends the processes that tasks leave outside their process groups. Whatever loses its parent
// becomes the pilot's child, so that there is nothing to search for. An orphan lives for as long as a
// task runs that it may belong to.
//
// A nil reaper, as on a system that hands the pilot no orphans, does nothing.
type reaper struct {
	orphanage *platform.Orphanage
	inherited []int        // children from before the first task, such as those of the site's setup
	starting  sync.RWMutex // shared while a task has a process and is not yet in tasks

	mu      sync.Mutex
	count   int           // of the tasks so far
	tasks   map[int]*tree // by the id of the first process, and so of the group
	orphans map[int]orphan
}

// tree is the processes of one task.
type tree struct {
	mark   string // an entry of their environment
	number int    // from 1
	over   bool
}

type orphan struct {
	owner *tree // nil if it has left both the group and the environment of its task
	after int   // so many tasks had been started when it was found
}

func newReaper() *reaper {
	o := platform.OpenOrphanage()
	if o == nil {
		return nil
	}
	return &reaper{orphanage: o, inherited: o.Children(), tasks: map[int]*tree{}, orphans: map[int]orphan{}}
}

func (r *reaper) close() {
	if r != nil {
		r.orphanage.Close()
	}
}

// start calls a function that starts a task's first process. It is for the caller to wait for that.
func (r *reaper) start(mark string, spawn func() (int, error)) (pid int, err error) {
	if r == nil {
		return spawn()
	}
	r.starting.RLock()
	defer r.starting.RUnlock()
	if pid, err = spawn(); err == nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.count++
		r.tasks[pid] = &tree{mark: mark, number: r.count}
	}
	return pid, err
}

// end ends what is left of a task whose first process has been waited for. It reports whether all of
// that is known to be gone.
func (r *reaper) end(pid int) (gone bool) {
	if r == nil {
		return true
	}
	r.mu.Lock()
	r.tasks[pid].over = true
	r.mu.Unlock()

	// The children of those that die are orphans in their turn.
	dying, unknown := r.sweep()
	for began := time.Now(); dying && time.Since(began) < reapTimeout; dying, unknown = r.sweep() {
		time.Sleep(min(time.Since(began)/4+100*time.Microsecond, 20*time.Millisecond))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.tasks, pid)
	return !dying && !unknown
}

// sweep buries the orphans that have died, and kills those that no running task may own. It reports
// whether it found any of those, and whether it spared any whose task is not known.
func (r *reaper) sweep() (dying, unknown bool) {
	if r == nil {
		return false, false
	}
	children := r.orphanage.Children()
	if len(children) == 0 {
		return false, false
	}
	r.starting.Lock() // so that a task that has just been started is not taken for an orphan
	r.mu.Lock()
	r.starting.Unlock()
	defer r.mu.Unlock()
	for _, pid := range children {
		group, err := syscall.Getpgid(pid)
		if err != nil || r.tasks[pid] != nil || group == syscall.Getpgrp() || slices.Contains(r.inherited, pid) {
			continue
		}
		o, known := r.orphans[pid]
		if !known {
			o.after = r.count
		}
		if o.owner == nil {
			o.owner = r.owner(pid, group)
		}
		spared := r.mayOwn(o)
		if !spared { // it may be dead, and have left others that were not yet in the list
			_ = syscall.Kill(pid, syscall.SIGKILL) // it may have ended
			if o.owner != nil && (r.tasks[group] == nil || r.tasks[group].over) {
				_ = syscall.Kill(-group, syscall.SIGKILL) // at one stroke, which no fork outruns
			}
		}
		if dead, _ := syscall.Wait4(pid, nil, syscall.WNOHANG, nil); dead != 0 {
			delete(r.orphans, pid)
		} else {
			r.orphans[pid] = o
		}
		dying, unknown = dying || !spared, unknown || spared && o.owner == nil
	}
	return dying, unknown
}

func (r *reaper) owner(pid, group int) *tree {
	if t := r.tasks[group]; t != nil {
		return t
	}
	env := platform.Environ(pid)
	for _, t := range r.tasks {
		if slices.Contains(env, t.mark) {
			return t
		}
	}
	return nil
}

// mayOwn reports whether a task is running that an orphan may belong to.
func (r *reaper) mayOwn(o orphan) bool {
	if o.owner != nil {
		return !o.owner.over
	}
	for _, t := range r.tasks {
		if !t.over && t.number <= o.after {
			return true
		}
	}
	return false
}
