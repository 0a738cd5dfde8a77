package platform

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// WriteFile replaces a file so that readers see all of the old or all of the new, and a crash after
// SyncDir loses neither.
func WriteFile(name string, data []byte, perm fs.FileMode) error {
	temp := filepath.Join(filepath.Dir(name), ".new-"+rand.Text())
	f, err := os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err == nil {
		err = f.Sync()
	}
	if closeErr := f.Close(); err == nil {
		err = closeErr
	}
	if err == nil {
		err = os.Rename(temp, name)
	}
	if err != nil {
		os.Remove(temp)
	}
	return err
}

// SyncDir makes the names in a folder durable. Filesystems that can't sync a folder do so anyway.
func SyncDir(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer f.Close()
	if err := f.Sync(); err != nil && !errors.Is(err, syscall.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return nil
}

// Tail returns the last lines of a file, of at most limit bytes, or "" if it can't be read.
func Tail(name string, limit int64) string {
	f, err := os.Open(name)
	if err != nil {
		return ""
	}
	defer f.Close()
	size, _ := f.Seek(0, io.SeekEnd)
	data, _ := io.ReadAll(io.NewSectionReader(f, max(size-limit, 0), limit))
	text := strings.TrimSpace(string(data))
	if _, whole, ok := strings.Cut(text, "\n"); ok && size > limit {
		text = whole
	}
	return strings.ToValidUTF8(text, "?")
}

// ChangedAt returns when a file was last written, moved or replaced. Unlike its modification time,
// no program can set that back.
func ChangedAt(name string) (time.Time, error) {
	var st unix.Stat_t
	if err := unix.Stat(name, &st); err != nil {
		return time.Time{}, &fs.PathError{Op: "stat", Path: name, Err: err}
	}
	return time.Unix(st.Ctim.Unix()), nil
}

// TryLock takes an exclusive lock on f without waiting, and reports whether it got it. The lock ends
// when every process that has inherited f has closed it, or died.
func TryLock(f *os.File) (bool, error) { return tryLock(f, unix.LOCK_EX) }

// Unlock ends f's lock. Closing f does so too, but not while a child that is just being started has it.
func Unlock(f *os.File) { _ = unix.Flock(int(f.Fd()), unix.LOCK_UN) }

// Locked reports whether some other open file holds the exclusive lock on f.
func Locked(f *os.File) (bool, error) {
	free, err := tryLock(f, unix.LOCK_SH)
	return !free && err == nil, err
}

func tryLock(f *os.File, how int) (bool, error) {
	switch err := unix.Flock(int(f.Fd()), how|unix.LOCK_NB); {
	case errors.Is(err, unix.EWOULDBLOCK):
		return false, nil
	case err != nil:
		return false, &fs.PathError{Op: "lock", Path: f.Name(), Err: err}
	}
	return true, nil
}
