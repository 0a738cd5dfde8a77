package jsdl

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/format/xmldoc"
)

var (
	substringForm = regexp.MustCompile(`(?s)^substring\s*\((.*?),\s*(\d{1,6})\s*(?:,\s*(\d{1,6})\s*)?\)$`)
	stepForm      = regexp.MustCompile(`^(//?)(?:[\w.-]+:)?([\w.-]+|\*)(?:\[(?:(\d{1,6})|@(\w+)\s*=\s*['"]([^'"]*)['"])\])?`)
)

// locate finds what an XPath names. It knows steps by name, with a position or an attribute, inside substring().
func locate(match, root *xmldoc.Node) (t target, err error) {
	path := match.Text()
	if t.length = -1; substringForm.MatchString(path) {
		m := substringForm.FindStringSubmatch(path)
		from, _ := strconv.Atoi(m[2])
		if path, t.start = m[1], max(from-1, 0); m[3] != "" {
			t.length, _ = strconv.Atoi(m[3])
		}
	}
	nodes := []*xmldoc.Node{xmldoc.Element("", root)}
	for path = strings.TrimSuffix(strings.TrimSpace(path), "/text()"); path != ""; {
		m := stepForm.FindStringSubmatch(path)
		if m == nil {
			return t, match.Wants("a path of names, such as //posix:Argument[2], perhaps inside substring()")
		}
		nodes, path = step(nodes, m), path[len(m[0]):]
	}
	if len(nodes) != 1 || len(nodes[0].Children()) > 0 {
		return t, match.Errorf("%s %.200q names %d elements; want one that holds text", match.Name, match.Text(), len(nodes))
	}
	t.node = nodes[0]
	return t, nil
}

func step(parents []*xmldoc.Node, m []string) (found []*xmldoc.Node) {
	anyDepth, name, attribute := m[1] == "//", m[2], m[4]
	position, _ := strconv.Atoi(m[3])
	seen := map[*xmldoc.Node]bool{}
	var visit func(*xmldoc.Node)
	visit = func(parent *xmldoc.Node) {
		if seen[parent] {
			return
		}
		seen[parent] = true
		n := 0
		for _, child := range parent.Children() {
			if name == "*" || child.Is(name) {
				if n++; (position == 0 || n == position) && (attribute == "" || child.Attr(attribute) == m[5]) {
					found = append(found, child)
				}
			}
			if anyDepth {
				visit(child)
			}
		}
	}
	for _, parent := range parents {
		visit(parent)
	}
	return found
}
