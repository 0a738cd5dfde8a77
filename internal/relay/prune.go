package relay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/berth/berth/internal/mailbox"
	"github.com/berth/berth/internal/model"
)

// Leftover is a bid of a job that is settled.
type Leftover struct {
	Tag   string
	Place model.Place // zero if its staging was cut short
}

// Prune removes the folders of bids, and those that were made for their jobs. For each it returns why it
// could not, or "".
var Prune = define("prune", 0, func(ctx context.Context, r *Relay, bids []Leftover) ([]string, error) {
	failures := make([]string, len(bids))
	for i, bid := range bids {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if err := r.prune(bid); err != nil {
			failures[i] = err.Error()
		}
	}
	return failures, nil
})

// prune removes nothing but bids/TAG and jobs/TAG, in the workdir that the site had at the time.
func (r *Relay) prune(bid Leftover) error {
	folder := cmp.Or(bid.Place.Folder, OwnPlace(r.info.Workdir, bid.Tag).Folder)
	own := OwnPlace(filepath.Dir(filepath.Dir(folder)), bid.Tag)
	if !strings.HasPrefix(bid.Tag, model.TagPrefix) || filepath.Base(folder) != bid.Tag || folder != own.Folder {
		return fmt.Errorf("%s is not a folder that Berth made", folder)
	}
	if err := mailbox.Box(folder).Void(); err != nil {
		return err
	}
	if bid.Place.Made && bid.Place.Dir == own.Dir || bid.Place.Folder == "" {
		if err := removeTree(own.Dir); err != nil {
			return err
		}
	}
	return removeTree(folder)
}

// removeTree is os.RemoveAll, also for folders that a job has made read-only. It follows no link.
func removeTree(path string) error {
	if err := os.RemoveAll(path); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	_ = filepath.WalkDir(path, func(path string, e fs.DirEntry, err error) error {
		if err == nil && e.IsDir() {
			_ = os.Chmod(path, 0o700) // the second try says what is still in the way
		}
		return nil
	})
	return os.RemoveAll(path)
}
