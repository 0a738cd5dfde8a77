package compose

import (
	"slices"

	"github.com/berth/berth/internal/format/vgdl"
)

// Placing parts is NP-hard, so the work is bounded. A step is one look at an option or a tenant.
const (
	stepsToSolve = 300_000
	stepsToOffer = 2_000_000 // for all the candidates with the same counts
	stepsToWiden = 5_000_000
)

// A search backtracks for a layout with one option for each part.
type search struct {
	*layout
	units []*unit // those with the least choice first
	split bool
	floor int // it gives up with so many steps left
}

// solve returns a layout, or nil. If split is set it splits bags, when it finds no other way.
func (c *composer) solve(units []*unit, split bool) *layout {
	s := search{layout: &layout{composer: c, tenants: make([][]tenant, len(c.sites))}, units: slices.Clone(units)}
	slices.SortStableFunc(s.units, func(a, b *unit) int {
		switch {
		case a.uniform == b.uniform:
			return len(a.options) - len(b.options)
		case a.uniform:
			return -1
		}
		return 1 // a bag can make do with what the clusters leave
	})
	if s.run() {
		return s.layout
	}
	if s.split = split && !s.units[len(units)-1].uniform; s.split && s.run() {
		for _, u := range units {
			s.balance(u)
		}
		return s.layout
	}
	return nil
}

func (s *search) run() bool {
	s.floor = max(s.steps-stepsToSolve, 0)
	return !slices.ContainsFunc(s.units, s.stranded) && s.place(0, s.units[0].width, 0)
}

// place finds room for the cores that unit i has left, and then for the later units. Earlier pieces of
// it have passed over the options before first.
func (s *search) place(i, left, first int) bool {
	u := s.units[i]
	whole := &part{unit: u, width: left}
	for _, o := range u.options {
		if s.steps <= s.floor {
			return false
		}
		if !s.admits(whole, o) {
			continue
		}
		s.push(whole, o)
		if i+1 == len(s.units) || s.promising(i) && s.place(i+1, s.units[i+1].width, 0) {
			return true
		}
		s.pop()
	}

	if !s.splits(u) || len(s.parts)+len(s.units)-i >= vgdl.MaxParts {
		return false
	}
	for j := first; j < len(u.options) && s.steps > s.floor; j++ {
		piece, o := &part{unit: u}, u.options[j]
		width := largest(0, min(left-1, o.cores), func(width int) bool {
			piece.width = width
			return s.admits(piece, o)
		})
		if piece.width = width; width == 0 {
			continue
		}
		s.push(piece, o)
		if s.inReach(u) >= u.width && s.place(i, left-width, j+1) {
			return true
		}
		s.pop()
	}
	return false
}

func (s *search) splits(u *unit) bool { return s.split && !u.uniform }

// promising reports whether the units that depend on unit i still have somewhere to go. It spares the
// search all the ways to place the units in between. One copy of a leaf speaks for the others.
func (s *search) promising(i int) bool {
	var last *leaf
	for _, u := range s.units[i+1:] {
		if u.needs[s.units[i].index] != 0 && u.leaf != last {
			if last = u.leaf; s.stranded(u) {
				return false
			}
		}
	}
	return true
}

func (s *search) stranded(u *unit) bool {
	if s.splits(u) {
		return s.inReach(u) < u.width
	}
	p := &part{unit: u, width: u.width}
	return !slices.ContainsFunc(u.options, func(o *option) bool { return s.admits(p, o) })
}

// inReach returns the cores at the sites that a bag can still use, whether or not they are taken.
func (s *search) inReach(u *unit) (cores int) {
	most, p := make([]int, len(s.sites)), &part{unit: u}
	for _, o := range u.options {
		if more := o.cores - most[o.site.index]; more > 0 && s.connects(p, o) {
			most[o.site.index], cores = o.cores, cores+more
		}
	}
	return cores
}

// balance shares a split bag out by the size of its sites, if that fits. The search fills one site
// after another, and a part that needs a whole cluster has poor odds.
func (s *search) balance(u *unit) {
	var pieces []*part
	var widths, sizes []int // each size includes those before it
	total := 0
	for _, p := range s.parts {
		if p.unit == u {
			total += p.options[0].reach(p.width).cores
			pieces, widths, sizes = append(pieces, p), append(widths, p.width), append(sizes, total)
		}
	}
	given := 0
	for i, p := range pieces {
		p.width = u.width*sizes[i]/total - given
		given += p.width
	}
	if slices.ContainsFunc(pieces, func(p *part) bool { return p.width == 0 || !s.fits(s.tenants[p.options[0].site.index]) }) {
		for i, p := range pieces {
			p.width = widths[i]
		}
	}
}
