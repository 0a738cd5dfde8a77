package server

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/store"
)

// maxSubmission has room for a script of 4 MiB in base64, and for its environment.
const maxSubmission = 8 << 20

// JobPath is the input of the routes under /jobs/{id}.
type JobPath struct {
	ID string `path:"id" example:"j17"`
}

// onJob adapts a method of the daemon that takes one of the owner's jobs.
func onJob[Out any](s *server, method func(context.Context, string, model.JobID) (Out, error)) func(context.Context, *JobPath) (Out, error) {
	return func(ctx context.Context, in *JobPath) (out Out, err error) {
		id, err := model.ParseJobID(in.ID)
		if err != nil {
			return out, err
		}
		return method(ctx, s.owner, id)
	}
}

func (s *server) jobRoutes(api huma.API) {
	order(s, api, operation(http.MethodPost, "/jobs", "submitJob", "Submit a job"), s.daemon.Submit)
	route(api, operation(http.MethodGet, "/jobs", "listJobs", "List jobs, newest first"), s.listJobs)
	route(api, operation(http.MethodGet, "/jobs/{id}", "getJob", "Show a job"), onJob(s, s.daemon.Job))
	route(api, operation(http.MethodGet, "/jobs/{id}/explanation", "explainJob", "Show a job with its history"), onJob(s, s.daemon.Explain))
	route(api, operation(http.MethodPost, "/jobs/{id}/cancel", "cancelJob", "Cancel a job"), onJob(s, s.daemon.Cancel))
}

// Page is the input that selects a page of a list.
type Page struct {
	Before string `query:"before" doc:"The next of the page before"`
	Limit  int    `query:"limit" default:"100" minimum:"1" maximum:"1000"`
}

func (s *server) listJobs(ctx context.Context, in *struct {
	State string `query:"state" enum:"pending,running,cancelling,succeeded,failed,cancelled,lost"`
	Page
}) (list client.JobList, err error) {
	filter := store.Filter{Owner: s.owner, State: model.JobState(in.State), Limit: in.Limit}
	if in.Before != "" {
		if filter.Before, err = model.ParseJobID(in.Before); err != nil {
			return list, err
		}
	}
	return s.daemon.Jobs(ctx, filter)
}
