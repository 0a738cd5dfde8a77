package daemon

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"io/fs"
	"math"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/archive"
	"github.com/berth/berth/internal/model"
)

// UploadLimit returns the most bytes that an owner may send at once.
func (d *Daemon) UploadLimit(owner string) int64 {
	if owner == model.LocalUser {
		return math.MaxInt64
	}
	return d.Settings().Limits.Upload
}

// room returns how many more bytes may be held for an owner, or nil for any number.
func (d *Daemon) room(owner string) *int64 {
	if owner == model.LocalUser {
		return nil
	}
	return new(d.held.Room(owner, d.Settings().Limits.Storage))
}

// Upload keeps the files in a tar archive for a job to come.
func (d *Daemon) Upload(ctx context.Context, owner string, r io.Reader) (client.Upload, error) {
	most, limit := d.UploadLimit(owner), int64(math.MaxInt64)
	if room := d.room(owner); room != nil {
		if limit = d.Settings().Limits.Storage; *room < most {
			_ = d.sweepHeld(ctx, owner, nil) // at worst there is less room
		}
	}
	return d.held.Take(owner, r, most, limit)
}

func (d *Daemon) sweepHeld(ctx context.Context, owner string, named []string) error {
	inUse, err := d.store.HeldFolders(ctx, owner)
	if err != nil {
		return err
	}
	return d.held.Sweep(owner, inUse, named)
}

// Results returns a function that writes the outputs that are held for a job, as a tar archive.
func (d *Daemon) Results(ctx context.Context, owner string, id model.JobID) (func(io.Writer) error, error) {
	records, err := d.store.Job(ctx, owner, id)
	if err != nil {
		return nil, err
	}
	spec := records.Jobs[0].Spec
	if spec.ResultDir == "" {
		return nil, model.Invalidf("the broker holds no results of %s: they go straight to %s", id, spec.SubmitDir)
	}
	return func(to io.Writer) error {
		w := tar.NewWriter(to)
		if err := archive.Add(w, spec.ResultDir, "."); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return w.Close()
	}, nil
}
