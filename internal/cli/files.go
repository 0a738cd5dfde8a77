package cli

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/berth/berth/internal/format/text"
	"github.com/berth/berth/internal/model"
)

// This file reads and writes the files that the user names.

const wantLog = "a job log in SWF, in GWF or from sacct"

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir()
}

// useInput has read read a file, or standard input for "-". One that can't be read is the user's to
// mend, with what is wanted.
func useInput(name, want string, read func(io.Reader) error) (err error) {
	f := os.Stdin
	if name != "-" {
		f, err = os.Open(name)
	}
	if err == nil {
		defer f.Close()
		err = read(f)
	}
	if _, ok := errors.AsType[*fs.PathError](err); ok {
		return &model.InvalidError{File: name, Msg: cause(err).Error() + "; want " + want}
	}
	return err
}

// readInput returns a file's content, up to a limit.
func readInput(name string, limit int64, want string) (data []byte, err error) {
	err = useInput(name, want, func(r io.Reader) (err error) {
		data, err = io.ReadAll(io.LimitReader(r, limit))
		return err
	})
	return data, err
}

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

// content is what writeOutput takes to write so many bytes.
func content(data []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	}
}

// cause returns what went wrong with a file, without the file's name.
func cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

// maxSecret is read of a key or a token at most.
const maxSecret = 64 << 10

func readSecret(name, want string) (string, error) {
	data, err := readInput(name, maxSecret, want)
	if err != nil {
		return "", err
	}
	secret, err := text.Decode(name, data)
	if err == nil && strings.TrimSpace(secret) == "" {
		err = &model.InvalidError{File: name, Msg: "it is empty; want " + want}
	}
	return secret, err
}
