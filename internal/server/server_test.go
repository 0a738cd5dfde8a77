package server_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/auth"
	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/daemon"
	"github.com/berth/berth/internal/home"
	"github.com/berth/berth/internal/link"
	"github.com/berth/berth/internal/server"
	"github.com/berth/berth/internal/testbed"
)

func TestMain(m *testing.M) { os.Exit(testbed.Main(m)) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// broker is a real broker, with two sites on this machine.
type broker struct {
	*client.Client
	handler http.Handler
	dir     string
	url     string // on the network
}

func newBroker(t *testing.T) *broker {
	t.Helper()
	return brokerWith(t, "sites: [{name: desk, kind: local, cores: 4}, {name: bench, kind: local, cores: 8}]")
}

func brokerWith(t *testing.T, settings string) *broker {
	t.Helper()
	dir := t.TempDir()
	h := home.Home{ConfigFile: filepath.Join(dir, "config.yaml"), State: dir}
	must(t, os.WriteFile(h.ConfigFile, []byte(settings), 0o600))
	source, err := config.Open(h.ConfigFile)
	must(t, err)
	log := slog.New(slog.NewTextHandler(t.Output(), nil))
	d, err := daemon.Start(t.Context(), daemon.Options{Home: h, Settings: source, Binaries: link.FindBinaries(testbed.Berth(t), "test"), Log: log})
	must(t, err)
	socket, err := h.Socket()
	must(t, err)
	listener, err := net.Listen("unix", socket)
	must(t, err)

	routes, trail := server.New(d, "test"), &auth.Trail{Store: d.Store(), Log: log}
	network := httptest.NewServer(trail.Record((&auth.Gate{Tokens: auth.Tokens{Store: d.Store()}, Settings: source.Current}).Guard(routes)))
	b := &broker{client.New(socket), auth.As(auth.Local, routes), dir, network.URL}
	api := &httptest.Server{Listener: listener, Config: &http.Server{Handler: b.handler}}
	api.Start()
	t.Cleanup(func() {
		b.quiesce(t)
		d.Stop()
		api.Close()
		network.Close()
		_ = trail.Flush(context.Background())
		must(t, errors.Join(d.Close(), os.Remove(filepath.Dir(socket))))
	})
	return b
}

// quiesce ends all jobs, so that no pilot writes while the test's folder is being removed.
func (b *broker) quiesce(t *testing.T) {
	t.Helper()
	ctx, live := context.Background(), client.ListOptions{Filter: client.Filter{User: "*"}, States: []client.JobState{client.Pending, client.Running, client.Cancelling}}
	testbed.Eventually(t, "the jobs to end", func() bool {
		list, _ := b.Jobs(ctx, live)
		for _, job := range list.Jobs {
			if _, err := b.Cancel(ctx, job.ID); errors.Is(err, client.ErrStopped) || errors.Is(err, client.ErrUnavailable) {
				return true // the test has stopped the broker
			}
		}
		return len(list.Jobs) == 0
	})
}

// shell returns a job that runs a piece of shell, in which await waits for the file go.
func (b *broker) shell(script string) client.JobSpec {
	const await = "await() { until [ -e go ] || [ ! -e config.yaml ]; do sleep 0.02; done; }; "
	return client.JobSpec{Command: []string{"sh", "-c", await + script}, SubmitDir: b.dir}
}

func (b *broker) submit(t *testing.T, spec client.JobSpec) string {
	t.Helper()
	sub, err := b.Submit(t.Context(), spec)
	must(t, err)
	return sub.ID
}

func (b *broker) wait(t *testing.T, id string) client.Job {
	t.Helper()
	job, err := b.Wait(t.Context(), id)
	must(t, err)
	return job
}

func TestAJobIsWatchedAndReadFromAnOffset(t *testing.T) {
	b := newBroker(t)
	id := b.submit(t, b.shell(`printf 'one\377'; await; printf two; printf warning >&2; exit 3`))
	var last client.Job
	for job, err := range b.Watch(t.Context(), id) {
		must(t, err)
		if last = job; job.State == client.Running {
			must(t, os.WriteFile(filepath.Join(b.dir, "go"), nil, 0o600))
		}
	}
	if last.State != client.Failed || *last.ExitCode != 3 {
		t.Errorf("the watch ended with %+v", last)
	}
	for opts, want := range map[client.LogOptions]string{
		{}: "one\xfftwo", {Offset: 4, Follow: true}: "two", {Offset: 99}: "", {Stream: client.Stderr}: "warning",
	} {
		var got strings.Builder
		if n, err := b.Logs(t.Context(), id, &got, opts); err != nil || got.String() != want || n != int64(len(want)) {
			t.Errorf("with %+v: got %d bytes, %q, %v; want %q", opts, n, &got, err, want)
		}
	}
}

func TestSubmissionsWithOneKeyAreOneJob(t *testing.T) {
	b := newBroker(t)
	spec := b.shell("echo >>runs")
	spec.Key = "once"
	again := func() {
		if sub, err := b.Submit(t.Context(), spec); err != nil || sub.ID != "j1" {
			t.Errorf("got %+v, %v", sub, err)
		}
	}
	var together sync.WaitGroup
	for range 20 {
		together.Go(again)
	}
	together.Wait()
	b.wait(t, "j1")
	again()
	if runs, _ := os.ReadFile(filepath.Join(b.dir, "runs")); len(runs) != 1 {
		t.Errorf("it ran %d times", len(runs))
	}
}

// sql runs a statement behind the broker's back.
func (b *broker) sql(t *testing.T, statement string) {
	t.Helper()
	db, err := sql.Open("sqlite", filepath.Join(b.dir, "berth.db")+"?_pragma=busy_timeout(60000)")
	must(t, err)
	must(t, errors.Join(second(db.Exec(statement)), db.Close()))
}

func TestAJobThatCannotBeStoredIsRefusedAndForgotten(t *testing.T) {
	b := newBroker(t)
	running := b.submit(t, b.shell("await"))
	b.sql(t, `CREATE TRIGGER full BEFORE INSERT ON specs BEGIN SELECT RAISE(ABORT, 'the disk is full'); END`)
	if _, err := b.Submit(t.Context(), b.shell("echo refused >>runs")); err == nil || !strings.Contains(err.Error(), "the disk is full") {
		t.Fatalf("the submission gave %v", err)
	}

	b.sql(t, `DROP TRIGGER full`)
	testbed.Eventually(t, "the broker to work again", func() bool { return second(b.Sites(t.Context(), false)) == nil })
	b.wait(t, b.submit(t, b.shell("echo taken >>runs; touch go")))
	if job := b.wait(t, running); job.State != client.Succeeded {
		t.Errorf("the earlier job is %s", job.State)
	}
	if runs, _ := os.ReadFile(filepath.Join(b.dir, "runs")); string(runs) != "taken\n" {
		t.Errorf("these ran: %q", runs)
	}
}

func TestProblemsHaveTypes(t *testing.T) {
	b, ctx := newBroker(t), t.Context()
	wide := b.shell("true")
	wide.Cores = 9
	for _, tt := range []struct {
		err    error
		want   client.Error
		detail string
	}{
		{second(b.Submit(ctx, client.JobSpec{SubmitDir: "/"})), client.Error{Type: client.ProblemInvalid, Status: 400}, "nothing to run"},
		{second(b.Submit(ctx, wide)), client.Error{Type: client.ProblemNoQueue, Status: 409}, "bench/default"},
		{second(b.Job(ctx, "17")), client.Error{Type: client.ProblemInvalid, Status: 400}, "j17"},
		{second(b.Jobs(ctx, client.ListOptions{States: []client.JobState{"failed", "done"}})), client.Error{Type: client.ProblemInvalid, Status: 422}, "query.state"},
		{second(b.Cancel(ctx, "j9")), client.Error{Type: client.ProblemNotFound, Status: 404}, "job j9"},
		{second(b.Wait(ctx, "j9")), client.Error{Type: client.ProblemNotFound, Status: 404}, "job j9"},
		{second(b.Logs(ctx, "j9", io.Discard, client.LogOptions{})), client.Error{Type: client.ProblemNotFound, Status: 404}, "job j9"},
		{second(b.Slot(ctx, "s9")), client.Error{Type: client.ProblemNotFound, Status: 404}, "slot s9"},
		{second(b.WaitSlot(ctx, "s9")), client.Error{Type: client.ProblemNotFound, Status: 404}, "slot s9"},
		{second(b.Accept(ctx, "q9")), client.Error{Type: client.ProblemNotFound, Status: 404}, "quote q9"},
		{second(b.Book(ctx, client.JobSpec{SubmitDir: "/", At: time.Unix(1, 0), TimeS: 1})), client.Error{Type: client.ProblemInvalid, Status: 400}, "in the past"},
		{second(b.Reconnect(ctx, "gamma")), client.Error{Type: client.ProblemNotFound, Status: 404}, "site gamma"},
	} {
		got, ok := errors.AsType[*client.Error](tt.err)
		if !ok || got.Type != tt.want.Type || got.Status != tt.want.Status || !strings.Contains(got.Detail, tt.detail) {
			t.Errorf("got %#v, want %s (%d) with %q", tt.err, tt.want.Type, tt.want.Status, tt.detail)
		}
	}
}

func second[T any](_ T, err error) error { return err }

// writerFunc is told of each write.
type writerFunc func()

func (f writerFunc) Write(p []byte) (int, error) {
	f()
	return len(p), nil
}

func TestAStopDoesNotLookLikeTheJobsEnd(t *testing.T) {
	b := newBroker(t)
	id := b.submit(t, b.shell("echo one; await"))
	var logsErr, watchErr error
	for _, watchErr = range b.Watch(t.Context(), id) {
		if logsErr == nil {
			stop := writerFunc(func() { must(t, second(b.Stop(context.Background()))) })
			_, logsErr = b.Logs(t.Context(), id, stop, client.LogOptions{Follow: true})
		}
	}
	if !errors.Is(watchErr, client.ErrStopped) || !errors.Is(logsErr, client.ErrUnavailable) {
		t.Errorf("the watch ended with %v, and the output with %v", watchErr, logsErr)
	}
}

func TestRepliesFollowTheOpenAPIDocument(t *testing.T) {
	b := newBroker(t)
	must(t, second(b.Sites(t.Context(), true)))
	b.wait(t, b.submit(t, b.shell("true")))
	array := b.shell("await")
	array.Array = "1-2"
	defer b.wait(t, b.submit(t, array))

	// Its id can't be foreseen, since the array's runners take some.
	agreed := b.submit(t, client.JobSpec{Command: []string{"true"}, At: time.Now().AddDate(1, 0, 0), TimeS: 60, BestEffort: true, SubmitDir: b.dir})

	timed := `{"at": "2036-01-05T10:00:00Z", "time_s": 60, "submit_dir": "/", `
	bodies := map[string]string{
		"/jobs":               timed + `"command": ["true"], "best_effort": true}`,
		"/slots":              timed + `"confidence": 0.9999999}`,
		"/quotes":             timed + `"best_effort": true}`,
		"/lines":              "a\nb\n",
		"/forecasts":          `{"cores": 8, "submit_dir": "/"}`,
		"/sites/desk/history": "1 0 5 60 1 -1 -1 1 600 -1 1 1 1 1 1 1 -1 -1\n",
	}
	request := func(method, path string) (status string, body any) {
		reply := httptest.NewRecorder()
		b.handler.ServeHTTP(reply, httptest.NewRequest(method, "/api/v1"+path, strings.NewReader(bodies[path])))
		body, err := jsonschema.UnmarshalJSON(reply.Body)
		must(t, err)
		return strconv.Itoa(reply.Code), body
	}
	document := jsonschema.NewCompiler()
	document.AssertFormat()
	_, openAPI := request(http.MethodGet, "/openapi.json")
	must(t, document.AddResource("openapi.json", openAPI))
	for _, call := range []string{
		"POST /jobs 201", "POST /quotes 201", "POST /quotes/{id}/accept 200", "POST /slots 409",
		"GET /jobs 200", "GET /jobs/{id} 200", "GET /jobs/{id}/explanation 200", "GET /sites 200", "GET /broker 200",
		"GET /agreements 200", "GET /agreements/{id} 200", "POST /agreements/{id}/renegotiate 400", "GET /usage 200",
		"GET /slots 200", "GET /slots/{id} 200", "GET /slots/{id}/explanation 200", "POST /slots/{id}/cancel 200",
		"POST /sites/{name}/reconnect 200", "POST /forecasts 200", "POST /sites/{name}/import 200", "PUT /sites/{name}/history 200",
		"POST /jobs/{id}/cancel 200", "POST /lines 201", "GET /jobs/{id}/tasks/{task} 200",
		"POST /jobs/{id}/retry 200", "POST /jobs/{id}/cancel 200",
	} {
		words := strings.Fields(call)
		method, path, want := words[0], words[1], words[2]
		if strings.HasSuffix(path, "/retry") {
			b.wait(t, "j2")
		}
		response := want + "/content/application~1json"
		if want >= "400" {
			response = "default/content/application~1problem+json"
		}
		schema, err := document.Compile(fmt.Sprintf("openapi.json#/paths/%s/%s/responses/%s/schema",
			strings.ReplaceAll(path, "/", "~1"), strings.ToLower(method), response))
		must(t, err)
		status, body := request(method, strings.NewReplacer("/jobs/{id}", "/jobs/j2", "/quotes/{id}", "/quotes/q1", "/agreements/{id}", "/agreements/"+agreed, "{id}", "s1", "{name}", "desk", "{task}", "1").Replace(path))
		if err := schema.Validate(body); err != nil || status != want {
			t.Errorf("%s: got %s, %v", call, status, err)
		}
	}
}
