package compose

import (
	"slices"
	"strconv"

	"github.com/berth/berth/internal/format/vgdl"
)

// A unit is one copy of a leaf. One part serves it, or several if it is a bag that has to be split.
type unit struct {
	*leaf
	index  int
	name   string
	width  int
	copies []int      // which element it is in, of each aggregate above it
	needs  []relation // to each unit, by index, and between its own parts
}

// expand returns the units of the document.
func (c *composer) expand(n counts) (units []*unit) {
	for _, l := range c.leaves {
		var descend func(name string, copies []int)
		descend = func(name string, copies []int) {
			a := l.lineage[len(copies)]
			if a == l.Aggregate {
				units = append(units, &unit{leaf: l, index: len(units), name: name, width: n.of(a), copies: copies})
				return
			}
			for i := range n.of(a) {
				descend(numbered(name, i, a.Max), append(slices.Clip(copies), i))
			}
		}
		descend(l.Name, nil)
	}
	for _, u := range units {
		u.needs = make([]relation, len(units))
		for i, v := range units {
			u.needs[i] = between(u, v)
		}
	}
	return units
}

// numbered names one of several things. No name in a file has a dot, so it can't clash.
func numbered(name string, i, of int) string {
	if of == 1 {
		return name
	}
	return name + "." + strconv.Itoa(i+1)
}

// between returns what the aggregates around both units ask for, with the connector where they part ways.
func between(u, v *unit) (r relation) {
	if u.lineage[0] != v.lineage[0] {
		return 0
	}
	for depth := 0; ; depth++ {
		a := u.lineage[depth]
		r |= ofKind[a.Kind]
		if a.Node != nil || u.copies[depth] != v.copies[depth] {
			return r
		}
		if x, y := u.lineage[depth+1], v.lineage[depth+1]; x != y {
			return r | ofConnector[connector(a, x, y)]
		}
	}
}

// connector returns what joins two members of a chain, or "" if they are not neighbours.
func connector(a, x, y *vgdl.Aggregate) vgdl.Connector {
	i, j := slices.Index(a.Members, x), slices.Index(a.Members, y)
	if max(i, j)-min(i, j) != 1 {
		return ""
	}
	return a.Connectors[min(i, j)]
}
