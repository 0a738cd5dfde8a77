package compose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/berth/berth/internal/match"
	"github.com/berth/berth/internal/model"
)

// UnmetError says that no composition was found. It wraps a *model.NoQueueError, with what each site
// can do for each aggregate.
type UnmetError struct {
	File    string
	Cause   string
	NoQueue model.NoQueueError
}

func (e *UnmetError) Error() string {
	_, table, _ := strings.Cut(e.NoQueue.Error(), "\n")
	return strings.TrimSpace(e.File + ": " + e.Cause + "\n" + table)
}

func (e *UnmetError) Unwrap() error { return &e.NoQueue }

func (c *composer) explain() error {
	e := &UnmetError{File: c.Document.File, Cause: c.cause()}
	for _, l := range c.leaves {
		for _, s := range c.sites {
			for _, v := range l.verdicts(s) {
				v.Site, v.Detail = s.Name, l.Name+": "+v.Detail
				e.NoQueue.Verdicts = append(e.NoQueue.Verdicts, v)
			}
		}
	}
	return e
}

// cause finds what stands in the way by asking for less: each aggregate alone, and all with any network.
func (c *composer) cause() string {
	units := c.expand(c.narrowest())
	feasible := func(units ...*unit) bool {
		c.steps = stepsToOffer
		return c.solve(units, true) != nil
	}
	var unserved []string
	for i, u := range units {
		if (i == 0 || u.leaf != units[i-1].leaf) && !feasible(u) {
			what := fmt.Sprintf("no site can serve %s (line %d, %s)", u.Name, u.Line, model.Count(u.width, "core"))
			switch {
			case u.uniform:
			case u.needs[u.index]&fast != 0:
				what += `, nor can sites with high bandwidth under "links:" in config.yaml`
			default:
				what += ", nor can the sites together"
			}
			unserved = append(unserved, what)
		}
	}
	if len(unserved) > 0 {
		return strings.Join(unserved, "; ")
	}

	feasible(units...)
	hedge := "can't be had"
	if stepsToOffer-c.steps >= stepsToSolve {
		hedge = "were not found, in a search that was cut short,"
	}
	for _, u := range units {
		for i := range u.needs {
			u.needs[i] &= alike
		}
	}
	if feasible(units...) {
		return "the aggregates " + hedge + ` with the network that they ask for; relax it, or declare it under "links:" in config.yaml`
	}
	return "the aggregates " + hedge + " all at once; ask for fewer cores, or for times that do not overlap"
}

// verdicts says what a site can do for a leaf by itself, at its narrowest.
func (l *leaf) verdicts(s *site) (verdicts []model.Verdict) {
	reject := func(why string) []model.Verdict { return []model.Verdict{{Decision: model.Rejected, Detail: why}} }
	options, allowed := l.optionsAt(s), l.allowed(s)
	switch {
	case s.barred != "":
		return reject(s.barred)
	case len(s.groups) == 0:
		return reject("shows no nodes")
	case len(allowed) == 0:
		return reject(fmt.Sprintf("no node has %s; %s", l.Node, s.values(l.Node.Attributes)))
	case len(options) == 0:
		return reject("only some of its nodes would do, and it does not show their names")
	case slices.ContainsFunc(options, func(o *option) bool { return o.reach(l.Min).cores > 0 }):
		return []model.Verdict{{Decision: model.Spare, Detail: "could serve it alone"}}
	}

	best := slices.MaxFunc(options, func(a, b *option) int { return a.cores - b.cores })
	note := ""
	if len(best.groups) < len(allowed) {
		note = " (of nodes that are alike; a TightBagOf may mix them)"
	} else if !best.whole() {
		note = " (of nodes with " + l.Node.String() + ")"
	}
	spec := (&part{unit: &unit{leaf: l}, width: l.Min, options: []*option{best}}).toSpec(l.Name)
	for _, m := range match.Queues(nil, spec, &s.Site.Site, s.Description) {
		if strings.HasPrefix(m.Misfit, "needs ") {
			m.Misfit += note
		}
		verdicts = append(verdicts, model.Verdict{Queue: m.Target.Queue.String(), Decision: model.Rejected, Detail: m.Misfit})
	}
	return verdicts
}

// values says what the site's nodes have for some attributes.
func (s *site) values(attributes []string) string {
	const shown = 8
	var said []string
	for _, name := range attributes {
		var values []string
		for _, g := range s.groups {
			values = append(values, g.attributes.Get(name)...)
		}
		slices.Sort(values)
		if values = slices.Compact(values); len(values) > shown {
			values = append(values[:shown], "…")
		}
		said = append(said, name+" is "+cmp.Or(strings.Join(values, ", "), "not known")+" there")
	}
	return strings.Join(said, "; ")
}
