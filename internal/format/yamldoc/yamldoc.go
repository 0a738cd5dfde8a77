// Package yamldoc reads YAML that people write by hand. A mistake is a [*model.InvalidError] that names
// the file, the line and the remedy.
//
// A reader lists its keys as [Fields], each with the [Decoder] that puts its value in place.
package yamldoc

import (
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/berth/berth/internal/format/text"
	"github.com/berth/berth/internal/model"
)

// MaxSize is the size of the largest document, in bytes.
const MaxSize = 1 << 20

// Decode parses the contents of a file, and hands decode their text, as [text.Decode] gives it, and
// their root, which is null if they hold nothing. It puts the file's name in the errors.
func Decode(file string, data []byte, decode func(src string, root *Node) error) error {
	if len(data) > MaxSize {
		return &model.InvalidError{File: file, Msg: "the file is over 1 MiB; is it the right one?"}
	}
	src, err := text.Decode(file, data)
	if err != nil {
		return err
	}
	root, err := parseYAML(text.UTF8(src))
	if err == nil {
		err = decode(src, root)
	}
	if e, ok := errors.AsType[*model.InvalidError](err); ok {
		e.File = file
	}
	return err
}

// Read takes one byte more than is allowed, which is enough for [Decode] to refuse the file.
func Read(r io.Reader) ([]byte, error) {
	return io.ReadAll(io.LimitReader(r, MaxSize+1))
}

// ReadFile is [Read] for the file at path.
func ReadFile(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return Read(f)
}

// Unreadable turns an error of [ReadFile] into one for the user, who should have named what is wanted.
func Unreadable(path, wanted string, err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		err = e.Err
	}
	return &model.InvalidError{File: path, Msg: err.Error() + ": want " + wanted + " that you can read"}
}
