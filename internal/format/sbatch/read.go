// Package sbatch reads Slurm batch scripts, and writes a request back as sbatch options.
//
// Real sbatch is the judge of the rules. Reading goes in four steps: the header is cut into words
// (header.go), the words become settings (getopt.go), Berth takes the settings that it interprets
// (request.go, script.go), and the rest pass through.
package sbatch

import (
	"cmp"
	"strings"

	"github.com/berth/berth/internal/format/batch"
	"github.com/berth/berth/internal/model"
)

// Read reads the batch script in data. Its errors are *model.InvalidError, with name as their file.
func Read(name string, data []byte, opts batch.Options) (*batch.File, error) {
	r := &reader{Notes: batch.Notes{File: name}, options: withPlugins(opts.Plugins)}
	source, err := r.Decode(data)
	if err != nil {
		return nil, err
	}
	lines := batch.Lines(source)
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

	f := &batch.File{}
	if f.Spec, err = r.spec(first, body); err != nil {
		return nil, err
	}
	if f.Spec.Script.CallsSrun {
		f.Calls = "srun"
	} else if callsScontrol(body) {
		f.Calls = "scontrol"
	}
	f.Portable = portable(f.Spec.Script)
	inHeader := func(l batch.Line) bool { return strings.HasPrefix(l.Text, "#SBATCH") || oldPrefix.MatchString(l.Text) }
	if err := r.SetScript(f, lines, inHeader, ""); err != nil {
		return nil, err
	}
	if len(components) > 1 {
		for _, c := range components {
			f.Components = append(f.Components, c.request)
		}
	}
	return r.Finish(f), nil
}

// reader gathers the findings about one file.
type reader struct {
	batch.Notes
	options []option
}

// component is one job of a heterogeneous job, or all of any other.
type component struct {
	request  model.Request
	settings *settings // those that are not part of the request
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
