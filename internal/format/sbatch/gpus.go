package sbatch

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/model"
)

var (
	// A type may start with a digit, as 1g.5gb and 2080ti do, so a count is tried first.
	gpuForm  = regexp.MustCompile(`^(?:(\d+)|(\w[\w.+-]*)(?::(\d+))?)$`)
	gresForm = regexp.MustCompile(`^(?:gres[:/])?([\w.+/-]+)(?::([^=\s]+))?$`)
)

// gpuOptions are the ways to ask for GPUs. The first that a script uses goes into its request:
// they come in the order of how much they say about the whole allocation.
var gpuOptions = []struct {
	name    string
	per     model.Per
	generic bool
}{
	{"gpus", model.PerJob, false},
	{"gpus-per-node", model.PerNode, false},
	{"gres", model.PerNode, true},
	{"gpus-per-task", model.PerTask, false},
}

// A resource is one item of a list of GPUs, or of generic resources.
type resource struct {
	text  string // as it was written
	isGPU bool
	kind  string
	count int
}

// takeGPUs takes the first item that asks for GPUs. The other items stay where they are, except
// for those that ask for none, which a site with no GPUs would refuse.
func (r *reader) takeGPUs(set *settings) model.GPUs {
	var gpus model.GPUs
	for _, o := range gpuOptions {
		s, parse := set.get(o.name), parseGPUs
		if o.generic {
			parse = parseGres
		}
		var rest []string
		taken := false
		for _, item := range valueOf(s, parse) {
			switch {
			case item.isGPU && item.count == 0:
			case item.isGPU && gpus.Count == 0:
				gpus, taken = model.GPUs{Count: item.count, Per: o.per, Type: item.kind, Generic: o.generic}, true
			default:
				rest = append(rest, item.text)
			}
		}
		if taken && len(rest) > 0 && !o.generic {
			r.Refusef(s.line, "--%s %q: a request has one type of GPU: ask for one, or list them with --gres", s.name, s.value)
		}
		set.replace(o.name, strings.Join(rest, ","))
	}
	return gpus
}

// parseGPUs reads a list of [TYPE:]COUNT. A type alone is one GPU.
func parseGPUs(s string) ([]resource, error) {
	var items []resource
	for _, item := range splitList(s) {
		gpu, ok := parseGPU(item)
		if !ok {
			return nil, fmt.Errorf("want a count of at most %d, or TYPE:COUNT such as a100:2", model.MaxCount)
		}
		items = append(items, gpu)
	}
	return items, nil
}

func parseGPU(s string) (resource, bool) {
	m := gpuForm.FindStringSubmatch(s)
	if m == nil {
		return resource{}, false
	}
	gpu := resource{text: s, isGPU: true, kind: m[2], count: 1}
	if digits := m[1] + m[3]; digits != "" {
		gpu.count, _ = strconv.Atoi(digits) // the largest int if it overflows
	}
	return gpu, gpu.count <= model.MaxCount
}

// parseGres reads a list of NAME[:TYPE][:COUNT].
func parseGres(s string) ([]resource, error) {
	if strings.EqualFold(s, "none") {
		return nil, nil
	}
	var items []resource
	for text := range strings.SplitSeq(s, ",") {
		m := gresForm.FindStringSubmatch(text)
		item, ok := resource{}, m != nil
		switch {
		case !ok:
		case m[1] == "gpu" && m[2] == "":
			item = resource{isGPU: true, count: 1}
		case m[1] == "gpu":
			item, ok = parseGPU(m[2])
		case strings.EqualFold(m[1], "gpu"):
			return nil, errors.New("write gpu in lower case")
		}
		if !ok {
			return nil, errors.New("want NAME[:TYPE][:COUNT], such as gpu:2 or gpu:a100:2")
		}
		item.text = text
		items = append(items, item)
	}
	return items, nil
}
