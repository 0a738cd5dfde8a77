package compose

import (
	"slices"
	"time"

	"github.com/berth/berth/internal/format/vgdl"
	"github.com/berth/berth/internal/match"
	"github.com/berth/berth/internal/model"
)

// A leaf is an aggregate of nodes, with the places that could serve it.
type leaf struct {
	*vgdl.Aggregate
	lineage     []*vgdl.Aggregate // from its definition down to itself
	slot        int
	spec        model.Spec // of its parts, but for their names, widths and places
	from, until time.Time  // when they may hold machines
	uniform     bool       // it is a cluster, or inside one
	options     []*option
}

// mixed is the class of an option whose nodes are not alike.
const mixed = -1

// An option is nodes of one site that may serve a leaf.
type option struct {
	leaf   *leaf
	site   *site
	groups []*group
	class  int
	cores  int

	rank    float64 // with the counts at hand
	offered bool    // a candidate with those counts has its nodes for the leaf

	// These are worked out when they are first needed.
	description *model.Description // of the site, as if it had no other nodes
	reaches     map[int]reach      // by width
	names       []string
}

// A reach is the partitions through which an option can serve some width.
type reach struct {
	partitions []string
	cores      int // in the largest
}

// findLeaves gives each aggregate of nodes its time and its options.
func (c *composer) findLeaves() error {
	c.slots = c.Document.Slots(c.Base.Window, c.Base.Request.Time)
	lineages := map[*vgdl.Aggregate][]*vgdl.Aggregate{}
	var descend func(above, members []*vgdl.Aggregate)
	descend = func(above, members []*vgdl.Aggregate) {
		for _, a := range members {
			if lineages[a] = append(slices.Clip(above), a); a.Max > a.Min {
				c.ranged = append(c.ranged, a)
			}
			descend(lineages[a], a.Members)
		}
	}
	descend(nil, c.Document.Definitions)

	for i, slot := range c.slots {
		for _, m := range slot.Members {
			if err := c.checkTime(m.Aggregate); err != nil {
				return err
			}
			l := &leaf{Aggregate: m.Aggregate, lineage: lineages[m.Aggregate], slot: i, spec: c.Base}
			l.spec.Hold, l.spec.Window, l.spec.Request, l.spec.Nodes = true, slot.Window, model.Request{Time: slot.Duration}, nil
			l.from, l.until = slot.Window.Earliest, l.spec.End()
			l.uniform = slices.ContainsFunc(l.lineage, func(a *vgdl.Aggregate) bool { return a.Kind == vgdl.Cluster })
			for _, s := range c.sites {
				l.options = append(l.options, l.optionsAt(s)...)
			}
			c.leaves = append(c.leaves, l)
		}
	}
	return nil
}

func (c *composer) checkTime(a *vgdl.Aggregate) error {
	switch t := a.Time; {
	case t == nil && c.Base.End().IsZero():
		return c.Document.Errorf(a.Pos, "%s has no time: give both --at and --time, or put a clause such as <%s, 1:00:00> after its count",
			a.Name, c.Now.AddDate(0, 0, 1).Format("2006-01-02@15:00"))
	case t != nil && t.Start.Before(c.Now):
		return c.Document.Errorf(t.Pos, "the start, %s, has passed: want one after %s",
			t.Start.Format(time.DateTime), c.Now.In(t.Start.Location()).Format(time.DateTime))
	}
	return nil
}

// allowed returns the groups of a site that satisfy the leaf's constraint.
func (l *leaf) allowed(s *site) []*group {
	return slices.DeleteFunc(slices.Clone(s.groups), func(g *group) bool { return !l.Node.Allows(g.attributes) })
}

// optionsAt returns all the nodes that are allowed, each class of them, and each group. The smaller
// ones may rank higher, or leave room for another part.
func (l *leaf) optionsAt(s *site) (options []*option) {
	add := func(groups []*group) {
		o := &option{leaf: l, site: s, groups: groups, class: groups[0].class}
		for _, g := range groups {
			if o.cores += g.cores(); g.class != o.class {
				o.class = mixed
			}
		}
		isNew := !slices.ContainsFunc(options, func(other *option) bool { return slices.Equal(other.groups, groups) })
		if isNew && (o.class != mixed || !l.uniform) && (o.whole() || !s.nameless) {
			options = append(options, o)
		}
	}
	allowed := l.allowed(s)
	for i, g := range allowed {
		if i == 0 {
			add(allowed)
		}
		add(slices.DeleteFunc(slices.Clone(allowed), func(o *group) bool { return o.class != g.class }))
		add(allowed[i : i+1])
	}
	return options
}

// whole reports whether the option leaves out none of its site's nodes.
func (o *option) whole() bool { return len(o.groups) == len(o.site.groups) }

func (o *option) has(g *group) bool { return slices.Contains(o.groups, g) }

func (o *option) nodes() []string {
	if o.names == nil {
		for _, g := range o.groups {
			o.names = append(o.names, g.names...)
		}
	}
	return o.names
}

// coresIn counts the option's cores in a partition that another option, or itself, has too.
func (o *option) coresIn(partition string, other *option) (cores int) {
	for _, g := range o.groups {
		if g.in(partition) && (other == o || other.has(g)) {
			cores += g.cores()
		}
	}
	return cores
}

// reach asks package match, as the broker will, which queues can serve a part of some width.
func (o *option) reach(width int) reach {
	r, known := o.reaches[width]
	if known || width > o.cores {
		return r
	}
	if o.description == nil {
		o.description, o.reaches = o.describe(), map[int]reach{}
	}
	spec := o.leaf.spec
	spec.Request.Tasks = width
	for _, m := range match.Queues(nil, &spec, &o.site.Site.Site, o.description) {
		if p := m.Target.Queue.Partition; m.Misfit == "" {
			r.partitions, r.cores = append(r.partitions, p), max(r.cores, o.coresIn(p, o))
		}
	}
	o.reaches[width] = r
	return r
}

// describe spares match the sifting of names, for each of the many widths that a search tries.
func (o *option) describe() *model.Description {
	desc := *o.site.Description
	desc.Partitions = slices.Clone(desc.Partitions)
	for i := range desc.Partitions {
		p := &desc.Partitions[i]
		p.Shapes = nil
		for _, g := range o.groups {
			if g.in(p.Name) {
				p.Shapes = append(p.Shapes, model.Shape{Count: g.count, Cores: g.shape.Cores})
			}
		}
	}
	return &desc
}
