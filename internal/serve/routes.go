package serve

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/auth"
	"github.com/berth/berth/internal/daemon"
	"github.com/berth/berth/internal/failover"
	"github.com/berth/berth/internal/metrics"
	"github.com/berth/berth/internal/server"
	"github.com/berth/berth/internal/store"
	"github.com/berth/berth/internal/tether"
	"github.com/berth/berth/internal/web"
)

// service is what only the leader serves.
func (p *process) service(d *daemon.Daemon, tenure *failover.Tenure, tethers *tether.Hub, trail *auth.Trail) *failover.Service {
	api := server.New(d, p.Version)
	s := &failover.Service{Socket: auth.As(auth.Local, api), Failure: d.Failure, Tenure: tenure}
	if p.network == nil { // a personal broker keeps no trail
		s.Network = http.NotFoundHandler()
		return s
	}
	gate := &auth.Gate{Tokens: auth.Tokens{Store: d.Store()}, Settings: p.settings.Current}
	mux := http.NewServeMux()
	guarded := trail.Record(gate.Guard(api))
	for _, prefix := range []string{"/api/", "/ga4gh/", "/v1/"} {
		mux.Handle(prefix, guarded)
	}
	mux.Handle("/", web.Shared(guarded, gate))
	mux.Handle(tether.Route, tethers.Handler()) // pilots have tokens of their own
	mux.HandleFunc("GET /api/v1/sign-in", func(w http.ResponseWriter, r *http.Request) { answer(w, gate.SignIn(r.Context())) })
	s.Socket, s.Network = trail.Record(s.Socket), mux
	return s
}

func answer[T any](w http.ResponseWriter, body T) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(body) // the caller may have gone
}

// ownRoutes are those that each server answers for itself. guard stands before the metrics.
func (p *process) ownRoutes(db *store.Store, guard func(http.Handler) http.Handler) *http.ServeMux {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, r *http.Request) { p.health(w, r, db, false) })
	mux.HandleFunc("GET /healthz/leader", func(w http.ResponseWriter, r *http.Request) { p.health(w, r, db, true) })
	mux.Handle("GET /metrics", guard(p.metrics.Handler(func(r *http.Request) (*metrics.Census, error) {
		if d := p.leading.Load(); d != nil {
			return d.Census(r.Context())
		}
		return nil, nil
	}, p.Log)))
	return mux
}

func (p *process) networkRoutes(db *store.Store) http.Handler {
	mux := p.ownRoutes(db, (&auth.Gate{Tokens: auth.Tokens{Store: db}, Settings: p.settings.Current}).Guard)
	mux.Handle("/", p.metrics.Requests(http.HandlerFunc(p.board.Network)))
	return mux
}

// socketRoutes let a standby be stopped and reloaded too.
func (p *process) socketRoutes(db *store.Store) http.Handler {
	mux := p.ownRoutes(db, func(h http.Handler) http.Handler { return h })
	mux.HandleFunc("/", p.board.Socket)
	self := client.Broker{Version: p.Version, PID: os.Getpid()}
	standingBy := func(pattern string, handle http.HandlerFunc) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if service, _ := p.board.Role(); service != nil && (service.Tenure == nil || service.Failure() == nil) {
				p.board.Socket(w, r)
			} else {
				handle(w, r)
			}
		})
	}
	standingBy("POST /api/v1/broker/stop", func(w http.ResponseWriter, _ *http.Request) {
		answer(w, client.Stopped{Broker: self, Slots: []client.Slot{}})
		p.stop(errStopped)
	})
	standingBy("POST /api/v1/broker/reload", func(w http.ResponseWriter, r *http.Request) {
		if err := p.reload(r.Context()); err != nil {
			auth.Problem(w, http.StatusBadRequest, client.ProblemInvalid, err.Error())
		} else {
			answer(w, self)
		}
	})
	return mux
}

// health says whether a request to this server would be served: by itself, or unless only the leader will do,
// by the one that it forwards to.
func (p *process) health(w http.ResponseWriter, r *http.Request, db *store.Store, leaderOnly bool) {
	ctx, cancel := context.WithTimeout(r.Context(), 2*time.Second)
	defer cancel()
	var why string
	switch service, leader := p.board.Role(); {
	case service != nil && service.Failure() != nil, db.Ping(ctx) != nil:
		why = "the database fails"
	case service == nil && leader == "":
		why = "no server leads"
	case service == nil && leaderOnly:
		why = "this server stands by"
	default:
		fmt.Fprintln(w, "ok")
		return
	}
	auth.Problem(w, http.StatusServiceUnavailable, "", why)
}
