package machine

import (
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/platform"
)

// A leased machine has a guard: a process that ends it once it has had no job, and no word from its broker,
// for a while. The guard's file is locked while it lives, and touched for each sign of life.

// Guard renews a lease, and starts its guard if that is not running. self is the berth program.
func (q Queue) Guard(lease string, idle time.Duration, expire, self string, env []string) error {
	if err := os.MkdirAll(q.Dir, 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(q.path("guard-"+lease), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return err
	}
	defer f.Close()
	if err := os.Chtimes(f.Name(), time.Time{}, time.Now()); err != nil {
		return err
	}
	if unguarded, err := platform.TryLock(f); !unguarded {
		return err
	}
	cmd := exec.Command(self, "await-expiry", q.Dir, lease, idle.String(), expire)
	cmd.Env, cmd.ExtraFiles, cmd.SysProcAttr = env, []*os.File{f}, &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return err
	}
	go cmd.Wait() //nolint:errcheck // only to reap it
	return nil
}

// AwaitExpiry is the guard. It runs the command until that succeeds.
func AwaitExpiry(dir, lease string, idle time.Duration, expire string) error {
	q := Queue{Dir: dir}
	for last := time.Now(); ; time.Sleep(min(idle/4, 5*time.Second)) {
		if info, err := os.Stat(q.path("guard-" + lease)); err == nil {
			l, _ := q.List()
			if busy := slices.ContainsFunc(l.Entries, func(e model.Entry) bool { return e.Tag == lease }); busy {
				last = time.Now()
			} else if info.ModTime().After(last) {
				last = info.ModTime()
			}
		}
		if time.Since(last) > idle && exec.Command("/bin/sh", "-c", expire).Run() == nil {
			return nil
		}
	}
}
