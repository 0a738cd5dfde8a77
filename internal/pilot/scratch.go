package pilot

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/berth/berth/internal/mailbox"
	"github.com/berth/berth/internal/platform"
	"github.com/berth/berth/internal/wire"
)

const scratchPrefix = "berth-"

// makeScratch makes a folder where the command would keep its temporary files, or failing that in /tmp.
// Its name is short, since programs put sockets there.
func makeScratch(box mailbox.Box, c *wire.Command) (string, error) {
	base := cmp.Or(platform.Env(c.Env).Get("TMPDIR"), os.TempDir())
	dir, err := os.MkdirTemp(within(c.Dir, base), scratchPrefix)
	if err != nil {
		dir, err = os.MkdirTemp("/tmp", scratchPrefix)
	}
	if err != nil {
		return "", setback("make its TMPDIR", err)
	}
	removeScratch(box) // of an earlier life
	if err := os.Symlink(dir, box.Path(mailbox.Scratch)); err != nil {
		os.Remove(dir)
		return "", err
	}
	return dir, nil
}

// removeScratch removes a bid's scratch folder, if it has one that can be seen from this node.
func removeScratch(box mailbox.Box) {
	if dir, err := os.Readlink(box.Path(mailbox.Scratch)); err == nil && strings.HasPrefix(filepath.Base(dir), scratchPrefix) {
		removeTree(dir)
		os.Remove(box.Path(mailbox.Scratch))
	}
}

// removeTree removes a folder, even if some in it have been made read-only.
func removeTree(dir string) {
	if os.RemoveAll(dir) == nil {
		return
	}
	_ = filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() {
			_ = os.Chmod(path, 0o700) // removing tells
		}
		return nil
	})
	complain(os.RemoveAll(dir))
}

// tmpdir is the TMPDIR of a lane's task. One that is left as it was made passes to the next task under
// a new name, which costs a fraction of removing it and making another.
type tmpdir struct{ path string }

func (d *tmpdir) make(scratch string, id int) error {
	old := d.path
	if d.path = scratch + "/" + strconv.Itoa(id); old != "" && syscall.Rename(old, d.path) == nil {
		return nil
	}
	err := os.Mkdir(d.path, 0o700)
	if errors.Is(err, fs.ErrNotExist) { // a task has emptied /tmp
		_ = os.Mkdir(scratch, 0o700) // another lane may be first
		err = os.Mkdir(d.path, 0o700)
	}
	return err
}

// clear removes the folder, unless it is as it was made.
func (d *tmpdir) clear() {
	if d.path != "" && !untouched(d.path) {
		d.remove()
	}
}

func (d *tmpdir) remove() {
	if d.path != "" {
		removeTree(d.path)
		d.path = ""
	}
}

// untouched reports whether a path is an empty folder for its owner alone.
func untouched(path string) bool {
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW|syscall.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer syscall.Close(fd)
	var stat syscall.Stat_t
	var entries [1024]byte
	n, err := syscall.ReadDirent(fd, entries[:])
	if err != nil || syscall.Fstat(fd, &stat) != nil {
		return false
	}
	_, names, _ := syscall.ParseDirent(entries[:n], 1, nil)
	return names == 0 && stat.Mode&0o777 == 0o700
}
