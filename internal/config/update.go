package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/format/yamldoc"
)

// update replaces the file at path with what change makes of it. Readers see the old contents or
// the new, and other updates wait their turn. flag is os.O_CREATE or 0.
func update(path string, flag int, change func([]byte) ([]byte, error)) error {
	f, info, err := openLocked(path, flag)
	if err != nil {
		return err
	}
	defer f.Close()
	data, err := yamldoc.Read(f)
	if err != nil {
		return err
	}
	if data, err = change(data); err != nil {
		return err
	}
	// Renaming over a symlink would cut the file loose from the user's dotfiles.
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	return replace(target, data, info.Mode().Perm())
}

// openLocked locks the file itself, which leaves no lock file lying about.
func openLocked(path string, flag int) (*os.File, fs.FileInfo, error) {
	for {
		f, err := os.OpenFile(path, os.O_RDWR|flag, 0o600)
		if err != nil {
			return nil, nil, err
		}
		info, err := lock(f)
		if err != nil {
			f.Close()
			return nil, nil, fmt.Errorf("lock %s: %w", path, err)
		}
		if current, err := os.Stat(path); err == nil && os.SameFile(info, current) {
			return f, info, nil
		}
		f.Close() // whoever held the lock has replaced the file
	}
}

func lock(f *os.File) (fs.FileInfo, error) {
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, errors.New("not a regular file")
	}
	for {
		switch err := unix.Flock(int(f.Fd()), unix.LOCK_EX); {
		case errors.Is(err, unix.EINTR):
		case errors.Is(err, unix.ENOSYS), errors.Is(err, unix.ENOTSUP):
			return info, nil // Lustre may be mounted without locks; the edit is still atomic
		default:
			return info, err
		}
	}
}

func replace(path string, data []byte, mode fs.FileMode) error {
	tmp, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	_, err = tmp.Write(data)
	if err = errors.Join(err, tmp.Chmod(mode), tmp.Sync(), tmp.Close()); err == nil {
		err = os.Rename(tmp.Name(), path)
	}
	if err != nil {
		os.Remove(tmp.Name())
		return err
	}
	if dir, err := os.Open(filepath.Dir(path)); err == nil {
		_ = dir.Sync() // not every filesystem can, and the edit is made either way
		dir.Close()
	}
	return nil
}
