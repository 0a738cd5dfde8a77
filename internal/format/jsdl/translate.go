package jsdl

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/format/batch"
	"github.com/berth/berth/internal/format/xmldoc"
	"github.com/berth/berth/internal/model"
)

const sweepNamespace = "http://schemas.ogf.org/jsdl/2009/03/sweep"

// Write returns a job file as JSDL, and what that can't say. An array becomes a sweep of its tasks' ids.
func Write(f *batch.File) (text []byte, notices []string, err error) {
	spec, r := &f.Spec, f.Spec.Request
	j := Job{
		Name: spec.Name, Chdir: spec.Chdir, Time: spec.Limit(), OS: spec.OS, Security: spec.Security, Hosts: f.Stated.Hosts,
		Cores: r.TotalCores(), GPUs: r.TotalGPUs(), Exclusive: r.Exclusive, Memory: r.TotalMemory() / int64(r.MinNodes()),
	}
	if n := r.MinNodes(); n > 1 && j.Cores%n == 0 {
		j.Nodes = n
	}
	standalone, err := f.Standalone("JSDL")
	if err != nil {
		return nil, nil, err
	}
	j.Command, j.Env, j.Streams, notices = standalone.Argv, standalone.Env, standalone.Streams, standalone.Lost
	var sweep *xmldoc.Node
	if a := spec.Array; a != nil {
		if len(a.IDs) > 1 && a.Len() > maxTasks {
			return nil, nil, &model.InvalidError{File: f.Name, Msg: fmt.Sprintf("a sweep lists each id of several ranges, and over %d is too long: make them one range", maxTasks)}
		}
		j.Env = append([]string{standalone.TaskVariable + "=0"}, j.Env...)
		sweep = sweepOf(a)
	}

	var staging []*xmldoc.Node
	stage := func(name, end, url string) {
		if strings.ContainsAny(name, "*?[{") {
			notices = append(notices, fmt.Sprintf("%s: not translated: the staging of %s", f.Name, name))
			return
		}
		staging = append(staging, xmldoc.Element("jsdl:DataStaging", xmldoc.Leaf("jsdl:FileName", name), xmldoc.Leaf("jsdl:CreationFlag", "overwrite"),
			xmldoc.Element(end, xmldoc.If(url != "", xmldoc.Leaf("jsdl:URI", url)))))
	}
	for _, name := range spec.Inputs {
		stage(name, "jsdl:Source", "")
	}
	for _, t := range spec.Downloads {
		stage(t.Path, "jsdl:Source", t.URL)
	}
	for _, name := range spec.Outputs {
		stage(name, "jsdl:Target", "")
	}
	for _, t := range spec.Uploads {
		stage(t.Path, "jsdl:Target", t.URL)
	}
	return j.definition(staging, sweep).Document(), notices, nil
}

// sweepOf steps the first variable through an array's ids.
func sweepOf(a *model.Array) *xmldoc.Node {
	var function *xmldoc.Node
	if r := a.IDs[0]; len(a.IDs) == 1 {
		function = xmldoc.Element("func:LoopInteger").With("start", strconv.Itoa(r.First)).With("end", strconv.Itoa(r.Last)).With("step", strconv.Itoa(cmp.Or(r.Step, 1)))
	} else {
		var values []*xmldoc.Node
		for _, r := range a.IDs {
			for id := r.First; id <= r.Last; id += cmp.Or(r.Step, 1) {
				values = append(values, xmldoc.Leaf("func:Value", strconv.Itoa(id)))
			}
		}
		function = xmldoc.Element("func:Values", values...)
	}
	target := xmldoc.Element("sweep:DocumentNode",
		xmldoc.Element("sweep:NamespaceBinding").With("ns", posixNamespace).With("prefix", "posix"), xmldoc.Leaf("sweep:Match", "//posix:Environment[1]"))
	return xmldoc.Element("sweep:Sweep", xmldoc.Element("sweep:Assignment", target, function)).
		With("xmlns:sweep", sweepNamespace).With("xmlns:func", sweepNamespace+"/functions")
}
