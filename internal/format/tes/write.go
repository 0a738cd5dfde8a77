package tes

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/format/batch"
	"github.com/berth/berth/internal/model"
)

const (
	// Workdir is where a job runs as a task.
	Workdir = "/berth/job"
	// DefaultImage is for a job that names none, since a task must.
	DefaultImage = "debian:stable-slim"
)

// Of returns a task that runs a command with a job's resources, and none of its files.
func Of(spec *model.Spec, argv, env []string, image string) Task {
	r := spec.Request
	e := Executor{Image: cmp.Or(spec.Image, image, DefaultImage), Command: argv, Workdir: cmp.Or(spec.Chdir, Workdir), Env: map[string]string{}}
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		e.Env[name] = value
	}
	resources := &Resources{Cores: r.TotalCores(), RAMGB: float64(r.TotalMemory()) / 1e9, Parameters: map[string]string{}}
	if spec.Limit() > 0 {
		resources.Parameters["time"] = model.FormatDuration(spec.Limit())
	}
	if gpus := r.TotalGPUs(); gpus > 0 {
		resources.Parameters["gpus"] = strconv.Itoa(gpus)
	}
	return Task{Name: spec.Name, Resources: resources, Executors: []Executor{e}, Volumes: []string{Workdir}}
}

// Write returns a job file as a task, and what that can't say.
func Write(f *batch.File) (text []byte, notices []string, err error) {
	spec := &f.Spec
	s, err := f.Standalone("TES")
	switch {
	case err != nil:
		return nil, nil, err
	case spec.Array != nil || spec.Request.MinNodes() > 1:
		return nil, nil, &model.InvalidError{File: f.Name, Msg: "a task of TES is one job on one node, so an array or a job of several nodes can't be translated"}
	}
	t, notices := Of(spec, s.Argv, s.Env, ""), s.Lost
	if spec.Image == "" {
		notices = append(notices, fmt.Sprintf("%s: it names no image, so the task has %s", f.Name, DefaultImage))
	}
	e := &t.Executors[0]
	if !path.IsAbs(e.Workdir) {
		e.Workdir = path.Join(Workdir, e.Workdir)
	}
	inside := func(name string) string {
		if name == "" || path.IsAbs(name) {
			return name
		}
		return path.Join(e.Workdir, name)
	}
	e.Stdin, e.Stdout, e.Stderr = inside(s.Streams[0]), inside(s.Streams[1]), inside(s.Streams[2])
	kind := map[bool]string{false: File, true: Directory}
	for _, in := range spec.Downloads {
		t.Inputs = append(t.Inputs, Input{URL: in.URL, Content: string(in.Content), Path: inside(in.Path), Type: kind[in.Folder]})
	}
	for _, out := range spec.Uploads {
		t.Outputs = append(t.Outputs, Output{URL: out.URL, Path: inside(out.Path), Type: kind[out.Folder]})
	}
	for _, name := range append(spec.Inputs, spec.Outputs...) {
		notices = append(notices, fmt.Sprintf("%s: not translated, since a task's files need URLs: %s", f.Name, name))
	}
	if err := t.check(); err != nil {
		return nil, nil, &model.InvalidError{File: f.Name, Msg: "it can't be translated, since the task would have " + err.Error()}
	}
	text, err = json.MarshalIndent(t, "", "  ")
	return append(text, '\n'), notices, err
}
