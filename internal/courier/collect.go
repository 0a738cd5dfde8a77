package courier

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/berth/berth/internal/mailbox"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/relay"
	"github.com/berth/berth/internal/stage"
)

// Collect implements [site.Courier].
func (c *Courier) Collect(ctx context.Context, bid *model.Bid, spec *model.Spec, harvest model.Harvest) (model.Delivery, error) {
	if err := c.copyLogs(ctx, bid, true); err != nil {
		return model.Delivery{}, fmt.Errorf("fetch the output: %w", err)
	}

	if spec.Lanes > 0 && spec.Script != nil && bid.Place.Made {
		named, err := c.namedByTasks(ctx, bid)
		if err != nil {
			return model.Delivery{}, fmt.Errorf("list the tasks' output files: %w", err)
		}
		harvest.Files = slices.Concat(harvest.Files, named)
	}
	// A script's own output files come back only from a folder that its user does not know.
	harvest.Files = slices.DeleteFunc(slices.Clone(harvest.Files), func(name string) bool {
		return !bid.Place.Made || !filepath.IsLocal(name)
	})
	for i, name := range harvest.Files {
		harvest.Files[i] = filepath.Clean(name)
	}
	to := cmp.Or(spec.ResultDir, spec.SubmitDir)
	back := len(harvest.Globs)+len(harvest.Files) > 0 && (!c.link.Here() || bid.Place.Dir != to)
	if !back && len(harvest.Uploads) == 0 {
		return model.Delivery{}, nil
	}
	progress := c.progress(bid)
	defer progress(0, 0)
	fetch := stage.Fetch{Site: c.link, From: bid.Place.Dir, To: to, Job: bid.Job, Harvest: harvest, Progress: progress}
	if spec.ResultDir != "" {
		fetch.Most = c.Depot.Room(bid.Owner)
	}
	delivery, err := c.Depot.Upload(ctx, &fetch, bid, spec.StoreEnv)
	if err != nil || !back {
		return delivery, err
	}
	fetched, err := fetch.Run(ctx)
	delivery.Add(fetched)
	return delivery, err
}

// namedByTasks returns the output files of a runner's tasks, which are too many for its records.
func (c *Courier) namedByTasks(ctx context.Context, bid *model.Bid) ([]string, error) {
	var list []byte
	for {
		data, err := relay.Read.Call(ctx, c.link, relay.Span{Path: box(bid).Path(mailbox.Files), Offset: int64(len(list))})
		if list = append(list, data...); err != nil || len(data) < relay.ChunkSize {
			names := strings.Split(string(list), "\x00")
			return names[:len(names)-1], err
		}
	}
}
