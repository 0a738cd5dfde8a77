package cli

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/berth/berth/internal/model"
)

// checkOutput finds out, before any long work and without harming the file, whether the one that a
// flag names could be written.
func checkOutput(flag, path string, inputs ...string) error {
	if path == "" {
		return nil
	}
	existing, err := os.Stat(path)
	if err == nil && !existing.Mode().IsRegular() && !existing.IsDir() {
		return nil // opening a pipe would wait for its reader, and closing it would end it
	}
	for _, input := range inputs {
		if info, err := os.Stat(input); err == nil && existing != nil && os.SameFile(info, existing) {
			return model.Invalidf("--%s %s would overwrite an input; name another file", flag, path)
		}
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return model.Invalidf("--%s %s: %v; want a file that you can write", flag, path, cause(err))
	}
	if f.Close(); existing == nil {
		return os.Remove(path)
	}
	return nil
}

// writeOutput fills the file that a flag names, if it names one.
func writeOutput(path string, write func(io.Writer) error) error {
	if path == "" {
		return nil
	}
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	w := bufio.NewWriterSize(f, 64<<10)
	return cmp.Or(write(w), w.Flush(), f.Close())
}

// cause returns what went wrong with a file, without the file's name.
func cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
