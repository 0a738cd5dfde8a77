package server

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/auth"
	"github.com/berth/berth/internal/daemon"
	"github.com/berth/berth/internal/format/tes"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/store"
)

// The routes of TES follow the standard's own OpenAPI document, and so are no part of Berth's.

func (s *server) tesRoutes(mux *http.ServeMux) {
	for _, base := range []string{"/ga4gh/tes/v1", "/v1"} {
		mux.Handle("GET "+base+"/service-info", tesRoute(s.serviceInfo))
		mux.Handle("GET "+base+"/tasks/service-info", tesRoute(s.serviceInfo))
		mux.Handle("POST "+base+"/tasks", tesRoute(s.createTask))
		mux.Handle("GET "+base+"/tasks", tesRoute(s.listTasks))
		mux.Handle("GET "+base+"/tasks/{id}", tesRoute(s.getTask))
		mux.Handle("POST "+base+"/tasks/{id}", tesRoute(s.cancelTask))
	}
}

func tesRoute[Out any](handle func(*http.Request) (Out, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if owner(r.Context()) == "" {
			auth.Problem(w, http.StatusUnauthorized, "", "a bearer token is needed")
			return
		}
		out, err := handle(r)
		if err != nil {
			p := problem(err)
			if p.Status == http.StatusConflict { // the standard has no other word for a task that can't be run
				p.Status = http.StatusBadRequest
			}
			auth.Problem(w, p.Status, p.Type, p.Detail)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(out) // the caller may have gone
	}
}

type serviceInfo struct {
	ID           string            `json:"id"`
	Name         string            `json:"name"`
	Type         map[string]string `json:"type"`
	Organization map[string]string `json:"organization"`
	Version      string            `json:"version"`
	Storage      []string          `json:"storage"`
	Parameters   []string          `json:"tesResources_backend_parameters"`
}

func (s *server) serviceInfo(r *http.Request) (serviceInfo, error) {
	return serviceInfo{
		ID: "berth", Name: "Berth", Version: s.version, Type: map[string]string{"group": "org.ga4gh", "artifact": "tes", "version": "1.1.0"},
		Organization: map[string]string{"name": r.Host, "url": "https://" + r.Host},
		Storage:      []string{"file:///", "http://", "https://", "s3://"}, Parameters: tes.Parameters,
	}, nil
}

func (s *server) createTask(r *http.Request) (tes.Task, error) {
	if r.ContentLength > maxSubmission {
		return tes.Task{}, &http.MaxBytesError{Limit: maxSubmission}
	}
	document, err := io.ReadAll(http.MaxBytesReader(nil, r.Body, maxSubmission))
	if err != nil {
		return tes.Task{}, err
	}
	sub, err := s.daemon.SubmitTask(r.Context(), owner(r.Context()), fmt.Sprintf("%.200s", r.Header.Get("Idempotency-Key")), document)
	auth.Did(r.Context(), sub.ID)
	return tes.Task{ID: sub.ID}, err
}

func viewOf(r *http.Request) (daemon.TESView, error) {
	view := daemon.TESView(cmp.Or(strings.ToUpper(r.FormValue("view")), string(daemon.Minimal)))
	if view != daemon.Minimal && view != daemon.Basic && view != daemon.Full {
		return view, model.Invalidf("view %.20q: want MINIMAL, BASIC or FULL", view)
	}
	return view, nil
}

func taskID(text string) (model.JobID, error) {
	id, err := model.ParseJobID(text)
	if err != nil {
		return 0, fmt.Errorf("task %.40q: %w", text, model.ErrNotFound)
	}
	return id, nil
}

func (s *server) getTask(r *http.Request) (tes.Task, error) {
	id, unknown := taskID(r.PathValue("id"))
	view, err := viewOf(r)
	if err := cmp.Or(unknown, err); err != nil {
		return tes.Task{}, err
	}
	return s.daemon.TESTask(r.Context(), owner(r.Context()), id, view)
}

func (s *server) cancelTask(r *http.Request) (none struct{}, err error) {
	name, cancels := strings.CutSuffix(r.PathValue("id"), ":cancel")
	id, err := taskID(name)
	if err == nil && !cancels {
		err = model.Invalidf("want :cancel after the task's id")
	}
	if err == nil {
		_, err = s.daemon.Cancel(r.Context(), owner(r.Context()), id)
	}
	return none, err
}

// The standard's default for a page, and its bound.
const defaultPage, pageBound = 256, 2048

func (s *server) listTasks(r *http.Request) (list tes.List, err error) {
	view, err := viewOf(r)
	if err != nil {
		return list, err
	}
	f := daemon.TESFilter{Filter: store.Filter{Owner: owner(r.Context())}, NamePrefix: r.FormValue("name_prefix"), State: tes.State(r.FormValue("state")), Tags: map[string]string{}}
	if f.Limit, err = strconv.Atoi(cmp.Or(r.FormValue("page_size"), "0")); err != nil || f.Limit < 0 || f.Limit >= pageBound {
		return list, model.Invalidf("page_size: want a whole number below %d", pageBound)
	}
	if f.State != "" && !slices.Contains(tes.States, f.State) {
		return list, model.Invalidf("state %.20q: want one of %v", f.State, tes.States)
	}
	if token := r.FormValue("page_token"); token != "" {
		before, err := model.ParseJobID(token)
		if f.Before = int64(before); err != nil {
			return list, model.Invalidf("page_token: want the next_page_token of the page before")
		}
	}
	values := r.Form["tag_value"]
	for i, key := range r.Form["tag_key"] {
		if f.Tags[key] = ""; i < len(values) {
			f.Tags[key] = values[i]
		}
	}
	f.Limit = cmp.Or(f.Limit, defaultPage)
	return s.daemon.TESTasks(r.Context(), f, view)
}
