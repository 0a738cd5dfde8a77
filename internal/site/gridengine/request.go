package gridengine

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	gescript "github.com/berth/berth/internal/format/gridengine"
	"github.com/berth/berth/internal/model"
)

// leastAddressSpace is what a pilot needs where memory is limited by h_vmem, which counts addresses that are
// reserved and never used.
const leastAddressSpace = 2 * model.GiB

// resources returns the options that ask a queue for a request, which qsub and qrsub both take.
func (c *cell) resources(r model.Request, t model.Target, spec *model.Spec) ([]string, error) {
	queue := t.Queue.Partition
	var widest int
	for _, p := range c.desc.Partitions {
		for _, s := range p.Shapes {
			if p.Name == queue {
				widest = max(widest, s.Cores)
			}
		}
	}
	values := gescript.Resources(model.Request{Time: r.Time}, gescript.Complexes{})
	node := r.Spread()[0]
	nodes, memory := r.MinNodes(), r.TotalMemory()
	slots := nodes * node.Cores
	switch whole := r.Exclusive || r.Memory == (model.Memory{Per: model.PerNode}); {
	case whole && c.exclusiveIn[queue]:
		values = append(values, c.exclusive.name+"=true")
	case whole && widest > 0:
		slots = max(nodes, model.CeilDiv(slots, widest)) * widest
	}

	options := []string{"-q", queue}
	var named string
	if spec.Script != nil {
		named = spec.Script.Names.Parallel
	}
	if pe, ok := choose(c.parallel[queue], named, r, slots, widest); ok {
		options = append(options, "-pe", pe, strconv.Itoa(slots))
	} else if slots > 1 {
		return nil, model.Faultf(model.FaultImpossible, "the queue %s has no parallel environment that gives %d slots on %s; qconf -spl lists them",
			queue, slots, model.Count(nodes, "node"))
	}

	if c.memory.name == "h_vmem" {
		// A default of 0 is a limit too, at which the job is killed.
		given := size(c.memory.fallback)
		if memory > 0 || c.memory.fallback == "0" || given > 0 && given*int64(slots/nodes) < leastAddressSpace {
			memory = max(memory, int64(nodes)*leastAddressSpace)
		}
	}
	if memory > 0 && c.memory.name != "" {
		values = append(values, fmt.Sprintf("%s=%dM", c.memory.name, model.CeilDiv(memory, int64(c.memory.shares(slots, nodes))*model.MiB)))
	}
	if node.GPUs > 0 {
		if c.gpus.name == "" {
			return nil, model.Faultf(model.FaultImpossible, "the site counts no GPUs")
		}
		// Rounded down, so that the slots' shares add up to no more than a node has.
		share := float64(node.GPUs*nodes*1e6/c.gpus.shares(slots, nodes)) / 1e6
		values = append(values, c.gpus.name+"="+strconv.FormatFloat(share, 'f', -1, 64))
	}
	if hosts := hostExpression(t); hosts != "" {
		values = append(values, "hostname="+hosts)
	}
	for _, value := range values {
		options = append(options, "-l", value)
	}
	return options, nil
}

// shares returns how many times a job is charged the amount that it asks for.
func (r resource) shares(slots, nodes int) int {
	if r.consumable != "YES" {
		return nodes
	}
	return slots
}

// choose returns the parallel environment that the script names, or else the first that keeps the layout.
func choose(all []environment, named string, r model.Request, slots, widest int) (string, bool) {
	if slices.ContainsFunc(all, func(pe environment) bool { return pe.name == named }) {
		return named, true
	}
	if slots == 1 {
		return "", false
	}
	var rules []string
	if r.MinNodes() == 1 && slots <= widest {
		rules = append(rules, "$pe_slots")
	}
	rules = append(rules, strconv.Itoa(slots/r.MinNodes()))
	if r.Floats() {
		rules = rules[:len(rules)-1]
		for each := min(slots, widest); each > 0; each-- {
			if slots%each == 0 && each%max(r.CoresPerTask, 1) == 0 {
				rules = append(rules, strconv.Itoa(each))
			}
		}
		if r.CoresPerTask <= 1 { // these may part a task's cores
			rules = append(rules, "$fill_up", "$round_robin")
		}
	}
	for _, rule := range rules {
		if i := slices.IndexFunc(all, func(pe environment) bool { return pe.rule == rule && pe.slots >= slots }); i >= 0 {
			return all[i].name, true
		}
	}
	return "", false
}

func hostExpression(t model.Target) string {
	var terms []string
	if len(t.Nodes) > 0 {
		terms = append(terms, "("+strings.Join(t.Nodes, "|")+")")
	}
	if len(t.Exclude) > 0 {
		terms = append(terms, "!("+strings.Join(t.Exclude, "|")+")")
	}
	return strings.Join(terms, "&")
}
