package stage

import (
	"io/fs"
	"os"
	"path/filepath"
)

// Extent is how much a file, or a folder with all that is in it, holds at one moment.
type Extent struct {
	Files   int // 0 if there is nothing there
	Bytes   int64
	Changed int64 // the latest modification, in Unix nanoseconds
}

// Measure returns the extent of a path. What can't be read is left out, and so is what lies beyond
// MaxInputFiles or behind a link to a folder.
func Measure(path string) (e Extent) {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return e
	}
	_ = filepath.WalkDir(path, func(path string, _ fs.DirEntry, _ error) error {
		if info, err := os.Stat(path); err == nil {
			e.Files, e.Changed = e.Files+1, max(e.Changed, info.ModTime().UnixNano())
			if info.Mode().IsRegular() {
				e.Bytes += info.Size()
			}
		}
		if e.Files >= MaxInputFiles {
			return fs.SkipAll
		}
		return nil
	})
	return e
}
