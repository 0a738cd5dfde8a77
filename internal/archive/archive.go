// Package archive packs files and folders as tar, and unpacks nothing else.
package archive

import (
	"archive/tar"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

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
