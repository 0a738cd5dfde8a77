package remote

import (
	"cmp"
	"context"
	"crypto/rand"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/berth/berth/internal/allow"
	"github.com/berth/berth/internal/platform"
)

// disk is a place on this machine.
type disk struct {
	policy allow.Policy
	path   string
}

func (d disk) stat(context.Context) (int64, error) {
	info, err := d.policy.FS(d.path).Stat(".")
	if err != nil {
		return 0, err
	}
	if !info.Mode().IsRegular() {
		return 0, refusef("it is no file; end a folder's URL with /")
	}
	return info.Size(), nil
}

func (d disk) list(_ context.Context, most int) (objects []Object, err error) {
	dir := d.policy.FS(d.path)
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
	return d.policy.FS(d.path).Open(name)
}

func (disk) writable(context.Context) error { return nil }

func (d disk) put(_ context.Context, name string, content *io.SectionReader) error {
	return save(d.policy, filepath.Join(d.path, name), content)
}

// inside reports whether a name stays in its folder, and is the only name for its file.
func inside(name string) bool {
	return name != "." && filepath.IsLocal(name) && filepath.Clean(name) == name
}

// Save writes a file durably, and whole or not at all.
func Save(path string, content io.Reader) error { return save(allow.Anything, path, content) }

func save(policy allow.Policy, path string, content io.Reader) error {
	root, name, err := policy.Reach(path)
	if err != nil {
		return err
	}
	defer root.Close()
	dir := filepath.Dir(name)
	if err := root.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	part := filepath.Join(dir, ".berth-"+rand.Text()+".part")
	f, err := root.OpenFile(part, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	defer func() { _ = root.Remove(part) }()
	_, err = io.Copy(f, content)
	if err := cmp.Or(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	return cmp.Or(root.Rename(part, name), platform.SyncDir(filepath.Dir(path)))
}
