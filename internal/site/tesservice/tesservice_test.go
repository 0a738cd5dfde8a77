package tesservice

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/courier"
	"github.com/berth/berth/internal/model"
)

// answering is a service that answers each request at once, with no network.
type answering func(*http.Request) string

func (answer answering) RoundTrip(r *http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(answer(r)))}, nil
}

func service(answer answering) *Service {
	s := New(config.Site{URL: "http://127.0.0.1", Cores: 8, Image: "busybox"}, courier.Shared{})
	s.http.Transport = answer
	return s
}

func task(id, state string) string {
	return fmt.Sprintf(`{"id":%q,"name":"berth-%[1]s","state":%q,"resources":{"cpu_cores":2}}`, id, state)
}

func TestEveryPageIsReadAndEachTaskCountedOnce(t *testing.T) {
	s := service(func(r *http.Request) string {
		switch state := r.FormValue("state"); {
		case state == "RUNNING" && r.FormValue("page_token") == "":
			return `{"tasks":[],"next_page_token":"a b"}`
		case state == "RUNNING" && r.FormValue("page_token") == "a b", state == "QUEUED":
			return `{"tasks":[` + task("1", state) + `]}`
		}
		return "{}"
	})
	got, err := s.Snapshot(t.Context(), nil)
	if err != nil || len(got.Entries) != 1 || got.Entries[0].Phase != model.PhaseRunning || got.Load[partition].FreeCores != 6 {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestAListThatGoesInACircleIsNoListing(t *testing.T) {
	s := service(func(*http.Request) string { return `{"tasks":[` + task("1", "QUEUED") + `],"next_page_token":"2"}` })
	if got, err := s.Snapshot(t.Context(), nil); err == nil {
		t.Errorf("got %+v", got)
	}
}

func TestATaskIsListedInAnyStateUntilItHasEnded(t *testing.T) {
	var state string
	s := service(func(r *http.Request) string {
		if r.Method == http.MethodPost || strings.HasSuffix(r.URL.Path, "/tasks/1") {
			return task("1", state)
		}
		return "{}"
	})
	if _, err := s.Submit(t.Context(), &model.Bid{Tag: "berth-1"}, &model.Spec{Command: []string{"true"}}); err != nil {
		t.Fatal(err)
	}
	for _, state = range []string{"UNKNOWN", "", "CANCELING", "A_LATER_RELEASES"} {
		want := model.Entry{Handle: model.Handle{ID: "1"}, Tag: "berth-1", State: state, Phase: model.PhaseUnclear}
		if got, err := s.Snapshot(t.Context(), nil); err != nil || !slices.Equal(got.Entries, []model.Entry{want}) {
			t.Errorf("%s: got %+v, %v", state, got.Entries, err)
		}
	}
	state = "CANCELED"
	if got, err := s.Snapshot(t.Context(), nil); err != nil || len(got.Entries)+len(s.tracked()) > 0 {
		t.Errorf("at the end: got %+v, %v", got.Entries, err)
	}
}

func TestAnEmptyAnswerIsNoOutcome(t *testing.T) {
	s, bid := service(func(*http.Request) string { return "{}" }), &model.Bid{Handle: model.Handle{ID: "1"}}
	if _, err := s.Submit(t.Context(), bid, &model.Spec{Command: []string{"true"}}); err == nil || model.AsFault(err).IsRefusal() {
		t.Errorf("a submission gives %v, want it left unknown", err)
	}
	if got, err := s.Status(t.Context(), bid, nil); err == nil {
		t.Errorf("its task is taken to be gone: %+v", got)
	}
}
