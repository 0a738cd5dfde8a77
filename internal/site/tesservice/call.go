package tesservice

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/berth/berth/internal/format/tes"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/site/delegate"
)

// maxReply bounds what is read of an answer.
const maxReply = 64 << 20

var errNoTask = model.Faultf(model.FaultImpossible, "it has no such task")

func call[Out any](ctx context.Context, s *Service, method, path string, body []byte) (out Out, err error) {
	base := strings.TrimRight(s.site.URL, "/")
	if !strings.HasSuffix(base, "/v1") {
		base += "/ga4gh/tes/v1"
	}
	token, err := delegate.Token(s.site)
	if err != nil {
		return out, err
	}
	request, err := http.NewRequestWithContext(ctx, method, base+path, bytes.NewReader(body))
	if err != nil {
		return out, err
	}
	if request.Header.Set("Content-Type", "application/json"); token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	answer, err := s.http.Do(request)
	if err != nil {
		return out, model.Faultf(model.FaultUnreachable, "%v", errors.Unwrap(err))
	}
	defer answer.Body.Close()
	text, err := io.ReadAll(io.LimitReader(answer.Body, maxReply))
	kind := model.FaultOther
	switch status := answer.StatusCode; {
	case err != nil, status == http.StatusUnauthorized, status == http.StatusForbidden, status > http.StatusInternalServerError:
		kind = model.FaultUnreachable
	case status < http.StatusMultipleChoices && json.Unmarshal(text, &out) == nil:
		return out, nil
	case status == http.StatusNotFound && strings.HasPrefix(path, "/tasks/"):
		return out, errNoTask
	case status == http.StatusRequestTimeout: // from a proxy, which may have passed the request on
	case status == http.StatusTooManyRequests:
		kind = model.FaultBusy
	case status >= http.StatusBadRequest && status < http.StatusInternalServerError:
		kind = model.FaultImpossible
	}
	return out, model.Faultf(kind, "it answered %s: %.300s", answer.Status, bytes.TrimSpace(text))
}

// get returns a task. An answer that shows none is an error, since only a 404 says that the task is gone.
func (s *Service) get(ctx context.Context, id string) (tes.Task, error) {
	t, err := call[tes.Task](ctx, s, http.MethodGet, "/tasks/"+url.PathEscape(id)+"?view=FULL", nil)
	switch {
	case errors.Is(err, errNoTask):
		s.track(id, false)
	case err == nil && t.ID == "":
		err = model.Faultf(model.FaultOther, "its answer about the task %s shows no task; check the site's url", id)
	case err == nil:
		s.track(id, !t.State.Final())
	}
	return t, err
}

// list returns the tasks whose names begin so, and which are in a state if one is given.
func (s *Service) list(ctx context.Context, prefix string, state tes.State) (tasks []tes.Task, err error) {
	query := url.Values{"view": {"BASIC"}, "name_prefix": {prefix}}
	if state != "" {
		query.Set("state", string(state))
	}
	for seen := (map[string]bool{}); ; {
		page, err := call[tes.List](ctx, s, http.MethodGet, "/tasks?"+query.Encode(), nil)
		for _, t := range page.Tasks {
			if strings.HasPrefix(t.Name, prefix) && (state == "" || t.State == state) { // not every service filters
				tasks = append(tasks, t)
			}
		}
		switch {
		case err != nil, page.Next == "", seen[page.Next] && len(page.Tasks) == 0:
			return tasks, err
		case seen[page.Next]:
			return tasks, model.Faultf(model.FaultOther, "its list of tasks goes in a circle, at the page %.100q", page.Next)
		}
		seen[page.Next] = true
		query.Set("page_token", page.Next)
	}
}
