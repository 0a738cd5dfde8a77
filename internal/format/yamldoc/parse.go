package yamldoc

import (
	"errors"
	"regexp"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"

	"github.com/berth/berth/internal/format/text"
)

// The parser's memory grows with the square of the depth, and its time with the square of a
// mapping's keys. No real settings come near these limits.
const (
	maxDepth  = 32
	maxTokens = 50_000
)

var innerTab = regexp.MustCompile(`\S\t+\S`)

const noBreakSpace = "this line has a no-break space, as text from a web page may; type a plain space in its place"

// slips are causes of syntax errors that the parser knows by other names.
var slips = []struct {
	line *regexp.Regexp
	msg  string
}{
	{regexp.MustCompile(`^ *\t\s*[^\s#]`), "this line is indented with a tab; YAML wants spaces"},
	{regexp.MustCompile(`^(?: *|[^#]*[:-])\x{A0}`), noBreakSpace},
	{regexp.MustCompile("^```"), "this line is Markdown's and not YAML; remove it, and the like one at the end"},
}

// parseYAML returns the one document in src, which is null when there is none.
func parseYAML(src string) (*Node, error) {
	tokens := lexer.Tokenize(src)
	if err := checkLimits(tokens); err != nil {
		return nil, err
	}
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		return nil, syntaxError(src, err)
	}
	root := &Node{Null: true}
	for _, doc := range file.Docs {
		if _, ok := doc.Body.(*ast.DirectiveNode); ok || doc.Body == nil {
			continue
		}
		if !root.Null {
			return nil, ErrorAt(lineOf(doc.Body), `a second document starts here; remove the "---" above it, and join the two`)
		}
		if root, err = (anchors{}).resolve(doc.Body); err != nil {
			return nil, err
		}
	}
	return root, nil
}

func checkLimits(tokens token.Tokens) error {
	if len(tokens) > maxTokens {
		return ErrorAt(tokens[maxTokens].Position.Line, "the file holds too many values; is it the right one?")
	}
	brackets, run := 0, 0 // run counts the like of "- - -", each of which opens a level
	for _, t := range tokens {
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			brackets++
		case token.SequenceEndType, token.MappingEndType:
			brackets--
		case token.SequenceEntryType, token.MappingKeyType:
			run++
		default:
			run = 0
		}
		if brackets+run > maxDepth {
			return ErrorAt(t.Position.Line, "values are nested too deeply; look for a bracket that is not closed")
		}
	}
	return nil
}

func syntaxError(src string, err error) error {
	e, ok := errors.AsType[yaml.Error](err)
	if !ok || e.GetToken() == nil {
		return ErrorAt(0, "not valid YAML: %v", err)
	}
	line := e.GetToken().Position.Line
	// The parser may notice a slip a line early or late.
	for i, s := range strings.Split(src, "\n") {
		for _, slip := range slips {
			if n := i + 1; n >= line-1 && n <= line+1 && slip.line.MatchString(s) {
				return ErrorAt(n, "%s", slip.msg)
			}
		}
	}
	return ErrorAt(line, `not valid YAML: %s; check the indentation, and put quotes around a value that holds ": " or starts with punctuation`, e.GetMessage())
}

func lineOf(n ast.Node) int { return n.GetToken().Position.Line }

// anchors holds the values that have been named so far. An alias shares its anchor's node, so
// aliases of aliases cost nothing; and a name counts only once its value is complete, so there are
// no cycles.
type anchors map[string]*Node

func (a anchors) resolve(syntax ast.Node) (*Node, error) {
	n := &Node{Line: lineOf(syntax), Syntax: syntax}
	switch syntax := syntax.(type) {
	case *ast.AnchorNode:
		value, err := a.resolve(syntax.Value)
		a[syntax.Name.GetToken().Value] = value
		return value, err
	case *ast.AliasNode:
		name := syntax.Value.GetToken().Value
		if a[name] == nil {
			return nil, ErrorAt(n.Line, "*%s has no &%s above it; define it, or put quotes around text that starts with *", name, name)
		}
		return a[name], nil
	case *ast.TagNode:
		if tag := syntax.Start.Value; tag != "!!str" {
			return nil, ErrorAt(n.Line, "%s is a YAML tag; remove it, or put quotes around text that starts with !", tag)
		}
		return a.resolve(syntax.Value)
	case *ast.MappingKeyNode:
		return a.resolve(syntax.Value)
	case *ast.MappingNode:
		n.Shape = Mapping
		return n, a.resolveMembers(n, syntax.Values)
	case *ast.SequenceNode:
		n.Shape = List
		for _, value := range syntax.Values {
			item, err := a.resolve(value)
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
func (a anchors) resolveMembers(n *Node, pairs []*ast.MappingValueNode) error {
	lines := map[string]int{}
	var merges []*Node
	for _, pair := range pairs {
		line := lineOf(pair.Key)
		key, err := a.resolve(pair.Key)
		if err != nil {
			return err
		}
		value, err := a.resolve(pair.Value)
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
