package config

import (
	"errors"
	"strings"

	"github.com/berth/berth/internal/format/text"
	"github.com/berth/berth/internal/model"
)

const (
	maxSize  = 1 << 20
	maxSites = 1000
)

// A document is a valid config.yaml: what it says, and where it says it.
type document struct {
	src   string // UTF-8, with LF line ends
	root  *node
	sites []Site // resolved, in the file's order
}

func parseDocument(file string, data []byte) (*document, error) {
	if len(data) > maxSize {
		return nil, &model.InvalidError{File: file, Msg: "the file is over 1 MiB; is it the right one?"}
	}
	src, err := text.Decode(file, data)
	if err != nil {
		return nil, err
	}
	doc := &document{src: src}
	if doc.root, err = parseYAML(src); err == nil {
		doc.sites, err = decodeSites(doc.root)
	}
	if err != nil {
		if e, ok := errors.AsType[*model.InvalidError](err); ok {
			e.File = file
		}
		return nil, err
	}
	return doc, nil
}

func decodeSites(root *node) ([]Site, error) {
	entries, err := siteEntries(root)
	if err != nil {
		return nil, err
	}
	var sites []Site
	for _, entry := range entries {
		s, err := decodeSite(entry)
		if err != nil {
			return nil, err
		}
		if i := indexOf(sites, s.Name); i >= 0 {
			p := &problem{key: "name"}
			return nil, errorAt(p.line(entry), "name: the site on line %d is called %s too; rename one", p.line(entries[i]), s.Name)
		}
		sites = append(sites, s)
	}
	return sites, nil
}

// siteEntries checks the top of the file, and returns the items of its list of sites.
func siteEntries(root *node) ([]*node, error) {
	if root.shape != mapping && !root.null {
		return nil, errorAt(root.line, `want "sites:" at the top, with a list of sites under it, not %s`, root)
	}
	for _, m := range root.members {
		// As in Compose files, keys that start with "x-" are a place for anchors.
		if m.key != "sites" && !strings.HasPrefix(m.key, "x-") {
			return nil, errorAt(m.line, "unknown key %q; %s", m.key, topRemedy(m))
		}
	}
	m, ok := root.member("sites")
	switch {
	case !ok || m.value.null:
		return nil, nil
	case m.value.shape != list:
		return nil, errorAt(m.value.line, `sites: want a list, with "- " before each site, not %s`, m.value)
	case len(m.value.items) > maxSites:
		return nil, errorAt(m.line, "sites: want at most %d", maxSites)
	}
	return m.value.items, nil
}

func topRemedy(m member) string {
	for _, f := range new(Site).fields() {
		if f.key == m.key {
			return `it belongs to a site, so indent it under one in "sites:"`
		}
	}
	if m.value.shape == mapping && text.Suggest(strings.ToLower(m.key), []string{"sites"}) == "" {
		return `want sites, or "x-` + m.key + `" for a key that only holds anchors`
	}
	return remedy(m.key, []string{"sites"})
}

func decodeSite(entry *node) (Site, error) {
	if entry.shape != mapping {
		return Site{}, errorAt(entry.line, `sites: want a site, such as "- {name: alpha, ssh: alpha-login}", not %s`, entry)
	}
	var s Site
	if err := decodeFields(s.fields(), entry); err != nil {
		return Site{}, err
	}
	// To YAML a lone ~ is null. Whoever wrote it here meant the home folder, so don't drop it silently.
	if m, ok := entry.member("workdir"); ok && m.value.text == "~" {
		s.Workdir = "~"
	}
	s, p := s.resolve()
	if p != nil {
		return Site{}, errorAt(p.line(entry), "%s", p.msg)
	}
	return s, nil
}

// line returns the line to blame, within the entry that the site was read from.
func (p *problem) line(entry *node) int {
	m, ok := entry.member(p.key)
	if !ok {
		return entry.line
	}
	if p.item > 0 {
		return m.value.items[p.item-1].line
	}
	if inner, ok := m.value.member(p.member); ok {
		return inner.line
	}
	return m.line
}
