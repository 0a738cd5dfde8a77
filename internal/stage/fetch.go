package stage

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/platform"
	"github.com/berth/berth/internal/relay"
)

// parallelFetches hides the round trips of many small files.
const parallelFetches = 8

var errNoRoom = errors.New("it has grown beyond the room that the broker has for you")

// Fetch brings the results of one job back from one site.
type Fetch struct {
	Site     relay.Dialer
	From, To string // the job's folder there, and the submitter's here
	Job      model.JobID
	Harvest  model.Harvest
	Progress Progress
	Most     *int64 // the bytes that there is room for; nil for no limit

	done  atomic.Int64
	total int64
}

// Run fetches the results. It is safe to repeat, and carries on where it was interrupted. Trouble at
// the site is an error; trouble here is told in the delivery, since trying again would not help.
func (f *Fetch) Run(ctx context.Context) (model.Delivery, error) {
	var delivery model.Delivery
	found, err := relay.Find.Call(ctx, f.Site, relay.Search{Dir: f.From, Globs: f.Harvest.Globs, Names: f.Harvest.Files})
	if err != nil {
		return delivery, err
	}
	for _, glob := range found.Unmatched {
		delivery.Notices = append(delivery.Notices, fmt.Sprintf("--out %s matched nothing in %s", glob, f.From))
	}
	for _, file := range found.Files {
		f.total += min(max(file.Size, 0), model.PiB)
	}
	if f.Most != nil && f.total > *f.Most {
		delivery.Add(model.Delivery{Incomplete: true, Notices: []string{fmt.Sprintf(
			"the results are %s, and the broker has room for %s more of yours, so they are still in %s; berth prune makes room",
			model.FormatSize(f.total), model.FormatSize(*f.Most), f.From)}})
		return delivery, nil
	}

	notices, failures := make([]string, len(found.Files)), make([]error, len(found.Files))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelFetches)
	for i, file := range found.Files {
		group.Go(func() error {
			notices[i], failures[i] = f.fetch(ctx, file)
			if _, remote := errors.AsType[*model.Fault](failures[i]); remote {
				return failures[i]
			}
			return ctx.Err()
		})
	}
	if err := group.Wait(); err != nil {
		return delivery, err
	}
	for i, file := range found.Files {
		if failures[i] != nil {
			delivery.Incomplete = true
			notices[i] = fmt.Sprintf("%s could not be saved, and is still in %s: %v", file.Path, f.From, failures[i])
		}
		if notices[i] != "" {
			delivery.Notices = append(delivery.Notices, notices[i])
		}
	}
	delivery.Notices = abridge(delivery.Notices)
	return delivery, nil
}

func abridge(notices []string) []string {
	const most = 20
	if len(notices) <= most {
		return notices
	}
	return append(notices[:most], fmt.Sprintf("and %d more like these", len(notices)-most))
}

// fetch brings back one file. If the local one has changed since the job was submitted, both are kept.
func (f *Fetch) fetch(ctx context.Context, file relay.File) (notice string, err error) {
	if !filepath.IsLocal(file.Path) {
		return "", errors.New("its name leads out of the folder")
	}
	path := filepath.Join(f.To, file.Path)
	aside := path + "." + f.Job.String()
	kept := fmt.Sprintf("%s has changed here since the job was submitted, so the job's is saved as %s", file.Path, filepath.Base(aside))
	switch {
	case f.delivered(path, file):
		return "", nil
	case f.delivered(aside, file):
		return kept, nil
	}

	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return "", err
	}
	// The name is the same for the same file, so that an interrupted copy is found again.
	id := sha256.Sum256(fmt.Append(nil, f.From, file))
	part := filepath.Join(filepath.Dir(path), fmt.Sprintf(".berth-%x.part", id[:8]))
	if err := f.download(ctx, file, part); err != nil {
		if _, remote := errors.AsType[*model.Fault](err); !remote && ctx.Err() == nil {
			os.Remove(part)
		}
		return "", err
	}
	defer os.Remove(part)

	changed, err := platform.ChangedAt(path)
	switch {
	case errors.Is(err, fs.ErrNotExist), err == nil && changed.Before(f.Harvest.Since):
		return "", os.Rename(part, path)
	case err != nil:
		return "", err
	case sameContent(part, path):
		return "", nil
	}
	return kept, os.Link(part, aside) // which, unlike renaming, overwrites nothing
}

// delivered reports whether an earlier try has put the file at path. A local file from before the
// job is never taken for it, however alike.
func (f *Fetch) delivered(path string, file relay.File) bool {
	info, err := os.Stat(path)
	if err != nil || info.Size() != file.Size || !info.ModTime().Equal(file.ModTime) {
		return false
	}
	if changed, err := platform.ChangedAt(path); err != nil || changed.Before(f.Harvest.Since) {
		return false
	}
	f.Progress(f.done.Add(file.Size), f.total)
	return true
}

func (f *Fetch) download(ctx context.Context, file relay.File, part string) error {
	to, err := os.OpenFile(part, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	if info, err := to.Stat(); err == nil {
		f.done.Add(info.Size()) // from an earlier try
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	size, err := Append(ctx, f.Site, filepath.Join(f.From, file.Path), to, func(n int64) {
		if f.Progress(f.done.Add(n), f.total); f.Most != nil && f.done.Load() > *f.Most {
			stop(errNoRoom)
		}
	})
	if errors.Is(context.Cause(ctx), errNoRoom) {
		err = errNoRoom
	}
	if err == nil && size < file.Size {
		err = model.Faultf(model.FaultOther, "%s has %d bytes at the site, not the %d that it had", file.Path, size, file.Size)
	}
	if err != nil {
		to.Close()
		return err
	}
	return errors.Join(to.Sync(), to.Chmod(file.Mode.Perm()), to.Close(), os.Chtimes(part, time.Time{}, file.ModTime))
}

// Append adds to a local file what its counterpart at the site has beyond it, and returns the size
// that it then has. grew hears of each piece. Two calls at once write the same bytes to the same
// places, so they need no lock.
func Append(ctx context.Context, site relay.Dialer, from string, to *os.File, grew func(bytes int64)) (int64, error) {
	size, err := to.Seek(0, io.SeekEnd)
	for more := true; more && err == nil; {
		var data []byte
		if data, err = relay.Read.Call(ctx, site, relay.Span{Path: from, Offset: size}); len(data) == 0 {
			break
		}
		var n int
		n, err = to.WriteAt(data, size)
		size, more = size+int64(n), n == relay.ChunkSize
		grew(int64(n))
	}
	return size, err
}

func sameContent(x, y string) bool {
	hashX, errX := relay.HashFile(x)
	hashY, errY := relay.HashFile(y)
	return errX == nil && errY == nil && hashX == hashY
}
