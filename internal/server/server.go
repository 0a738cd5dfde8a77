// Package server is the HTTP API. It translates between HTTP and the daemon, and decides nothing.
package server

import (
	"context"
	"errors"
	"net/http"
	"os"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/auth"
	"github.com/berth/berth/internal/daemon"
	"github.com/berth/berth/internal/model"
)

const prefix = "/api/v1"

type server struct {
	daemon  *daemon.Daemon
	version string
}

// New returns the API. It serves only those whom package auth has named in the request's context, and
// so does any route that is added to it.
func New(d *daemon.Daemon, version string) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		auth.Problem(w, http.StatusNotFound, client.ProblemNotFound, "there is no "+r.Method+" of that path; "+prefix+"/openapi.json lists the routes")
	})

	config := huma.DefaultConfig("Berth", version)
	config.Info.Description = "Runs a job once, wherever it starts first."
	config.Servers = []*huma.Server{{URL: prefix}}
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"bearer": {Type: "http", Scheme: "bearer"}}
	config.Security = []map[string][]string{{"bearer": {}}}
	config.DocsPath, config.SchemasPath, config.CreateHooks = "", "", nil // no page that loads from the internet
	config.Transformers = append(config.Transformers, spellOut)
	api := humago.NewWithPrefix(mux, prefix, config)
	s := &server{d, version}
	api.UseMiddleware(s.admit)
	s.accessRoutes(api)
	s.credentialRoutes(api)
	s.jobRoutes(api)
	s.fileRoutes(api)
	s.eventRoutes(api)
	s.arrayRoutes(api)
	s.slotRoutes(api)
	s.agreementRoutes(api)
	s.wsagRoutes(api)
	s.streamRoutes(api)
	s.siteRoutes(api)
	s.forecastRoutes(api)
	s.peerRoutes(api)
	s.tesRoutes(mux)
	route(api, operation(http.MethodGet, "/broker", "getBroker", "Describe the broker"),
		func(context.Context, *struct{}) (client.Broker, error) { return s.broker(), nil })
	route(api, only(auth.Operator, operation(http.MethodPost, "/broker/stop", "stopBroker", "Stop the broker, leaving jobs running")),
		func(ctx context.Context, _ *struct{}) (client.Stopped, error) {
			slots, _ := d.Dependents(ctx, model.Anyone) // a store that fails is no reason to stay
			d.Stop()
			return client.Stopped{Broker: s.broker(), Slots: slots}, nil
		})
	route(api, only(auth.Operator, operation(http.MethodPost, "/broker/reload", "reloadBroker", "Take up config.yaml, or say what is wrong with it")),
		func(ctx context.Context, _ *struct{}) (client.Broker, error) { return s.broker(), d.Reload(ctx) })
	return mux
}

func (s *server) broker() client.Broker { return client.Broker{Version: s.version, PID: os.Getpid()} }

func operation(method, path, id, summary string) huma.Operation {
	return huma.Operation{Method: method, Path: path, OperationID: id, Summary: summary}
}

// reply is a response that is all body.
type reply[Body any] struct{ Body Body }

// route registers an operation that answers with one JSON document.
func route[In, Out any](api huma.API, op huma.Operation, handle func(context.Context, *In) (Out, error)) {
	huma.Register(api, op, func(ctx context.Context, in *In) (*reply[Out], error) {
		out, err := handle(ctx, in)
		if short, ok := errors.AsType[*daemon.OddsError](err); ok {
			return nil, &Refusal{*problem(err), &short.Probability, short.Offers}
		} else if err != nil {
			return nil, problem(err)
		}
		return &reply[Out]{out}, nil
	})
}

func created(op huma.Operation) huma.Operation {
	op.DefaultStatus = http.StatusCreated
	return op
}
