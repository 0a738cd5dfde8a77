package archive

import (
	"archive/tar"
	"cmp"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/berth/berth/internal/model"
)

// ErrTooLarge is returned once an archive has passed the limit that it was unpacked with.
var ErrTooLarge = errors.New("it is too large")

// EntryCost is what a file or a folder counts for besides its content, so that a limit bounds their number too.
const EntryCost = 4096

// The limits of an entry's name.
const (
	maxName  = 4096
	maxDepth = 128
)

// Unpacking says how an archive is unpacked.
type Unpacking struct {
	Most int64 // bytes; 0 for no limit
	// Rename, unless it is nil, returns the name that a file is saved under, or "" to leave it out.
	Rename func(name string, size int64, modified time.Time) string
}

// Unpack saves an archive's files under dir, each durably and whole or not at all, and returns their size. A
// bad archive is a *model.InvalidError.
func Unpack(r io.Reader, dir string, how Unpacking) (size int64, err error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return 0, err
	}
	defer root.Close()
	folders := map[string]bool{}
	for archive, cost := tar.NewReader(r), int64(0); ; {
		h, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF):
			return size, nil
		case err != nil:
			return size, damaged(err)
		case h.Typeflag == tar.TypeXGlobalHeader:
			continue
		}
		if err := check(h); err != nil {
			return size, err
		}
		name, entries := path.Clean(h.Name), int64(1)
		if h.Typeflag == tar.TypeDir {
			h.Size, folders[name] = 0, true // its header may state any size, even one below zero
		}
		for dir := path.Dir(name); dir != "." && !folders[dir]; dir = path.Dir(dir) { // those that it only implies
			folders[dir], entries = true, entries+1
		}
		if size, cost = size+h.Size, cost+entries*EntryCost+min(h.Size, model.PiB); how.Most > 0 && cost > how.Most {
			return size, ErrTooLarge
		}
		if h.Typeflag == tar.TypeDir {
			err = root.MkdirAll(name, 0o777)
		} else if how.Rename == nil {
			err = save(root, name, h, archive)
		} else if name = how.Rename(name, h.Size, h.ModTime); name != "" {
			err = save(root, name, h, archive)
		}
		switch {
		case errors.Is(err, fs.ErrExist), errors.Is(err, syscall.ENOTDIR), errors.Is(err, syscall.EISDIR):
			return size, model.Invalidf("the archive has %.200q, for which one name would be both a file and a folder", h.Name)
		case errors.Is(err, syscall.ENAMETOOLONG):
			return size, model.Invalidf("the archive has %.200q, which is too long a name for this file system", h.Name)
		case err != nil:
			return size, damaged(err)
		}
	}
}

// check refuses an entry that can't be saved inside the folder.
func check(h *tar.Header) error {
	switch {
	case !filepath.IsLocal(h.Name):
		return model.Invalidf("the archive has %.200q, which leads out of its folder", h.Name)
	case h.Typeflag != tar.TypeDir && h.Typeflag != tar.TypeReg:
		return model.Invalidf("the archive has %.200q, which is neither a file nor a folder; pack what links lead to, with tar -h", h.Name)
	case len(h.Name) > maxName || strings.Count(path.Clean(h.Name), "/") >= maxDepth:
		return model.Invalidf("the archive has %.200q: want a path of at most %d bytes and %d levels", h.Name, maxName, maxDepth)
	}
	return nil
}

func damaged(err error) error {
	if errors.Is(err, tar.ErrHeader) || errors.Is(err, io.ErrUnexpectedEOF) {
		return model.Invalidf("the archive is cut short, or is no tar")
	}
	return err
}

func save(root *os.Root, name string, h *tar.Header, content io.Reader) error {
	if err := root.MkdirAll(path.Dir(name), 0o777); err != nil {
		return err
	}
	part := path.Join(path.Dir(name), ".berth-"+rand.Text()+".part")
	f, err := root.OpenFile(part, os.O_WRONLY|os.O_CREATE|os.O_EXCL, h.FileInfo().Mode().Perm()|0o600)
	if err != nil {
		return err
	}
	defer func() { _ = root.Remove(part) }()
	_, err = io.Copy(f, content)
	if err := cmp.Or(err, f.Sync(), f.Close(), root.Chtimes(part, time.Time{}, h.ModTime)); err != nil {
		return err
	}
	return root.Rename(part, name)
}
