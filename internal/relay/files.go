package relay

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/gob"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/berth/berth/internal/mailbox"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/platform"
)

// File is a file or a folder in a job's folder.
type File struct {
	Path    string // relative
	Mode    fs.FileMode
	Size    int64
	ModTime time.Time
	Hash    string // of an input's content
}

// Furnishing is a job's folder with its inputs, whose content is in the cache.
type Furnishing struct {
	Box    mailbox.Box
	Dir    string
	Make   bool   // otherwise it must exist
	Inputs []File // folders before what is in them
	Lines  string // the hash of an array's lines, if it has any
}

// inputsFile lists, in a bid's folder, the inputs as they were when they had been put in place.
const inputsFile = "inputs"

// Furnish prepares a job's folder. Inputs are copies, so that a job can't change the cache.
var Furnish = define("furnish", 0, func(ctx context.Context, r *Relay, f Furnishing) (None, error) {
	if f.Make {
		if err := os.MkdirAll(f.Dir, 0o700); err != nil {
			return false, err
		}
	} else if info, err := os.Stat(f.Dir); errors.Is(err, fs.ErrNotExist) || err == nil && !info.IsDir() {
		return false, model.Faultf(model.FaultImpossible, "has no folder %s", f.Dir)
	}
	if f.Lines != "" {
		err := os.Symlink(filepath.Join(r.info.Workdir, CacheDir, f.Lines), f.Box.Path(mailbox.Lines))
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return false, err
		}
	}
	if len(f.Inputs) == 0 {
		return false, nil
	}
	for _, in := range f.Inputs {
		if err := errors.Join(ctx.Err(), r.install(filepath.Join(f.Dir, in.Path), in)); err != nil {
			return false, err
		}
	}
	var list bytes.Buffer
	if err := gob.NewEncoder(&list).Encode(f.Inputs); err != nil {
		return false, err
	}
	return false, platform.WriteFile(f.Box.Path(inputsFile), list.Bytes(), 0o600)
})

func (r *Relay) install(path string, in File) error {
	if in.Mode.IsDir() {
		return os.MkdirAll(path, in.Mode.Perm()|0o700)
	}
	if unchanged(path, in) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	from, err := os.Open(filepath.Join(r.info.Workdir, CacheDir, in.Hash))
	if err != nil {
		return err
	}
	defer from.Close()
	temp := filepath.Join(filepath.Dir(path), ".berth-"+rand.Text())
	to, err := os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer os.Remove(temp)
	_, err = io.Copy(to, from)
	if err := errors.Join(err, to.Chmod(in.Mode.Perm()), to.Close(), os.Chtimes(temp, time.Time{}, in.ModTime)); err != nil {
		return err
	}
	return os.Rename(temp, path)
}

// unchanged reports whether the file at path is the input, judged by its time first and then by its
// content. Some filesystems keep only whole seconds.
func unchanged(path string, in File) bool {
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() != in.Size || info.ModTime().Unix() != in.ModTime.Unix() {
		return false
	}
	hash, err := HashFile(path)
	return err == nil && hash == in.Hash
}

// removeInputs removes the inputs that a job left as they were, and the folders that this empties.
func removeInputs(box mailbox.Box, dir string) {
	var inputs []File
	if list, err := os.ReadFile(box.Path(inputsFile)); err == nil {
		_ = gob.NewDecoder(bytes.NewReader(list)).Decode(&inputs) // without the list, they stay
	}
	for _, in := range slices.Backward(inputs) {
		if path := filepath.Join(dir, in.Path); in.Mode.IsDir() || unchanged(path, in) {
			for ; path != dir && os.Remove(path) == nil; path = filepath.Dir(path) {
				continue
			}
		}
	}
	os.Remove(dir)
}

// Search is the files to look for in a job's folder.
type Search struct {
	Dir   string
	Globs []string
	Names []string // taken as they are
}

// Found is the files that a search found, with all that is in the folders it matched.
type Found struct {
	Files     []File
	Unmatched []string // the globs that matched nothing
}

// Find looks for a job's results.
var Find = define("find", 10*time.Minute, func(_ context.Context, _ *Relay, s Search) (Found, error) {
	var found Found
	dir, seen := os.DirFS(s.Dir), map[string]bool{}
	add := func(path string, _ fs.DirEntry, err error) error {
		if info, statErr := fs.Stat(dir, path); statErr == nil && info.Mode().IsRegular() && !seen[path] {
			seen[path] = true
			found.Files = append(found.Files, File{Path: path, Mode: info.Mode(), Size: info.Size(), ModTime: info.ModTime()})
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	}
	roots := slices.Clone(s.Names)
	for _, glob := range s.Globs {
		matches, err := doublestar.Glob(dir, glob, doublestar.WithNoFollow())
		if err != nil {
			return found, err
		}
		if len(matches) == 0 {
			found.Unmatched = append(found.Unmatched, glob)
		}
		roots = append(roots, matches...)
	}
	for _, root := range roots {
		if err := fs.WalkDir(dir, root, add); err != nil {
			return found, err
		}
	}
	return found, nil
})

// Span is where to read from.
type Span struct {
	Path   string
	Offset int64
}

// Read returns up to ChunkSize bytes of a file, and fewer only at its end. A missing file is empty.
var Read = define("read", fileTimeout, func(_ context.Context, _ *Relay, s Span) ([]byte, error) {
	f, err := os.Open(s.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.NewSectionReader(f, s.Offset, ChunkSize))
})
