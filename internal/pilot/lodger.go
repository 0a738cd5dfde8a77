package pilot

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"github.com/berth/berth/internal/mailbox"
	"github.com/berth/berth/internal/pack"
	"github.com/berth/berth/internal/platform"
	"github.com/berth/berth/internal/wire"
)

// lodger is a guest, as its holder sees it.
type lodger struct {
	wire.Guest
	share pack.Share
	busy  []int // the lanes that a runner has kept, once it has given any back
	began time.Time
	pid   int
}

func (l *lodger) box() mailbox.Box { return mailbox.Box(l.Folder) }

// limit returns for how long the guest may run. A runner's time limit is that of each task.
func (l *lodger) limit() time.Duration {
	if l.Lanes > 0 || l.Time == 0 {
		return pack.Forever
	}
	return l.Time
}

// held returns its share, without the lanes that it has given back.
func (l *lodger) held() (held pack.Share) {
	if l.Lanes > 0 {
		if busy, ok := l.box().Busy(); ok {
			l.busy = busy
		}
	}
	for i, p := range l.share {
		if l.busy == nil || slices.Contains(l.busy, i) {
			held = append(held, p)
		}
	}
	return held
}

func (h *holder) launch(l *lodger) error {
	log, err := os.Create(l.box().Path(mailbox.PilotLog))
	if err != nil {
		return err
	}
	defer log.Close()
	argv, env := h.alloc.Launch(&l.Guest, l.share[0].Node, []string{platform.Shell(), l.box().Path(mailbox.PilotScript)})
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = l.Folder, env, log, log, platform.Dependent()
	if _, err := os.Stat(l.Dir); err == nil { // if not, its pilot says so
		cmd.Dir = l.Dir
	}
	cmd.SysProcAttr.Setpgid, cmd.SysProcAttr.Setsid = false, true
	if err := cmd.Start(); err != nil {
		fmt.Fprintln(log, "berth:", err)
		return err
	}
	l.pid = cmd.Process.Pid
	go func() {
		_ = cmd.Wait() // its records tell how it ended
		l.sweep()
		removeScratch(l.box())
		h.exits <- l
	}()
	return nil
}

// sweep ends what a guest has left behind on this node. SIGTERM comes first, which lets an srun or an
// mpirun take its tasks along.
func (l *lodger) sweep() {
	mark := hostfileVariable + "=" + l.box().Path(mailbox.Hosts)
	for try := range 50 {
		strays := platform.Family(l.pid, mark)
		if len(strays) == 0 {
			return
		}
		for _, pid := range strays {
			if try == 0 {
				_ = syscall.Kill(pid, syscall.SIGTERM) // it may have just ended
			} else if try >= 25 {
				_ = syscall.Kill(pid, syscall.SIGKILL)
			}
		}
		time.Sleep(40 * time.Millisecond)
	}
}
