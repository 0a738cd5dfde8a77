package gridengine

import (
	"path"
	"strings"

	"github.com/berth/berth/internal/format/batch"
	"github.com/berth/berth/internal/model"
)

// Write returns another format's file as a Grid Engine script, and notices of what is lost.
func Write(f *batch.File) ([]byte, []string, error) {
	w := batch.NewWriter(f, model.DialectGridEngine, "#$ ")
	spec, names, streams := &w.Spec, f.Spec.Script.Names, f.Spec.Script.Streams
	w.QsubOptions()
	writeShell(w)
	if w.Option("-wd", "the folder", spec.Chdir); !batch.IsPlain(spec.Chdir) {
		w.Linef("-cwd")
	}
	writeRequest(w)
	w.Option("-q", "the queue", names.Partitions...)
	w.Option("-P", "the account", names.Account)

	symbols := map[string]string{"j": "$JOB_ID", "J": "$JOB_ID", "A": "$JOB_ID", "a": "$TASK_ID", "x": "$JOB_NAME", "u": "$USER", "N": "$HOSTNAME"}
	if a := spec.Array; a != nil {
		w.Linef("-t %s", w.Range(1))
		if symbols["j"] = "$JOB_ID.$TASK_ID"; a.Throttle > 0 {
			w.Linef("-tc %d", a.Throttle)
		}
	}
	w.Value("-hold_jid", w.After(","))
	w.QsubPath("-i", streams.Stdin, symbols)
	if w.QsubPath("-o", streams.Stdout, symbols); w.Joined() {
		w.Linef("-j y")
	} else {
		w.QsubPath("-e", streams.Stderr, symbols)
	}
	if streams.Stdout+streams.Stderr != "" && !streams.Append {
		w.Noticef(0, "Grid Engine appends to an output file that exists")
	}
	text, err := w.Script("", func(body []batch.Line) []batch.Line { return batch.Matching(body, prefix) })
	return text, w.Notices(), err
}

// writeShell repeats the #! line, which a queue ignores unless it is set to unix_behavior.
func writeShell(w *batch.Writer) {
	words, language := strings.Fields(strings.TrimPrefix(w.From.Interpreter, "#!")), w.From.Language()
	switch {
	case len(words) == 1 && batch.IsShell(words[0]):
		w.Option("-S", "the shell", words[0])
		return
	case len(words) > 1 && batch.IsShell(words[0]) && path.Base(words[0]) == language:
		w.Option("-S", "the shell", words[0])
	case language == "bash" || language == "sh":
		if w.Linef("-S /bin/%s", language); len(words) == 2 {
			return
		}
	}
	w.Noticef(1, "only a queue whose shell_start_mode is unix_behavior heeds all of the #! line")
}

func writeRequest(w *batch.Writer) {
	r := w.Spec.Request
	if cores := r.TotalCores(); cores > 1 {
		name := "smp"
		if r.MinNodes() > 1 || r.Floats() {
			name = "mpi"
			w.LoseIf(!r.Floats() || r.CoresPerTask > 1, "the layout of the cores on the nodes")
		}
		w.Linef("-pe %s %d", name, cores)
		w.Noticef(0, "each site names its own parallel environments: see whether qconf -spl lists %s", name)
	}
	for _, resource := range Resources(r, Complexes{Memory: "h_vmem", GPUs: "gpu"}) {
		w.Linef("-l %s", resource)
	}
	if r.Exclusive || r.Memory == (model.Memory{Per: model.PerNode}) {
		w.Linef("-l exclusive=true")
	}
	if r.Exclusive || r.Memory.Per != "" || r.GPUs.Count > 0 {
		w.Noticef(0, "each site names its own resources: see whether qconf -sc lists those of the -l lines")
	}
}
