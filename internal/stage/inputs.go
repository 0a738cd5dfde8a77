// Package stage moves a job's files: its inputs to each site that is bid at, and its results back.
package stage

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/platform"
	"github.com/berth/berth/internal/relay"
)

// MaxInputFiles bounds the files and folders of one job's inputs.
const MaxInputFiles = 200_000

// Locate returns where an input is here, and its name in the job's folder: its path from dir if it
// lies under dir, and otherwise its last element.
func Locate(dir, input string) (source, name string) {
	if source = filepath.Clean(input); !filepath.IsAbs(source) {
		source = filepath.Join(dir, source)
	}
	if rel, err := filepath.Rel(dir, source); err == nil && filepath.IsLocal(rel) {
		return source, rel
	}
	return source, filepath.Base(source)
}

// Inputs is a job's inputs as they are at one moment.
type Inputs struct {
	Files   []relay.File
	Sources []Source
	Lines   string // the hash of an array's lines, which are among the sources and not among the files
}

// Scanner lists and hashes inputs. It remembers hashes, so that bidding at three sites, or for thirty
// jobs, reads a large file once.
type Scanner struct {
	mu     sync.Mutex
	hashes map[version]func() (string, error)
}

// version is one state of a file.
type version struct {
	path    string
	size    int64
	changed time.Time
}

// settleTime is how old a change must be before a second one is sure to get another timestamp.
const settleTime = 2 * time.Second

// Scan reads a job's inputs, following symbolic links. An input that can't be read is a fault of the
// kind model.FaultImpossible.
func (s *Scanner) Scan(ctx context.Context, spec *model.Spec, downloads ...Input) (*Inputs, error) {
	var in Inputs
	var all []Input
	for _, input := range spec.Inputs {
		source, name := Locate(spec.SubmitDir, input)
		all = append(all, Input{source, name})
	}
	for i, input := range append(all, downloads...) {
		given := input.Name
		if i < len(spec.Inputs) {
			given = spec.Inputs[i]
		}
		if err := s.add(ctx, &in, input.Source, input.Name, nil); ctx.Err() != nil {
			return nil, ctx.Err()
		} else if err != nil {
			return nil, model.Faultf(model.FaultImpossible, "--in %s: %v", given, err)
		}
	}
	if a := spec.Array; a != nil && a.Lines != "" && !spec.Hold {
		var lines Inputs
		if err := s.add(ctx, &lines, a.Lines, "", nil); ctx.Err() != nil {
			return nil, ctx.Err()
		} else if err != nil || len(lines.Sources) != 1 {
			return nil, model.Faultf(model.FaultImpossible, "the copy of the array's lines, %s, can't be read; submit it again", a.Lines)
		}
		in.Sources, in.Lines = append(in.Sources, lines.Sources[0]), lines.Sources[0].Hash
	}
	return &in, nil
}

func (s *Scanner) add(ctx context.Context, in *Inputs, source, name string, parents []fs.FileInfo) error {
	info, err := os.Stat(source)
	switch {
	case errors.Is(err, fs.ErrNotExist) && len(parents) > 0:
		return nil // a dangling link, such as an editor's lock
	case err != nil:
		return err
	case len(in.Files) >= MaxInputFiles:
		return model.Invalidf("more than %d files; pack them into an archive, or keep them at the site and use --needs", MaxInputFiles)
	case slices.ContainsFunc(parents, func(p fs.FileInfo) bool { return os.SameFile(p, info) }):
		return nil // a link back to a folder above
	}

	file := relay.File{Path: name, Mode: info.Mode(), Size: info.Size(), ModTime: info.ModTime()}
	if info.Mode().IsRegular() {
		if file.Hash, err = s.hash(source, info.Size()); err != nil {
			return err
		}
		in.Files = append(in.Files, file)
		in.Sources = append(in.Sources, Source{
			Blob: relay.Blob{Path: path.Join(relay.CacheDir, file.Hash), Hash: file.Hash, Size: file.Size},
			Read: func(p []byte, offset int64) error { return readAt(source, p, offset) },
		})
	}
	if !info.IsDir() {
		return ctx.Err()
	}
	in.Files = append(in.Files, file)
	entries, err := os.ReadDir(source)
	for i := 0; i < len(entries) && err == nil; i++ {
		err = s.add(ctx, in, filepath.Join(source, entries[i].Name()), filepath.Join(name, entries[i].Name()), append(parents, info))
	}
	return err
}

func (s *Scanner) hash(path string, size int64) (string, error) {
	changed, err := platform.ChangedAt(path)
	if err != nil {
		return "", err
	}
	if time.Since(changed) < settleTime {
		return relay.HashFile(path)
	}
	key := version{path, size, changed}
	s.mu.Lock()
	if s.hashes == nil || len(s.hashes) >= MaxInputFiles {
		s.hashes = map[version]func() (string, error){}
	}
	hash := s.hashes[key]
	if hash == nil {
		hash = sync.OnceValues(func() (string, error) { return relay.HashFile(path) })
		s.hashes[key] = hash
	}
	s.mu.Unlock()

	sum, err := hash()
	if err != nil {
		s.mu.Lock()
		delete(s.hashes, key)
		s.mu.Unlock()
	}
	return sum, err
}

func readAt(path string, p []byte, offset int64) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = f.ReadAt(p, offset)
	return err
}
