package delegate

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/courier"
	"github.com/berth/berth/internal/link"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/stage"
)

// Inputs returns all that goes into a job's folder, as it is here.
func Inputs(ctx context.Context, shared courier.Shared, bid *model.Bid, spec *model.Spec) ([]stage.Input, error) {
	inputs, err := shared.Depot.Download(ctx, bid.Owner, bid.Job, spec)
	for _, input := range spec.Inputs {
		source, name := stage.Locate(spec.SubmitDir, input)
		if _, missing := os.Stat(source); missing != nil && err == nil {
			err = model.Faultf(model.FaultImpossible, "--in %s: %v", input, missing)
		}
		inputs = append(inputs, stage.Input{Source: source, Name: name})
	}
	return inputs, err
}

func (c *carrier) Stage(ctx context.Context, bid *model.Bid, spec *model.Spec) (model.Place, error) {
	folder, err := c.service.Send(ctx, bid, spec)
	return model.Place{Folder: cmp.Or(folder, "-")}, err
}

// Collect fetches the results to here, and then delivers them as it would from any site's folder.
func (c *carrier) Collect(ctx context.Context, bid *model.Bid, spec *model.Spec, harvest model.Harvest) (delivery model.Delivery, err error) {
	s, err := c.service.Status(ctx, bid, nil)
	if err != nil || s.ID == "" {
		return delivery, err
	}
	dir := filepath.Join(c.Depot.Dir, bid.Job.String(), "from-"+bid.ID.String())
	if err := cmp.Or(c.service.CopyLogs(ctx, bid, s, false), os.RemoveAll(dir), os.MkdirAll(dir, 0o700)); err != nil {
		return delivery, err
	}
	defer os.RemoveAll(dir)
	if delivery, err = c.service.Results(ctx, bid, spec, s, dir); err != nil {
		return delivery, err
	}
	here := link.New(c.Depot.Dir, nil, c.Binaries)
	defer here.Close()
	if spec.Script != nil {
		harvest.Files = unclaimed(dir, harvest)
	}
	fetch := stage.Fetch{Site: here, From: dir, To: cmp.Or(spec.ResultDir, spec.SubmitDir), Job: bid.Job, Harvest: harvest, Progress: func(int64, int64) {}}
	if c.site.Kind == config.KindTES && spec.TES != nil {
		fetch.Harvest.Uploads = nil // the service has seen to them
	}
	sent, err := c.Depot.Upload(ctx, &fetch, bid, spec.StoreEnv)
	if delivery.Add(sent); err != nil {
		return delivery, err
	}
	fetched, err := fetch.Run(ctx)
	delivery.Add(fetched)
	return delivery, err
}

// unclaimed returns the results that no glob names, which are a script's own output files.
func unclaimed(dir string, harvest model.Harvest) (names []string) {
	globs := slices.Clone(harvest.Globs)
	for _, t := range harvest.Uploads {
		globs = append(globs, t.Path)
	}
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error { // it has just been written
		switch claimed := slices.ContainsFunc(globs, func(glob string) bool { return doublestar.MatchUnvalidated(glob, name) }); {
		case err != nil:
			return err
		case claimed && entry.IsDir():
			return fs.SkipDir
		case !claimed && !entry.IsDir():
			names = append(names, name)
		}
		return nil
	})
	return names
}

func (c *carrier) Tidy(ctx context.Context, bid *model.Bid) error {
	err := c.service.Drop(ctx, bid)
	if fault, ok := errors.AsType[*model.Fault](err); ok && fault.IsRefusal() {
		return nil // the service clears up in its own time
	}
	return err
}
