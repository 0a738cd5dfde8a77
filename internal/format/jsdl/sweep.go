package jsdl

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/format/xmldoc"
)

// maxTasks bounds the jobs of one document, each of which has a command of its own.
const maxTasks = 10_000

// level is one Sweep: its assignments step together, and at each step its inner sweeps run one after another.
type level struct {
	assignments []assignment
	inner       []level
}

type assignment struct {
	targets []target
	values  []string
}

// target is an element's text, or length of its characters from start. A negative length is all the rest.
type target struct {
	node          *xmldoc.Node
	start, length int
}

// sweep calls each with the definition as it is at each point of its sweeps, or once if it has none.
func sweep(definition *xmldoc.Node, most int, each func() error) error {
	levels, count, err := readLevels(definition, definition)
	if err != nil {
		return err
	}
	if count > most {
		return cmp.Or(definition.Peek("Sweep"), definition).Errorf("this comes to more than %d jobs, which is the most in one file; split it, or use --array", maxTasks)
	}
	return walk(levels, nil, each)
}

// readLevels returns the sweeps in an element, and how many points they have, or else some number above maxTasks.
func readLevels(parent, root *xmldoc.Node) (levels []level, count int, err error) {
	for _, n := range parent.All("Sweep") {
		var l level
		for _, a := range n.All("Assignment") {
			read, err := readAssignment(a, root)
			if err != nil {
				return nil, 0, err
			}
			if l.assignments = append(l.assignments, read); len(read.values) != len(l.assignments[0].values) {
				return nil, 0, a.Errorf("this Assignment has %d values, and the first of its Sweep %d; want as many", len(read.values), len(l.assignments[0].values))
			}
		}
		if l.assignments == nil {
			return nil, 0, n.Errorf("this Sweep has no Assignment")
		}
		var each int
		if l.inner, each, err = readLevels(n, root); err != nil {
			return nil, 0, err
		}
		if levels, count = append(levels, l), count+each*len(l.assignments[0].values); count > maxTasks {
			return nil, maxTasks + 1, nil
		}
	}
	return levels, max(count, 1), nil
}

type edit struct {
	target
	value string
}

func walk(levels []level, edits []edit, each func() error) error {
	if len(levels) == 0 {
		defer apply(edits)()
		return each()
	}
	for _, l := range levels {
		for step := range l.assignments[0].values {
			more := slices.Clone(edits)
			for _, a := range l.assignments {
				for _, t := range a.targets {
					more = append(more, edit{t, a.values[step]})
				}
			}
			if err := walk(l.inner, more, each); err != nil {
				return err
			}
		}
	}
	return nil
}

// apply makes the edits from the right, since each counts in the text as it was written.
func apply(edits []edit) (undo func()) {
	was := map[*xmldoc.Node]string{}
	for _, e := range slices.SortedStableFunc(slices.Values(edits), func(a, b edit) int { return b.start - a.start }) {
		text := []rune(e.node.Text())
		if _, saved := was[e.node]; !saved {
			was[e.node] = string(text)
		}
		start, end := min(e.start, len(text)), len(text)
		if e.length >= 0 {
			end = min(start+e.length, end)
		}
		e.node.SetText(string(text[:start]) + e.value + string(text[end:]))
	}
	return func() {
		for node, text := range was {
			node.SetText(text)
		}
	}
}

func readAssignment(n, root *xmldoc.Node) (a assignment, err error) {
	if file := n.Peek("FileSweep"); file != nil {
		return a, file.Errorf("Berth does not sweep the text of files; give the value as an Argument or in the Environment")
	}
	for _, parameter := range n.All("DocumentNode", "Parameter") {
		parameter.Skip("NamespaceBinding")
		t, err := locate(cmp.Or(parameter.Child("Match"), parameter), root)
		if err != nil {
			return a, err
		}
		a.targets = append(a.targets, t)
	}
	for _, value := range n.Child("Values").All("Value") {
		a.values = append(a.values, value.Text())
	}
	if loop := n.Child("LoopInteger", "LoopDouble", "Loop"); loop != nil {
		a.values, err = count(loop)
	}
	if err == nil && (a.targets == nil || a.values == nil) {
		err = n.Errorf("this Assignment needs a DocumentNode, and Values or a loop that gives some")
	}
	return a, err
}

// count returns the values of a loop, or more than maxTasks of them.
func count(loop *xmldoc.Node) (values []string, err error) {
	places := 0
	number := func(text string) float64 {
		f, bad := strconv.ParseFloat(strings.TrimSpace(text), 64)
		if bad != nil || !(math.Abs(f) < 1e15) {
			err = loop.Errorf("%s: want numbers for its start, end and step, and in each Exception", loop.Name)
		}
		_, decimals, _ := strings.Cut(strconv.FormatFloat(f, 'f', -1, 64), ".")
		places = max(places, len(decimals))
		return f
	}
	start, end, step := number(loop.Attr("start")), number(loop.Attr("end")), number(cmp.Or(loop.Attr("step"), "1"))
	except := map[string]bool{}
	for _, e := range loop.All("Exception") {
		except[strconv.FormatFloat(number(e.Text()), 'f', places, 64)] = true
	}
	if err == nil && step == 0 {
		err = loop.Errorf("%s: want a step that is not 0", loop.Name)
	}
	for i := 0.0; err == nil && i <= (end-start)/step+1e-9 && len(values) <= maxTasks && i <= float64(maxTasks+len(except)); i++ {
		if value := strconv.FormatFloat(start+i*step, 'f', places, 64); !except[value] {
			values = append(values, value)
		}
	}
	return values, err
}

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
