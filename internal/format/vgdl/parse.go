package vgdl

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/internal/format/text"
	"github.com/berth/berth/internal/model"
)

const example = `job = ClusterOf (nd) [16] { nd = [Memory >= 4G] }`

// A parser descends by hand, so that each error can blame the right word and give a remedy. After
// the first error every token is the end, and so all its loops stop.
type parser struct {
	scanner
	tok   token
	doc   *Document
	zone  *time.Location
	depth int
	err   error
}

func (p *parser) failf(at Pos, format string, args ...any) {
	if p.err == nil {
		p.err = p.doc.Errorf(at, format, args...)
	}
	p.tok = token{}
}

// next returns the current token, and moves on.
func (p *parser) next() token {
	t := p.tok
	if p.err == nil {
		if p.tok = p.scan(); p.tok.class == flawed {
			p.failf(p.tok.Pos, "%s", p.tok.text)
		}
	}
	return t
}

// peek returns the token after the current one.
func (p *parser) peek() token {
	ahead := p.scanner
	return ahead.scan()
}

func (p *parser) accept(s string) bool {
	found := p.tok.is(s)
	if found {
		p.next()
	}
	return found
}

func (p *parser) want(format string, args ...any) {
	p.failf(p.tok.Pos, "want %s, not %s", fmt.Sprintf(format, args...), p.tok)
}

func (p *parser) expect(s, purpose string) token {
	if !p.tok.is(s) {
		p.want("%q %s", s, purpose)
	}
	return p.next()
}

func (p *parser) close(s string, open token) {
	p.expect(s, fmt.Sprintf("to close the %s of line %d, column %d", open, open.Line, open.Column))
}

// nest counts a level until what it returns is called.
func (p *parser) nest() (leave func()) {
	if p.depth++; p.depth > MaxDepth {
		p.failf(p.tok.Pos, "this is nested too deeply: want at most %d levels", MaxDepth)
	}
	return func() { p.depth-- }
}

// label reads "name =", if that comes next.
func (p *parser) label() string {
	if p.tok.class != word || !p.peek().is("=") {
		return ""
	}
	name := p.next()
	if len(name.text) > maxName {
		p.failf(name.Pos, "this name is too long: want at most %d bytes", maxName)
	}
	p.next()
	return name.text
}

func (p *parser) file() {
	if p.next(); p.tok.class == end && p.err == nil {
		p.err = &model.InvalidError{File: p.doc.File, Msg: "this file describes no machines: want a definition such as " + example}
	}
	for p.tok.class != end {
		def := &Aggregate{Pos: p.tok.Pos, Kind: LooseBag, Min: 1, Max: 1}
		if def.Name = p.label(); def.Name == "" {
			p.want(`a name and "=" to start a definition, as in %s`, example)
		}
		p.chain(def, def.Name)
		p.accept(";")
		p.doc.Definitions = append(p.doc.Definitions, def)
	}
	if p.err == nil {
		p.err = p.doc.check()
	}
}

// chain reads the members of parent's element. One that stands alone takes the element's name.
func (p *parser) chain(parent *Aggregate, element string) {
	defer p.nest()()
	for {
		name := p.label()
		member := p.member(parent)
		connector, more := keyword(p.tok, connectors)
		if more = more && !p.peek().is("="); !more && len(parent.Members) == 0 {
			name = cmp.Or(name, element)
		}
		member.Name = cmp.Or(name, member.Name)
		parent.Members = append(parent.Members, member)
		if !more {
			break
		}
		p.next()
		parent.Connectors = append(parent.Connectors, connector)
	}
	if p.tok.class == word && !p.peek().is("=") {
		p.failf(p.tok.Pos, "%s is no connector; %s", p.tok, remedy(p.tok.text, connectors))
	}
}

// member reads an aggregate, which it names after its element, or a chain in parentheses.
func (p *parser) member(parent *Aggregate) *Aggregate {
	a := &Aggregate{Pos: p.tok.Pos, Kind: LooseBag, Min: 1, Max: 1, Time: parent.Time}
	if p.tok.is("(") {
		open := p.next()
		p.chain(a, "")
		p.close(")", open)
		return a
	}

	var known bool
	if a.Kind, known = keyword(p.tok, kinds); !known && p.tok.class == word {
		p.failf(p.tok.Pos, "%s is no aggregate; %s", p.tok, remedy(p.tok.text, kinds))
	} else if !known {
		p.want("ClusterOf, TightBagOf or LooseBagOf")
	}
	p.next()
	open := p.expect("(", "and a name for its element, as in ClusterOf (nd)")
	if p.tok.class != word || len(p.tok.text) > maxName {
		p.want("a short name for its element, as in ClusterOf (nd)")
	}
	element := p.next().text
	a.Name = element
	p.close(")", open)
	p.count(a)
	p.clauses(a)
	p.body(a, element)
	return a
}

func (p *parser) count(a *Aggregate) {
	open := p.expect("[", "and a count, as in [16] or [8:16]")
	a.Min = p.whole()
	a.Max = a.Min
	if p.accept(":") {
		a.Max = p.whole()
	}
	if !p.accept("]") {
		p.want(`"]" after the count, as in [16] or [8:16]`)
	}
	if a.Max < a.Min {
		p.failf(open.Pos, "the range [%d:%d] is empty: put the smaller number first", a.Min, a.Max)
	}
}

func (p *parser) whole() int {
	n, err := strconv.Atoi(p.tok.text)
	if p.tok.class != number || err != nil || n < 1 || n > model.MaxCount {
		p.want("a count from 1 to %d", model.MaxCount)
	}
	p.next()
	return n
}

// clauses reads a rank and a time, in either order.
func (p *parser) clauses(a *Aggregate) {
	for timed := false; p.tok.is("[") || p.tok.is("<"); {
		switch {
		case p.tok.is("[") && a.Rank == nil:
			a.Rank = p.rank()
		case p.tok.is("<") && !timed:
			a.Time, timed = p.time(), true
		default:
			p.failf(p.tok.Pos, "an aggregate has one rank and one time at most: remove this one")
		}
	}
}

func (p *parser) body(a *Aggregate, element string) {
	open := p.expect("{", fmt.Sprintf("and what %s is, as in { %[1]s = [Memory >= 4G] }", element))
	if at := p.tok; p.label() != element {
		p.failf(at.Pos, `want "%s =", since that is what this aggregate calls its element, not %s`, element, at)
	}
	if p.tok.is("[") {
		a.Node = p.constraint()
	} else if p.err == nil {
		p.chain(a, element)
	}
	p.accept(";")
	p.close("}", open)
}

// remedy says what to write in place of a word that is not among the known ones.
func remedy[W ~string](got string, known []W) string {
	var words []string
	for _, w := range known {
		words = append(words, string(w))
	}
	if guess := text.Suggest(got, words); guess != "" {
		return fmt.Sprintf("did you mean %s?", guess)
	}
	return "want one of " + strings.Join(words, ", ")
}
