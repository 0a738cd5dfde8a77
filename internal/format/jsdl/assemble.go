package jsdl

import (
	"cmp"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/format/batch"
	"github.com/berth/berth/internal/format/xmldoc"
	"github.com/berth/berth/internal/model"
)

// staged tells one input from another.
type staged struct{ path, url, content string }

func stagedAs(t model.Transfer) staged { return staged{t.Path, t.URL, string(t.Content)} }

// assemble makes one spec of the tasks. Where they have files, each gets a folder of its own, named by its number.
func (r *reader) assemble(at *xmldoc.Node) {
	f, first := r.file, r.tasks[0]
	spec := &f.Spec
	spec.Name, spec.Request, spec.Chdir = cmp.Or(first.Name, first.Application), first.request, first.Chdir
	spec.OS, spec.Security, f.Tasks = first.OS, first.Security, len(r.tasks)
	f.Stated.Hosts = append(f.Stated.Hosts, first.Hosts...)
	if first.launcher != nil {
		spec.Properties = model.Capabilities(append(spec.Properties, model.JobType+"=mpi")...)
	}
	if f.Tasks > 1 {
		spec.Array = &model.Array{IDs: []model.IDRange{{Last: f.Tasks - 1, Step: 1}}}
	}
	f.Interpreter, spec.Script = "#!/bin/sh", &model.Script{Dialect: model.DialectHTCondor, Streams: model.Streams{Apart: true}}
	if slices.ContainsFunc(r.tasks, func(t task) bool { return len(t.Command) == 0 }) {
		return
	}
	f.Program, r.inputs, r.outputs, r.firstIn = &batch.Program{}, map[string]bool{}, map[string]bool{}, map[staged]bool{}
	for _, in := range first.in {
		r.firstIn[stagedAs(in)] = true
	}
	for i, t := range r.tasks {
		run := batch.Run{Count: 1, Argv: t.Command, Env: t.Env, Launcher: t.launcher, Search: true}
		if f.Tasks > 1 && (len(t.in)+len(t.out)+len(t.localIn)+len(t.localOut) > 0 || t.Streams != [3]string{}) {
			run.Dir = strconv.Itoa(i)
		}
		r.placeFiles(&run, t)
		f.Program.Runs = append(f.Program.Runs, run)
	}
	spec.Script.Text = []byte(f.Interpreter + "\n" + f.Program.ScriptFor(model.DialectHTCondor, spec.Array != nil, 0))
	if int64(len(spec.Script.Text)) > batch.MaxSize || len(spec.Downloads)+len(spec.Uploads) > maxStaged {
		r.refuse(at, "its jobs come to over %s of commands, or %d files to stage; sweep fewer in one file", model.FormatSize(batch.MaxSize), maxStaged)
	}
}

// placeFiles adds a task's files to the spec. An input that all tasks have is fetched once, and linked to.
func (r *reader) placeFiles(run *batch.Run, t task) {
	spec := &r.file.Spec
	inside := func(name string) string {
		if name == "" || path.IsAbs(name) {
			return name
		}
		return path.Join(run.Dir, name)
	}
	run.Stdin, run.Stdout, run.Stderr = inside(t.Streams[0]), inside(t.Streams[1]), inside(t.Streams[2])
	linked, uploaded := map[string]bool{}, map[string]bool{}
	link := func(name string) {
		if top, _, _ := strings.Cut(name, "/"); run.Dir != "" && !linked[top] {
			run.Links, linked[top] = append(run.Links, top), true
		}
	}
	for _, name := range t.localIn {
		if link(name); !r.inputs[name] {
			spec.Inputs, r.inputs[name] = append(spec.Inputs, name), true
		}
	}
	for _, in := range t.in {
		if shared := run.Dir != "" && !strings.Contains(in.Path, "/") && r.firstIn[stagedAs(in)]; !shared {
			in.Path = inside(in.Path)
		} else if link(in.Path); run.Dir != "0" {
			continue
		}
		spec.Downloads = append(spec.Downloads, in)
	}
	for _, out := range t.out {
		uploaded[out.Path] = true
		out.Path, out.OfTask = model.LiteralGlob(inside(out.Path)), run.Dir != ""
		spec.Uploads = append(spec.Uploads, out)
	}
	for _, name := range slices.Concat(t.localOut, t.Streams[1:]) {
		glob := model.LiteralGlob(name)
		if run.Dir != "" {
			glob = "[0-9]*/" + glob
		}
		if filepath.IsLocal(name) && !uploaded[path.Clean(name)] && !r.outputs[glob] {
			spec.Outputs, r.outputs[glob] = append(spec.Outputs, glob), true
		}
	}
}
