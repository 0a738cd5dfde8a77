package config

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/berth/berth/internal/format/hostlist"
	"github.com/berth/berth/internal/format/text"
	"github.com/berth/berth/internal/format/yamldoc"
	"github.com/berth/berth/internal/model"
)

var attributeName = regexp.MustCompile(`^[A-Za-z_]\w*(?:-\w+)*$`)

// attributesValue is one mapping of attributes, or a list of them. The keys partitions and nodes say
// which nodes a mapping is about.
type attributesValue []model.Declaration

func (v *attributesValue) stated() bool { return len(*v) > 0 }

func (v *attributesValue) encode() string {
	var items []string
	for _, d := range *v {
		pairs := encodeFields([]field{
			{key: "partitions", value: (*listValue)(&d.Partitions)},
			{key: "nodes", value: (*listValue)(&d.Nodes)},
		})
		for _, name := range slices.Sorted(maps.Keys(d.Values)) {
			pairs = append(pairs, quote(name)+": "+new(listValue(d.Values[name])).encode())
		}
		items = append(items, flowMapping(pairs))
	}
	return flowList(items)
}

func (v *attributesValue) decode(key string, n *yamldoc.Node) error {
	for _, entry := range oneOrMore(n) {
		if entry.Shape != yamldoc.Mapping {
			return yamldoc.ErrorAt(entry.Line, "%s: want names with their values, such as {Processor: Opteron, Software: [wrf]}, not %s", key, entry)
		}
		d := model.Declaration{Values: map[string][]string{}}
		for i, m := range entry.Members {
			if slices.ContainsFunc(entry.Members[:i], func(o yamldoc.Member) bool { return strings.EqualFold(o.Key, m.Key) }) {
				return yamldoc.ErrorAt(m.Line, "%s: %s is there twice, since case is ignored; remove one", key, m.Key)
			}
			if err := declare(&d, key, m); err != nil {
				return err
			}
		}
		if len(d.Values) > 0 {
			*v = append(*v, d)
		} else if len(entry.Members) > 0 {
			return yamldoc.ErrorAt(entry.Line, "%s: this says which nodes, and nothing about them; add an attribute beside it, as in {partitions: [gpu], Clock: 2600}", key)
		}
	}
	return nil
}

// declare adds one key of a mapping to its declaration.
func declare(d *model.Declaration, key string, m yamldoc.Member) error {
	var values []string
	for _, item := range oneOrMore(m.Value) {
		s, err := item.Scalar(key + ": " + m.Key)
		if err != nil {
			return err
		}
		if p := checkLine(key, s); p != nil {
			return yamldoc.ErrorAt(item.Line, "%s", p.msg)
		}
		if !item.Null && strings.TrimSpace(s) != "" {
			values = append(values, strings.TrimSpace(s))
		}
	}
	if len(values) == 0 {
		return yamldoc.ErrorAt(m.Line, "%s: %s has no value; give it one, or leave it out", key, m.Key)
	}

	switch strings.ToLower(m.Key) {
	case "partition", "partitions":
		d.Partitions = append(d.Partitions, values...)
	case "node", "nodes":
		names, err := hostlist.Expand(strings.Join(values, ","))
		if err != nil {
			return yamldoc.ErrorAt(m.Line, "%s: %s: %q: %v", key, m.Key, strings.Join(values, ","), err)
		}
		d.Nodes = append(d.Nodes, names...)
	case "site", "cores":
		return yamldoc.ErrorAt(m.Line, "%s: %s is always discovered; leave it out", key, m.Key)
	case "clock", "memory", "gpus":
		if _, ok := model.ParseQuantity(values[0]); !ok || len(values) > 1 {
			return yamldoc.ErrorAt(m.Line, "%s: %s: %s: want one number, such as 2600, 2.6GHz or 64G", key, m.Key, m.Value)
		}
		d.Values[m.Key] = values
	default:
		// As an attribute, it would quietly give those beside it to the whole site.
		if text.Suggest(m.Key, []string{"partitions"}) != "" {
			return yamldoc.ErrorAt(m.Line, `%s: unknown key %q; did you mean "partitions"?`, key, m.Key)
		}
		if !attributeName.MatchString(m.Key) {
			return yamldoc.ErrorAt(m.Line, `%s: %q is no name for one: want letters, digits, "_" and "-", starting with a letter`, key, m.Key)
		}
		d.Values[m.Key] = values
	}
	return nil
}

// oneOrMore returns the items of a list, or else the node itself.
func oneOrMore(n *yamldoc.Node) []*yamldoc.Node {
	if n.Shape == yamldoc.List {
		return n.Items
	}
	return []*yamldoc.Node{n}
}
