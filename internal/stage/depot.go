package stage

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/sync/errgroup"

	"github.com/berth/berth/internal/allow"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/platform"
	"github.com/berth/berth/internal/remote"
)

// checkPatience is how long a submission waits for the servers that it names.
const checkPatience = 30 * time.Second

// Depot is where files rest on the broker's machine, between their URLs and the sites. Each job has a
// folder in it.
type Depot struct {
	Dir    string
	Client *remote.Client
	// Policy says what may be read and written for an owner. With nil, anything may.
	Policy func(owner string) allow.Policy
	// Room returns how many more bytes may be kept for an owner whose files the broker holds, or nil for any number.
	Room func(owner string) *int64

	turns sync.Map // by job, a channel that is held while its inputs are fetched
}

func (d *Depot) policy(owner string) allow.Policy {
	if d == nil || d.Policy == nil {
		return allow.Anything
	}
	return d.Policy(owner)
}

// Input is a file or a folder here, and its name in the job's folder.
type Input struct{ Source, Name string }

// Check finds what is wrong with a job's URLs before it is taken, and returns the size of what they hold.
// Errors are *model.InvalidError.
func (d *Depot) Check(ctx context.Context, owner string, spec *model.Spec) (int64, error) {
	if spec.TES != nil {
		return 0, nil // its protocol has a task fail for that, and not its submission
	}
	ctx, cancel := context.WithTimeoutCause(ctx, checkPatience, fmt.Errorf("no answer in %v", checkPatience))
	defer cancel()
	var size atomic.Int64
	var group errgroup.Group
	group.SetLimit(parallelFetches)
	check := func(flag string, t model.Transfer, look func(*remote.Place) error) {
		group.Go(func() error {
			place, err := d.Client.Open(d.policy(owner), t.URL, spec.StoreEnv)
			if err == nil {
				err = look(place)
			}
			if err != nil {
				return model.Invalidf("--%s %s: %v", flag, remote.Redact(t.URL), err)
			}
			return nil
		})
	}
	for _, t := range spec.Downloads {
		if t.URL == "" {
			continue
		}
		check("in", t, func(p *remote.Place) error {
			if spec.WaitFor != "" || len(spec.After) > 0 {
				return nil // it may be yet to be written
			}
			objects, err := p.Objects(ctx, t.Folder, MaxInputFiles)
			for _, o := range objects {
				size.Add(o.Size)
			}
			return err
		})
	}
	for _, t := range spec.Uploads {
		check("out", t, func(p *remote.Place) error { return p.Writable(ctx) })
	}
	err := group.Wait()
	return size.Load(), err
}

// Download returns a job's inputs from URLs. It fetches them once, for all its bids and attempts. One
// that can't be had is a fault of the kind model.FaultImpossible.
func (d *Depot) Download(ctx context.Context, owner string, job model.JobID, spec *model.Spec) (inputs []Input, err error) {
	if len(spec.Downloads) == 0 {
		return nil, nil
	}
	held, _ := d.turns.LoadOrStore(job, make(chan struct{}, 1))
	turn, _ := held.(chan struct{})
	select {
	case turn <- struct{}{}:
		defer func() { <-turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	for _, t := range spec.Downloads {
		id := sha256.Sum256(fmt.Append(nil, t))
		to := filepath.Join(d.Dir, job.String(), fmt.Sprintf("in-%x", id[:8]))
		if err := d.download(ctx, owner, t, spec.StoreEnv, to); ctx.Err() != nil {
			return nil, ctx.Err()
		} else if err != nil {
			return nil, model.Faultf(model.FaultImpossible, "--in %s=%s: %v", t.Path, remote.Redact(t.URL), err)
		}
		inputs = append(inputs, Input{to, t.Path})
	}
	return inputs, nil
}

func (d *Depot) download(ctx context.Context, owner string, t model.Transfer, env platform.Env, to string) error {
	if !filepath.IsLocal(t.Path) {
		return model.Invalidf("its name leads out of the job's folder")
	}
	if _, err := os.Stat(to); err == nil {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	if t.URL == "" {
		return remote.Save(to, bytes.NewReader(t.Content))
	}
	place, err := d.Client.Open(d.policy(owner), t.URL, env)
	if err != nil {
		return err
	}
	if !t.Folder {
		return place.Get(ctx, "", to)
	}
	objects, err := place.List(ctx, MaxInputFiles)
	part := to + ".part"
	defer os.RemoveAll(part)
	if err := cmp.Or(err, os.RemoveAll(part), os.Mkdir(part, 0o777)); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelFetches)
	for _, o := range objects {
		group.Go(func() error {
			if err := place.Get(ctx, o.Name, filepath.Join(part, o.Name)); err != nil {
				return fmt.Errorf("%q: %w", o.Name, err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return os.Rename(part, to)
}

// Upload brings what a harvest has for URLs from the site to here, and sends it on. Like [Fetch.Run], it
// is safe to repeat, and only trouble at the site is an error. What could not be sent stays here.
func (d *Depot) Upload(ctx context.Context, f *Fetch, bid *model.Bid, env platform.Env) (all model.Delivery, err error) {
	for i, t := range f.Harvest.Uploads {
		dir := filepath.Join(d.Dir, f.Job.String(), "out-"+bid.ID.String()+"-"+strconv.Itoa(i+1))
		// The copy is the depot's own, so whatever is there gives way to the site's.
		fetch := Fetch{Site: f.Site, From: f.From, To: dir, Job: f.Job, Progress: f.Progress, Most: f.Most, Harvest: model.Harvest{Globs: []string{t.Path}}}
		fetch.Harvest.Since = time.Now().Add(time.Hour)
		delivery, err := fetch.Run(ctx)
		if t.OfTask && !delivery.Incomplete {
			delivery.Notices = nil // it may be another runner's
		}
		if all.Add(delivery); err != nil {
			return all, err
		} else if delivery.Incomplete {
			continue
		}
		if err := d.upload(ctx, bid.Owner, t, env, dir); ctx.Err() != nil {
			return all, ctx.Err()
		} else if err != nil {
			all.Add(model.Delivery{Incomplete: true, Notices: []string{
				fmt.Sprintf("--out %s could not be sent to %s: %v; it is kept in %s", t.Path, remote.Redact(t.URL), err, dir),
			}})
			continue
		}
		_ = os.RemoveAll(dir) // or else a prune does
	}
	return all, nil
}

func (d *Depot) upload(ctx context.Context, owner string, t model.Transfer, env platform.Env, dir string) error {
	if _, err := os.Stat(dir); os.IsNotExist(err) {
		return nil // nothing matched, and the fetch has said so
	}
	var names []string
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, name)
		}
		return err
	})
	if err != nil {
		return err
	}
	if !t.Folder && len(names) > 1 {
		return fmt.Errorf("it matches %d files, and a folder's URL ends with /", len(names))
	}
	place, err := d.Client.Open(d.policy(owner), t.URL, env)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelFetches)
	for _, name := range names {
		group.Go(func() error { return place.Put(ctx, objectName(t, name), filepath.Join(dir, name)) })
	}
	return group.Wait()
}

// objectName returns a result's name under a URL: its path from the folder that the glob names or starts in.
func objectName(t model.Transfer, file string) string {
	if !t.Folder {
		return ""
	}
	base, _ := doublestar.SplitPattern(t.Path)
	if strings.HasPrefix(file, t.Path+"/") {
		base = t.Path
	}
	return strings.TrimPrefix(file, path.Clean(base)+"/")
}

// Remove removes all that is here for a job.
func (d *Depot) Remove(job model.JobID) error {
	d.turns.Delete(job)
	return os.RemoveAll(filepath.Join(d.Dir, job.String()))
}
