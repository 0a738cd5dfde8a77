// Package sbatch reads Slurm batch scripts, and writes a request back as sbatch options.
//
// Real sbatch is the judge of the rules. Reading goes in four steps: the header is cut into words
// (header.go), the words become settings (getopt.go), Berth takes the settings that it interprets
// (request.go, script.go), and the rest pass through.
package sbatch

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/berth/berth/internal/format/text"
	"github.com/berth/berth/internal/model"
)

// maxSize is Slurm's default limit on a script.
const maxSize = 4 * model.MiB

// Options adapts the reader to the user's sites.
type Options struct {
	Plugins []string // long options that some site's plugins add
}

// File is what a batch script asks for.
type File struct {
	// Spec has only its Name (if the script gives one), Request, Script, Chdir, Array and After set.
	// For a heterogeneous job they are those of the first component.
	Spec model.Spec
	// Notices are what the user should hear, in the order of their lines. Each starts "file:line: ".
	Notices []string
	// Tasks is 1, or the size of the --array.
	Tasks int
	// Calls is "srun" or "scontrol" if the script runs that, and so acts on its allocation as a whole.
	Calls string
	// Components holds every component of a heterogeneous job, and is nil for any other.
	Components []model.Request
	// Unrunnable is a *model.InvalidError when the file reads well but Berth cannot run it.
	Unrunnable error
}

// Read reads the batch script in data. Its errors are *model.InvalidError, with name as their file.
func Read(name string, data []byte, opts Options) (*File, error) {
	r := &reader{name: name, options: withPlugins(opts.Plugins)}
	source, err := r.decode(data)
	if err != nil {
		return nil, err
	}
	lines := splitLines(source)
	parts, body, err := r.header(lines)
	if err != nil {
		return nil, err
	}
	components, err := r.components(parts)
	if err != nil {
		return nil, err
	}
	first := components[0]
	if err := r.checkIgnored(lines, body, first.settings.get("ignore-pbs").stated()); err != nil {
		return nil, err
	}

	f := &File{Tasks: 1}
	if f.Spec, err = r.spec(first, body); err != nil {
		return nil, err
	}
	if a := f.Spec.Array; a != nil {
		f.Tasks = a.Len()
	}
	if f.Spec.Script.CallsSrun {
		f.Calls = "srun"
	} else if callsScontrol(body) {
		f.Calls = "scontrol"
	}
	if f.Spec.Script.Text, err = r.executable(source); err != nil {
		return nil, err
	}
	if len(components) > 1 {
		for _, c := range components {
			f.Components = append(f.Components, c.request)
		}
	}
	f.Notices, f.Unrunnable = r.findings()
	return f, nil
}

// reader gathers the findings about one file.
type reader struct {
	name     string
	options  []option
	notices  []*model.InvalidError
	refusals []*model.InvalidError
}

// component is one job of a heterogeneous job, or all of any other.
type component struct {
	request  model.Request
	settings *settings // those that are not part of the request
}

func (r *reader) decode(data []byte) (string, error) {
	if int64(len(data)) > maxSize {
		return "", r.errorf(0, "the script is over Slurm's limit of %s: move its data to a file of its own, and send that with --in",
			model.FormatSize(maxSize))
	}
	source, err := text.Decode(r.name, data)
	if e, ok := errors.AsType[*model.InvalidError](err); ok && e.Line > 0 && bytes.HasPrefix(data, []byte("#")) {
		return "", r.errorf(e.Line, "the script carries a binary payload, which sbatch refuses too: move it to a file of its own, and send that with --in")
	}
	if err == nil && strings.TrimSpace(source) == "" {
		return "", r.errorf(0, "the script is empty")
	}
	return source, err
}

func (r *reader) components(parts [][]word) ([]component, error) {
	var all []component
	var previous model.Request
	for _, words := range parts {
		set, err := r.getopt(words)
		if err != nil {
			return nil, err
		}
		request, err := r.request(set)
		if err != nil {
			return nil, err
		}
		// Of all that a request holds, sbatch hands only --time and --mem on to the next component.
		request.Time = cmp.Or(request.Time, previous.Time)
		if previous.Memory.Per == model.PerNode {
			request.Memory = cmp.Or(request.Memory, previous.Memory)
		}
		all, previous = append(all, component{request, set}), request
	}
	return all, nil
}

// executable returns the script with the #! line that the kernel needs to run it.
func (r *reader) executable(source string) ([]byte, error) {
	first, _, _ := strings.Cut(source, "\n")
	if !strings.HasPrefix(first, "#!") {
		r.noticef(1, "the first line is not a #! line, so the script runs with /bin/bash")
		return []byte("#!/bin/bash\n" + source), nil
	}
	if cause := pasted(first); cause != "" {
		return nil, r.errorf(1, "the #! line %s", cause)
	}
	return []byte(source), nil
}

func (r *reader) errorf(line int, format string, args ...any) *model.InvalidError {
	return &model.InvalidError{File: r.name, Line: line, Msg: fmt.Sprintf(format, args...)}
}

func (r *reader) noticef(line int, format string, args ...any) {
	r.notices = append(r.notices, r.errorf(line, format, args...))
}

// refusef records a reason why Berth cannot run a script that sbatch could.
func (r *reader) refusef(line int, format string, args ...any) {
	r.refusals = append(r.refusals, r.errorf(line, format, args...))
}

// findings returns the notices and the first refusal, in the order of the file.
func (r *reader) findings() (notices []string, refusal error) {
	byLine := func(a, b *model.InvalidError) int { return cmp.Compare(a.Line, b.Line) }
	slices.SortStableFunc(r.notices, byLine)
	for _, n := range r.notices {
		notices = append(notices, n.Error())
	}
	if len(r.refusals) > 0 {
		refusal = slices.MinFunc(r.refusals, byLine)
	}
	return notices, refusal
}
