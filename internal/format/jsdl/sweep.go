package jsdl

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/format/xmldoc"
)

const (
	// maxTasks bounds the jobs of one document, each of which has a command of its own.
	maxTasks = 10_000
	// maxSwept bounds the bytes of their descriptions together, since each is read anew.
	maxSwept = 64 << 20
	// maxParameters bounds the places that the sweeps of one definition change.
	maxParameters = 100
)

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
	if all := parameters(definition); len(all) > maxParameters {
		return all[maxParameters].Errorf("the sweeps change too many places: want at most %d", maxParameters)
	}
	levels, count, err := readLevels(definition, definition)
	if err != nil {
		return err
	}
	if count > most {
		return cmp.Or(definition.Peek("Sweep"), definition).Errorf("this comes to more than %d jobs, which is the most in one file; split it, or use --array", maxTasks)
	}
	return walk(levels, nil, each)
}

// parameters returns the elements that name a place, in all the sweeps under parent.
func parameters(parent *xmldoc.Node) (all []*xmldoc.Node) {
	for _, n := range parent.All("Sweep") {
		all = append(all, n.Find("DocumentNode", "Parameter")...)
	}
	return all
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
