package server

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/model"
)

// maxSubmission has room for a script of 4 MiB in base64, and for its environment.
const maxSubmission = 8 << 20

// JobPath is the input of the routes under /jobs/{id}.
type JobPath struct {
	ID string `path:"id" example:"j17"`
}

// onJob adapts a method of the daemon that takes one of the owner's jobs.
func onJob[Out any](method func(context.Context, string, model.JobID) (Out, error)) func(context.Context, *JobPath) (Out, error) {
	return func(ctx context.Context, in *JobPath) (out Out, err error) {
		id, err := model.ParseJobID(in.ID)
		if err != nil {
			return out, err
		}
		return method(ctx, owner(ctx), id)
	}
}

func (s *server) jobRoutes(api huma.API) {
	order(api, operation(http.MethodPost, "/jobs", "submitJob", "Submit a job"), s.daemon.Submit)
	route(api, operation(http.MethodGet, "/jobs", "listJobs", "List jobs, newest first"), s.listJobs)
	route(api, operation(http.MethodGet, "/counts", "countJobs", "Count jobs by their states"),
		func(ctx context.Context, _ *Whose) (client.Counts, error) { return s.daemon.Counts(ctx, owner(ctx)) })
	route(api, operation(http.MethodGet, "/jobs/{id}", "getJob", "Show a job"), onJob(s.daemon.Job))
	route(api, operation(http.MethodGet, "/jobs/{id}/explanation", "explainJob", "Show a job with its history"), onJob(s.daemon.Explain))
	route(api, operation(http.MethodPost, "/jobs/{id}/cancel", "cancelJob", "Cancel a job"), onJob(s.daemon.Cancel))
	route(api, operation(http.MethodPost, "/jobs/{id}/retry", "retryJob", "Run a job again, or those of its tasks that have not succeeded"), onJob(s.daemon.Retry))
	route(api, operation(http.MethodPost, "/prune", "prune", "Remove jobs and slots that have ended, with their files"),
		func(ctx context.Context, in *struct {
			Whose
			Body client.PruneOptions
		}) (client.Pruned, error) {
			return s.daemon.Prune(ctx, owner(ctx), in.Body)
		})
}
