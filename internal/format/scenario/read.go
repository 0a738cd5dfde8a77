package scenario

import (
	"slices"
	"strings"

	"github.com/berth/berth/internal/format/yamldoc"
	"github.com/berth/berth/internal/model"
)

// The bounds keep a slip of the keyboard from taking all memory, or from running for ever.
const (
	maxSites     = 100
	maxWorkloads = 200
	maxOutages   = 1000
	maxCores     = 10_000_000
	maxBids      = 1_000_000
	maxJobs      = 5_000_000 // synthetic ones, in all
	maxDays      = int(model.MaxDuration / model.Day)

	maxFaults        = 0.9 // a site that always fails would be asked for ever
	minLoad, maxLoad = 0.01, 10
)

// A reader fills in a scenario.
type reader struct {
	*Scenario
	workloads []*yamldoc.Node // read last, since they name sites
	jobs      int             // the synthetic ones so far
}

func (r *reader) decode(_ string, root *yamldoc.Node) error {
	top := append(yamldoc.Fields{
		yamldoc.Key("sites", yamldoc.Each(maxSites, r.decodeSite)),
		yamldoc.Key("workloads", yamldoc.Each(maxWorkloads, func(_ string, n *yamldoc.Node) error {
			r.workloads = append(r.workloads, n)
			return nil
		})),
		yamldoc.Key("title", yamldoc.Text(&r.Title)),
		yamldoc.Key("seed", yamldoc.Parsed(&r.Seed, parseSeed)),
		yamldoc.Key("days", yamldoc.Count(&r.Days, maxDays)),
		yamldoc.Key("reaction", durationIn(&r.Reaction, 0, MaxLag)),
		yamldoc.Key("policies", r.decodePolicies),
	}, yamldoc.PolicySettings(&r.Strategy)...)
	if err := top.DecodeTop(root, misplaced); err != nil {
		return err
	}
	if len(r.Sites) == 0 {
		return yamldoc.ErrorAt(root.LineOf("sites"), `a scenario needs a site; add "sites: [%s]"`, siteExample)
	}
	if len(r.workloads) == 0 {
		return yamldoc.ErrorAt(root.LineOf("workloads"), `a scenario needs jobs; add "workloads: [{site: %s, synthetic: %s}]"`, r.Sites[0].Name, syntheticExample)
	}
	for _, n := range r.workloads {
		if err := r.decodeWorkload("workloads", n); err != nil {
			return err
		}
	}
	for i, s := range r.Sites {
		if s.Cores == 0 && !slices.ContainsFunc(r.Workloads, func(w Workload) bool { return w.Home == i && w.Log != "" }) {
			return yamldoc.ErrorAt(s.Line, `cores: site %s has no log to take its size from; add "cores: 128" or the like`, s.Name)
		}
	}
	return nil
}

// misplaced gives the remedy for a key that has no place at the top.
func misplaced(key string) string {
	switch {
	case key == "policy":
		return `did you mean "policies"?`
	case new(Site).fields().Has(key):
		return `it belongs to a site, so indent it under one in "sites:"`
	case key != "site" && new(reader).workloadFields(new(Workload)).Has(key):
		return `it belongs to a workload, so indent it under one in "workloads:"`
	}
	return ""
}

// decodePolicies reads a list of policies, or one by itself.
func (r *reader) decodePolicies(key string, n *yamldoc.Node) error {
	r.Policies = nil
	add := func(key string, n *yamldoc.Node) error {
		var p model.Policy
		if err := yamldoc.Policy(&p)(key, n); err != nil {
			return err
		}
		if slices.Contains(r.Policies, p) {
			return yamldoc.ErrorAt(n.Line, "%s: %s is listed twice; remove one", key, p)
		}
		r.Policies = append(r.Policies, p)
		return nil
	}
	if n.Shape == yamldoc.Scalar && !strings.ContainsAny(n.Text, ", ") {
		return add(key, n)
	}
	if len(n.Items) == 0 {
		return yamldoc.ErrorAt(n.Line, "%s: want a list of one or more, such as [isolated, race]", key)
	}
	return yamldoc.Each(len(n.Items), add)(key, n)
}

// decodeItem reads a mapping like the example, which must state the needed keys.
func decodeItem(key string, n *yamldoc.Node, fields yamldoc.Fields, example string, needed ...string) error {
	if err := fields.Decoder(example)(key, n); err != nil {
		return err
	}
	for _, name := range needed {
		if !n.States(name) {
			return yamldoc.ErrorAt(n.Line, "%s: %q is missing; add it, as in %s", key, name, example)
		}
	}
	return nil
}
