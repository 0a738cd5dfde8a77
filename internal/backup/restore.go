package backup

import (
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/berth/berth/internal/archive"
	"github.com/berth/berth/internal/home"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/store"
)

// Restoring says how a backup is restored.
type Restoring struct {
	Overwrite bool // a database that is not empty
	Move      bool // no broker has run since it was made
}

// Restore puts a backup in the place of a broker's database, and adds the files that the broker lacks. It
// changes nothing unless all of the backup can be read.
func Restore(ctx context.Context, h home.Home, path string, how Restoring) (m Manifest, err error) {
	unlock, err := h.Lock()
	if err != nil {
		return m, fmt.Errorf("%w; berth stop stops it", err)
	}
	defer unlock()
	b, err := open(ctx, h)
	if err != nil {
		return m, err
	}
	defer b.close()
	if m, err = unpack(path, b.scratch); home.NoRoom(err) {
		return m, fmt.Errorf("the disk of %s has no room to unpack %s; make room there, and try again", b.files, path)
	} else if err != nil {
		return m, &model.InvalidError{File: path, Msg: fmt.Sprintf("%v; want a whole file from berth backup", err)}
	}
	if how.Move && !m.Stopped {
		return m, &model.InvalidError{File: path, Msg: "a broker was running when this was made, and may have started its jobs since; stop it, and make another backup for --move"}
	}
	saved, err := store.Open(ctx, filepath.Join(b.scratch, databaseName))
	if err != nil {
		return m, unusable(path, err)
	}
	defer saved.Close()
	if err := saved.Rehouse(ctx, m.Files, b.files); err != nil {
		return m, err
	}
	switch err := b.CopyFrom(ctx, saved, store.Copying{Overwrite: how.Overwrite, Stale: !how.Move}); {
	case errors.Is(err, store.ErrNotEmpty):
		return m, model.Invalidf("%s is not empty; --force replaces all that it holds", b.Store)
	case err != nil:
		return m, err
	}
	for i := 0; i < len(folders) && err == nil; i++ {
		err = merge(filepath.Join(b.scratch, folders[i]), filepath.Join(b.files, folders[i]))
	}
	return m, err
}

// unusable blames the backup for what is wrong with the database in it, whose own path would tell nothing.
func unusable(path string, err error) error {
	switch e, ok := errors.AsType[*store.Error](err); {
	case ok && e.Trouble == store.Newer:
		return &model.InvalidError{File: path, Msg: fmt.Sprintf("this is from a newer berth (%v); upgrade berth", e.Cause)}
	case ok && e.Trouble == store.Damaged:
		return &model.InvalidError{File: path, Msg: fmt.Sprintf("its database is damaged (%v); want another backup", e.Cause)}
	}
	return err
}

func unpack(path, dir string) (m Manifest, err error) {
	f, err := os.Open(path)
	if err != nil {
		return m, errors.Unwrap(err)
	}
	defer f.Close()
	zipped, err := gzip.NewReader(f)
	if err == nil {
		_, err = archive.Unpack(zipped, dir, archive.Unpacking{})
	}
	if err == nil {
		_, err = io.Copy(io.Discard, zipped) // its checksum is at the end
	}
	if err != nil {
		return m, err
	}
	manifest, err := os.ReadFile(filepath.Join(dir, manifestName))
	if _, missing := os.Stat(filepath.Join(dir, databaseName)); err != nil || missing != nil {
		return m, errors.New("it has no database")
	}
	return m, json.Unmarshal(manifest, &m)
}

// merge moves what is not there yet. What is there is no older.
func merge(from, to string) error {
	if _, err := os.Stat(from); err != nil {
		return nil // the backup has none
	}
	if _, err := os.Stat(to); errors.Is(err, fs.ErrNotExist) {
		return cmp.Or(os.Chmod(from, 0o700), os.Rename(from, to))
	}
	entries, _ := os.ReadDir(from) // a file has none
	for _, entry := range entries {
		if err := merge(filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}
