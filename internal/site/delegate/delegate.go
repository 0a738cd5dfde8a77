// Package delegate makes a site of a service that is handed whole jobs. It tells the broker of each job in the
// records that a pilot would have written.
package delegate

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/courier"
	"github.com/berth/berth/internal/link"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/site"
	"github.com/berth/berth/internal/stage"
)

// Service is a driver whose Submit hands the job over. It knows a job by its bid's tag, and has errors that are faults.
type Service interface {
	site.Driver
	// Send sends the job's inputs ahead, and returns where they are.
	Send(ctx context.Context, bid *model.Bid, spec *model.Spec) (folder string, err error)
	// Status returns what has become of the job. With a last one, it first waits a while for a change.
	Status(ctx context.Context, bid *model.Bid, last *Status) (Status, error)
	// Withdraw is that of [site.Courier].
	Withdraw(ctx context.Context, bid *model.Bid) (claimed bool, err error)
	// CopyLogs brings the job's output here. With follow it may go on until the job has ended.
	CopyLogs(ctx context.Context, bid *model.Bid, s Status, follow bool) error
	// Results saves the job's results in a folder.
	Results(ctx context.Context, bid *model.Bid, spec *model.Spec, s Status, dir string) (model.Delivery, error)
	// Drop removes the job's files there.
	Drop(ctx context.Context, bid *model.Bid) error
}

// Status is what has become of a job. Its times are on the broker's clock.
type Status struct {
	ID        string // empty if the service does not know the job
	State     string // as the service has it
	Where     string
	StartedAt time.Time // zero if it has not
	EndedAt   time.Time // zero if it has not
	Result    *model.Result
	Reason    string // why it ended with no result
	Bill      *model.Bill
}

// Token returns the bearer token for a site: its user's own, or else the one in its file.
func Token(s config.Site) (string, error) {
	if id := s.Identity; id != nil {
		if id.Err != nil {
			return "", model.Faultf(model.FaultNeedsLogin, "%v", id.Err)
		}
		return id.Token, nil
	}
	if s.TokenFile == "" {
		return "", nil
	}
	text, err := os.ReadFile(s.TokenFile)
	if err != nil {
		return "", model.Faultf(model.FaultUnreachable, "token_file: %v", err)
	}
	return strings.TrimSpace(strings.TrimPrefix(string(text), "\ufeff")), nil
}

// Open returns the site. It follows bids until ctx ends.
func Open(ctx context.Context, settings config.Site, service Service, shared courier.Shared) site.Site {
	return site.Site{Driver: service, Courier: &carrier{Shared: shared, ctx: ctx, site: settings, service: service, followed: map[model.BidID]func(){}}}
}

type carrier struct {
	courier.Shared
	ctx     context.Context
	site    config.Site
	service Service

	mu       sync.Mutex
	followed map[model.BidID]func()
}

func (c *carrier) Stage(ctx context.Context, bid *model.Bid, spec *model.Spec) (model.Place, error) {
	folder, err := c.service.Send(ctx, bid, spec)
	return model.Place{Folder: cmp.Or(folder, "-")}, err
}

func (*carrier) Grant(context.Context, *model.Bid, model.GrantID, *model.Spec) error {
	return model.Faultf(model.FaultImpossible, "the submission is the grant there")
}

func (c *carrier) Follow(bid *model.Bid) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if stop := c.followed[bid.ID]; stop != nil {
		stop()
	}
	ctx, stop := context.WithCancel(c.ctx)
	c.followed[bid.ID] = stop
	go c.follow(ctx, bid)
}

func (c *carrier) Unfollow(bid *model.Bid) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if stop := c.followed[bid.ID]; stop != nil {
		stop()
		delete(c.followed, bid.ID)
	}
}

// follow reports each answer, which stands for a heartbeat.
func (c *carrier) follow(ctx context.Context, bid *model.Bid) {
	var last *Status
	copying := make(chan struct{}, 1)
	for beat := 1; ctx.Err() == nil; beat++ {
		s, err := c.service.Status(ctx, bid, last)
		if err != nil {
			if ctx.Err() == nil && model.AsFault(err).CutsLink() {
				c.Observer.LinkLost(c.site.Key(), err)
			}
			Pause(ctx, min(c.site.Poll, model.HeartbeatInterval))
			continue
		}
		if last = &s; !s.StartedAt.IsZero() && s.EndedAt.IsZero() && len(copying) == 0 {
			copying <- struct{}{}
			go func() {
				_ = c.service.CopyLogs(ctx, bid, s, true) // the next try carries on
				<-copying
			}()
		}
		if s.ID != "" {
			c.Observer.Reported(model.Report{Bid: bid.ID, Records: Records(bid, s), Beat: beat})
		}
		if !s.EndedAt.IsZero() {
			return
		}
	}
}

// Pause waits, unless ctx ends first.
func Pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

// Records tells of a job as of one life. The same news always has the same number.
func Records(bid *model.Bid, s Status) (all []model.Record) {
	add := func(r model.Record) {
		r.Life, r.Seq = "delegate", len(all)+1
		all = append(all, r)
	}
	started, ended := !s.StartedAt.IsZero(), !s.EndedAt.IsZero()
	if !started && !ended {
		return nil
	}
	add(model.Record{Kind: model.RecordUp, At: cmp.Or(s.StartedAt, s.EndedAt), NativeID: s.ID, Nodes: strings.Fields(s.Where)})
	if started {
		add(model.Record{Kind: model.RecordReady, At: s.StartedAt})
		add(model.Record{Kind: model.RecordStarted, At: s.StartedAt, Grant: bid.Grant, Run: 1})
	}
	switch {
	case ended && started && s.Result != nil:
		add(model.Record{Kind: model.RecordEnded, At: s.EndedAt, Grant: bid.Grant, Run: 1, Result: s.Result, Bill: s.Bill})
		add(model.Record{Kind: model.RecordLeft, At: s.EndedAt, Cause: s.Result.Cause})
	case ended:
		add(model.Record{Kind: model.RecordLeft, At: s.EndedAt, Cause: model.CauseBroken, Detail: s.Reason})
	}
	return all
}

// Look takes a job that the service once had, and has no more, for one whose folder has vanished.
func (c *carrier) Look(ctx context.Context, bid *model.Bid) (model.Report, error) {
	s, err := c.service.Status(ctx, bid, nil)
	return model.Report{Bid: bid.ID, Records: Records(bid, s), Vanished: err == nil && s.ID == "" && bid.Handle.ID != "", Log: s.Reason}, err
}

func (c *carrier) Withdraw(ctx context.Context, bid *model.Bid, _ model.GrantID) (bool, error) {
	return c.service.Withdraw(ctx, bid)
}

// Dismiss cancels a job whose submission had no answer. The driver is asked to cancel any other.
func (c *carrier) Dismiss(ctx context.Context, bid *model.Bid) error {
	if bid.Handle.ID != "" || !bid.Submitted {
		return nil
	}
	s, err := c.service.Status(ctx, bid, nil)
	if err != nil || s.ID == "" {
		return err
	}
	return c.service.Cancel(ctx, model.Handle{ID: s.ID})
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
