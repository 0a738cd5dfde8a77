package server_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/google/go-cmp/cmp"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/format/tes"
	"github.com/berth/berth/internal/testbed"
)

// tesDesk has no container runtime, since no registry is in reach.
const tesDesk = "sites: [{name: desk, kind: local, cores: 4, container: none, open_to: ['*']}]\n"

func (c caller) tes(t *testing.T, method, path, body string) (int, []byte) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, c.url+"/ga4gh/tes/v1"+path, strings.NewReader(body))
	must(t, err)
	request.Header.Set("Authorization", "Bearer "+c.token.Secret)
	answer, err := http.DefaultClient.Do(request)
	must(t, err)
	defer answer.Body.Close()
	text, err := io.ReadAll(answer.Body)
	must(t, err)
	return answer.StatusCode, text
}

func (c caller) runTask(t *testing.T, document string) (task tes.Task) {
	t.Helper()
	status, text := c.tes(t, "POST", "/tasks", document)
	if json.Unmarshal(text, &task) != nil || status != 200 {
		t.Fatalf("%d %s", status, text)
	}
	must(t, second(c.Wait(t.Context(), task.ID)))
	_, text = c.tes(t, "GET", "/tasks/"+task.ID+"?view=FULL", "")
	must(t, json.Unmarshal(text, &task))
	return task
}

func TestATasksExecutorsShareItsPaths(t *testing.T) {
	testbed.Require(t, "bwrap")
	data := t.TempDir()
	b := brokerWith(t, tesDesk+"allow: {paths: ['"+data+"']}")
	ann := b.as(t, "ann", "")
	must(t, os.MkdirAll(filepath.Join(data, "in", "deep"), 0o700))
	must(t, os.WriteFile(filepath.Join(data, "in", "deep", "a"), []byte("from a folder\n"), 0o600))
	task := ann.runTask(t, strings.ReplaceAll(`{
		"inputs": [{"path": "/work/in", "url": "DATA/in"}, {"path": "/note", "content": "inline\n"}],
		"outputs": [{"path": "/work/out/all", "url": "file://DATA/all"}, {"path": "/work/out/x/*.csv", "path_prefix": "/work/out/", "url": "DATA/csv"}],
		"volumes": ["/vol"], "resources": {"backend_parameters": {"Time": "1m", "VmSize": "large"}},
		"executors": [
			{"image": "alpine", "command": ["cat", "in/deep/a", "-"], "workdir": "/work", "stdin": "/note", "stdout": "/vol/both"},
			{"image": "alpine", "command": ["sh", "-c", "echo $SAY >&2; exit 7"], "env": {"SAY": "it's fine"}, "ignore_error": true},
			{"image": "alpine", "command": ["sh", "-c", "cp /vol/both /work/out/all; echo 1 >/work/out/x/1.csv"]}]}`, "DATA", data))
	all, _ := os.ReadFile(filepath.Join(data, "all"))
	_, err := os.Stat(filepath.Join(data, "csv", "x", "1.csv"))
	if log := task.Logs[0]; task.State != tes.Complete || string(all) != "from a folder\ninline\n" || err != nil || len(log.Logs) != 3 ||
		log.Logs[1].Stderr != "it's fine\n" || log.Logs[1].ExitCode != 7 || len(log.Outputs) != 2 || log.Outputs[0].Size != "21" || len(task.Resources.Parameters) != 1 {
		t.Errorf("got %+v, with %q and %v", task, all, err)
	}

	failed := ann.runTask(t, `{"executors": [{"image": "a", "command": ["no-such-program"]}, {"image": "a", "command": ["true"]}]}`)
	barred := ann.runTask(t, `{"inputs": [{"path": "/a/b", "url": "`+b.dir+`/config.yaml"}], "executors": [{"image": "a", "command": ["cat", "/a/b"]}]}`)
	if failed.State != tes.ExecutorError || len(failed.Logs[0].Logs) != 1 || barred.State != tes.SystemError || !strings.Contains(barred.Logs[0].SystemLogs[0], "allow.paths") {
		t.Errorf("got %+v and %+v", failed, barred)
	}
	for _, bad := range []string{"#!/bin/sh\ntrue", `{"executors": 1}`, `{"volumes": ["/a/../.."], "executors": [{"image": "a", "command": ["true"]}]}`} {
		if status, text := ann.tes(t, "POST", "/tasks", bad); status != 400 {
			t.Errorf("%s: %d %s", bad, status, text)
		}
	}
	for stranger, want := range map[caller]int{b.as(t, "bob", ""): 404, b.with(t, client.NewToken{}): 401} {
		shown, _ := stranger.tes(t, "GET", "/tasks/"+task.ID, "")
		cancelled, _ := stranger.tes(t, "POST", "/tasks/"+task.ID+":cancel", "")
		if _, list := stranger.tes(t, "GET", "/tasks", ""); shown != want || cancelled != want || strings.Contains(string(list), task.ID) {
			t.Errorf("%q got %d, %d and %s", stranger.token.User, shown, cancelled, list)
		}
	}
}

// step is a job of the standard's compliance suite.
type step struct {
	Ref            string         `json:"$ref"`
	Args           map[string]any `json:"args"`
	Name, Endpoint string
	Operation      string
	Query          []map[string]any  `json:"query_parameters"`
	Path           map[string]string `json:"path_parameters"`
	Body           string            `json:"request_body"`
	Keep           map[string]string `json:"storage_vars"`
	Polling        map[string]any
	Env            map[string]bool `json:"env_vars"`
	Response       map[string]any
	Filter         []struct {
		Path, Type string
		Value      *string
		Size       *int
		Regex      bool
	}
}

func readYAML[T any](t *testing.T, path string, replace ...string) (v T) {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	text, err = yaml.YAMLToJSON([]byte(strings.NewReplacer(replace...).Replace(string(text))))
	must(t, err)
	must(t, json.Unmarshal(text, &v))
	return v
}

// pick follows a path such as $response.tasks[0].name.
func pick(v any, path string) any {
	for _, key := range strings.FieldsFunc(path, func(r rune) bool { return strings.ContainsRune(".[]", r) })[1:] {
		if i, err := strconv.Atoi(key); err == nil {
			v = v.([]any)[i]
		} else {
			v = v.(map[string]any)[key]
		}
	}
	return v
}

func TestTheComplianceSuiteOfTES(t *testing.T) {
	testbed.Require(t, "bwrap")
	dir := testbed.Corpus(t, "tes")
	// The document has a task need executors, though the minimal view that it defines has none.
	standard := readYAML[map[string]any](t, filepath.Join(dir, "task_execution_service.openapi.yaml"))
	compiler := jsonschema.NewCompiler()
	must(t, compiler.AddResource("tes:full", standard))
	minimal := readYAML[map[string]any](t, filepath.Join(dir, "task_execution_service.openapi.yaml"))
	pick(minimal, "$.components.schemas.tesTask").(map[string]any)["required"] = []any{"id", "state"}
	must(t, compiler.AddResource("tes:minimal", minimal))
	compiler.UseLoader(serviceInfo{readYAML[any](t, filepath.Join(dir, "service-info.yaml"))})
	schemas := map[string]string{
		"service_info": "tesServiceInfo", "create_task": "tesCreateTaskResponse", "get_task": "tesTask", "list_tasks": "tesListTasksResponse", "cancel_task": "tesCancelTaskResponse",
	}

	ann := brokerWith(t, tesDesk).as(t, "ann", "")
	cases, _ := filepath.Glob(filepath.Join(dir, "compliance", "tests", "*.yml"))
	if len(cases) < 20 {
		t.Fatalf("only %d cases", len(cases))
	}
	for _, file := range cases {
		t.Run(filepath.Base(file), func(t *testing.T) {
			kept := map[string]string{}
			for _, s := range readYAML[struct{ Jobs []step }](t, file).Jobs {
				if s.Ref != "" {
					s = readYAML[[]step](t, filepath.Join(dir, "compliance", s.Ref), "{view_value}", fmt.Sprint(s.Args["view_value"]))[0]
				}
				reply, query := s.take(t, ann, kept)
				if _, ok := s.Response["200"]; !ok {
					continue
				}
				view := "tes:full"
				if query.Get("view") == "MINIMAL" || query.Get("view") == "" {
					view = "tes:minimal"
				}
				schema, err := compiler.Compile(view + "#/components/schemas/" + schemas[s.Name])
				must(t, err)
				must(t, schema.Validate(reply))
				s.judge(t, reply)
			}
		})
	}
}

// serviceInfo is the one other document that the standard refers to, by a URL that is not contacted.
type serviceInfo struct{ document any }

func (s serviceInfo) Load(string) (any, error) { return s.document, nil }

func (s step) take(t *testing.T, c caller, kept map[string]string) (reply any, query url.Values) {
	t.Helper()
	fill := func(text string) string {
		text = strings.ReplaceAll(text, "{id}", s.Path["id"])
		for name, value := range kept {
			text = strings.ReplaceAll(text, "{"+name+"}", value)
		}
		return text
	}
	query = url.Values{}
	for _, parameter := range s.Query {
		for name, value := range parameter {
			values, several := value.([]any)
			if !several {
				values = []any{value}
			}
			for _, v := range values {
				query.Add(name, fill(fmt.Sprint(v)))
			}
		}
	}
	testbed.Eventually(t, s.Name, func() bool {
		status, text := c.tes(t, s.Operation, fill(s.Endpoint)+"?"+query.Encode(), s.Body)
		if _, wanted := s.Response[strconv.Itoa(status)]; !wanted || json.Unmarshal(text, &reply) != nil {
			t.Fatalf("%s: %d %s", s.Name, status, text)
		}
		ofTheRun := len(s.Filter) > 0 && strings.Contains(s.Filter[0].Path, ".logs[") // one case asks for that without waiting
		return s.Polling == nil && !ofTheRun || tes.State(pick(reply, "$.state").(string)).Final()
	})
	if s.Env["check_cancel"] && pick(reply, "$.state") != "CANCELED" && pick(reply, "$.state") != "COMPLETE" { // an echo may be over first
		t.Errorf("it ended as %v", reply)
	}
	if s.Polling != nil && s.Filter == nil && !s.Env["check_cancel"] && pick(reply, "$.state") != "COMPLETE" {
		t.Errorf("it ended as %v", reply)
	}
	for name, path := range s.Keep {
		kept[name] = fmt.Sprint(pick(reply, path))
	}
	return reply, query
}

func (s step) judge(t *testing.T, reply any) {
	t.Helper()
	for _, f := range s.Filter {
		got, size, same := pick(reply, f.Path), 0, true
		switch got := got.(type) {
		case string:
			size, same = len(got), f.Value == nil || got == *f.Value || f.Regex && regexp.MustCompile(*f.Value).MatchString(got)
		case []any:
			size = len(got)
		case map[string]any:
			var want map[string]any
			size, same = len(got), f.Value == nil || json.Unmarshal([]byte(*f.Value), &want) == nil && cmp.Equal(want, got)
		default:
			same = false
		}
		if !same || f.Size != nil && size != *f.Size {
			t.Errorf("%s is %v", f.Path, got)
		}
	}
}
