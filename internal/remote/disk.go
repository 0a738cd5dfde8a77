package remote

import (
	"cmp"
	"context"
	"crypto/rand"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/berth/berth/internal/platform"
)

// disk is a place on this machine.
type disk string

func (d disk) stat(context.Context) (int64, error) {
	info, err := os.Stat(string(d))
	if err != nil {
		return 0, err
	}
	if !info.Mode().IsRegular() {
		return 0, refusef("it is no file; end a folder's URL with /")
	}
	return info.Size(), nil
}

func (d disk) list(_ context.Context, most int) (objects []Object, err error) {
	dir := os.DirFS(string(d))
	err = fs.WalkDir(dir, ".", func(name string, _ fs.DirEntry, err error) error {
		if info, err := fs.Stat(dir, name); err == nil && info.Mode().IsRegular() {
			objects = append(objects, Object{name, info.Size()})
		}
		if len(objects) >= most {
			return fs.SkipAll
		}
		return err
	})
	return objects, err
}

func (d disk) open(_ context.Context, name string) (io.ReadCloser, error) {
	return os.Open(filepath.Join(string(d), name))
}

func (disk) writable(context.Context) error { return nil }

func (d disk) put(_ context.Context, name string, content *io.SectionReader) error {
	return Save(filepath.Join(string(d), name), content)
}

// inside reports whether a name stays in its folder, and is the only name for its file.
func inside(name string) bool {
	return name != "." && filepath.IsLocal(name) && filepath.Clean(name) == name
}

// Save writes a file durably, and whole or not at all.
func Save(path string, content io.Reader) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	f, err := os.Create(filepath.Join(dir, ".berth-"+rand.Text()+".part"))
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	_, err = io.Copy(f, content)
	if err := cmp.Or(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	return cmp.Or(os.Rename(f.Name(), path), platform.SyncDir(dir))
}
