package server

import (
	"context"
	"io"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/model"
)

func (s *server) arrayRoutes(api huma.API) {
	route(api, operation(http.MethodGet, "/jobs/{id}/tasks/{task}", "getTask", "Show one of an array's tasks"), func(ctx context.Context, in *struct {
		JobPath
		Task int `path:"task" minimum:"0"`
	}) (client.Task, error) {
		id, err := model.ParseJobID(in.ID)
		if err != nil {
			return client.Task{}, err
		}
		return s.daemon.Task(ctx, owner(ctx), id, in.Task)
	})

	route(api, streamed(operation(http.MethodPost, "/lines", "sendLines", "Send a text file, to submit a task for each of its lines"), "application/octet-stream"),
		func(ctx context.Context, in *struct {
			Stream
			Name string `query:"name" default:"lines" doc:"The file's name, for messages"`
		}) (client.Lines, error) {
			return consume(&in.Stream, s.daemon.UploadLimit(owner(ctx)), func(text io.Reader) (client.Lines, error) { return s.daemon.TakeLines(in.Name, text) })
		})
}
