package home

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/berth/berth/internal/platform"
)

// A lock may not reach other hosts, as on Lustre mounted with localflock. So the holder also writes
// its name into the file and keeps the file's time fresh, and other hosts go by that.
const (
	renewEvery = 15 * time.Second
	staleAfter = 2 * time.Minute
)

// HeldError says that another broker has the home.
type HeldError struct {
	State string
	Host  string
	PID   int
	Here  bool // it runs on this host
}

func (e *HeldError) Error() string {
	if e.Here {
		return fmt.Sprintf("a broker is already running for %s (pid %d); end it with berth stop", e.State, e.PID)
	}
	return fmt.Sprintf("%s is in use by the broker on %s (pid %d); use berth there, run berth stop there, or set BERTH_HOME to a folder for this host",
		e.State, e.Host, e.PID)
}

// Lock claims the home for a broker, until unlock or the end of the process. It returns a *HeldError
// if another has it.
func (h Home) Lock() (unlock func(), err error) {
	defer func() { err = h.explainRoom(err) }()
	if err := os.MkdirAll(h.State, 0o700); err != nil {
		return nil, err
	}
	host, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	f, err := os.OpenFile(h.lockFile(), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := h.claim(f, host); err != nil {
		f.Close()
		return nil, err
	}

	done := make(chan struct{})
	go func() {
		for tick := time.Tick(renewEvery); ; {
			select {
			case now := <-tick:
				_ = os.Chtimes(f.Name(), now, now) // the store's epoch still guards against a second broker
			case <-done:
				return
			}
		}
	}()
	return func() {
		close(done)
		_ = f.Truncate(0)
		f.Close()
	}, nil
}

func (h Home) claim(f *os.File, host string) error {
	got, err := platform.TryLock(f)
	if errors.Is(err, errors.ErrUnsupported) {
		return fmt.Errorf("%w; set BERTH_HOME to a folder on a filesystem that has locks", err)
	} else if err != nil {
		return err
	}
	if held := h.holder(f, host, !got); held != nil {
		return held
	}
	if err := f.Truncate(0); err != nil {
		return err
	}
	if _, err := f.WriteAt(fmt.Appendf(nil, "%s %d\n", host, os.Getpid()), 0); err != nil {
		return err
	}
	return f.Sync()
}

// Holder returns the broker that has the home, or nil.
func (h Home) Holder() *HeldError {
	f, err := os.Open(h.lockFile())
	if err != nil {
		return nil
	}
	defer f.Close()
	host, _ := os.Hostname()
	locked, _ := platform.Locked(f)
	return h.holder(f, host, locked)
}

// holder judges the lock file f, given whether this host sees a lock on it.
func (h Home) holder(f *os.File, host string, locked bool) *HeldError {
	held := &HeldError{State: h.State, Host: host}
	_, _ = fmt.Fscan(io.NewSectionReader(f, 0, 512), &held.Host, &held.PID) // it is empty when nobody has it
	held.Here = held.Host == host
	if locked {
		return held
	}
	// A laptop's name changes with its network, so on a local disk the lock alone decides.
	if info, err := f.Stat(); err == nil && !held.Here && isShared(h.State) && time.Since(info.ModTime()) < staleAfter {
		return held
	}
	return nil
}

func (h Home) lockFile() string { return filepath.Join(h.State, "broker.lock") }
