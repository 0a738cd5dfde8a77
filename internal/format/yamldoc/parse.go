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
)

// The parser's memory grows with the square of the depth, and its time with the square of a
// mapping's keys. No real settings come near these limits.
const (
	maxDepth  = 32
	maxTokens = 50_000
)

const noBreakSpace = "this line has a no-break space, as text from a web page may; type a plain space in its place"

// slips are causes of syntax errors that the parser knows by other names.
var slips = []struct {
	line *regexp.Regexp
	msg  string
}{
	{regexp.MustCompile(`^ *\t\s*[^\s#]`), "this line is indented with a tab; YAML wants spaces"},
	{regexp.MustCompile(`^(?: *|[^#]*[:-])\x{A0}`), noBreakSpace},
	{regexp.MustCompile(`^ *[–—•] `), "this line starts with a typographic dash or a bullet, as text from a word processor may; type - in its place"},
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
		if root, err = (&resolver{anchors: map[string]*Node{}}).resolve(doc.Body); err != nil {
			return nil, err
		}
	}
	return root, nil
}

func checkLimits(tokens token.Tokens) error {
	if len(tokens) > maxTokens {
		return ErrorAt(tokens[maxTokens].Position.Line, "the file holds too many values; want at most %d keys, values and marks between them", maxTokens)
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
			return tooDeep(t.Position.Line)
		}
	}
	return nil
}

func tooDeep(line int) error {
	return ErrorAt(line, "values are nested too deeply; want at most %d levels, so look for a bracket that is not closed", maxDepth)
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
