// Package held keeps the inputs and the results of the jobs whose users are on other machines. Each user has a
// folder, and in it one for each upload and for each job's results.
package held

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/archive"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/platform"
	"github.com/berth/berth/internal/stage"
)

// UnclaimedLife is how long an upload, or a file of lines, waits for a job.
const UnclaimedLife = model.Day

var idForm = regexp.MustCompile(`^[A-Z2-7]{26}$`)

// Files is the folder of all users' folders. Their names must be safe in a path.
type Files struct {
	Dir string

	turns sync.Map // by user, a mutex that is held during an upload, so that two can't both take the last room
}

// Fresh returns the path of a folder that is not there yet.
func (f *Files) Fresh(owner string) string { return filepath.Join(f.Dir, owner, rand.Text()) }

// Find returns the folder of an owner's upload.
func (f *Files) Find(owner, id string) (string, error) {
	dir := filepath.Join(f.Dir, owner, id)
	if !idForm.MatchString(id) || os.Chtimes(dir, time.Time{}, time.Now()) != nil { // so that no sweep takes it meanwhile
		return "", model.Invalidf("upload %.40q: the broker has none of yours with that id; send the files again", id)
	}
	return dir, nil
}

// Room returns how much of a limit an owner has left.
func (f *Files) Room(owner string, limit int64) int64 {
	used := stage.Measure(filepath.Join(f.Dir, owner))
	if used.Files >= stage.MaxInputFiles { // the rest was not counted
		return 0
	}
	return max(limit-used.Bytes-int64(used.Files)*archive.EntryCost, 0)
}

// Take unpacks an upload of at most so many bytes, within the owner's limit.
func (f *Files) Take(owner string, r io.Reader, most, limit int64) (upload client.Upload, err error) {
	turn, _ := f.turns.LoadOrStore(owner, new(sync.Mutex))
	turn.(*sync.Mutex).Lock()
	defer turn.(*sync.Mutex).Unlock()

	room, dir := f.Room(owner, limit), f.Fresh(owner)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return upload, err
	}
	upload.ID = filepath.Base(dir)
	upload.Bytes, err = archive.Unpack(r, dir, archive.Unpacking{Most: max(min(most, room), 1)})
	switch {
	case err == nil:
		return upload, cmp.Or(platform.SyncDir(dir), platform.SyncDir(filepath.Dir(dir)), platform.SyncDir(f.Dir))
	case errors.Is(err, archive.ErrTooLarge) && room < most:
		err = fmt.Errorf("the upload is refused, since %w: you have room for %s more, of %s; berth prune makes room", err, model.FormatSize(room), model.FormatSize(limit))
	case errors.Is(err, archive.ErrTooLarge):
		err = fmt.Errorf("the upload is refused, since %w: want at most %s; keep large data at the site, and use --needs", err, model.FormatSize(most))
	}
	os.RemoveAll(dir)
	return upload, err
}

// Sweep removes an owner's folders that are not in use, and are either named or older than a job could still claim.
func (f *Files) Sweep(owner string, inUse, named []string) error {
	entries, _ := os.ReadDir(filepath.Join(f.Dir, owner)) // most users have none
	slices.Sort(inUse)
	for _, entry := range entries {
		dir := filepath.Join(f.Dir, owner, entry.Name())
		info, err := entry.Info()
		if _, used := slices.BinarySearch(inUse, dir); err != nil || used || time.Since(info.ModTime()) < UnclaimedLife && !slices.Contains(named, dir) {
			continue
		}
		if err := os.RemoveAll(dir); err != nil {
			return err
		}
	}
	return nil
}
