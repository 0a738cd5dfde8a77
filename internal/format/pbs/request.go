package pbs

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/format/batch"
	"github.com/berth/berth/internal/format/text"
	"github.com/berth/berth/internal/model"
)

// counted are the resources that make the request, in the order in which they are read. Others pass through.
var counted = []string{"place", "select", "nodes", "procs", "ncpus", "ngpus", "gpus", "pmem", "mem", "walltime", "qos", "feature"}

// maxChunks bounds the kinds of chunk between plus signs, which keeps their sums from overflow.
const maxChunks = 10_000

func (r *reader) takeResources(v string) error {
	for _, item := range batch.Items(v) {
		name, value, ok := strings.Cut(item, "=")
		switch near := text.Suggest(name, []string{"walltime", "select"}); {
		case !ok || name == "" || value == "":
			return errors.New("want NAME=VALUE, with commas and no spaces between them")
		case slices.Contains(counted, name):
			r.resources[name] = batch.Setting{Value: value, Line: r.Line}
		case near != "":
			return fmt.Errorf("unknown resource %s: did you mean %s?", name, near)
		default:
			if strings.Contains(name, "mem") {
				r.Noticef(r.Line, "-l %s: only PBS sites honour it, and Berth does not count it as memory: state mem too", name)
			}
			r.Pass("l", item)
		}
	}
	return nil
}

func (r *reader) request() error {
	req := &r.Job.Spec.Request
	for _, rival := range []string{"nodes", "procs", "ncpus"} {
		if s, other := r.resources["select"], r.resources[rival]; s.Line > 0 && other.Line > 0 {
			return r.Errorf(other.Line, "-l %s conflicts with select on line %d: keep one of them", rival, s.Line)
		}
	}
	for _, name := range counted {
		s, stated := r.resources[name]
		if !stated {
			continue
		}
		r.Line = s.Line
		err := r.resource(name, s.Value)
		if err == nil {
			err = req.Validate()
		}
		if err != nil {
			return r.Errorf(s.Line, "-l %s=%.200s: %v", name, s.Value, err)
		}
	}
	return nil
}

func (r *reader) resource(name, value string) (err error) {
	req, n := &r.Job.Spec.Request, 0
	switch name {
	case "place":
		return r.takePlace(value)
	case "select":
		return r.takeChunks(value, r.selectChunk)
	case "nodes":
		r.arrangement = "scatter"
		return r.takeChunks(value, r.nodesChunk)
	case "procs":
		if n, err = batch.ParseCount(value, 1); req.Nodes > 0 {
			return errors.New("it conflicts with nodes: keep one of them")
		}
		req.Tasks = n
	case "ncpus":
		if n, err = batch.ParseCount(value, 1); n > req.TotalCores() {
			req.CoresPerTask = model.CeilDiv(n, req.TotalTasks())
		}
	case "ngpus", "gpus":
		if n, err = batch.ParseCount(value, 0); n > 0 {
			req.GPUs = model.GPUs{Count: model.CeilDiv(n, req.MinNodes()), Per: model.PerNode, Generic: true}
		}
	case "pmem", "mem":
		return r.takeMemory(name, value)
	case "walltime":
		req.Time, err = batch.ParseClock(value)
	case "qos":
		r.Script.Names.QOS = value
	case "feature":
		r.need(strings.Split(value, ":")...)
	}
	return err
}

// need stops once the request has too many features to be valid.
func (r *reader) need(features ...string) {
	req := &r.Job.Spec.Request
	for _, f := range features {
		if len(req.Features) <= model.MaxFeatures && !slices.Contains(strings.Split(req.Features, "&"), f) {
			req.Features = strings.TrimPrefix(req.Features+"&"+f, "&")
		}
	}
}

func parseSize(s string) (int64, error) {
	return batch.ParseSize(s, func(unit string) int64 {
		if words, ok := strings.CutSuffix(strings.ToLower(unit), "w"); ok {
			return 8 * batch.BinaryUnit(words)
		}
		return batch.BinaryUnit(unit)
	}, "500mb or 4gb")
}

// takeMemory reads pmem, which is for each process, or mem, which is for the whole job. The largest holds.
func (r *reader) takeMemory(name, value string) error {
	bytes, err := parseSize(value)
	req := &r.Job.Spec.Request
	other := *req
	switch {
	case name == "pmem":
		other.Memory = model.Memory{Bytes: model.CeilDiv(bytes, int64(max(req.CoresPerTask, 1))), Per: model.PerCore}
	case req.Floats():
		other.Memory = model.Memory{Bytes: model.CeilDiv(bytes, int64(req.TotalCores())), Per: model.PerCore}
	default:
		other.Memory = model.Memory{Bytes: model.CeilDiv(bytes, int64(req.MinNodes())), Per: model.PerNode}
	}
	if req.Memory.Bytes > 0 && other.TotalMemory() != req.TotalMemory() {
		r.Noticef(r.Line, "memory is stated twice, and the job asks for the larger amount")
	}
	if other.TotalMemory() > req.TotalMemory() {
		req.Memory = other.Memory
	}
	return err
}

func (r *reader) takePlace(value string) error {
	for word := range strings.SplitSeq(value, ":") {
		switch {
		case word == "free", word == "pack", word == "scatter", word == "vscatter":
			r.arrangement = strings.TrimPrefix(word, "v")
		case word == "excl", word == "exclhost":
			r.Job.Spec.Request.Exclusive = true
		case strings.HasPrefix(word, "group="):
			r.Noticef(r.Line, "place=%s is ignored: Berth does not group nodes by a site's own resources", word)
		case word != "shared":
			return errors.New("want free, pack or scatter, and excl or shared")
		}
	}
	return nil
}

// takeChunks reads the chunks between plus signs. read fills one in from its fields.
func (r *reader) takeChunks(value string, read func(c *model.NodeGroup, fields []string) error) (err error) {
	if strings.Count(value, "+") >= maxChunks {
		return fmt.Errorf("want at most %d chunks between plus signs: give those that are alike a count", maxChunks)
	}
	var chunks []model.NodeGroup
	for text := range strings.SplitSeq(value, "+") {
		c, fields := model.NodeGroup{Count: 1}, strings.Split(text, ":")
		if strings.Trim(fields[0], "-0123456789") == "" {
			if c.Count, err = batch.ParseCount(fields[0], 1); err != nil {
				return err
			}
			fields = fields[1:]
		} else if !strings.Contains(fields[0], "=") { // a node by its name
			r.Script.Names.Nodes, fields = append(r.Script.Names.Nodes, fields[0]), fields[1:]
		}
		if err := read(&c, fields); err != nil {
			return err
		}
		chunks = append(chunks, c)
	}
	r.layOut(chunks)
	return nil
}

func (r *reader) selectChunk(c *model.NodeGroup, fields []string) (err error) {
	threads := 0
	counts := map[string]*int{"ncpus": &c.Cores, "mpiprocs": &c.Tasks, "ngpus": &c.GPUs, "ompthreads": &threads}
	for _, field := range fields {
		switch name, value, ok := strings.Cut(field, "="); {
		case !ok:
			return errors.New("want a number and resources, such as 2:ncpus=8:mem=16gb")
		case counts[name] != nil:
			*counts[name], err = batch.ParseCount(value, 0)
		case name == "mem":
			c.Memory, err = parseSize(value)
		case name == "host", name == "vnode":
			r.Script.Names.Nodes = append(r.Script.Names.Nodes, value)
		case name == "ppn", name == "ncpu", name == "cpus":
			return fmt.Errorf("a chunk has no %s: write ncpus", name)
		default:
			r.Noticef(r.Line, "%s is ignored: Berth asks for chunks by their cores, memory and GPUs alone", field)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", field, err)
		}
	}
	c.Tasks, c.Cores = max(c.Tasks, 1), max(c.Cores, 1)
	if whole := model.CeilDiv(c.Cores, c.Tasks) * c.Tasks; whole != c.Cores {
		r.Noticef(r.Line, "%d processes can't share %s evenly, so a chunk asks for %d", c.Tasks, model.Count(c.Cores, "core"), whole)
		c.Cores = whole
	}
	if threads > 0 && threads != c.Cores/c.Tasks {
		r.Job.Spec.Env = slices.Insert(r.Job.Spec.Env, 0, "OMP_NUM_THREADS="+strconv.Itoa(threads))
	}
	return nil
}

func (r *reader) nodesChunk(c *model.NodeGroup, fields []string) (err error) {
	for _, field := range fields {
		switch name, value, ok := strings.Cut(field, "="); {
		case name == "ppn":
			c.Tasks, err = batch.ParseCount(value, 1)
		case name == "gpus":
			c.GPUs, err = batch.ParseCount(value, 0)
		case ok || name == "":
			return errors.New("want a number, ppn, gpus and properties, such as 2:ppn=8; other resources follow a comma")
		case slices.Contains([]string{"default", "shared", "exclusive_process", "exclusive_thread"}, name):
			r.Noticef(r.Line, "%s is ignored: Berth does not set the mode of a GPU", name)
		default:
			r.need(name)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", field, err)
		}
	}
	c.Tasks = max(c.Tasks, 1)
	c.Cores = c.Tasks
	return nil
}

// layOut makes the request of the chunks.
func (r *reader) layOut(chunks []model.NodeGroup) {
	var most, all model.NodeGroup
	for _, c := range chunks {
		most.Tasks, most.Cores, most.GPUs, most.Memory = max(most.Tasks, c.Tasks), max(most.Cores, c.Cores/c.Tasks), max(most.GPUs, c.GPUs), max(most.Memory, c.Memory)
		all.Count, all.Tasks, all.Cores, all.GPUs = all.Count+c.Count, all.Tasks+c.Count*c.Tasks, all.Cores+c.Count*c.Cores, all.GPUs+c.Count*c.GPUs
		all.Memory = int64(min(float64(all.Memory)+float64(c.Count)*float64(c.Memory), float64(2*model.PiB)))
	}
	every := func(holds func(model.NodeGroup) bool) bool {
		return !slices.ContainsFunc(chunks, func(c model.NodeGroup) bool { return !holds(c) })
	}
	req := &r.Job.Spec.Request
	if most.Cores > 1 {
		req.CoresPerTask = most.Cores
	}
	memory, gpus := model.Memory{Bytes: most.Memory, Per: model.PerNode}, model.GPUs{Count: most.GPUs, Per: model.PerNode, Generic: true}
	switch {
	case r.arrangement == "pack":
		req.Nodes, req.TasksPerNode, memory.Bytes, gpus.Count = 1, all.Tasks, all.Memory, all.GPUs
	case all.Count > 1 && most.Tasks == 1 && cmp.Or(r.arrangement, "free") == "free": // the chunks may share nodes
		req.Tasks = all.Tasks
		memory, gpus = model.Memory{Bytes: model.CeilDiv(most.Memory, int64(most.Cores)), Per: model.PerCore}, model.GPUs{Count: most.GPUs, Per: model.PerTask}
	case all.Tasks == all.Count*most.Tasks:
		req.Nodes, req.TasksPerNode = all.Count, most.Tasks
	default:
		req.Nodes, req.TasksPerNode, req.Tasks = all.Count, most.Tasks, all.Tasks
		if each := all.Memory / int64(all.Cores); every(func(c model.NodeGroup) bool { return c.Memory == each*int64(c.Cores) }) {
			memory = model.Memory{Bytes: each, Per: model.PerCore}
		}
		if each := all.GPUs / all.Tasks; every(func(c model.NodeGroup) bool { return c.GPUs == each*c.Tasks }) {
			gpus = model.GPUs{Count: each, Per: model.PerTask}
		}
	}
	if memory.Bytes > 0 {
		req.Memory = memory
	}
	if gpus.Count > 0 {
		req.GPUs = gpus
	}
	if req.TotalCores() > all.Cores || req.TotalGPUs() > all.GPUs || req.TotalMemory() > all.Memory+int64(all.Cores) {
		r.Noticef(r.Line, "the chunks differ, and a request has one kind: each gets as much as the largest")
	}
}
