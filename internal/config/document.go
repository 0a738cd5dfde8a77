package config

import (
	"cmp"
	"strings"

	"github.com/berth/berth/internal/format/yamldoc"
	"github.com/berth/berth/internal/model"
)

const maxSites = 1000

// A document is a valid config.yaml: what it says, and where it says it.
type document struct {
	Config
	src     string // with LF line ends
	root    *yamldoc.Node
	entries []string // the name of each item under sites, which for a pool is several of them
	linked  []mention
}

func parseDocument(file string, data []byte) (*document, error) {
	doc := &document{Config: Config{Strategy: model.DefaultStrategy(), Limits: defaultLimits, OIDC: defaultOIDC}}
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
		yamldoc.Key("policy", yamldoc.Policy(&d.Strategy.Policy)),
		agreementSettings(&d.Strategy),
		yamldoc.Key("database", d.decodeDatabase),
		yamldoc.Key("files", yamldoc.Text(&d.Files)),
		yamldoc.Key("key_file", yamldoc.Text(&d.KeyFile)),
		yamldoc.Key("oidc", d.OIDC.decode),
		allowSettings(&d.Allow),
		d.Limits.field(),
		quotaSettings(&d.Quotas),
		yamldoc.Key("notify", yamldoc.Each(maxRules, d.decodeSubscriber)),
		yamldoc.Key("smtp", d.SMTP.decode),
	}, yamldoc.PolicySettings(&d.Strategy)...)
	top = append(top, d.Listen.fields()...)
	err := top.DecodeTop(root, func(key string) string {
		switch {
		case decoders(new(Site).fields()).Has(key), key == "hosts":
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
	named := map[string]int{} // the line of each site and pool
	return yamldoc.Each(maxSites, func(_ string, entry *yamldoc.Node) error {
		machines, err := decodeEntry(entry)
		if err != nil {
			return err
		}
		name := cmp.Or(machines[0].Group, machines[0].Name)
		if line, taken := named[name]; taken {
			return yamldoc.ErrorAt(entry.LineOf("name"), "name: the site on line %d is called %s too; rename one", line, name)
		}
		named[name] = entry.LineOf("name")
		for _, m := range machines {
			if line, taken := named[m.Name]; taken && m.Group != "" {
				return yamldoc.ErrorAt(m.line, "hosts: the site on line %d is called %s too; name this machine, as in {name: b, ssh: %s}", line, m.Name, quote(m.SSH))
			}
			named[m.Name] = m.line
			d.Sites = append(d.Sites, m.Site)
		}
		if len(d.Sites) > maxSites {
			return yamldoc.ErrorAt(entry.Line, "%s: want at most %d, counting each machine of a pool", key, maxSites)
		}
		d.entries = append(d.entries, name)
		return nil
	})(key, list)
}

// decodeEntry returns one site, or the machines of a pool.
func decodeEntry(entry *yamldoc.Node) ([]machine, error) {
	if entry.Shape != yamldoc.Mapping {
		return nil, yamldoc.ErrorAt(entry.Line, `sites: want a site, such as "- {name: alpha, ssh: alpha-login}", not %s`, entry)
	}
	var s Site
	var hosts *yamldoc.Node
	err := append(decoders(s.fields()), yamldoc.Key("hosts", func(_ string, n *yamldoc.Node) error {
		hosts = n
		return nil
	})).Decode(entry)
	if err != nil {
		return nil, err
	}
	s.keepTilde(entry)
	if hosts != nil {
		return decodePool(s, entry, hosts)
	}
	if m, ok := entry.Member("cores"); ok && !m.Value.Null && s.Cores == 0 && strings.EqualFold(s.Kind, KindLocal) {
		return nil, yamldoc.ErrorAt(m.Line, "cores: %s: %v, or leave it out for all", m.Value, yamldoc.CountError(maxCount))
	}
	s, p := s.resolve()
	if p != nil {
		return nil, p.in(entry)
	}
	return []machine{{s, entry.LineOf("name")}}, nil
}

// keepTilde keeps a workdir that is a lone ~, which to YAML is null. Whoever wrote it meant the home
// folder, so it must not be dropped silently.
func (s *Site) keepTilde(entry *yamldoc.Node) {
	if m, ok := entry.Member("workdir"); ok && m.Value.Text == "~" {
		s.Workdir = "~"
	}
}

// in returns the problem as an error of the entry that the site was read from.
func (p *problem) in(entry *yamldoc.Node) error { return yamldoc.ErrorAt(p.line(entry), "%s", p.msg) }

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
