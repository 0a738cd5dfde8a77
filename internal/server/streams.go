package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"github.com/danielgtaylor/huma/v2/sse"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/auth"
	"github.com/berth/berth/internal/daemon"
	"github.com/berth/berth/internal/logs"
	"github.com/berth/berth/internal/model"
)

func (s *server) streamRoutes(api huma.API) {
	sse.Register(api, s.ofWhatIsThere(operation(http.MethodGet, "/jobs/{id}/watch", "watchJob", "Follow a job until it has ended"), "job"),
		map[string]any{"job": client.Job{}, "stopping": client.Stopping{}, "problem": huma.ErrorModel{}}, s.watchJob)
	sse.Register(api, s.ofWhatIsThere(operation(http.MethodGet, "/slots/{id}/watch", "watchSlot", "Follow a slot until it is over"), "slot"),
		map[string]any{"slot": client.Slot{}, "stopping": client.Stopping{}, "problem": huma.ErrorModel{}}, s.watchSlot)

	download(api, operation(http.MethodGet, "/jobs/{id}/logs", "getLogs", "Read a job's output"), "application/octet-stream", s.getLogs)
}

// ofWhatIsThere refuses a watch of what its caller does not have, while a status can still say so.
func (s *server) ofWhatIsThere(op huma.Operation, kind string) huma.Operation {
	op.Middlewares = huma.Middlewares{func(ctx huma.Context, next func(huma.Context)) {
		id := ctx.Param("id")
		_, w := humago.Unwrap(ctx)
		if whose, err := s.daemon.OwnerOf(ctx.Context(), id); err == nil && whose != owner(ctx.Context()) {
			auth.Problem(w, http.StatusNotFound, client.ProblemNotFound, fmt.Sprintf("%s %.40s: not found; berth list shows the %[1]ss", kind, id))
			return
		}
		next(ctx)
	}}
	return op
}

func (s *server) watchJob(ctx context.Context, in *JobPath, send sse.Sender) {
	id, err := model.ParseJobID(in.ID)
	if err == nil {
		err = s.daemon.Watch(ctx, owner(ctx), id, changes[client.Job](send))
	}
	endWatch(ctx, send, err)
}

func (s *server) watchSlot(ctx context.Context, in *SlotPath, send sse.Sender) {
	id, err := model.ParseSlotID(in.ID)
	if err == nil {
		err = s.daemon.WatchSlot(ctx, owner(ctx), id, changes[client.Slot](send))
	}
	endWatch(ctx, send, err)
}

// changes returns a function that sends what differs from the last thing sent.
func changes[T any](send sse.Sender) func(T) error {
	var last T
	return func(now T) error {
		if reflect.DeepEqual(now, last) {
			return nil
		}
		last = now
		return send.Data(now)
	}
}

func endWatch(ctx context.Context, send sse.Sender, err error) {
	switch {
	case err == nil || ctx.Err() != nil:
	case errors.Is(err, daemon.ErrStopping):
		_ = send.Data(client.Stopping{})
	default:
		_ = send.Data(*problem(err))
	}
}

func (s *server) getLogs(ctx context.Context, in *struct {
	JobPath
	Stream string `query:"stream" enum:"stdout,stderr" default:"stdout"`
	Offset int64  `query:"offset" minimum:"0" doc:"How many bytes to skip"`
	Follow bool   `query:"follow" doc:"Carry on until the job has ended"`
	Task   int    `query:"task" default:"-1" minimum:"-1" doc:"Only this one of an array's tasks; -1 for all"`
}) (func(io.Writer) error, error) {
	reading := daemon.Reading{Stream: logs.Stream(in.Stream), Offset: in.Offset, Follow: in.Follow}
	id, err := model.ParseJobID(in.ID)
	if err == nil && in.Task >= 0 {
		reading.TaskID = &in.Task
		_, err = s.daemon.Task(ctx, owner(ctx), id, in.Task)
	} else if err == nil {
		_, err = s.daemon.Job(ctx, owner(ctx), id)
	}
	return func(w io.Writer) error { return s.daemon.Logs(ctx, owner(ctx), id, w, reading) }, err
}

// flusher sends each write on at once.
type flusher struct{ w io.Writer }

func (f flusher) Write(p []byte) (int, error) {
	n, err := f.w.Write(p)
	if w, ok := f.w.(http.Flusher); ok {
		w.Flush()
	}
	return n, err
}
