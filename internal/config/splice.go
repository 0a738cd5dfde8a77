package config

import (
	"regexp"
	"slices"
	"strings"

	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/token"
)

// Edits splice the text, because printing the syntax tree again would move comments and drop blank
// lines. They do their best, and their caller checks the result.

// emptyValue finds what stands for "no sites" after the key: sites: [], sites: null or sites: ~.
var emptyValue = regexp.MustCompile(`^([^#]*?:)\s+(?:\[\s*\]|~|(?i:null))`)

// withEntry returns the text with one more site, made of the given "key: value" pairs.
func (d *document) withEntry(pairs []string) string {
	key, listed := d.root.Member("sites")
	top, _ := d.root.Syntax.(*ast.MappingNode)
	var seq *ast.SequenceNode
	if listed {
		seq, _ = key.Value.Syntax.(*ast.SequenceNode)
	}
	inBraces := top != nil && top.IsFlowStyle
	lines := linesOf(d.src)

	switch {
	case seq != nil && !seq.IsFlowStyle:
		last := seq.Entries[len(seq.Entries)-1].Start.Position.Line - 1
		lines = slices.Insert(lines, lines.blockEnd(last), blockEntry(lines.indent(last), pairs))
	case seq != nil && (inBraces || len(seq.Values) > 0):
		return d.withFlowItem(seq.End, flowMapping(pairs))
	case inBraces:
		return d.withFlowItem(top.End, "sites: "+flowList([]string{flowMapping(pairs)}))
	case listed:
		i := key.Line - 1
		lines[i] = emptyValue.ReplaceAllString(lines[i], "$1")
		lines = slices.Insert(lines, i+1, blockEntry(lines.indent(i)+2, pairs))
	default:
		lines = append(lines, "sites:\n", blockEntry(2, pairs))
	}
	return strings.Join(lines, "")
}

// withoutEntry returns the text without its i'th site. Comments above the site stay.
func (d *document) withoutEntry(i int) string {
	key, _ := d.root.Member("sites")
	seq := key.Value.Syntax.(*ast.SequenceNode)
	if seq.IsFlowStyle {
		return d.withoutFlowItem(seq, i)
	}
	lines := linesOf(d.src)
	start := seq.Entries[i].Start.Position.Line - 1
	end := lines.blockEnd(start)
	if lines.blank(start-1) && (end == len(lines) || lines.blank(end)) {
		start-- // or the gaps on both sides would add up
	}
	return strings.Join(slices.Delete(lines, start, end), "")
}

func blockEntry(indent int, pairs []string) string {
	margin := strings.Repeat(" ", indent)
	return margin + "- " + strings.Join(pairs, "\n"+margin+"  ") + "\n"
}

// withFlowItem returns the text with an item added before a closing bracket.
func (d *document) withFlowItem(closing *token.Token, item string) string {
	last := closing.Prev
	for last.Type == token.CommentType {
		last = last.Prev
	}
	switch last.Type {
	case token.SequenceStartType, token.MappingStartType:
	case token.CollectEntryType:
		item = " " + item
	default:
		item = ", " + item
	}
	at := d.offset(closing)
	if last.Type == token.MappingEndType { // next to the last site, if the bracket has a line to itself
		at = min(d.offset(last)+1, at)
	}
	return d.src[:at] + item + d.src[at:]
}

// withoutFlowItem returns the text without the i'th item between the brackets, and one comma.
func (d *document) withoutFlowItem(seq *ast.SequenceNode, i int) string {
	site, ok := seq.Values[i].(*ast.MappingNode)
	if !ok || site.End == nil {
		return d.src
	}
	before, after := d.src[:d.offset(site.Start)], d.src[d.offset(site.End):]
	after = strings.TrimPrefix(after, "}")
	if rest, ok := strings.CutPrefix(strings.TrimLeft(after, " "), ","); ok {
		after = strings.TrimLeft(rest, " ")
	} else if rest, ok := strings.CutSuffix(strings.TrimRight(before, " \n"), ","); ok {
		before = rest
	}
	if margin := strings.TrimRight(before, " "); strings.HasSuffix(margin, "\n") && strings.HasPrefix(after, "\n") {
		before, after = margin, after[1:] // the site had its lines to itself
	}
	return before + after
}

// offset returns the place of a bracket in the text. The lexer's columns drift after tabs and
// escapes, so it counts the like brackets that come before on the line.
func (d *document) offset(bracket *token.Token) int {
	line, earlier := bracket.Position.Line, 0
	for t := bracket.Prev; t != nil && t.Position.Line == line; t = t.Prev {
		earlier += strings.Count(t.Value, bracket.Value)
	}
	lines := linesOf(d.src)
	at := len(strings.Join(lines[:min(line-1, len(lines))], ""))
	for ; at < len(d.src); at++ {
		if strings.HasPrefix(d.src[at:], bracket.Value) {
			if earlier == 0 {
				break
			}
			earlier--
		}
	}
	return min(at, len(d.src))
}

// textLines are the lines of a text, each with its line end.
type textLines []string

func linesOf(src string) textLines {
	if src != "" && !strings.HasSuffix(src, "\n") {
		src += "\n"
	}
	return slices.Collect(strings.Lines(src))
}

func (l textLines) indent(i int) int { return len(l[i]) - len(strings.TrimLeft(l[i], " ")) }
func (l textLines) blank(i int) bool { return i >= 0 && strings.TrimSpace(l[i]) == "" }

// blockEnd returns the index after the last line that is indented under line start.
func (l textLines) blockEnd(start int) int {
	end := start + 1
	for i := end; i < len(l); i++ {
		switch content := strings.TrimSpace(l[i]); {
		case content == "":
		case l.indent(i) > l.indent(start), content[0] == ']', content[0] == '}':
			end = i + 1
		case content[0] != '#':
			return end
		}
	}
	return end
}
