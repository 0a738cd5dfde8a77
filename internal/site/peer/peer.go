// Package peer is the site that is another Berth.
package peer

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/archive"
	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/courier"
	"github.com/berth/berth/internal/logs"
	"github.com/berth/berth/internal/match"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/site/delegate"
	"github.com/berth/berth/internal/stage"
	"github.com/berth/berth/internal/tether"
)

// callTimeout bounds a call that moves no files. A peer may take a minute to find a signature.
const callTimeout = 2 * time.Minute

// Peer implements [delegate.Service].
type Peer struct {
	courier.Shared
	self   string // this broker's name
	client *client.Client
}

// New returns a peer, which it does not contact yet. Its settings have been checked.
func New(settings config.Site, self string, shared courier.Shared) *Peer {
	server := client.Server{URL: settings.URL, Token: func(context.Context) (string, error) { return delegate.Token(settings) }}
	if settings.Pin != "" {
		server.TLS = tether.Pinned(settings.Pin)
	}
	c, _ := client.Remote(server)
	return &Peer{shared, self, c}
}

// fault says what a peer's error means here. An answer below 500 is certain to have had no effect.
func fault(err error) error {
	problem, answered := errors.AsType[*client.Error](err)
	switch _, ours := errors.AsType[*model.Fault](err); {
	case err == nil || ours:
		return err
	case errors.Is(err, client.ErrUnavailable), errors.Is(err, client.ErrStopped), errors.Is(err, context.DeadlineExceeded):
		return model.Faultf(model.FaultUnreachable, "%v", err)
	case !answered || problem.Status >= http.StatusInternalServerError:
		return model.Faultf(model.FaultOther, "%v", err)
	case problem.Status == http.StatusUnauthorized || problem.Status == http.StatusForbidden:
		return model.Faultf(model.FaultUnreachable, "it wants a token with the role peer: %s", problem.Detail)
	case problem.Status == http.StatusTooManyRequests || problem.Type == client.ProblemOdds:
		return model.Faultf(model.FaultBusy, "%s", problem.Detail)
	}
	return model.Faultf(model.FaultImpossible, "%s", problem.Detail)
}

func notFound(err error) bool {
	problem, answered := errors.AsType[*client.Error](err)
	return answered && problem.Status == http.StatusNotFound
}

func (p *Peer) offer(ctx context.Context) (client.PeerOffer, model.Load, *model.Capacity, error) {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	offer, err := p.client.PeerOffer(ctx)
	lent := offer.Lent
	// It has no calendar to show. Whether it signs is decided by its own odds, when it is asked.
	free := &model.Capacity{Cores: lent.Cores, Steps: []model.Step{{Free: lent.Cores}}, Movable: true}
	return offer, model.Load{lent.Name: {Cores: lent.Cores, FreeCores: lent.FreeCores}}, free, fault(err)
}

// Describe implements [site.Driver].
func (p *Peer) Describe(ctx context.Context) (model.Description, error) {
	offer, load, free, err := p.offer(ctx)
	partition := model.Partition{Name: offer.Lent.Name, Default: true}
	if limit := offer.Lent.MaxTimeS; limit != nil {
		partition.MaxTime = time.Duration(*limit * float64(time.Second))
	}
	for _, s := range offer.Lent.Shapes {
		partition.Shapes = append(partition.Shapes, model.Shape{Count: s.Nodes, Cores: s.Cores, Memory: *cmp.Or(s.MemoryBytes, new(int64)), GPUs: s.GPUs, Features: s.Features})
	}
	if offer.Name == p.self {
		partition.Closed = "it is this broker itself"
	} else if partition.Shapes == nil {
		partition.Closed = "it lends you nothing; ask its operator for open_to"
	}
	about := &model.Peer{Name: offer.Name, Capabilities: offer.Capabilities, Slowdown: offer.Slowdown}
	about.Price.CoreHour, _ = model.ParseAmount(offer.Price.CoreHour)
	about.Price.GPUHour, _ = model.ParseAmount(offer.Price.GPUHour)
	return model.Description{
		Scheduler: "Berth " + offer.Name, Slurm: offer.Slurm, Partitions: []model.Partition{partition}, Load: load, Free: free, Peer: about,
		Endless: true, Images: true, NamesUnknown: true,
	}, err
}

// Snapshot implements [site.Driver].
func (p *Peer) Snapshot(ctx context.Context, _ []string) (model.Snapshot, error) {
	offer, load, free, err := p.offer(ctx)
	snapshot := model.Snapshot{Load: load, Free: free}
	for _, j := range offer.Jobs {
		entry := model.Entry{Handle: model.Handle{ID: j.ID}, Tag: j.Tag, Phase: model.PhaseRunning, State: string(j.State)}
		if j.State == client.Pending {
			entry.Phase = model.PhaseWaiting
		}
		snapshot.Entries = append(snapshot.Entries, entry)
	}
	return snapshot, err
}

// Send implements [delegate.Service].
func (p *Peer) Send(ctx context.Context, bid *model.Bid, spec *model.Spec) (string, error) {
	inputs, err := delegate.Inputs(ctx, p.Shared, bid, spec)
	if err != nil || inputs == nil {
		return "", err
	}
	var upload client.Upload
	unread, err := archive.Pipe(inputs, func(r io.Reader) (err error) {
		upload, err = p.client.Upload(ctx, r)
		return err
	})
	if unread != nil {
		return "", model.Faultf(model.FaultImpossible, "--in: %v", unread)
	}
	return upload.ID, fault(err)
}

// Submit implements [site.Driver].
func (p *Peer) Submit(ctx context.Context, bid *model.Bid, spec *model.Spec) (model.Handle, error) {
	sent, job := spec.ForPeer(), client.Handing{Tag: bid.Tag}
	sent.Origin = &model.Origin{Global: spec.GlobalID(p.self, bid.Job), Route: append(slices.Clone(cmp.Or(spec.Origin, &model.Origin{}).Route), p.self)}
	for _, text := range []*string{&sent.Require, &sent.Favour} {
		if e, _ := match.Compile(*text, false); e != nil && e.Names() {
			*text = "" // it has done its work in choosing this peer
		}
	}
	if sent.Window = (model.Window{}); bid.Terms != nil {
		sent.Window = bid.Terms.Window
	}
	if sent.Outputs = slices.Clone(spec.Outputs); spec.HasInputs() {
		job.Upload = bid.Place.Folder
	}
	for _, t := range spec.Uploads {
		sent.Outputs = append(sent.Outputs, t.Path)
	}
	for _, t := range spec.Downloads {
		sent.Inputs = append(sent.Inputs, t.Path)
	}
	for _, input := range spec.Inputs {
		_, name := stage.Locate(spec.SubmitDir, input)
		sent.Inputs = append(sent.Inputs, name)
	}
	job.Spec, _ = json.Marshal(sent) // it has been stored
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	taken, err := p.client.HandOver(ctx, job)
	return model.Handle{ID: taken.ID}, fault(err)
}

// Commit implements [site.Signer]. What a peer has signed is firm at once.
func (*Peer) Commit(context.Context, *model.Bid) error { return nil }

// Cancel implements [site.Driver].
func (p *Peer) Cancel(ctx context.Context, h model.Handle) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if _, err := p.client.Cancel(ctx, h.ID); !notFound(err) {
		return fault(err)
	}
	return nil
}

// Status implements [delegate.Service].
func (p *Peer) Status(ctx context.Context, bid *model.Bid, last *delegate.Status) (delegate.Status, error) {
	var unless client.JobState
	if last != nil && last.ID == "" {
		delegate.Pause(ctx, 200*time.Millisecond) // it is on its way
	} else if last != nil {
		unless = client.JobState(last.State)
	}
	ctx, cancel := context.WithTimeout(ctx, 4*model.HeartbeatInterval)
	defer cancel()
	j, err := p.client.Handover(ctx, bid.Tag, unless)
	if err != nil {
		if notFound(err) {
			err = nil
		}
		return delegate.Status{}, fault(err)
	}
	s, skew := delegate.Status{ID: j.ID, State: string(j.State), Where: j.Site, Reason: j.Reason}, time.Since(j.Now)
	if !j.StartedAt.IsZero() {
		s.StartedAt = j.StartedAt.Add(skew)
	}
	if !j.State.Final() {
		return s, nil
	}
	s.EndedAt, s.Reason = j.EndedAt.Add(skew), cmp.Or(j.Reason, "it is "+s.State+" there")
	if j.Cause != "" {
		s.Result = &model.Result{Cause: model.Cause(j.Cause), ExitCode: j.ExitCode, Detail: j.Reason}
	}
	s.Bill = &model.Bill{Used: model.Usage{CoreMS: j.UsedCoreMS, GPUMS: j.UsedGPUMS}, Idle: model.Usage{CoreMS: j.IdleCoreMS, GPUMS: j.IdleGPUMS}}
	s.Bill.Cost, _ = model.ParseAmount(j.Cost)
	return s, nil
}

// Withdraw implements [delegate.Service]. A peer that has forgotten a job that it took may have run it.
func (p *Peer) Withdraw(ctx context.Context, bid *model.Bid) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	w, err := p.client.Withdraw(ctx, bid.Tag)
	return w.Claimed || !w.Known && bid.Handle.ID != "", fault(err)
}

// CopyLogs implements [delegate.Service]. Two calls at once write the same bytes to the same places.
func (p *Peer) CopyLogs(ctx context.Context, bid *model.Bid, s delegate.Status, follow bool) error {
	errs := make(chan error)
	for _, stream := range []logs.Stream{logs.Stdout, logs.Stderr} {
		go func() {
			f, err := p.Logs.Open(bid.Job, bid.ID, stream)
			if err == nil {
				defer f.Close()
				size := p.Logs.Size(bid.Job, bid.ID, stream)
				to := telling{io.NewOffsetWriter(f, size), func() { p.Observer.Printed(bid.Job) }}
				_, err = p.client.Logs(ctx, s.ID, to, client.LogOptions{Stream: client.Stream(stream), Offset: size, Follow: follow})
			}
			errs <- err
		}()
	}
	return fault(cmp.Or(<-errs, <-errs))
}

// telling tells of each write once it is made.
type telling struct {
	io.Writer
	tell func()
}

func (t telling) Write(p []byte) (int, error) {
	defer t.tell()
	return t.Writer.Write(p)
}

// Results implements [delegate.Service].
func (p *Peer) Results(ctx context.Context, bid *model.Bid, spec *model.Spec, s delegate.Status, dir string) (delivery model.Delivery, err error) {
	j, err := p.client.Handover(ctx, bid.Tag, "")
	if err != nil {
		return delivery, fault(err)
	}
	if j.ResultsIncomplete {
		delivery = model.Delivery{Incomplete: true, Notices: j.Notices}
	}
	results, err := p.client.Results(ctx, s.ID)
	if err != nil {
		return delivery, fault(err)
	}
	defer results.Close()
	var how archive.Unpacking
	if spec.ResultDir != "" && p.Depot.Room(bid.Owner) != nil {
		how.Most = max(*p.Depot.Room(bid.Owner), 1)
	}
	if _, err = archive.Unpack(results, dir, how); errors.Is(err, archive.ErrTooLarge) {
		return model.Delivery{Incomplete: true, Notices: []string{"the broker has no room for the results, which are still at " + bid.Site + " as " + s.ID}}, nil
	}
	return delivery, fault(err)
}

// Drop implements [delegate.Service].
func (p *Peer) Drop(ctx context.Context, bid *model.Bid) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	_, err := p.client.DropFiles(ctx, bid.Tag)
	return fault(err)
}
