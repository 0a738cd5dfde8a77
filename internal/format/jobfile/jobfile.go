// Package jobfile tells the formats of job files apart, reads each, and translates between them.
package jobfile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/berth/berth/internal/format/batch"
	"github.com/berth/berth/internal/format/gridengine"
	"github.com/berth/berth/internal/format/htcondor"
	"github.com/berth/berth/internal/format/jsdl"
	"github.com/berth/berth/internal/format/pbs"
	"github.com/berth/berth/internal/format/sbatch"
	"github.com/berth/berth/internal/format/tes"
	"github.com/berth/berth/internal/format/text"
	"github.com/berth/berth/internal/format/xmldoc"
	"github.com/berth/berth/internal/model"
)

type format struct {
	name  string
	is    func(lines []batch.Line) bool
	read  func(name string, data []byte, opts batch.Options) (*batch.File, error)
	write func(f *batch.File) (text []byte, notices []string, err error)
}

// formats are in the order in which they are tried. A file that is none of them is read as the first.
var formats = []format{
	{"slurm", sbatch.Is, sbatch.Read, sbatch.Write},
	{"pbs", pbs.Is, pbs.Read, pbs.Write},
	{"gridengine", gridengine.Is, gridengine.Read, gridengine.Write},
	{"htcondor", htcondor.Is, htcondor.Read, htcondor.Write},
	{"jsdl", never, jsdl.ReadFile, jsdl.Write},
	{"tes", never, tes.ReadFile, tes.Write},
}

// never is for the formats that are told by more than their lines.
func never([]batch.Line) bool { return false }

// document returns the name of the format of a file that is XML or JSON, or "".
func document(name string, data []byte) string {
	switch {
	case xmldoc.Is(name, data):
		return "jsdl"
	case tes.Is(name, data):
		return "tes"
	}
	return ""
}

// Names returns those of the formats.
func Names() (names []string) {
	for _, f := range formats {
		names = append(names, f.name)
	}
	return names
}

// Read reads a job file of any format. Its errors are *model.InvalidError, with name as their file.
func Read(name string, data []byte, opts batch.Options) (*batch.File, error) {
	if i := slices.Index(Names(), document(name, data)); i >= 0 {
		file, err := formats[i].read(name, data, opts)
		if err == nil {
			file.Format = formats[i].name
		}
		return file, err
	}
	source, err := (&batch.Notes{File: name}).Decode(data)
	if err != nil {
		return nil, err
	}
	lines := batch.Lines(source)
	header, _ := batch.Split(lines)
	// The header decides before the body, which may have another scheduler's lines left in it.
	i := slices.IndexFunc(formats, func(f format) bool { return f.is(header) })
	if i < 0 {
		i = max(slices.IndexFunc(formats, func(f format) bool { return f.is(lines) }), 0)
	}
	file, err := formats[i].read(name, data, opts)
	if err != nil {
		return nil, err
	}
	if file.Format = formats[i].name; i > 0 { // sbatch has its own rules for them
		for _, other := range formats[i+1:] {
			if other.is(header) {
				file.Notices = append(file.Notices, fmt.Sprintf("%s: it is read as %s, and its directives for %s are ignored", name, file.Format, other.name))
			}
		}
	}
	return file, nil
}

// Translation is a job file in another format.
type Translation struct {
	From, To string
	Text     []byte
	Notices  []string
}

// Translate writes a job file in another format. One that has it already is returned as it is.
func Translate(name string, data []byte, to string, opts batch.Options) (Translation, error) {
	i := slices.Index(Names(), to)
	if i < 0 {
		if near := text.Suggest(to, Names()); near != "" {
			return Translation{}, model.Invalidf("--to %s: did you mean %s?", to, near)
		}
		return Translation{}, model.Invalidf("--to %q: want one of %s", to, strings.Join(Names(), ", "))
	}
	file, err := Read(name, data, opts)
	if err != nil {
		return Translation{}, err
	}
	t := Translation{From: file.Format, To: to, Text: data, Notices: []string{}}
	switch {
	case t.From == to:
		return t, nil
	case file.Components != nil:
		return t, &model.InvalidError{File: name, Msg: "a heterogeneous job can't be translated: give each component a script of its own"}
	}
	var lost []string
	if t.Text, lost, err = formats[i].write(file); err != nil {
		return t, err
	}
	t.Notices = append(t.Notices, file.Notices...)
	for _, r := range file.Refusals {
		t.Notices = append(t.Notices, (&model.InvalidError{File: name, Line: r.Line, Msg: "not translated: " + r.Msg}).Error())
	}
	if t.Notices = slices.Concat(t.Notices, lost); !slices.Contains([]string{"jsdl", "tes"}, to) {
		t.Notices = append(t.Notices, leftovers(file, to)...)
		if n := len(file.Spec.Downloads) + len(file.Spec.Uploads); n > 0 {
			t.Notices = append(t.Notices, fmt.Sprintf("%s: not translated: the staging of %s", name, model.Count(n, "file")))
		}
	}
	return t, nil
}
