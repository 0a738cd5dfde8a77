package tesservice

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/berth/berth/internal/format/tes"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/site/delegate"
)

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
	if phases[t.State] == model.PhaseRunning {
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
