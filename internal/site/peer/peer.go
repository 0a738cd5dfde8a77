// Package peer is the site that is another Berth.
package peer

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/courier"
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
