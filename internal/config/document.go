package config

import (
	"github.com/berth/berth/internal/format/yamldoc"
	"github.com/berth/berth/internal/model"
)

const maxSites = 1000

// A document is a valid config.yaml: what it says, and where it says it.
type document struct {
	src      string // UTF-8, with LF line ends
	root     *yamldoc.Node
	sites    []Site // resolved, in the file's order
	links    []model.Link
	linked   []mention
	strategy model.Strategy
}

func parseDocument(file string, data []byte) (*document, error) {
	doc := &document{strategy: model.DefaultStrategy()}
	if err := yamldoc.Decode(file, data, doc.decode); err != nil {
		return nil, err
	}
	return doc, nil
}

func (d *document) decode(src string, root *yamldoc.Node) error {
	d.src, d.root = src, root
	top := append(yamldoc.Fields{
		yamldoc.Key("sites", d.decodeSites),
		yamldoc.Key("links", yamldoc.Each(maxLinks, d.decodeLink)),
		yamldoc.Key("policy", yamldoc.Policy(&d.strategy.Policy)),
	}, yamldoc.PolicySettings(&d.strategy)...)
	err := top.DecodeTop(root, func(key string) string {
		switch {
		case decoders(new(Site).fields()).Has(key):
			return `it belongs to a site, so indent it under one in "sites:"`
		case key == "policies":
			return `did you mean "policy"?`
		}
		return ""
	})
	if err != nil {
		return err
	}
	return d.checkLinks()
}

func (d *document) decodeSites(key string, list *yamldoc.Node) error {
	return yamldoc.Each(maxSites, func(_ string, entry *yamldoc.Node) error {
		s, err := decodeSite(entry)
		if err != nil {
			return err
		}
		if i := indexOf(d.sites, s.Name); i >= 0 {
			return yamldoc.ErrorAt(entry.LineOf("name"), "name: the site on line %d is called %s too; rename one", list.Items[i].LineOf("name"), s.Name)
		}
		d.sites = append(d.sites, s)
		return nil
	})(key, list)
}

func decodeSite(entry *yamldoc.Node) (Site, error) {
	if entry.Shape != yamldoc.Mapping {
		return Site{}, yamldoc.ErrorAt(entry.Line, `sites: want a site, such as "- {name: alpha, ssh: alpha-login}", not %s`, entry)
	}
	var s Site
	if err := decoders(s.fields()).Decode(entry); err != nil {
		return Site{}, err
	}
	// To YAML a lone ~ is null. Whoever wrote it here meant the home folder, so don't drop it silently.
	if m, ok := entry.Member("workdir"); ok && m.Value.Text == "~" {
		s.Workdir = "~"
	}
	s, p := s.resolve()
	if p != nil {
		return Site{}, yamldoc.ErrorAt(p.line(entry), "%s", p.msg)
	}
	return s, nil
}

// line returns the line to blame, within the entry that the site was read from.
func (p *problem) line(entry *yamldoc.Node) int {
	m, ok := entry.Member(p.key)
	if !ok {
		return entry.Line
	}
	if p.item > 0 {
		return m.Value.Items[p.item-1].Line
	}
	if inner, ok := m.Value.Member(p.member); ok {
		return inner.Line
	}
	return m.Line
}
