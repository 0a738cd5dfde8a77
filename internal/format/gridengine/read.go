// Package gridengine reads and writes the batch scripts of Grid Engine.
package gridengine

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/berth/berth/internal/format/batch"
	"github.com/berth/berth/internal/format/sbatch"
	"github.com/berth/berth/internal/model"
)

var (
	prefix   = regexp.MustCompile(`^#\$`)
	option   = regexp.MustCompile(`^#\$[\s\p{Zs}]*\p{Pd}[A-Za-z]`)
	nearMiss = regexp.MustCompile(`^(?:\s+#\$|\$#)\s*-[A-Za-z]`)
	// oneNode matches the names that sites give to a parallel environment whose slots are all on one node.
	oneNode = regexp.MustCompile(`(?i)smp|omp$|openmp|thread|shared|shm|local|serial|multicore|onenode|single`)
	mpi     = regexp.MustCompile(`(?i)mpi|orte`)
)

// memoryNames are the usual complexes for the memory of each slot. The first that a script has is its request.
var memoryNames = []string{"h_vmem", "h_rss", "h_data", "m_mem_free", "mem_free", "mf", "mem", "virtual_free", "vf", "s_vmem"}

func isDirective(l batch.Line) bool { return prefix.MatchString(l.Text) }

// Is reports whether the lines have a #$ directive that is not the input of a command.
func Is(lines []batch.Line) bool {
	return len(batch.Matching(batch.WithoutHereDocuments(lines), option)) > 0
}

type reader struct {
	*batch.Qsub
	resources []resource
	latest    map[string]int // the index of the one that holds, by name
	soft      bool
	stdin     batch.Setting
	throttle  int
}

type resource struct {
	name string
	batch.Setting
}

// Read reads a script. Its errors are *model.InvalidError, with name as their file.
func Read(name string, data []byte, opts batch.Options) (*batch.File, error) {
	r := &reader{Qsub: batch.NewQsub(name, model.DialectGridEngine, opts), latest: map[string]int{}}
	source, err := r.Decode(data)
	if err != nil {
		return nil, err
	}
	lines, options := batch.Lines(source), r.options()
	for _, l := range lines { // qsub reads them to the end of the file
		if isDirective(l) {
			if err := r.Directive(l, l.Text[2:], options, false); err != nil {
				return nil, err
			}
		} else if nearMiss.MatchString(l.Text) {
			r.Noticef(l.Number, "this line is ignored, as qsub ignores it: a directive starts with exactly #$, in the first column")
		}
	}
	if err := r.request(); err != nil {
		return nil, err
	}

	usual, job, task := "%x.?%j", "%j", "undefined"
	if a := r.Job.Spec.Array; a != nil {
		a.Throttle, usual, job, task = r.throttle, "%x.?%A.%a", "%A", "%a"
	}
	symbols := []string{"$JOB_ID", job, "$TASK_ID", task, "$JOB_NAME", "%x", "$USER", "%u", "$HOSTNAME", "%N"}
	r.Script.Streams.Stdin, r.Script.Streams.Append = r.Stream(r.stdin, "", symbols...), r.Stdout.Line+r.Stderr.Line > 0
	return r.Done(lines, isDirective, usual, symbols...)
}

func (r *reader) options() map[string]batch.Option {
	one := func(take func(string) error) batch.Option { return batch.Option{Args: 1, Take: take} }
	flag := func(set func()) batch.Option { return batch.Option{Take: func(string) error { set(); return nil }} }
	unless := func(harmless bool, name, why string) batch.Option {
		return one(func(v string) error {
			yes, err := batch.ParseYes(v)
			if yes != harmless {
				r.Refusef(r.Line, "-%s %s: %s", name, v, why)
			}
			return err
		})
	}
	passed, dropped := batch.Option{Args: 1}, batch.Option{Args: 1, Drop: batch.NoMeaning}
	names := &r.Script.Names
	return r.With(map[string]batch.Option{
		"P": batch.Set(&names.Account), "ar": batch.Set(&names.Reservation), "wd": batch.Set(&r.Job.Spec.Chdir), "i": r.Keep(&r.stdin),
		"cwd": flag(func() { r.Job.Spec.Chdir = "" }), "hard": flag(func() { r.soft = false }), "soft": flag(func() { r.soft = true }),
		"l": one(r.takeResources), "q": one(r.takeQueues), "t": one(r.takeArray), "hold_jid": one(r.takeDependency),
		"pe": {Args: 2, Take: r.takeSlots},
		"j":  one(func(v string) (err error) { r.Join, err = batch.ParseYes(v); return err }),
		"tc": one(func(v string) (err error) { r.throttle, err = batch.ParseCount(v, 0); return err }),
		"b":  unless(false, "b", "it would take the script for a program: remove it"), "shell": dropped,

		"A": passed, "ac": passed, "sc": passed, "dc": passed, "c": passed, "ckpt": passed, "dl": passed, "js": passed,
		"masterq": passed, "R": passed, "binding": passed, "jc": passed, "notify": {},

		"now": dropped, "sync": dropped, "w": dropped, "pty": dropped, "display": dropped, "jsv": dropped,
		"terse": {Drop: batch.NoMeaning}, "clear": {Drop: "Berth reads no file of default options"},
		"hold_jid_ad": {Args: 1, Refuse: "Berth waits for whole jobs, and not task by task: remove it, and give --after j17"},
		"@":           {Args: 1, Refuse: "Berth does not read a file of options: put them in the script"},
		"verify":      {Refuse: "it asks that the job not be run: remove it"},
	})
}

func (r *reader) takeResources(v string) error {
	if r.soft {
		r.Noticef(r.Line, "-soft -l %s is ignored: Berth asks only for what a job needs", v)
		return nil
	}
	for _, item := range batch.Items(v) {
		name, value, ok := strings.Cut(item, "=")
		if !ok {
			value = "true"
		}
		if name == "" || value == "" {
			return errors.New("want NAME=VALUE, with commas and no spaces between them")
		}
		r.latest[name] = len(r.resources)
		r.resources = append(r.resources, resource{name, batch.Setting{Value: value, Line: r.Line}})
	}
	return nil
}

func (r *reader) takeQueues(v string) error {
	if r.soft {
		r.Noticef(r.Line, "-soft -q %s is ignored: Berth asks only for what a job needs", v)
		return nil
	}
	for _, item := range batch.Items(v) {
		queue, hosts, _ := strings.Cut(item, "@")
		if r.Script.Names.Partitions = append(r.Script.Names.Partitions, queue); hosts != "" {
			r.Noticef(r.Line, "@%s is ignored: name a node with -l hostname=", hosts)
		}
	}
	return nil
}

func (r *reader) takeArray(v string) (err error) {
	a, err := sbatch.ParseArray(v)
	if err == nil && (a.IDs == nil || a.Throttle > 0) {
		err = errors.New("want a range such as 1-100 or 2-10:2; a limit is -tc")
	}
	r.Job.Spec.Array = a
	return err
}

func (r *reader) takeDependency(v string) error {
	after := batch.ParseAfterOK("afterok:" + strings.ReplaceAll(v, ",", ":"))
	if r.Job.Spec.After = append(r.Job.Spec.After, after...); after == nil {
		r.Refusef(r.Line, "-hold_jid %s: %s", v, batch.ForeignJob)
	} else {
		r.Noticef(r.Line, "-hold_jid: Berth waits for those jobs to succeed, and not only to end")
	}
	return nil
}

func (r *reader) takeSlots(v string) error {
	name, slots, _ := strings.Cut(v, " ")
	least, most, isRange := strings.Cut(slots, "-")
	if least == "" {
		least = most
	}
	n, err := batch.ParseCount(least, 1)
	if m, bad := batch.ParseCount(most, n); err != nil || most != "" && bad != nil {
		return errors.New("want a name and a number of slots, such as smp 8, or a range such as 4-8")
	} else if isRange && (m != n || slots[0] == '-') {
		r.Noticef(r.Line, "-pe %s: Berth asks for one number of slots, which is %d", v, n)
	}
	req := &r.Job.Spec.Request
	r.Script.Names.Parallel, req.Tasks, req.CoresPerTask = name, 0, n
	if n > 1 && (mpi.MatchString(name) || !oneNode.MatchString(name)) {
		if req.Tasks, req.CoresPerTask = n, 0; !mpi.MatchString(name) {
			r.Noticef(r.Line, "-pe %s is taken to spread its slots over nodes: for one node, name it smp or give --nodes 1", name)
		}
	}
	return nil
}

func (r *reader) request() error {
	first := func(names ...string) string {
		for _, name := range names {
			if _, stated := r.latest[name]; stated {
				return name
			}
		}
		return ""
	}
	req, memory, limit := &r.Job.Spec.Request, first(memoryNames...), first("h_rt", "s_rt")
	for i, x := range r.resources {
		var err error
		switch infinite := strings.EqualFold(x.Value, "infinity"); {
		case i != r.latest[x.name]:
		case x.name == limit && infinite:
			req.Time = model.Unlimited
		case x.name == limit && strings.Count(x.Value, ":")%2 != 0:
			err = errors.New("want seconds, or all of HH:MM:SS")
		case x.name == limit:
			req.Time, err = batch.ParseClock(x.Value)
		case x.name == memory && !infinite:
			if req.Memory.Bytes, err = batch.ParseSize(x.Value, sizeUnit, "500M or 4G"); req.Memory.Bytes > 0 {
				req.Memory.Per = model.PerCore
			}
		case slices.Contains([]string{"gpu", "gpus", "ngpus", "gpu_card"}, x.name):
			if req.GPUs.Count, err = batch.ParseCount(strings.Replace(x.Value, "true", "1", 1), 0); req.GPUs.Count > 0 {
				req.GPUs.Per, req.GPUs.Generic = model.PerNode, true
			}
		case x.name == "exclusive", x.name == "excl":
			req.Exclusive, err = batch.ParseYes(x.Value)
		case (x.name == "hostname" || x.name == "h") && batch.IsPlain(x.Value) && x.Value[0] != '@':
			r.Script.Names.Nodes = []string{x.Value}
		default:
			if memory == "" && strings.Contains(x.name, "mem") {
				r.Noticef(x.Line, "-l %s: only Grid Engine sites honour it, and Berth does not count it as memory: give --mem, or state h_vmem too", x.name)
			}
			r.Pass("l", fmt.Sprint(x.name, "=", x.Value))
		}
		if err != nil {
			return r.Errorf(x.Line, "-l %s=%s: %v", x.name, x.Value, err)
		}
	}
	return nil
}

// sizeUnit counts a capital in powers of 1024, and a small letter in powers of 1000.
func sizeUnit(unit string) int64 {
	if decimal, ok := map[string]int64{"k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12}[unit]; ok {
		return decimal
	}
	return batch.BinaryUnit(unit)
}
