package compose

import (
	"maps"
	"slices"
	"sort"

	"github.com/berth/berth/internal/format/vgdl"
)

// counts settles the ranges of a document.
type counts map[*vgdl.Aggregate]int

func (n counts) of(a *vgdl.Aggregate) int { return max(n[a], a.Min) }

// machines returns the number of logical machines in one copy of an aggregate.
func (n counts) machines(a *vgdl.Aggregate) int {
	if a.Node != nil {
		return n.of(a)
	}
	each := 0
	for _, m := range a.Members {
		each += n.machines(m)
	}
	return n.of(a) * each
}

// scaled returns the counts that are num/den of the way from the least to these.
func (n counts) scaled(num, den int) counts {
	scaled := counts{}
	for a, count := range n {
		scaled[a] = a.Min + (count-a.Min)*num/den
	}
	return scaled
}

func (c *composer) narrowest() counts { return c.fullest().scaled(0, 1) }

func (c *composer) fullest() counts {
	n := counts{}
	for _, a := range c.ranged {
		n[a] = a.Max
	}
	return n
}

// widerCounts returns the counts to offer besides the narrowest: the widest that can be had, the
// widest that splits no bag, and three steps on the way up.
func (c *composer) widerCounts() (wider []counts) {
	if len(c.ranged) == 0 {
		return nil
	}
	widest := c.widest(true)
	for _, n := range []counts{widest, c.widest(false), widest.scaled(3, 4), widest.scaled(2, 4), widest.scaled(1, 4)} {
		same := func(o counts) bool { return maps.Equal(n, o) }
		if !same(c.narrowest()) && !slices.ContainsFunc(wider, same) {
			wider = append(wider, n)
		}
	}
	return wider
}

// widest widens all ranges in step, so that the first does not starve the rest, and then each by itself.
func (c *composer) widest(split bool) counts {
	const grades = 64
	c.steps = stepsToWiden
	feasible := func(n counts) bool { return c.solve(c.expand(n), split) != nil }
	fullest := c.fullest()
	n := fullest.scaled(largest(0, grades, func(grade int) bool { return feasible(fullest.scaled(grade, grades)) }), grades)
	for _, a := range c.ranged {
		n[a] = largest(n[a], a.Max, func(count int) bool {
			n[a] = count
			return feasible(n)
		})
	}
	return n
}

// largest bisects for the highest number above least, and up to most, that is ok. Failing that it
// returns least.
func largest(least, most int, ok func(int) bool) int {
	return least + sort.Search(most-least, func(i int) bool { return !ok(least + i + 1) })
}
