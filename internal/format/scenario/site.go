package scenario

import (
	"cmp"
	"slices"
	"time"

	"github.com/berth/berth/internal/format/yamldoc"
	"github.com/berth/berth/internal/model"
)

const (
	siteExample   = "{name: alpha, cores: 128}"
	outageExample = "{at: 2d, for: 3h}"
)

var schedulers = []string{"easy", "fcfs", "conservative"}

func (s *Site) fields() yamldoc.Fields {
	return yamldoc.Fields{
		yamldoc.Key("name", yamldoc.Parsed(&s.Name, parseName)),
		yamldoc.Key("cores", yamldoc.Count(&s.Cores, maxCores)),
		yamldoc.Key("scheduler", yamldoc.Choice(&s.Scheduler, schedulers)),
		yamldoc.Key("poll", durationIn(&s.Poll, time.Second, model.Day)),
		yamldoc.Key("max_bids", yamldoc.Count(&s.MaxBids, maxBids)),
		yamldoc.Key("private", yamldoc.Bool(&s.Private)),
		yamldoc.Section("faults", "{refusals: 5%, delay: 2s}",
			yamldoc.Key("refusals", shareIn(&s.Faults.Refusals, 0, maxFaults)),
			yamldoc.Key("lost_replies", shareIn(&s.Faults.LostReplies, 0, maxFaults)),
			yamldoc.Key("delay", durationIn(&s.Faults.Delay, 0, MaxLag)),
			yamldoc.Key("outages", yamldoc.Each(maxOutages, s.Faults.decodeOutage)),
		),
	}
}

func (r *reader) decodeSite(key string, n *yamldoc.Node) error {
	s := Site{Line: n.Line, Scheduler: schedulers[0], Poll: time.Minute}
	if err := decodeItem(key, n, s.fields(), siteExample, "name"); err != nil {
		return err
	}
	if i := slices.Index(r.siteNames(), s.Name); i >= 0 {
		return yamldoc.ErrorAt(n.LineOf("name"), "name: the site on line %d is called %s too; rename one", r.Sites[i].Line, s.Name)
	}
	slices.SortStableFunc(s.Faults.Outages, func(a, b Outage) int { return cmp.Compare(a.At, b.At) })
	r.Sites = append(r.Sites, s)
	return nil
}

func (r *reader) siteNames() (names []string) {
	for _, s := range r.Sites {
		names = append(names, s.Name)
	}
	return names
}

func (f *Faults) decodeOutage(key string, n *yamldoc.Node) error {
	var o Outage
	fields := yamldoc.Fields{
		yamldoc.Key("at", yamldoc.Duration(&o.At)),
		yamldoc.Key("for", yamldoc.PositiveDuration(&o.For)),
		yamldoc.Key("link", yamldoc.Bool(&o.Link)),
	}
	if err := decodeItem(key, n, fields, outageExample, "at", "for"); err != nil {
		return err
	}
	for _, other := range f.Outages {
		if o.Link == other.Link && o.At <= other.At+other.For && other.At <= o.At+o.For {
			return yamldoc.ErrorAt(n.Line, "%s: this one meets the one from %s to %s; join them, or move one",
				key, model.FormatDuration(other.At), model.FormatDuration(other.At+other.For))
		}
	}
	f.Outages = append(f.Outages, o)
	return nil
}
