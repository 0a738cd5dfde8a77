// Package backup saves a broker in one archive, and restores it. The archive holds a manifest, the records as an
// SQLite database whatever kind they came from, and the jobs' files.
package backup

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/berth/berth/internal/archive"
	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/home"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/platform"
	"github.com/berth/berth/internal/store"
)

const (
	manifestName = "manifest.json"
	databaseName = "berth.db"
)

// folders are those of the jobs' files that can't be had again.
var folders = []string{"logs", "lines", "users", "tethers", "leases"}

// Manifest describes a backup.
type Manifest struct {
	Version string    `json:"version"` // of the berth that made it
	At      time.Time `json:"at"`
	Files   string    `json:"files"`   // the folder that the jobs' files were in, which their records name
	Stopped bool      `json:"stopped"` // no broker was running
}

// broker is where a broker keeps things.
type broker struct {
	*store.Store
	files, url string
	scratch    string // a folder beside the files
}

func open(ctx context.Context, h home.Home) (b broker, err error) {
	settings, err := config.Load(h.ConfigFile)
	b.files, b.url = h.Files(settings.Files), cmp.Or(h.Database, settings.Database)
	if err := cmp.Or(err, os.MkdirAll(h.State, 0o700), os.MkdirAll(b.files, 0o700)); err != nil {
		return b, err
	}
	if b.Store, err = store.OpenIn(ctx, h.State, b.url); err != nil {
		return b, err
	}
	if b.scratch, err = os.MkdirTemp(b.files, ".backup"); err != nil {
		b.Close()
	}
	return b, err
}

func (b broker) close() {
	b.Close()
	os.RemoveAll(b.scratch)
}

// Write saves a broker in a file, whole or not at all.
func Write(ctx context.Context, h home.Home, path, version string) (m Manifest, err error) {
	out, err := os.CreateTemp(filepath.Dir(path), ".berth-backup")
	if err != nil {
		return m, model.Invalidf("%s: %v; want a file that you can write", path, errors.Unwrap(err))
	}
	defer os.Remove(out.Name())
	defer out.Close()
	b, err := open(ctx, h)
	if err != nil {
		return m, err
	}
	defer b.close()
	led, err := b.Led(ctx)
	if m = (Manifest{Version: version, At: time.Now(), Files: b.files, Stopped: !led && h.Holder() == nil}); err != nil {
		return m, err
	}
	saved, err := store.Open(ctx, filepath.Join(b.scratch, databaseName))
	if err != nil {
		return m, err
	}
	manifest, _ := json.Marshal(m) // plain values can't fail
	if err := cmp.Or(saved.CopyFrom(ctx, b.Store, store.Copying{}), saved.Close(), os.WriteFile(filepath.Join(b.scratch, manifestName), manifest, 0o600)); err != nil {
		return m, err
	}

	zipped, _ := gzip.NewWriterLevel(out, gzip.BestSpeed) // a level that it has
	w := tar.NewWriter(zipped)
	err = cmp.Or(archive.Add(w, filepath.Join(b.scratch, manifestName), manifestName), archive.Add(w, filepath.Join(b.scratch, databaseName), databaseName))
	for i := 0; i < len(folders) && err == nil; i++ {
		if _, missing := os.Stat(filepath.Join(b.files, folders[i])); !errors.Is(missing, fs.ErrNotExist) {
			err = archive.Add(w, filepath.Join(b.files, folders[i]), folders[i])
		}
	}
	if err := cmp.Or(err, w.Close(), zipped.Close(), out.Sync()); err != nil {
		return m, fmt.Errorf("write %s: %w", path, err)
	}
	return m, cmp.Or(os.Rename(out.Name(), path), platform.SyncDir(filepath.Dir(path)))
}
