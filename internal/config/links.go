package config

import (
	"errors"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/internal/format/yamldoc"
	"github.com/berth/berth/internal/model"
)

const (
	maxLinks    = 10_000
	linkExample = "{between: [alpha, beta], bandwidth: 10Gbit/s, latency: 2ms}"
)

var bandwidthForm = regexp.MustCompile(`^(\d+(?:\.\d+)?)\pZ?((?i)[kmgt]?)(?:((?i)bits?(?:/s)?)|(b|B)(?:/s|ps))$`)

// A mention is a link's naming of a site.
type mention struct {
	site string
	line int
}

func (d *document) decodeLink(key string, entry *yamldoc.Node) error {
	var l model.Link
	fields := yamldoc.Fields{
		yamldoc.Key("between", func(key string, n *yamldoc.Node) error {
			if n.Shape != yamldoc.List {
				return yamldoc.ErrorAt(n.Line, "%s: want a list of sites, such as [alpha, beta], not %s", key, n)
			}
			for _, item := range n.Items {
				name, err := item.Scalar(key)
				if err != nil {
					return err
				}
				if slices.Contains(l.Sites, name) {
					return yamldoc.ErrorAt(item.Line, "%s: %s is listed twice; a site needs no link to itself", key, name)
				}
				l.Sites, d.linked = append(l.Sites, name), append(d.linked, mention{name, item.Line})
			}
			return nil
		}),
		yamldoc.Key("bandwidth", yamldoc.Parsed(&l.Bandwidth, parseBandwidth)),
		yamldoc.Key("latency", yamldoc.Parsed(&l.Latency, parseLatency)),
	}
	switch err := fields.Decoder(linkExample)(key, entry); {
	case err != nil:
		return err
	case len(l.Sites) < 2:
		return yamldoc.ErrorAt(entry.LineOf("between"), "between: a link needs two sites or more, as in %s", linkExample)
	case l.Bandwidth == 0 && l.Latency == 0:
		return yamldoc.ErrorAt(entry.Line, "%s: this link says nothing; give it a bandwidth, a latency or both, as in %s", key, linkExample)
	}
	d.Links = append(d.Links, l)
	return nil
}

// checkLinks runs once the whole file is read, since links may come before the sites. A pool stands for all
// its machines.
func (d *document) checkLinks() error {
	names := slices.Clone(d.entries)
	for _, s := range d.Sites {
		if s.Group != "" {
			names = append(names, s.Name)
		}
	}
	for _, m := range d.linked {
		if len(names) == 0 {
			return yamldoc.ErrorAt(m.line, `between: there is no site %q; add it under "sites:"`, m.site)
		}
		if !slices.Contains(names, m.site) {
			return yamldoc.ErrorAt(m.line, "between: there is no site %q; %s", m.site, yamldoc.Remedy(m.site, names))
		}
	}
	for i, l := range d.Links {
		var sites []string
		for _, name := range l.Sites {
			for _, s := range d.Sites {
				if s.Called(name) && !slices.Contains(sites, s.Name) {
					sites = append(sites, s.Name)
				}
			}
		}
		d.Links[i].Sites = sites
	}
	return nil
}

// parseBandwidth returns bits a second. A bare "10G" is refused, because it may be bits or bytes.
func parseBandwidth(s string) (float64, error) {
	if m := bandwidthForm.FindStringSubmatch(strings.TrimSpace(s)); m != nil {
		bits, err := strconv.ParseFloat(m[1], 64)
		if m[2] != "" {
			bits *= math.Pow(1000, float64(1+strings.Index("kmgt", strings.ToLower(m[2]))))
		}
		if m[4] == "B" {
			bits *= 8
		}
		if err == nil && bits > 0 {
			return bits, nil
		}
	}
	return 0, errors.New("want a rate above zero with its unit, such as 10Gbit/s, 100Mbps or 1.2GB/s")
}

// parseLatency takes the fractions of a millisecond that other durations round away.
func parseLatency(s string) (time.Duration, error) {
	d, err := time.ParseDuration(strings.Join(strings.Fields(strings.ToLower(s)), ""))
	if err != nil || d <= 0 {
		return 0, errors.New("want a time above zero with its unit, such as 2ms or 150us")
	}
	return d, nil
}
