package htcondor

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/internal/format/batch"
	"github.com/berth/berth/internal/model"
)

// writable reports whether a value stays one, and on its line.
func writable(s string) bool {
	return batch.IsOneLine(s) && !strings.Contains(s, "$$") && !strings.HasSuffix(s, `\`) && strings.TrimSpace(s) == s
}

// Write returns a submit file that runs another format's script, and notices of what is lost. The script itself is
// the executable, since a submit file can't hold one.
func Write(f *batch.File) ([]byte, []string, error) {
	w := batch.NewWriter(f, model.DialectHTCondor, "")
	spec, script, p := &w.Spec, f.Spec.Script, f.Portable
	if f.Name == "-" || !writable(f.Name) {
		return nil, nil, w.Errorf(0, "a submit file runs the script by its name: save it in a file with a plain one")
	}
	command := func(name, value string) {
		if !writable(value) {
			w.Unwritable(name, value)
		} else if value != "" {
			w.Linef("%s = %s", name, Literal(value))
		}
	}
	command("executable", f.Name)
	w.Noticef(0, "the submit file runs the script as it is: keep it, with LF line ends and a #! line, and make it executable")
	command("batch_name", spec.Name)
	writeRequest(w)
	command("accounting_group", strings.Join(strings.Fields(script.Names.Account), "_"))
	if spec.Chdir != "" && !filepath.IsAbs(spec.Chdir) {
		w.Noticef(0, "HTCondor wants the folder %s to exist when the job is submitted", spec.Chdir)
	}
	command("initialdir", spec.Chdir)

	symbols := map[string]string{"j": "$(Cluster)", "J": "$(Cluster)", "A": "$(Cluster)"}
	var env, imported []string
	for _, entry := range spec.Env {
		switch {
		case !writable(entry + "."):
			w.Unwritable("the variable", entry)
		case strings.Contains(entry, "="):
			env = append(env, entry)
		default:
			imported = append(imported, entry)
		}
	}
	environment, queue := strings.TrimSuffix(Quote(env)[1:], `"`), "queue"
	if a := spec.Array; a != nil {
		var err error
		if queue, symbols["a"], err = queueStatement(w); err != nil {
			return nil, nil, err
		}
		environment += " " + batch.Variable(script.Dialect, batch.TaskID) + "=" + symbols["a"]
		if symbols["j"] = "$(Cluster).$(Process)"; a.Throttle > 0 {
			w.Linef("max_materialize = %d", a.Throttle)
		}
	}
	if environment != "" {
		w.Linef(`environment = "%s"`, strings.TrimSpace(environment))
	}
	if p.AllVariables {
		imported = []string{"true"}
	}
	command("getenv", strings.Join(imported, ", "))

	file := func(name, pattern string) string {
		value := w.Path(pattern, symbols, func(s string) (string, bool) { return s, writable(s) && !strings.ContainsAny(s, "$ ") })
		if value != "" {
			w.Linef("%s = %s", name, value)
		}
		return value
	}
	own := "condor-%j"
	file("input", script.Streams.Stdin)
	out := file("output", script.Streams.Stdout)
	if out == "" { // or HTCondor would throw it away
		out = file("output", own+".out")
	}
	if w.Joined() {
		w.Linef("error = %s", out)
	} else if file("error", script.Streams.Stderr) == "" {
		file("error", own+".err")
	}

	command("notification", map[[2]bool]string{{true, true}: "Always", {true, false}: "Complete", {false, true}: "Error"}[[2]bool{p.MailEnd, p.MailAbort}])
	command("notify_user", p.MailTo)
	w.LoseIf(p.MailBegin, "mail at the start")
	w.LoseIf(p.Begin != "", "the start time")
	w.LoseIf(script.Streams.Append, "appending to the output files")
	w.LoseIf(len(script.Names.Partitions) > 0, "the queue "+strings.Join(script.Names.Partitions, ","))
	w.LoseIf(len(spec.After) > 0, "waiting for other jobs")
	w.LoseNames()
	w.Linef("%s", queue)
	return []byte(w.Header()), w.Notices(), nil
}

func writeRequest(w *batch.Writer) {
	r := w.Spec.Request
	if r.MinNodes() > 1 {
		w.Noticef(0, "a job of the vanilla universe has one node, so it asks for the cores, memory and GPUs of all %d there", r.MinNodes())
	}
	one := model.Request{CoresPerTask: r.TotalCores(), Memory: model.Memory{Bytes: r.TotalMemory(), Per: model.PerNode}, GPUs: model.GPUs{Count: r.TotalGPUs(), Per: model.PerJob}}
	for _, d := range Resources(one) {
		w.Linef("%s = %s", d.Name, d.Value)
	}
	if r.Time > 0 && r.Time != model.Unlimited {
		w.Linef("allowed_execute_duration = %d", int64(model.CeilDiv(r.Time, time.Second)))
	}
	w.LoseIf(r.Exclusive || r.Memory == model.Memory{Per: model.PerNode}, "asking for a whole node")
}

// queueStatement returns the one for the array, and the macro that is then a task's id.
func queueStatement(w *batch.Writer) (statement, id string, err error) {
	a := w.Spec.Array
	if slices.Equal(a.IDs, []model.IDRange{{Last: a.Len() - 1, Step: 1}}) {
		return fmt.Sprint("queue ", a.Len()), "$(Process)", nil
	}
	if a.Len() > maxItems {
		return "", "", w.Errorf(0, "HTCondor numbers its jobs from 0, and a list of over %d other ids is too long: start the array at 0", maxItems)
	}
	ids := make([]string, a.Len())
	for i := range ids {
		ids[i] = strconv.Itoa(a.ID(i))
	}
	return "queue task in (" + strings.Join(ids, " ") + ")", "$(task)", nil
}
