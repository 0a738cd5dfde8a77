// Package archive packs files and folders as tar, and unpacks nothing else.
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
	"time"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/stage"
)

// Add writes a file, or a folder with all that is in it, under a name. Links are followed, and what has
// vanished or is neither a file nor a folder is left out.
func Add(w *tar.Writer, source, name string) error { return add(w, source, name, nil) }

func add(w *tar.Writer, source, name string, parents []fs.FileInfo) error {
	info, err := os.Stat(source)
	if errors.Is(err, fs.ErrNotExist) && len(parents) > 0 {
		return nil
	} else if err != nil {
		return err
	}
	header := &tar.Header{Name: filepath.ToSlash(name), Mode: int64(info.Mode().Perm()), ModTime: info.ModTime()}
	if info.Mode().IsRegular() {
		f, err := os.Open(source)
		if err != nil {
			return err
		}
		defer f.Close()
		header.Typeflag, header.Size = tar.TypeReg, info.Size()
		if err = w.WriteHeader(header); err == nil {
			_, err = io.CopyN(w, f, header.Size)
		}
		return err
	}
	for _, parent := range parents {
		if os.SameFile(parent, info) {
			return nil // a link back to a folder above
		}
	}
	if !info.IsDir() {
		return nil
	}
	header.Typeflag, header.Name = tar.TypeDir, header.Name+"/"
	entries, err := os.ReadDir(source)
	err = cmp.Or(err, w.WriteHeader(header))
	for i := 0; i < len(entries) && err == nil; i++ {
		err = add(w, filepath.Join(source, entries[i].Name()), path.Join(name, entries[i].Name()), append(parents, info))
	}
	return err
}

// ErrTooLarge is returned once an archive has passed the limit that it was unpacked with.
var ErrTooLarge = errors.New("it is too large")

// entryCost is what a file or a folder counts for besides its content, so that a limit bounds their number too.
const entryCost = 4096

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
	for archive, cost := tar.NewReader(r), int64(0); ; {
		h, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF):
			return size, nil
		case err != nil:
			return size, damaged(err)
		case h.Typeflag == tar.TypeXGlobalHeader:
			continue
		case !filepath.IsLocal(h.Name):
			return size, model.Invalidf("the archive has %.200q, which leads out of its folder", h.Name)
		case h.Typeflag != tar.TypeDir && h.Typeflag != tar.TypeReg:
			return size, model.Invalidf("the archive has %.200q, which is neither a file nor a folder; pack what links lead to, with tar -h", h.Name)
		}
		if size, cost = size+h.Size, cost+entryCost+min(h.Size, model.PiB); how.Most > 0 && cost > how.Most {
			return size, ErrTooLarge
		}
		name := path.Clean(h.Name)
		if h.Typeflag == tar.TypeDir {
			err = root.MkdirAll(name, 0o777)
		} else if how.Rename == nil {
			err = save(root, name, h, archive)
		} else if name = how.Rename(name, h.Size, h.ModTime); name != "" {
			err = save(root, name, h, archive)
		}
		if err != nil {
			return size, damaged(err)
		}
	}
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

// Pipe has send read an archive of some files as it is made. unread is why one of them could not be read.
func Pipe(files []stage.Input, send func(io.Reader) error) (unread *fs.PathError, err error) {
	r, w := io.Pipe()
	packed := make(chan error, 1)
	go func() {
		var err error
		t := tar.NewWriter(w)
		for i := 0; i < len(files) && err == nil; i++ {
			err = Add(t, files[i].Source, files[i].Name)
		}
		if err == nil {
			err = t.Close()
		}
		w.CloseWithError(err)
		packed <- err
	}()
	err = send(r)
	r.Close()
	unread, _ = errors.AsType[*fs.PathError](<-packed)
	return unread, err
}
