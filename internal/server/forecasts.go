package server

import (
	"context"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/auth"
)

// HistoryInput is what the routes that teach a site have in common.
type HistoryInput struct {
	Name  string `path:"name"`
	Force bool   `query:"force" doc:"Take the history even if the site has learnt from more waits than it holds"`
}

func (s *server) forecastRoutes(api huma.API) {
	forecast := operation(http.MethodPost, "/forecasts", "forecastJob", "Forecast a job's wait in each queue, without submitting it")
	forecast.MaxBodyBytes = maxSubmission
	route(api, forecast, func(ctx context.Context, in *struct{ Body client.JobSpec }) (client.Forecast, error) {
		return s.daemon.Forecast(ctx, owner(ctx), in.Body)
	})

	route(api, only(auth.Operator, operation(http.MethodPost, "/sites/{name}/import", "importAccounting", "Learn a site's waits from its accounting")),
		func(ctx context.Context, in *HistoryInput) (client.Import, error) {
			return s.daemon.Import(ctx, client.History{Site: in.Name, Force: in.Force})
		})

	upload := operation(http.MethodPut, "/sites/{name}/history", "importLog", "Learn a site's waits from a job log")
	upload.MaxBodyBytes, upload.BodyReadTimeout = client.MaxLogBytes+1, time.Minute
	route(api, only(auth.Operator, upload), func(ctx context.Context, in *struct {
		HistoryInput
		File    string `query:"file" default:"log" doc:"The log's name, for messages"`
		RawBody []byte
	}) (client.Import, error) {
		return s.daemon.Import(ctx, client.History{Site: in.Name, Force: in.Force, Log: in.RawBody, LogName: in.File})
	})
}
