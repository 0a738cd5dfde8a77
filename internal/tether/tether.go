package tether

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/berth/berth/internal/mailbox"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/pilot"
	"github.com/berth/berth/internal/platform"
	"github.com/berth/berth/internal/relay"
)

// lastCall is how long a tether that its scheduler is ending waits for the broker's next call.
const lastCall = 10 * time.Second

// orders is what a tether is there for. They come on its standard input, where other users can't see them.
type orders struct {
	Workdir string        `json:"workdir"` // the allocation's own, which goes with it
	MaxIdle time.Duration `json:"max_idle_ns"`
	// URL is where to call the broker, and Pin the hash of its key. With none, the broker calls.
	URL   string `json:"url,omitzero"`
	Pin   string `json:"pin,omitzero"`
	Token string `json:"token,omitzero"`
}

// tether is the end in the allocation. It implements [relay.Keeper].
type tether struct {
	orders
	relay    *relay.Relay
	released context.Context // ends when the broker wants nothing more
	release  func()
	exited   chan int
	brokers  atomic.Int32 // that are connected

	mu      sync.Mutex
	box     mailbox.Box
	pilot   *os.Process
	leaving bool
	trouble error // with the last call to the broker
}

// Run is one life of a tether, with the orders that it reads. It returns its pilot's exit code.
func Run(in io.Reader) (int, error) {
	t := &tether{exited: make(chan int, 1)}
	if err := json.NewDecoder(in).Decode(&t.orders); err != nil {
		return 1, fmt.Errorf("read the tether's orders: %w", err)
	}
	// The folder is removed at the end, so it must be one that was named for a bid.
	if !filepath.IsAbs(t.Workdir) || !strings.HasPrefix(filepath.Base(t.Workdir), model.TagPrefix) {
		return 1, fmt.Errorf("%q is not a bid's folder", t.Workdir)
	}
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, pilot.Forwarded...)
	defer signal.Stop(signals)
	self, err := os.Executable()
	if err != nil {
		return 1, err
	}
	if t.relay, err = relay.New(t.Workdir, os.Environ()); err != nil {
		return 1, err
	}
	t.relay.KeptBy(t, rand.Text(), self)
	t.released, t.release = context.WithCancel(context.Background())
	defer t.release()
	if t.URL != "" {
		go t.keepCalling()
	} else if err := t.listen(); err != nil {
		return 1, err
	}

	code, err := t.stay(signals)
	if t.released.Err() == nil && t.hasResults() {
		return code, fmt.Errorf("the broker has not fetched the job's results; they are left in %s", t.Workdir)
	}
	return code, errors.Join(err, os.RemoveAll(t.Workdir))
}

// stay returns once no pilot runs, and the broker wants nothing more or has asked for nothing for too long.
func (t *tether) stay(signals <-chan os.Signal) (code int, err error) {
	since, patience := time.Now(), t.MaxIdle
	released, over, terminated := t.released.Done(), false, false
	tick := time.NewTicker(250 * time.Millisecond)
	defer tick.Stop()
	for {
		var sig os.Signal
		select {
		case sig = <-signals:
			if sig == syscall.SIGTERM {
				since, patience, terminated = time.Now(), min(patience, lastCall), true
			}
		case code = <-t.exited:
			since, over = time.Now(), true
		case <-released:
			released = nil
		case <-tick.C:
		}
		idle := min(time.Since(since), time.Since(t.relay.Worked())) > patience

		t.mu.Lock()
		switch {
		case t.pilot == nil:
			if t.leaving = released == nil || idle || terminated; idle {
				code, err = 1, errors.Join(fmt.Errorf("no broker has answered in %s", model.FormatDuration(patience)), t.trouble)
			}
		case over:
			t.leaving = released == nil || idle || terminated && t.brokers.Load() == 0
		case sig != nil:
			_ = t.pilot.Signal(sig) // it has only just exited
		}
		leaving := t.leaving
		t.mu.Unlock()
		if leaving {
			return code, err
		}
	}
}

// serve answers the broker's calls until the connection ends.
func (t *tether) serve(conn io.ReadWriteCloser) error {
	t.brokers.Add(1)
	defer t.brokers.Add(-1)
	defer conn.Close()
	return t.relay.Serve(conn, conn)
}

// submitDirs are the variables by which scripts find their folder, which the bid could not be submitted from.
var submitDirs = []string{"SLURM_SUBMIT_DIR", "PBS_O_WORKDIR", "SGE_O_WORKDIR"}

// Launch implements [relay.Keeper].
func (t *tether) Launch(box mailbox.Box) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.pilot != nil || t.leaving {
		return nil
	}
	log, err := os.OpenFile(box.Path(mailbox.PilotLog), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	bid, err := box.Bid()
	if err != nil {
		return err
	}
	cmd := exec.Command(platform.Shell(), box.Path(mailbox.PilotScript)) //nolint:noctx // a pilot sees its job through
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = bid.Dir, log, log, platform.Dependent()
	cmd.Env = cmd.Environ()
	for _, name := range submitDirs {
		if os.Getenv(name) != "" {
			cmd.Env = append(cmd.Env, name+"="+bid.Dir)
		}
	}
	started := make(chan error)
	go func() {
		runtime.LockOSThread() // the pilot dies with the thread that started it
		err := cmd.Start()
		if started <- err; err != nil {
			return
		}
		_ = cmd.Wait()       // its journal says how it ended
		_ = box.MarkExited() // or else the scheduler tells, once the tether has left
		t.exited <- max(cmd.ProcessState.ExitCode(), -cmd.ProcessState.ExitCode())
	}()
	if err := <-started; err != nil {
		return err
	}
	t.box, t.pilot = box, cmd.Process
	return nil
}

// Release implements [relay.Keeper].
func (t *tether) Release() { t.release() }

// hasResults reports whether a job was started, and its folder has not been tidied.
func (t *tether) hasResults() bool {
	if t.box == "" {
		return false
	}
	news, _ := t.box.Read(mailbox.Cursor{})
	return slices.ContainsFunc(news.Records, func(r model.Record) bool { return r.Kind == model.RecordStarted })
}
