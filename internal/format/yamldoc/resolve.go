package yamldoc

import (
	"regexp"
	"strings"

	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/token"

	"github.com/berth/berth/internal/format/text"
	"github.com/berth/berth/internal/model"
)

// A merge copies its members, and a reader goes through a value once for each alias of it.
const (
	maxExpanded = 16 << 20
	valueCost   = 8 // what a value counts for besides its text
)

var innerTab = regexp.MustCompile(`\S\t+\S`)

// A resolver makes nodes of a document's syntax. An alias shares its anchor's node, and a name counts only
// once its value is complete, so there are no cycles.
type resolver struct {
	anchors map[string]*Node
	depth   int
	size    int // of the document so far, with its aliases written out
}

// resolve returns the node for some syntax, within the limits of the document.
func (r *resolver) resolve(syntax ast.Node) (*Node, error) {
	if r.depth++; r.depth > maxDepth {
		return nil, tooDeep(lineOf(syntax))
	}
	before := r.size
	n, err := r.node(syntax)
	if r.depth--; err != nil {
		return nil, err
	}
	if n.size == 0 { // it is no alias, and has not been counted
		r.size += valueCost + len(n.Text)
		n.size = r.size - before
	}
	if r.size > maxExpanded {
		return nil, ErrorAt(lineOf(syntax), "with its aliases written out, the file comes to over %s; use fewer of them", model.FormatSize(maxExpanded))
	}
	return n, nil
}

func (r *resolver) node(syntax ast.Node) (*Node, error) {
	n := &Node{Line: lineOf(syntax), Syntax: syntax}
	switch syntax := syntax.(type) {
	case *ast.AnchorNode:
		value, err := r.resolve(syntax.Value)
		r.anchors[syntax.Name.GetToken().Value] = value
		return value, err
	case *ast.AliasNode:
		name := syntax.Value.GetToken().Value
		if r.anchors[name] == nil {
			return nil, ErrorAt(n.Line, "*%s has no &%s above it; define it, or put quotes around text that starts with *", name, name)
		}
		r.size += r.anchors[name].size
		return r.anchors[name], nil
	case *ast.TagNode:
		if tag := syntax.Start.Value; tag != "!!str" {
			return nil, ErrorAt(n.Line, "%s is a YAML tag; remove it, or put quotes around text that starts with !", tag)
		}
		return r.resolve(syntax.Value)
	case *ast.MappingKeyNode:
		return r.resolve(syntax.Value)
	case *ast.MappingNode:
		n.Shape = Mapping
		return n, r.resolveMembers(n, syntax.Values)
	case *ast.SequenceNode:
		n.Shape = List
		for _, value := range syntax.Values {
			item, err := r.resolve(value)
			if err != nil {
				return nil, err
			}
			n.Items = append(n.Items, item)
		}
	case *ast.LiteralNode:
		n.Text = syntax.Value.Value
	case *ast.NullNode:
		n.Null = true
		if syntax.Token.Type != token.ImplicitNullType {
			n.Text = syntax.Token.Value
		}
	default:
		n.Text = syntax.GetToken().Value
		return n, checkUnquoted(syntax.GetToken())
	}
	return n, nil
}

// checkUnquoted refuses text without quotes that would not be read as its writer meant it.
func checkUnquoted(t *token.Token) error {
	switch {
	case t.Type == token.SingleQuoteType, t.Type == token.DoubleQuoteType:
	case text.StartsWithCurlyQuote(t.Value):
		return ErrorAt(t.Position.Line, `%s starts with a curly quote; use straight ones (" or ')`, t.Value)
	case strings.HasPrefix(t.Value, "\u00a0"), strings.Contains(t.Value, ":\u00a0"):
		return ErrorAt(t.Position.Line, noBreakSpace)
	case innerTab.MatchString(t.Origin): // the lexer drops it, which joins the words
		return ErrorAt(t.Position.Line, "%q has a tab in it; use a space, or put quotes around it", strings.TrimSpace(t.Origin))
	}
	return nil
}

// resolveMembers gives n its own keys, and then those of its merges ("<<") that it lacks.
func (r *resolver) resolveMembers(n *Node, pairs []*ast.MappingValueNode) error {
	lines := map[string]int{}
	var merges []*Node
	for _, pair := range pairs {
		line := lineOf(pair.Key)
		key, err := r.resolve(pair.Key)
		if err != nil {
			return err
		}
		value, err := r.resolve(pair.Value)
		switch first, repeated := lines[key.Text]; {
		case err != nil:
			return err
		case pair.Key.IsMergeKey() && value.Shape == List:
			merges = append(merges, value.Items...)
		case pair.Key.IsMergeKey():
			merges = append(merges, value)
		case key.Shape != Scalar:
			return ErrorAt(line, "want a word as the key, not %s", key)
		case repeated:
			return ErrorAt(line, `%s is set twice, first on line %d; remove one, or start a new item of a list with "- "`, key.Text, first)
		default:
			lines[key.Text] = line
			n.Members = append(n.Members, Member{Key: key.Text, Line: line, Value: value})
		}
	}
	for _, merge := range merges {
		if merge.Shape != Mapping {
			return ErrorAt(n.Line, "<<: want a mapping to merge, such as *defaults, not %s", merge)
		}
		for _, m := range merge.Members {
			if _, ok := lines[m.Key]; !ok {
				lines[m.Key] = m.Line
				n.Members = append(n.Members, m)
			}
		}
	}
	return nil
}
