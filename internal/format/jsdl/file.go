package jsdl

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/internal/format/batch"
	"github.com/berth/berth/internal/format/xmldoc"
	"github.com/berth/berth/internal/model"
)

// agreementRoot begins a WS-Agreement document, which has JSDL inside it.
var agreementRoot = regexp.MustCompile(`(?i)<([\w.-]+:)?(Agreement|AgreementOffer|Template)[\s>]`)

// Is reports whether a file is meant as JSDL.
func Is(file string, data []byte) bool {
	text := bytes.ReplaceAll(data, []byte{0}, nil) // UTF-16 will do
	job, agreement := bytes.Index(bytes.ToLower(text), []byte("jobdefinition")), agreementRoot.FindIndex(text)
	return strings.EqualFold(path.Ext(file), ".jsdl") && agreement == nil || xmldoc.Is(file, data) && job >= 0 && (agreement == nil || job < agreement[0])
}

// task is one job of a file, or one point of its sweep.
type task struct {
	Job
	request  model.Request
	launcher []string
	in, out  []model.Transfer
	localIn  []string
	localOut []string
}

type reader struct {
	file   *batch.File
	opts   batch.Options
	tasks  []task
	notes  batch.Notes
	length time.Duration // as MBSDL states it
	swept  int           // bytes of the tasks' descriptions

	inputs, outputs map[string]bool // those of the spec
	firstIn         map[staged]bool // what the first task fetches
}

// ReadFile reads a JobDefinition, or an element that holds some. Several, or a sweep, make an array.
func ReadFile(name string, data []byte, opts batch.Options) (*batch.File, error) {
	root, err := xmldoc.Read(name, data)
	if err != nil {
		return nil, err
	}
	definitions := root.Find("JobDefinition")
	if root.Is("JobDefinition") {
		definitions = []*xmldoc.Node{root}
	}
	if len(definitions) == 0 {
		return nil, root.Errorf("<%s> has no JobDefinition; want JSDL, or a WS-Agreement offer", root.Name)
	}
	all, err := read(name, definitions, opts)
	for i := 0; len(definitions) > 1 && i < len(definitions) && err == nil; i++ {
		var part *batch.File
		part, err = read(name, definitions[i:i+1], opts)
		all.Parts = append(all.Parts, part)
	}
	return all, err
}

func read(name string, definitions []*xmldoc.Node, opts batch.Options) (*batch.File, error) {
	r := &reader{file: &batch.File{Name: name, Format: "jsdl"}, opts: opts, notes: batch.Notes{File: name}}
	for i, definition := range definitions {
		description := definition.Child("JobDescription")
		if description == nil {
			return nil, definition.Errorf("this JobDefinition has no JobDescription; want one in the namespace %s", Namespace)
		}
		if i == 0 {
			first, err := readJob(description) // as it is written, before any sweep
			if r.file.Command = append([]string{}, first.Command...); err != nil {
				return nil, err
			}
			r.file.Stated.Project = description.Child("JobIdentification").Child("JobProject").Text()
			if err := r.readScheduling(definition); err != nil {
				return nil, err
			}
		}
		if err := r.readTasks(definition, description); err != nil {
			return nil, err
		}
		for _, n := range definition.Unread() {
			r.notes.Noticef(n.Line, "%s is ignored: Berth does not act on it", n.Name)
		}
	}
	r.assemble(definitions[0])
	if r.file.Notices = r.notes.Notices(); len(r.file.Refusals) > 0 {
		r.file.Unrunnable = r.file.Refusals[0]
	}
	return r.file, nil
}

const maxRefusals = 30

// refuse notes why a file that reads well can't be run.
func (r *reader) refuse(at *xmldoc.Node, format string, args ...any) {
	r.refuseWith(at.Errorf(format, args...))
}

func (r *reader) refuseWith(err error) {
	refusal, ok := errors.AsType[*model.InvalidError](err)
	if ok && len(r.file.Refusals) < maxRefusals && !slices.ContainsFunc(r.file.Refusals, func(e *model.InvalidError) bool { return e.Line == refusal.Line }) {
		r.file.Refusals = append(r.file.Refusals, refusal)
	}
}

// readTasks reads a description as it is at each point of its definition's sweeps.
func (r *reader) readTasks(definition, description *xmldoc.Node) error {
	written := description.Size()
	return sweep(definition, maxTasks-len(r.tasks), func() error {
		if r.swept += max(written, description.Size()); r.swept > maxSwept {
			return definition.Errorf("with its sweeps written out, this comes to over %s; sweep fewer in one file", model.FormatSize(maxSwept))
		}
		return r.readTask(description)
	})
}

func (r *reader) readTask(description *xmldoc.Node) (err error) {
	var t task
	if t.Job, err = readJob(description); err != nil {
		return err
	}
	t.Time = cmp.Or(t.Time, r.length)
	posix := program(description.Child("Application"))
	if len(t.Command) == 0 {
		missing := "it has no Executable, so there is nothing to run; add one in a POSIXApplication"
		if t.Application != "" {
			missing = fmt.Sprintf("it names the application %.80q, and no Executable; add one in a POSIXApplication", t.Application)
		}
		r.refuse(cmp.Or(description.Peek("Application"), description), "%s", missing)
		posix.Skip("Argument", "Environment", "WorkingDirectory")
	}
	r.refuseWith(unmounted(posix))
	for i, name := range []string{"Input", "Output", "Error"} {
		t.Streams[i] = posix.Child(name).Text()
	}
	if err := cmp.Or(t.layOut(posix, description.Child("Resources")), r.readStaging(&t, description)); err != nil {
		return err
	}
	if len(r.tasks) > 0 && (t.request != r.tasks[0].request || t.Chdir != r.tasks[0].Chdir) {
		r.refuse(description, "its jobs differ in their resources or their WorkingDirectory, and an array's tasks can't; give each a file of its own")
	}
	r.tasks = append(r.tasks, t)
	return nil
}

// layOut makes the request. The processes of an SPMD application go before the counts of cores.
func (t *task) layOut(posix, resources *xmldoc.Node) (err error) {
	count := func(names ...string) int {
		n := posix.Child(names...)
		if n.Text() == "" {
			return 0
		}
		value, bad := Whole(n, "processes", model.MaxCount)
		err = cmp.Or(err, bad)
		return int(value)
	}
	processes, perHost, threads := count("NumberOfProcesses", "ProcessorCount"), count("ProcessesPerHost"), count("ThreadsPerProcess")
	r := model.Request{Time: t.Time, Exclusive: t.Exclusive, Nodes: t.Nodes}
	if t.Memory > 0 {
		r.Memory = model.Memory{Bytes: t.Memory, Per: model.PerNode}
	}
	if t.GPUs > 0 {
		r.GPUs = model.GPUs{Count: t.GPUs, Per: model.PerJob}
	}
	variation := strings.ToLower(posix.Child("SPMDVariation").Text())
	switch parallel := posix.Is("SPMDApplication", "MPIApplication"); {
	case parallel && !strings.Contains(variation, "openmp"):
		r.CoresPerTask, r.TasksPerNode = threads, perHost
		r.Tasks = cmp.Or(processes, t.Cores/max(threads, 1), perHost*max(t.Nodes, 1), max(t.Nodes, 1))
		t.launcher = []string{"mpiexec", "-n", strconv.Itoa(r.Tasks)}
	case t.Cores > 0 || threads > 0:
		r.Nodes = max(t.Nodes, 1)
		r.Tasks, r.CoresPerTask = r.Nodes, cmp.Or(t.Cores/r.Nodes, threads)
	}
	if t.request = r; threads > 0 {
		t.Env = append([]string{"OMP_NUM_THREADS=" + strconv.Itoa(threads)}, t.Env...)
	}
	if bad := r.Validate(); bad != nil && err == nil {
		return cmp.Or(resources, posix).Errorf("%v", bad)
	}
	return err
}
