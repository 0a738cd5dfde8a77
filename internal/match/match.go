// Package match says which queues of a site can serve a job, and why the others can't.
//
// It rejects only what the site's description rules out. When in doubt it lets the scheduler judge.
package match

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/berth/berth/internal/model"
)

// Match is the answer for one queue, or for a whole site when Target names no queue.
type Match struct {
	Target  model.Target
	Misfit  string   // why the queue can never serve the job; empty when it can
	Notices []string // what of the script is replaced there
}

// Settings returns why the site's settings alone rule the job out, or "". It needs no contact with
// the site.
func Settings(spec *model.Spec, site *model.Site) string {
	if len(spec.Sites) > 0 && !slices.ContainsFunc(spec.Sites, site.Called) {
		return "was not named by --site"
	}
	// A system that is not declared may yet be described.
	if why := (Class{Security: site.Security, OS: cmp.Or(site.OS, spec.OS)}).Bars(Class{Security: spec.Security, OS: spec.OS}); why != "" {
		return why
	}
	if site.Delegate && (spec.Hold || spec.Array != nil || spec.Pool != "") {
		return "takes whole jobs, and runs none of the pilots that slots, pools and arrays need"
	}
	for _, name := range spec.Needs {
		if _, ok := site.Paths[name]; !ok {
			return fmt.Sprintf("has no %s under paths in config.yaml", name)
		}
	}
	if spec.Script != nil {
		for _, d := range spec.Script.Directives {
			if d.Plugin && !slices.Contains(site.Plugins, d.Name) {
				return fmt.Sprintf("has no --%s under plugin_options in config.yaml", d.Name)
			}
		}
	}
	return ""
}

// Queues appends to dst the answer for each of the site's queues.
func Queues(dst []Match, spec *model.Spec, site *model.Site, desc *model.Description) []Match {
	if spec.OS != "" {
		if why := ClassOf(site, desc).Bars(Category(spec)); why != "" {
			return append(dst, Match{Misfit: why})
		}
	}
	if spec.Image != "" && site.NoImages && !desc.Images {
		return append(dst, Match{Misfit: "the job has an image, and this site has container: none"})
	}
	if site.Delegate && spec.Window.Timed() && desc.Free == nil {
		return append(dst, Match{Misfit: "signs no agreements, and runs no pilot that could wait for a set time"})
	}
	spec = spec.At(site.Speed)
	var names model.Names
	if spec.Script != nil {
		if spec.Script.CallsSrun && !desc.Slurm {
			return append(dst, Match{Misfit: "the script calls srun, and this site has no Slurm"})
		}
		names = spec.Script.Names
	}
	f := fitting{spec: spec, kind: site.Kind, names: &names, desc: desc, reservation: reservation(spec, desc)}
	f.nodes, f.confined = spec.Nodes[site.Name]
	if spec.Reservation != "" {
		if f.reservation == nil {
			return append(dst, Match{Misfit: "shows no reservation called " + spec.Reservation})
		}
		if f.reservation.Partition != "" {
			names.Partitions = nil // what the user asks for overrides the script
		}
	}
	if why := cmp.Or(incapable(spec, site, desc), looping(spec, desc)); why != "" {
		return append(dst, Match{Misfit: why})
	}
	if spec.Require != "" {
		var err error
		if f.require, err = Compile(spec.Require, true); err != nil {
			return append(dst, Match{Misfit: "--require: " + err.Error()})
		}
	}
	if f.site = site; len(site.Queues) > 0 {
		return f.configured(dst, site.Queues)
	}
	return f.discovered(dst)
}

// A fitting is one job at one site.
type fitting struct {
	spec        *model.Spec
	kind        string // of the site
	names       *model.Names
	desc        *model.Description
	reservation *model.Reservation // nil if it runs in none there
	site        *model.Site
	require     *Expression // nil for none
	confined    bool
	nodes       []string // the only ones that may serve it, if it is confined
}

// configured answers for the queues in a site's settings. The script's names narrow them down.
func (f *fitting) configured(dst []Match, queues []model.Queue) []Match {
	names, desc := f.names, f.desc
	queues = slices.Clone(queues)
	for i := range queues {
		if queues[i].Partition == "" {
			queues[i].Partition = desc.DefaultPartition()
		}
	}
	selected := narrow(queues, func(q model.Queue) bool { return slices.Contains(names.Partitions, q.Partition) })
	selected = narrow(selected, func(q model.Queue) bool { return q.Account != "" && q.Account == names.Account })
	selected = narrow(selected, func(q model.Queue) bool { return q.QOS != "" && q.QOS == names.QOS })
	for _, q := range queues {
		if slices.Contains(selected, q) {
			dst = append(dst, f.judge(q))
		} else {
			dst = append(dst, Match{Target: model.Target{Queue: q}, Misfit: "the script names another of this site's queues"})
		}
	}
	return dst
}

// narrow returns the queues that are wanted, or all of them if none is.
func narrow(queues []model.Queue, wanted func(model.Queue) bool) []model.Queue {
	if !slices.ContainsFunc(queues, wanted) {
		return queues
	}
	return slices.DeleteFunc(slices.Clone(queues), func(q model.Queue) bool { return !wanted(q) })
}

// discovered answers for a site whose settings name no queues: the partitions that the script
// names, or else its reservation's, or else the default one, or else the first other that can serve
// the job without putting it at risk of preemption.
func (f *fitting) discovered(dst []Match) []Match {
	names, desc := f.names, f.desc
	start := len(dst)
	for i := range desc.Partitions {
		if p := &desc.Partitions[i]; slices.Contains(names.Partitions, p.Name) {
			dst = append(dst, f.judge(model.Queue{Partition: p.Name}))
		}
	}
	if len(dst) > start {
		return dst
	}
	if r := f.reservation; r != nil && r.Partition != "" {
		return append(dst, f.judge(model.Queue{Partition: r.Partition}))
	}
	if len(desc.Partitions) == 0 {
		return append(dst, Match{Misfit: "shows no partition that you may use"})
	}

	first := desc.DefaultPartition()
	dst = append(dst, f.judge(model.Queue{Partition: first}))
	for i := 0; i < len(desc.Partitions) && dst[len(dst)-1].Misfit != ""; i++ {
		p := &desc.Partitions[i]
		if p.Name == first {
			continue
		}
		m := f.judge(model.Queue{Partition: p.Name})
		if m.Misfit == "" && p.Preemptible {
			m.Misfit = "may preempt jobs; to use it, name it in the script or under queues in config.yaml"
		}
		dst = append(dst, m)
	}
	return dst
}

func (f *fitting) judge(q model.Queue) Match {
	spec, desc := f.spec, f.desc
	m := Match{Target: model.Target{Queue: q}}
	i := slices.IndexFunc(desc.Partitions, func(p model.Partition) bool { return p.Name == q.Partition })
	if i < 0 {
		known := make([]string, len(desc.Partitions))
		for i, p := range desc.Partitions {
			known[i] = p.Name
		}
		m.Misfit = "is not a partition that you may use there; the site shows " + strings.Join(known, ", ")
		return m
	}
	p := &desc.Partitions[i]
	if f.reservation != nil {
		if m.Misfit = outside(spec, f.reservation, p.Name); m.Misfit != "" {
			return m
		}
		m.Target.Reservation = f.reservation.Name
	}
	if f.confined {
		if p, m.Target.Exclude, m.Misfit = confine(p, f.nodes); m.Misfit != "" {
			return m
		}
	}
	if spec.Hold && desc.OneNodeSlots {
		one := *p
		one.MaxNodes = 1
		if misfit(&spec.Request, p) == "" && misfit(&spec.Request, &one) != "" {
			m.Misfit = "a slot there must fit on one node"
			return m
		}
	}
	if f.require != nil && f.require.Of(f.site, desc, q, Now{}) == 0 {
		m.Misfit = "does not meet --require"
		return m
	}
	if m.Misfit = misfit(&spec.Request, p); m.Misfit == "" && spec.Script != nil {
		m.applyNames(spec.Script, p, desc)
		m.noteIdle(spec.Script, f.kind, desc)
	}
	return m
}
