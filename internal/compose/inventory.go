package compose

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/format/text"
	"github.com/berth/berth/internal/format/vgdl"
	"github.com/berth/berth/internal/match"
	"github.com/berth/berth/internal/model"
)

var (
	builtIn = []string{"Arch", "Cores", "Features", "GPUs", "GPUType", "Memory", "OS", "Partition", "Processor", "Site", "Software"}
	// Nodes are alike when they agree in hardware, and the most memory is within memorySlack of the least.
	hardware = []string{"arch", "clock", "cores", "gpus", "gputype", "os", "processor"}
)

const memorySlack = 1.1

type site struct {
	*Site
	index    int
	barred   string // why it can serve nothing, if that is so
	groups   []*group
	nameless bool    // some of its nodes can't be named, and so can't be left out
	idle     float64 // the share of its cores that are free
}

// A group is those of a site's nodes that nothing tells apart.
type group struct {
	attributes vgdl.Node
	shape      *model.Shape
	partitions []string
	names      []string
	count      int
	class      int // the same for groups that are alike
}

func (g *group) cores() int { return g.count * g.shape.Cores }

func survey(index int, from *Site, base *model.Spec) *site {
	s := &site{Site: from, index: index, barred: match.Settings(base, &from.Site)}
	switch {
	case s.barred != "":
	case s.Retired:
		s.barred = "is no longer in config.yaml"
	case s.Description == nil:
		s.barred = "has not answered, so its nodes are not known; berth site check " + s.Name + " says why"
	default:
		s.findGroups()
		s.classify()
		var cores, free int
		for _, load := range s.Description.Load {
			cores, free = cores+load.Cores, free+load.FreeCores
		}
		s.idle = float64(free) / float64(max(cores, 1))
	}
	return s
}

// findGroups starts with a group for each shape, and moves a node to a finer one for each further
// partition that has it, and each declaration that is about it.
func (s *site) findGroups() {
	var all []*group
	var names []string
	groupOf := map[string]*group{}
	refine := func(names []string, change func(*group)) {
		finer := map[*group]*group{}
		for _, name := range names {
			g := groupOf[name]
			if g == nil {
				continue
			}
			if finer[g] == nil {
				f := &group{attributes: maps.Clone(g.attributes), shape: g.shape, partitions: slices.Clip(g.partitions)}
				change(f)
				finer[g], finer[f], all = f, f, append(all, f)
			}
			groupOf[name] = finer[g]
		}
	}

	for _, p := range s.Description.Partitions {
		for i := range p.Shapes {
			shape := &p.Shapes[i]
			g := &group{attributes: s.discovered(shape), shape: shape, partitions: []string{p.Name}}
			all = append(all, g)
			if len(shape.Names) < shape.Count {
				g.count, s.nameless = shape.Count, true
				continue
			}
			refine(shape.Names, func(g *group) { g.partitions = append(g.partitions, p.Name) })
			for _, name := range shape.Names {
				if groupOf[name] == nil {
					groupOf[name], names = g, append(names, name)
				}
			}
		}
	}
	for _, d := range s.Attributes {
		if len(d.Nodes) > 0 {
			refine(d.Nodes, func(g *group) { g.declare(d) })
			continue
		}
		for _, g := range all {
			g.declare(d)
		}
	}

	for _, name := range names {
		g := groupOf[name]
		g.names, g.count = append(g.names, name), g.count+1
	}
	s.groups = slices.DeleteFunc(all, func(g *group) bool { return g.count == 0 })
}

func (s *site) discovered(shape *model.Shape) vgdl.Node {
	n := vgdl.Node{"features": shape.Features, "software": slices.Sorted(maps.Keys(s.Paths))}
	set := func(name, value string) {
		if value != "" {
			n[name] = append(n[name], value)
		}
	}
	gpus := 0
	for _, kind := range slices.Sorted(maps.Keys(shape.GPUs)) {
		gpus += shape.GPUs[kind]
		set("gputype", kind)
	}
	set("gpus", strconv.Itoa(gpus))
	set("site", s.Name)
	set("cores", strconv.Itoa(shape.Cores))
	set("arch", shape.Arch)
	set("os", shape.OS)
	set("processor", shape.Processor)
	if shape.Memory > 0 {
		set("memory", strconv.FormatInt(shape.Memory/model.MiB, 10))
	}
	return n
}

// declare gives the group a declaration's attributes, if it is in one of the partitions.
func (g *group) declare(d model.Declaration) {
	if len(d.Partitions) > 0 && !slices.ContainsFunc(d.Partitions, g.in) {
		return
	}
	for name, values := range d.Values {
		if name = strings.ToLower(name); name == "software" || name == "features" {
			values = slices.Concat(g.attributes[name], values)
		}
		g.attributes[name] = values
	}
}

func (g *group) in(partition string) bool { return slices.Contains(g.partitions, partition) }

// classify says which groups are alike, and then adds the attributes that have no say in that.
func (s *site) classify() {
	memory := func(g *group) float64 {
		n, _ := model.ParseQuantity(strings.Join(g.attributes["memory"], ""))
		return n
	}
	var smallest []*group // of each class
	for _, g := range slices.SortedStableFunc(slices.Values(s.groups), func(a, b *group) int { return cmp.Compare(memory(a), memory(b)) }) {
		g.class = slices.IndexFunc(smallest, func(o *group) bool {
			differs := func(name string) bool { return !slices.Equal(g.attributes[name], o.attributes[name]) }
			return !slices.ContainsFunc(hardware, differs) && memory(g) <= memory(o)*memorySlack
		})
		if g.class < 0 {
			g.class, smallest = len(smallest), append(smallest, g)
		}
	}
	for _, g := range s.groups {
		g.attributes["partition"] = g.partitions
		if g.attributes["processor"] == nil { // many Slurm sites name it among the features
			g.attributes["processor"] = g.attributes["features"]
		}
	}
}

// checkAttributes refuses a name that no site has, which would otherwise just match nothing.
func (c *composer) checkAttributes() error {
	spelling := map[string]string{}
	for _, s := range c.Sites {
		for _, d := range s.Attributes {
			for name := range d.Values {
				spelling[strings.ToLower(name)] = name
			}
		}
	}
	for _, name := range builtIn {
		spelling[strings.ToLower(name)] = name
	}
	for _, a := range c.Document.Attributes {
		if spelling[strings.ToLower(a.Name)] != "" || strings.EqualFold(a.Name, vgdl.Nodes) {
			continue
		}
		known := slices.Sorted(maps.Values(spelling))
		remedy := `declare it under a site's "attributes:" in config.yaml, or use one of`
		if guess := text.Suggest(a.Name, known); guess != "" {
			remedy = "did you mean " + guess + "? The known ones are"
		}
		return c.Document.Errorf(a.Pos, "no site has the attribute %s; %s %s", a.Name, remedy, strings.Join(known, ", "))
	}
	return nil
}
