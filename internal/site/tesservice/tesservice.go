// Package tesservice is the site that is a GA4GH Task Execution Service.
//
// The protocol has no idempotent submission and no withdrawal. So a task is found again by its name, which is its
// bid's tag, and one that can't be shown never to have started counts as claimed.
package tesservice

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/courier"
	"github.com/berth/berth/internal/format/tes"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/site/delegate"
	"github.com/berth/berth/internal/tether"
)

const (
	queue = "tasks"
	// maxReply bounds what is read of an answer.
	maxReply = 64 << 20
)

// Service implements [delegate.Service].
type Service struct {
	courier.Shared
	site config.Site
	http *http.Client
}

// New returns a service, which it does not contact yet.
func New(settings config.Site, shared courier.Shared) *Service {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, IdleConnTimeout: 30 * time.Second}
	if settings.Pin != "" {
		transport.TLSClientConfig = tether.Pinned(settings.Pin)
	}
	return &Service{shared, settings, &http.Client{Transport: transport, Timeout: time.Minute}}
}

var errNoTask = model.Faultf(model.FaultImpossible, "it has no such task")

func call[Out any](ctx context.Context, s *Service, method, path string, body []byte) (out Out, err error) {
	base := strings.TrimRight(s.site.URL, "/")
	if !strings.HasSuffix(base, "/v1") {
		base += "/ga4gh/tes/v1"
	}
	token, err := delegate.Token(s.site)
	if err != nil {
		return out, err
	}
	request, err := http.NewRequestWithContext(ctx, method, base+path, bytes.NewReader(body))
	if err != nil {
		return out, err
	}
	if request.Header.Set("Content-Type", "application/json"); token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	answer, err := s.http.Do(request)
	if err != nil {
		return out, model.Faultf(model.FaultUnreachable, "%v", errors.Unwrap(err))
	}
	defer answer.Body.Close()
	text, err := io.ReadAll(io.LimitReader(answer.Body, maxReply))
	kind := model.FaultOther
	switch status := answer.StatusCode; {
	case err != nil, status == http.StatusUnauthorized, status == http.StatusForbidden, status > http.StatusInternalServerError:
		kind = model.FaultUnreachable
	case status < http.StatusMultipleChoices && json.Unmarshal(text, &out) == nil:
		return out, nil
	case status == http.StatusNotFound && strings.HasPrefix(path, "/tasks/"):
		return out, errNoTask
	case status == http.StatusTooManyRequests:
		kind = model.FaultBusy
	case status >= http.StatusBadRequest && status < http.StatusInternalServerError:
		kind = model.FaultImpossible
	}
	return out, model.Faultf(kind, "it answered %s: %.300s", answer.Status, bytes.TrimSpace(text))
}

// Describe implements [site.Driver]. A service shows no machines, so only it can tell what fits on one node.
func (s *Service) Describe(ctx context.Context) (model.Description, error) {
	info, err := call[struct{ Name, Version string }](ctx, s, http.MethodGet, "/service-info", nil)
	return model.Description{
		Scheduler: strings.TrimSpace("TES: " + info.Name + " " + info.Version), Endless: true, Images: true, Load: s.load(0),
		Partitions: []model.Partition{{Name: queue, Default: true, MaxNodes: 1, Unseen: true}},
	}, err
}

// load goes by the cores that the settings say the service has room for. The broker knows what its own tasks take.
func (s *Service) load(taken int) model.Load {
	return model.Load{queue: {Cores: s.site.Cores, FreeCores: max(s.site.Cores-taken, 0)}}
}

// list returns the tasks whose names begin so, and which are in a state if one is given.
func (s *Service) list(ctx context.Context, prefix string, state tes.State) (tasks []tes.Task, err error) {
	query := url.Values{"view": {"BASIC"}, "name_prefix": {prefix}}
	if state != "" {
		query.Set("state", string(state))
	}
	for seen := map[string]bool{"": true}; ; {
		page, err := call[tes.List](ctx, s, http.MethodGet, "/tasks?"+query.Encode(), nil)
		for _, t := range page.Tasks {
			if strings.HasPrefix(t.Name, prefix) && (state == "" || t.State == state) { // not every service filters
				tasks = append(tasks, t)
			}
		}
		if err != nil || seen[page.Next] {
			return tasks, err
		}
		seen[page.Next] = true
		query.Set("page_token", page.Next)
	}
}

// Snapshot implements [site.Driver]. It asks in the order of a task's life, so that none slips between two lists.
func (s *Service) Snapshot(ctx context.Context, _ []string) (snapshot model.Snapshot, err error) {
	taken := 0
	for _, state := range []tes.State{tes.Queued, "INITIALIZING", tes.Running, "PAUSED"} {
		tasks, err := s.list(ctx, model.TagPrefix, state)
		if err != nil {
			return snapshot, err
		}
		for _, t := range tasks {
			entry := model.Entry{Handle: model.Handle{ID: t.ID}, Tag: t.Name, Phase: model.PhaseWaiting, State: string(t.State)}
			if state == tes.Running || state == "PAUSED" {
				entry.Phase, taken = model.PhaseRunning, taken+max(cmp.Or(t.Resources, &tes.Resources{}).Cores, 1)
			}
			snapshot.Entries = append(snapshot.Entries, entry)
		}
	}
	snapshot.Load = s.load(taken)
	return snapshot, nil
}

// Submit implements [site.Driver].
func (s *Service) Submit(ctx context.Context, bid *model.Bid, spec *model.Spec) (model.Handle, error) {
	task, err := s.task(ctx, bid, spec)
	if err != nil {
		return model.Handle{}, model.Faultf(model.FaultRefused, "%v", err)
	}
	document, _ := json.Marshal(task) // plain values can't fail
	made, err := call[tes.Task](ctx, s, http.MethodPost, "/tasks", document)
	return model.Handle{ID: made.ID}, err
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

func (s *Service) get(ctx context.Context, id string) (tes.Task, error) {
	return call[tes.Task](ctx, s, http.MethodGet, "/tasks/"+url.PathEscape(id)+"?view=FULL", nil)
}

// Status implements [delegate.Service].
func (s *Service) Status(ctx context.Context, bid *model.Bid, last *delegate.Status) (delegate.Status, error) {
	id := bid.Handle.ID
	if last != nil {
		delegate.Pause(ctx, s.site.Poll)
		id = cmp.Or(id, last.ID)
	}
	if id == "" {
		tasks, err := s.list(ctx, bid.Tag, "")
		if len(tasks) == 0 {
			return delegate.Status{}, err
		}
		id = tasks[0].ID
	}
	t, err := s.get(ctx, id)
	if errors.Is(err, errNoTask) {
		return delegate.Status{}, nil
	}
	return status(t, time.Now()), err
}

func lastLog(t tes.Task) (log tes.TaskLog) {
	if n := len(t.Logs); n > 0 {
		return t.Logs[n-1]
	}
	return log
}

// status goes by how long things took, so that the service's clock does not matter.
func status(t tes.Task, now time.Time) delegate.Status {
	s, log := delegate.Status{ID: t.ID, State: string(t.State)}, lastLog(t)
	if t.State == tes.Running || t.State == "PAUSED" {
		s.StartedAt = now
	}
	if !t.State.Final() {
		return s
	}
	s.EndedAt, s.Reason = now, strings.Join(append([]string{s.State}, log.SystemLogs...), ": ")
	s.Result = &model.Result{Cause: model.CauseExit}
	for _, e := range log.Logs {
		s.Result.ExitCode = e.ExitCode
	}
	switch t.State {
	case tes.Complete:
		s.Result.ExitCode = 0
	case tes.ExecutorError:
		s.Result.ExitCode = cmp.Or(s.Result.ExitCode, 1)
	case tes.Canceled:
		if s.Result.Cause = model.CauseDismissed; log.StartTime == "" && len(log.Logs) == 0 {
			s.Result = nil
			return s
		}
	default:
		s.Result.Cause, s.Result.Detail = model.CauseRevoked, s.Reason
	}
	s.StartedAt = now
	began, _ := time.Parse(time.RFC3339, log.StartTime)
	if ended, err := time.Parse(time.RFC3339, log.EndTime); err == nil && !began.IsZero() && began.Before(ended) {
		s.StartedAt = now.Add(began.Sub(ended))
	}
	return s
}

// Withdraw implements [delegate.Service].
func (s *Service) Withdraw(ctx context.Context, bid *model.Bid) (bool, error) {
	now, err := s.Status(ctx, bid, nil)
	if err == nil && now.ID != "" && now.StartedAt.IsZero() && now.EndedAt.IsZero() {
		if err = s.Cancel(ctx, model.Handle{ID: now.ID}); err == nil {
			now, err = s.Status(ctx, bid, nil)
		}
		if err == nil && now.ID != "" && now.StartedAt.IsZero() && now.EndedAt.IsZero() {
			err = fmt.Errorf("its task is still %s", now.State)
		}
	}
	return now.ID == "" || !now.StartedAt.IsZero(), err
}
