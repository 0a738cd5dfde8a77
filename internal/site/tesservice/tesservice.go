// Package tesservice is the site that is a GA4GH Task Execution Service.
//
// The protocol has no idempotent submission and no withdrawal. So a task is found again by its name, which is its
// bid's tag, and one that can't be shown never to have started counts as claimed.
package tesservice

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/courier"
	"github.com/berth/berth/internal/format/tes"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/tether"
)

// partition is the name of the only one: a service shows no queues.
const partition = "tasks"

// The states of the standard that Berth never gives a task of its own.
const (
	initializing tes.State = "INITIALIZING"
	paused       tes.State = "PAUSED"
)

// Service implements [delegate.Service].
type Service struct {
	courier.Shared
	site config.Site
	http *http.Client

	mu         sync.Mutex
	unfinished map[string]bool // the ids of the bids' tasks, until they are seen to have ended
}

// New returns a service, which it does not contact yet.
func New(settings config.Site, shared courier.Shared) *Service {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, IdleConnTimeout: 30 * time.Second}
	if settings.Pin != "" {
		transport.TLSClientConfig = tether.Pinned(settings.Pin)
	}
	return &Service{Shared: shared, site: settings, http: &http.Client{Transport: transport, Timeout: time.Minute}, unfinished: map[string]bool{}}
}

// Describe implements [site.Driver]. A service shows no machines, so only it can tell what fits on one node.
func (s *Service) Describe(ctx context.Context) (model.Description, error) {
	info, err := call[struct{ Name, Version string }](ctx, s, http.MethodGet, "/service-info", nil)
	return model.Description{
		Scheduler: strings.TrimSpace("TES: " + info.Name + " " + info.Version), Endless: true, Images: true, Load: s.load(0),
		Partitions: []model.Partition{{Name: partition, Default: true, MaxNodes: 1, Unseen: true}},
	}, err
}

// Submit implements [site.Driver].
func (s *Service) Submit(ctx context.Context, bid *model.Bid, spec *model.Spec) (model.Handle, error) {
	task, err := s.task(ctx, bid, spec)
	if err != nil {
		return model.Handle{}, model.Faultf(model.FaultRefused, "%v", err)
	}
	document, _ := json.Marshal(task) // plain values can't fail
	made, err := call[tes.Task](ctx, s, http.MethodPost, "/tasks", document)
	if err != nil {
		return model.Handle{}, err
	}
	if made.ID == "" {
		return model.Handle{}, model.Faultf(model.FaultOther, "it answered with no task id; looking for the bid by its tag")
	}
	s.track(made.ID, true)
	return model.Handle{ID: made.ID}, nil
}

// Cancel implements [site.Driver]. Services differ in what they say of a task that has ended.
func (s *Service) Cancel(ctx context.Context, h model.Handle) error {
	_, err := call[struct{}](ctx, s, http.MethodPost, "/tasks/"+url.PathEscape(h.ID)+":cancel", []byte("{}"))
	if err != nil {
		if t, failed := s.get(ctx, h.ID); errors.Is(failed, errNoTask) || failed == nil && t.State.Final() {
			return nil
		}
	}
	return err
}
