package server

import (
	"context"
	"io"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/model"
)

// LinesInput is a text file, which is read as it arrives.
type LinesInput struct {
	Name string `query:"name" default:"lines" doc:"The file's name, for messages"`
	text io.Reader
}

// Resolve implements [huma.Resolver].
func (in *LinesInput) Resolve(ctx huma.Context) []error {
	in.text = ctx.BodyReader()
	return nil
}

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

	send := operation(http.MethodPost, "/lines", "sendLines", "Send a text file, to submit a task for each of its lines")
	send.DefaultStatus = http.StatusCreated
	send.RequestBody = &huma.RequestBody{Content: map[string]*huma.MediaType{"application/octet-stream": {}}}
	route(api, send, func(_ context.Context, in *LinesInput) (client.Lines, error) {
		lines, err := s.daemon.TakeLines(in.Name, in.text)
		if err != nil {
			_, _ = io.CopyN(io.Discard, in.text, maxSubmission) // a client that is still sending might miss the answer
		}
		return lines, err
	})
}
