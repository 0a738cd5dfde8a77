package compose

import (
	"cmp"
	"math"
	"reflect"
	"slices"

	"github.com/berth/berth/internal/format/vgdl"
	"github.com/berth/berth/internal/model"
)

const (
	maxVariants = 8   // candidates with the same counts
	maxChoices  = 512 // sites in all the parts of one candidate
	unranked    = -1e12
)

type candidate struct {
	Composition
	cores       int
	fewestSites int // of any part
	meanSites   float64
}

// candidates returns the best way that it finds to serve some counts, and then ways that use nodes
// which the earlier ones left out.
func (c *composer) candidates(n counts) (all []candidate) {
	c.steps = stepsToOffer
	units := c.expand(n)
	for _, l := range c.leaves {
		l.rankOptions(n)
	}
	add := func(l *layout) {
		next := l.candidate(n)
		if !slices.ContainsFunc(all, func(o candidate) bool { return reflect.DeepEqual(o.Slots, next.Slots) }) {
			all = append(all, next)
		}
	}
	for len(all) < maxVariants {
		seed := c.solve(units, true)
		if seed == nil {
			break
		}
		if len(all) == 0 && slices.ContainsFunc(c.leaves, (*leaf).ranked) {
			// More sites are better odds and a lower rank, so there is a choice to offer.
			add(seed.grown(0))
			add(seed.grown(0.5))
		}
		l := seed.grown(1)
		if !l.markOffered() {
			break
		}
		add(l)
		for _, l := range c.leaves {
			slices.SortStableFunc(l.options, preference)
		}
	}
	return all
}

func (l *leaf) ranked() bool {
	return slices.ContainsFunc(l.lineage, func(a *vgdl.Aggregate) bool { return a.Rank != nil })
}

func (l *leaf) rankOptions(n counts) {
	for _, o := range l.options {
		o.rank, o.offered = 0, false
		for _, a := range l.lineage {
			o.rank += o.rankBy(a, n)
		}
	}
	slices.SortStableFunc(l.options, preference)
}

// rankBy returns an aggregate's rank for the worst of the option's nodes.
func (o *option) rankBy(a *vgdl.Aggregate, n counts) float64 {
	if a.Rank == nil {
		return 0
	}
	worst := math.Inf(1)
	for _, g := range o.groups {
		rank, known := a.Rank.Of(g.attributes, n.machines(a))
		if !known {
			rank = unranked
		}
		worst = min(worst, rank)
	}
	return worst
}

// preference puts first what has not been offered, then the best, then what likely has most cores free.
func preference(a, b *option) int {
	switch {
	case a.offered == b.offered:
		free := func(o *option) float64 { return float64(o.cores) * o.site.idle }
		return cmp.Or(cmp.Compare(b.rank, a.rank), cmp.Compare(free(b), free(a)), b.cores-a.cores, a.site.index-b.site.index)
	case b.offered:
		return -1
	}
	return 1
}

// grown returns a copy in which the parts have taken turns to add sites, until none can. They take
// options that rank as high as their own, and the given share of those that rank lower.
func (l *layout) grown(share float64) *layout {
	g := &layout{composer: l.composer, tenants: make([][]tenant, len(l.sites))}
	untried := make([][]*option, len(l.parts))
	for i, p := range l.parts {
		g.push(&part{unit: p.unit, width: p.width}, p.options[0])
		options := p.leaf.options
		if share < 1 { // only while they are still in order of rank
			worse := 0
			for worse < len(options) && options[len(options)-1-worse].rank < p.options[0].rank {
				worse++
			}
			options = options[:len(options)-int(float64(worse)*(1-share))]
		}
		untried[i] = options
	}
	for choices, before := len(g.parts), 0; choices > before && choices < maxChoices; {
		before = choices
		for i, p := range g.parts {
			j := slices.IndexFunc(untried[i], func(o *option) bool {
				there := slices.ContainsFunc(g.tenants[o.site.index], func(t tenant) bool { return t.part == p })
				return !there && g.admits(p, o)
			})
			if j < 0 {
				untried[i] = nil
				continue
			}
			g.allow(p, untried[i][j])
			untried[i], choices = untried[i][j+1:], choices+1
		}
	}
	return g
}

// markOffered notes the options that the layout has, or has more than. It reports whether any is new.
func (l *layout) markOffered() (fresh bool) {
	for _, leaf := range l.leaves {
		for _, o := range leaf.options {
			covers := func(t tenant) bool {
				return t.leaf == leaf && !slices.ContainsFunc(o.groups, func(g *group) bool { return !t.option.has(g) })
			}
			if !o.offered && slices.ContainsFunc(l.tenants[o.site.index], covers) {
				o.offered, fresh = true, true
			}
		}
	}
	return fresh
}

func (l *layout) candidate(n counts) candidate {
	c := candidate{fewestSites: len(l.sites), Composition: Composition{Rank: l.rank(n)}}
	for _, slot := range l.slots {
		c.Slots = append(c.Slots, Slot{Name: slot.Name})
	}
	pieces := make([][]*part, vgdl.MaxParts) // by unit
	for _, p := range l.parts {
		pieces[p.index] = append(pieces[p.index], p)
	}
	for _, parts := range pieces {
		for i, p := range parts {
			c.Slots[p.slot].Parts = append(c.Slots[p.slot].Parts, p.toSpec(numbered(p.name, i, len(parts))))
			c.cores += p.width
			c.fewestSites = min(c.fewestSites, len(p.options))
			c.meanSites += float64(len(p.options))
		}
	}
	c.meanSites /= float64(len(l.parts))
	return c
}

func (l *layout) rank(n counts) (sum float64) {
	var ranked []*vgdl.Aggregate // in a set order, since sums of floats depend on it
	worst := map[*vgdl.Aggregate]float64{}
	for _, p := range l.parts {
		for _, a := range p.lineage {
			if _, seen := worst[a]; !seen {
				ranked, worst[a] = append(ranked, a), math.Inf(1)
			}
			for _, o := range p.options {
				worst[a] = min(worst[a], o.rankBy(a, n))
			}
		}
	}
	for _, a := range ranked {
		sum += worst[a]
	}
	return sum
}

func (p *part) toSpec(name string) *model.Spec {
	spec := p.spec
	spec.Name, spec.Request.Tasks, spec.Sites = name, p.width, nil
	for _, o := range slices.SortedFunc(slices.Values(p.options), func(a, b *option) int { return a.site.index - b.site.index }) {
		spec.Sites = append(spec.Sites, o.site.Name)
		if o.whole() {
			continue
		}
		if spec.Nodes == nil {
			spec.Nodes = map[string][]string{}
		}
		spec.Nodes[o.site.Name] = o.nodes()
	}
	return &spec
}
