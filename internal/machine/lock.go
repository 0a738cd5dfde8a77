package machine

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/berth/berth/internal/platform"
)

// A process that is frozen while it holds a queue's lock would stop the whole machine. So a holder that takes
// long touches the lock's file, and a lock that has been silent for a while is broken: its file is replaced.
//
// The old holder can't write over its successor's work when it thaws. It writes a draft, checks that the
// lock is still its own, and renames the draft; and each holder removes all drafts before it reads.

const (
	lockFile    = "lock"
	draftPrefix = "draft-"

	lockSilence = 2 * time.Second
)

var errLockBroken = errors.New("the queue's lock was taken away")

// lock is the right to change a queue's folder.
type lock struct {
	dir  string
	file *os.File
	hush func() // ends the touching
}

// lockQueue waits for the lock of a queue's folder.
func lockQueue(dir string) (*lock, error) {
	for {
		f, err := os.OpenFile(filepath.Join(dir, lockFile), os.O_RDWR|os.O_CREATE, 0o600)
		if err != nil {
			return nil, err
		}
		held, hush := context.WithCancel(context.Background())
		l := &lock{dir: dir, file: f, hush: hush}
		if err = l.await(); err == nil {
			go l.touch(held)
			return l, nil
		}
		if l.release(); !errors.Is(err, errLockBroken) {
			return nil, err
		}
	}
}

// await takes the lock, unless it breaks it or finds it broken.
func (l *lock) await() error {
	for began := time.Now(); ; {
		got, err := platform.TryLock(l.file)
		if err != nil {
			return err
		}
		touched, err := l.check()
		if got || err != nil {
			return err
		}
		waited := time.Since(began)
		if min(waited, time.Since(touched)) > lockSilence {
			if err := os.Remove(l.file.Name()); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			return errLockBroken
		}
		time.Sleep(min(100*time.Microsecond+waited/8, 20*time.Millisecond))
	}
}

// check returns when the lock's file was last touched, or errLockBroken if that is no longer the folder's.
func (l *lock) check() (touched time.Time, err error) {
	ours, err := l.file.Stat()
	if err != nil {
		return touched, err
	}
	named, err := os.Stat(l.file.Name())
	if errors.Is(err, fs.ErrNotExist) || err == nil && !os.SameFile(ours, named) {
		err = errLockBroken
	}
	return ours.ModTime(), err
}

// touch shows that the holder is only slow.
func (l *lock) touch(held context.Context) {
	for {
		select {
		case <-held.Done():
			return
		case now := <-time.After(lockSilence / 4):
			_ = os.Chtimes(l.file.Name(), now, now) // or else the lock is broken, and the work done again
		}
	}
}

func (l *lock) release() {
	l.hush()
	platform.Unlock(l.file)
	l.file.Close()
}

// list returns the names in the folder, once no earlier holder can replace a file there.
func (l *lock) list() (names []string, err error) {
	files, err := os.ReadDir(l.dir)
	for _, f := range files {
		if !strings.HasPrefix(f.Name(), draftPrefix) {
			names = append(names, f.Name())
		} else if err := os.Remove(filepath.Join(l.dir, f.Name())); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return names, err
}

// replace replaces a file in one step, or returns errLockBroken. Only a durable one reaches the disk first.
func (l *lock) replace(name string, data []byte, durable bool) error {
	draft, err := os.OpenFile(filepath.Join(l.dir, draftPrefix+rand.Text()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if _, err = draft.Write(data); err == nil && durable {
		err = draft.Sync()
	}
	if err = errors.Join(err, draft.Close()); err == nil {
		_, err = l.check()
	}
	if err == nil {
		err = os.Rename(draft.Name(), filepath.Join(l.dir, name))
	}
	if err != nil {
		os.Remove(draft.Name())
	}
	if errors.Is(err, fs.ErrNotExist) {
		return errLockBroken
	}
	return err
}
