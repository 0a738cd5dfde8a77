package htcondor

import (
	"cmp"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/format/batch"
	"github.com/berth/berth/internal/model"
)

// job is the commands as they stand for one item of a queue statement.
type job struct {
	*reader
	variables map[string]string
	line      int // of the statement
	count     int
}

// get returns the value of the first of the commands that is stated. Most have a name without underscores too.
func (j *job) get(names ...string) batch.Setting {
	for _, name := range names {
		for _, key := range []string{name, strings.ReplaceAll(name, "_", "")} {
			s, ok := j.commands[key]
			if value, isVariable := j.variables[key]; isVariable {
				s, ok = batch.Setting{Value: value, Line: j.line}, true
			}
			if ok {
				j.used[key], s.Value = true, j.expand(s, j.variables)
				return s
			}
		}
	}
	return batch.Setting{}
}

// marks are those of a program, and what a glob has in their place.
var marks = strings.NewReplacer(batch.MarkJob, "*", batch.MarkTask, "*", batch.MarkStep, "*")

var noMarks = strings.NewReplacer(batch.MarkJob, "", batch.MarkTask, "", batch.MarkStep, "")

// fixed is get for what all tasks have in common.
func (j *job) fixed(names ...string) batch.Setting {
	s := j.get(names...)
	if unmarked := noMarks.Replace(s.Value); unmarked != s.Value {
		j.Noticef(s.Line, "%s is the same for all of an array's tasks, so the ids of the job are left out of it", names[0])
		s.Value = unmarked
	}
	return s
}

// number reads a command's value, and gives zero if it has none.
func number[T any](j *job, parse func(string) (T, error), names ...string) (n T) {
	if s := j.fixed(names...); s.Value != "" {
		var err error
		if n, err = parse(s.Value); err != nil {
			j.failf(s.Line, "%s = %s: %v; Berth works out no expressions", names[0], s.Value, err)
		}
	}
	return n
}

func (j *job) wholeNumber(names ...string) int {
	return number(j, func(s string) (int, error) { return batch.ParseCount(s, 0) }, names...)
}

func (j *job) is(name, value string) bool { return strings.EqualFold(j.get(name).Value, value) }

// add adds the job's tasks. They are one array, which has the first job's settings and the largest request.
func (j *job) add() {
	spec, first := &j.file.Spec, j.tasks == 0
	request := model.Request{CoresPerTask: j.wholeNumber("request_cpus")}
	request.Time = number(j, batch.ParseClock, "allowed_execute_duration", "allowed_job_duration")
	if bytes := number(j, parseMemory, "request_memory"); bytes > 0 {
		request.Memory = model.Memory{Bytes: bytes, Per: model.PerNode}
	}
	if n := j.wholeNumber("request_gpus"); n > 0 {
		request.GPUs = model.GPUs{Count: n, Per: model.PerNode, Generic: true}
	}
	if most := &spec.Request; first {
		*most = request
		j.settings()
	} else if *most != request {
		j.Noticef(j.line, "the jobs ask for different resources, and an array's tasks are alike: each gets the most that any asks for")
		most.CoresPerTask, most.Time = max(most.CoresPerTask, request.CoresPerTask), max(most.Time, request.Time)
		most.Memory, most.GPUs = cmp.Or(most.Memory, request.Memory), cmp.Or(most.GPUs, request.GPUs)
		most.Memory.Bytes, most.GPUs.Count = max(most.Memory.Bytes, request.Memory.Bytes), max(most.GPUs.Count, request.GPUs.Count)
	}

	image, rest := strings.TrimPrefix(j.fixed("container_image", "docker_image").Value, "docker://"), j.passed()
	if first {
		spec.Image, j.file.Portable.Rest = image, rest
		j.script.Directives = append(j.script.Directives, rest...)
	} else if image != spec.Image || !slices.Equal(rest, j.file.Portable.Rest) {
		j.Refusef(j.line, "the jobs differ in their image or their requirements, and an array's tasks are alike: give each kind a file of its own")
	}
	switch s := j.get("universe"); strings.ToLower(s.Value) {
	case "", "vanilla", "docker", "container":
	default:
		j.Refusef(s.Line, "universe = %s: Berth runs the vanilla, docker and container universes: use one of those", s.Value)
	}
	j.program.Runs, j.tasks = append(j.program.Runs, j.run()), j.tasks+j.count
}

func parseMemory(s string) (int64, error) {
	return batch.ParseSize(s, func(unit string) int64 { return batch.BinaryUnit(cmp.Or(unit, "M")) }, "2048 or 2 GB")
}

func (j *job) settings() {
	spec, p := &j.file.Spec, &j.file.Portable
	spec.Name, spec.Retries = strings.Trim(j.fixed("batch_name", "jobbatchname").Value, `"`), j.wholeNumber("max_retries")
	j.script.Names.Account, j.throttle = j.fixed("accounting_group").Value, j.wholeNumber("max_materialize")
	if s := j.fixed("getenv"); s.Value != "" {
		var isList error
		if p.AllVariables, isList = batch.ParseYes(s.Value); isList != nil {
			for _, name := range separator.Split(s.Value, -1) {
				if batch.IsVariable(name) {
					spec.Env = append(spec.Env, name)
				} else {
					j.Noticef(s.Line, "getenv: %s is ignored: name each variable in full", name)
				}
			}
		}
	}
	if j.is("hold", "true") {
		j.Refusef(j.get("hold").Line, "hold: %s", batch.Held)
	}
	if s := j.get("deferral_time", "cron_minute", "cron_hour"); s.Value != "" {
		j.Refusef(s.Line, "Berth does not read a start time here: remove it, and give --at or --every")
	}
	if s := j.get("transfer_output_remaps", "output_destination"); s.Value != "" {
		j.Noticef(s.Line, "output files are not renamed or sent elsewhere: they come back under their own names")
	}
	when := j.fixed("notification").Value
	p.MailTo, p.MailAbort = j.fixed("notify_user").Value, strings.EqualFold(when, "error") || strings.EqualFold(when, "always")
	p.MailEnd = strings.EqualFold(when, "complete") || strings.EqualFold(when, "always")
	for _, d := range []model.Directive{{Name: "notification", Value: when}, {Name: "notify_user", Value: p.MailTo}} {
		if d.Value != "" {
			j.script.Directives = append(j.script.Directives, d)
		}
	}
}

// passed returns the commands that only HTCondor sites get.
func (j *job) passed() (directives []model.Directive) {
	for _, key := range slices.Sorted(maps.Keys(j.commands)) {
		if !j.spend(j.line, len(key)) || !passed.MatchString(key) || key == "request_cpus" || key == "request_memory" || key == "request_gpus" {
			continue
		}
		s := j.fixed(key)
		if strings.HasPrefix(key, "request_") && key != "request_disk" {
			j.Noticef(s.Line, "%s: only HTCondor sites honour it; Berth counts request_cpus, request_memory and request_gpus", key)
		}
		if s.Value != "" {
			directives = append(directives, model.Directive{Name: j.spelling[key], Value: s.Value})
		}
	}
	return directives
}

func (j *job) words(name string, old func(string) []string, aliases ...string) []string {
	s := j.get(append([]string{name}, aliases...)...)
	words, ok := splitWords(s.Value, old)
	if !ok {
		j.failf(s.Line, `%s: a quote is never closed: inside "…", write "" for a double quote, and put a word with spaces in single ones`, name)
	}
	return words
}

func (j *job) run() batch.Run {
	executable := j.get("executable")
	if executable.Value == "" {
		j.failf(j.line, "there is nothing to run: add executable = PROGRAM above this line")
	}
	run := batch.Run{Count: j.count, Dir: j.get("initial_dir").Value}
	run.Argv = append([]string{executable.Value}, j.words("arguments", func(s string) []string { return strings.Fields(strings.ReplaceAll(s, `\"`, `"`)) }, "args")...)
	for _, entry := range j.words("environment", func(s string) []string { return strings.Split(s, ";") }, "env") {
		if entry = strings.TrimLeft(entry, " \t"); batch.IsVariable(entry) && strings.Contains(entry, "=") {
			run.Env = append(run.Env, entry)
		} else if entry != "" {
			j.failf(j.get("environment", "env").Line, `environment: %q is not NAME=VALUE: write "A=1 B='two words'"`, entry)
		}
	}
	inDir := func(name string) string {
		if name == "" || path.IsAbs(name) {
			return name
		}
		return path.Join(run.Dir, name)
	}
	run.Stdin, run.Stdout, run.Stderr = inDir(j.get("input").Value), inDir(j.get("output").Value), inDir(j.get("error").Value)

	inputs, outputs := j.get("transfer_input_files"), j.get("transfer_output_files")
	if j.is("should_transfer_files", "no") || run.Dir != "" && !filepath.IsLocal(marks.Replace(run.Dir)) {
		if inputs.Value+outputs.Value != "" {
			j.Noticef(cmp.Or(inputs.Line, outputs.Line), "no files are copied, since the job works in a folder that the site shares")
		}
		return run
	}
	if !path.IsAbs(executable.Value) && !j.is("transfer_executable", "false") {
		j.send(executable, "")
	}
	if run.Stdin != "" && !path.IsAbs(run.Stdin) {
		j.send(batch.Setting{Value: run.Stdin, Line: j.get("input").Line}, "")
	}
	for _, name := range batch.Items(inputs.Value) {
		name = strings.TrimSpace(name)
		source, link := inDir(name), inDir(name)
		if strings.Contains(name, "://") {
			source, link = name, path.Base(name)
		} else if strings.HasSuffix(name, "/") {
			link += "/"
		}
		j.send(batch.Setting{Value: source, Line: inputs.Line}, path.Join(run.Dir, path.Base(name)))
		run.Links = append(run.Links, link)
	}
	for _, name := range batch.Items(outputs.Value) {
		if name = inDir(strings.TrimSpace(name)); name != `""` && !j.bringBack(name) {
			j.Noticef(outputs.Line, "%s is not brought back, since it is outside the job's folder", marks.Replace(name))
		}
	}
	if outputs.Line == 0 && len(j.file.Spec.Inputs) > 0 {
		j.Noticef(j.line, "HTCondor would bring back every new file, and Berth only those that are named: list them in transfer_output_files, or give --out")
	}
	return run
}

// send adds an input, for each task if its name differs between them. place is where they look for it.
func (j *job) send(s batch.Setting, place string) {
	if strings.Contains(s.Value+place, batch.MarkJob) {
		j.failf(s.Line, "an input's path has $(Cluster), which is not known before the job is submitted: name it without")
	}
	for step := 0; step < j.count && j.spend(s.Line, len(s.Value)+len(place)); step++ {
		fill := func(name string) string {
			return strings.ReplaceAll(strings.ReplaceAll(name, batch.MarkTask, strconv.Itoa(j.tasks+step)), batch.MarkStep, strconv.Itoa(step))
		}
		source, at := fill(s.Value), fill(place)
		if other, taken := j.named[at]; taken && at != "" && other != source {
			j.Refusef(s.Line, "%s and %s would both be %s, since the jobs share a folder: give each an initialdir, or rename one", other, source, at)
			return
		}
		if _, sent := j.named["\x00"+source]; !sent {
			j.file.Spec.Inputs = append(j.file.Spec.Inputs, source)
		}
		if j.named[at], j.named["\x00"+source] = source, source; len(j.file.Spec.Inputs) > maxItems {
			j.failf(s.Line, "the jobs name over %d inputs: name their folder instead", maxItems)
		}
		if source == s.Value && at == place {
			return
		}
	}
}

var globSymbols = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "{", `\{`)

// bringBack adds an output, if it is inside the job's folder.
func (r *reader) bringBack(name string) bool {
	glob := marks.Replace(globSymbols.Replace(name))
	if filepath.IsLocal(glob) && !r.outputs[glob] {
		r.file.Spec.Outputs, r.outputs[glob] = append(r.file.Spec.Outputs, glob), true
	}
	return filepath.IsLocal(glob)
}
