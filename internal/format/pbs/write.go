package pbs

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/berth/berth/internal/format/batch"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/platform"
)

// toSubmitDir starts a written script, because PBS alone has no option to leave the home folder.
const toSubmitDir = `cd "$PBS_O_WORKDIR" || exit # PBS starts a job in the home folder`

var anyPrefix = regexp.MustCompile(`^\s*#PBS`)

// Write returns another format's file as a script for OpenPBS or PBS Pro, and notices of what is lost.
func Write(f *batch.File) ([]byte, []string, error) {
	w := batch.NewWriter(f, model.DialectPBS, "#PBS ")
	spec, names, streams := &w.Spec, f.Spec.Script.Names, f.Spec.Script.Streams
	w.QsubOptions()
	for _, resource := range Resources(spec.Request) {
		w.Linef("-l %s", resource)
	}
	if queues := names.Partitions; len(queues) > 0 {
		w.Option("-q", "the queue", queues[0])
		w.LoseIf(len(queues) > 1, "the choice of "+strings.Join(queues[1:], ", ")+" too")
	}
	w.Option("-A", "the account", names.Account)
	symbols := map[string]string{}
	if a := spec.Array; a != nil && a.Len() == 1 {
		w.Lose("an array of one task")
	} else if a != nil {
		w.Linef("-J %s", w.Range(0))
		if symbols["a"] = "^array_index^"; a.Throttle > 0 {
			w.Linef("-W max_run_subjobs=%d", a.Throttle)
		}
	}
	if ids := w.After(":"); ids != "" {
		w.Linef("-W depend=afterok:%s", ids)
	}

	stream := func(option, pattern string) {
		if pattern != "" && spec.Chdir != "" && !path.IsAbs(pattern) {
			pattern = path.Join(strings.ReplaceAll(spec.Chdir, "%", "%%"), pattern)
		}
		w.QsubPath(option, pattern, symbols)
	}
	if stream("-o", streams.Stdout); w.Joined() {
		w.Linef("-j oe")
	} else {
		stream("-e", streams.Stderr)
	}
	w.LoseIf(streams.Stdin != "", "the input file "+streams.Stdin)
	w.LoseIf(streams.Append, "appending to the output files")

	prologue := ""
	if slices.Contains([]string{"sh", "bash", "dash", "ksh", "zsh"}, f.Language()) {
		if prologue = toSubmitDir + "\n"; spec.Chdir != "" {
			prologue += "cd -- " + platform.Quote(spec.Chdir) + " || exit\n"
		}
	} else {
		w.Noticef(0, "PBS starts a job in the home folder: have the script change to %s", path.Join("$PBS_O_WORKDIR", spec.Chdir))
	}
	text, err := w.Script(prologue, func(body []batch.Line) []batch.Line {
		header, _ := batch.Split(body)
		return batch.Matching(header, anyPrefix)
	})
	return text, w.Notices(), err
}
