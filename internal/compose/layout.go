package compose

import (
	"slices"
	"time"
)

// A part is cores that one queue is to serve, at any one of its options.
type part struct {
	*unit
	width   int
	options []*option // at most one a site
}

// A tenant is a part that may come to be at a site.
type tenant struct {
	*part
	option *option
}

// A layout is parts with their options. Whichever each part takes, all that they need of each other
// holds, and they fit.
type layout struct {
	*composer
	parts   []*part
	tenants [][]tenant // by site
}

// admits reports whether the part can have one more option.
func (l *layout) admits(p *part, o *option) bool {
	return l.connects(p, o) && l.fits(append(l.tenants[o.site.index], tenant{p, o}))
}

func (l *layout) connects(p *part, o *option) bool {
	l.steps--
	for _, q := range l.parts {
		if want := p.needs[q.index]; want != 0 && q != p {
			for _, other := range q.options {
				if !l.network.satisfies(want, o, other) {
					return false
				}
			}
		}
	}
	return true
}

func (l *layout) allow(p *part, o *option) {
	p.options = append(p.options, o)
	l.tenants[o.site.index] = append(l.tenants[o.site.index], tenant{p, o})
}

func (l *layout) push(p *part, o *option) {
	l.parts = append(l.parts, p)
	l.allow(p, o)
}

// pop undoes the last push.
func (l *layout) pop() {
	p := l.parts[len(l.parts)-1]
	at := &l.tenants[p.options[0].site.index]
	l.parts, *at, p.options = l.parts[:len(l.parts)-1], (*at)[:len(*at)-1], nil
}

// fits reports whether each tenant of a site has a queue with room for it, even if the scheduler
// starts the others first, and on the very nodes that it needs.
func (l *layout) fits(tenants []tenant) bool {
	total := 0
	for _, t := range tenants {
		total += t.width
	}
	for _, t := range slices.Backward(tenants) { // the newest is the likeliest not to
		l.steps--
		r := t.option.reach(t.width)
		roomy := func(partition string) bool {
			return t.option.coresIn(partition, t.option)-l.taken(t, partition, tenants) >= t.width
		}
		if total > r.cores && !slices.ContainsFunc(r.partitions, roomy) {
			return false
		}
	}
	return true
}

// taken returns the most of t's cores in a partition that the others can hold at once, during its time.
func (l *layout) taken(t tenant, partition string, tenants []tenant) (most int) {
	for _, slot := range l.slots {
		// The load only rises where a slot starts.
		if at := slot.Window.Earliest; t.holds(at) {
			held := 0
			for _, other := range tenants {
				if other.part != t.part && other.holds(at) {
					held += min(other.width, t.option.coresIn(partition, other.option))
				}
			}
			most, l.steps = max(most, held), l.steps-len(tenants)
		}
	}
	return most
}

func (l *leaf) holds(at time.Time) bool { return !at.Before(l.from) && at.Before(l.until) }
