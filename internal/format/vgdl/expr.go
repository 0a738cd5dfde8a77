package vgdl

import (
	"fmt"
	"slices"
	"strings"

	"github.com/berth/berth/internal/model"
)

// Nodes is what a rank calls the number of logical machines in its aggregate.
const Nodes = "Nodes"

// Attribute is a place that names an attribute.
type Attribute struct {
	Pos
	Name string
}

// An expr is a literal, an attribute, or an operator with its operands.
type expr struct {
	Pos
	sort        sort
	op          string
	left, right *expr // "!" has only right
	text        string
	number      float64
}

// A sort is the type of an expression, as errors name it.
type sort string

const (
	condition sort = "a comparison"
	amount    sort = "a number"
	literal   sort = "text"
	attribute sort = "an attribute"
)

// levels holds the binary operators, from those that bind least.
var levels = [][]string{{"||"}, {"&&"}, {"==", "!=", "<", "<=", ">", ">="}, {"+", "-"}, {"*", "/"}}

const comparisons = 2 // their level

func (p *parser) constraint() *Constraint {
	open, first := p.next(), len(p.doc.Attributes)
	c := &Constraint{}
	if !p.tok.is("]") {
		c.expr = p.binary(0)
		p.mustBeCondition(c.expr)
	}
	if p.err != nil {
		return c
	}
	c.text = strings.Join(strings.Fields(p.src[open.offset:p.tok.offset]+"]"), " ")
	p.endExpr("]", open)

	named := map[string]bool{}
	for _, a := range p.doc.Attributes[first:] {
		if strings.EqualFold(a.Name, Nodes) {
			p.failf(a.Pos, "only a rank can use Nodes; say how many in the count, as in ClusterOf (nd) [8:16]")
		}
		key := strings.ToLower(a.Name)
		if named[key] {
			continue
		}
		c.Attributes, named[key] = append(c.Attributes, a.Name), true
		if strings.EqualFold(a.Name, "GPUs") || strings.EqualFold(a.Name, "GPUType") {
			p.doc.Notices = append(p.doc.Notices, fmt.Sprintf("%s:%d: %s only picks nodes; the slot holds their cores, and none of their GPUs", p.doc.File, a.Line, a.Name))
		}
	}
	return c
}

func (p *parser) rank() *Rank {
	open := p.next()
	if at := p.tok; !strings.EqualFold(p.label(), "rank") {
		p.failf(at.Pos, `want "rank =", as in [rank = Clock], not %s; a constraint goes between the braces`, at)
	}
	r := &Rank{expr: p.binary(0)}
	p.mustBeAmount(r.expr, "a rank")
	p.endExpr("]", open)
	return r
}

// endExpr reads the bracket that ends an expression. What stands there instead is often an operator
// of another language.
func (p *parser) endExpr(bracket string, open token) {
	meant := map[string]string{"=": "==", "&": "&&", ",": "&&", "and": "&&", "|": "||", "or": "||"}[strings.ToLower(p.tok.text)]
	if meant != "" {
		p.failf(p.tok.Pos, "%s is no operator here; did you mean %q?", p.tok, meant)
	}
	p.close(bracket, open)
}

func (p *parser) binary(level int) *expr {
	if level == len(levels) {
		return p.operand()
	}
	left := p.binary(level + 1)
	for slices.ContainsFunc(levels[level], p.tok.is) {
		op := p.next()
		e := &expr{Pos: left.Pos, sort: condition, op: op.text, left: left, right: p.binary(level + 1)}
		switch {
		case level < comparisons:
			p.mustBeCondition(e.left)
			p.mustBeCondition(e.right)
		case e.op == "==" || e.op == "!=":
			p.checkEquality(e)
		default:
			p.mustBeAmount(e.left, op.String())
			p.mustBeAmount(e.right, op.String())
			if level > comparisons {
				e.sort = amount
			}
		}
		left = e
	}
	return left
}

func (p *parser) operand() *expr {
	defer p.nest()()
	t := p.tok
	e := &expr{Pos: t.Pos, sort: amount, text: t.text}
	switch {
	case p.accept("!"):
		e.sort, e.op, e.right = condition, "!", p.binary(comparisons)
		p.mustBeCondition(e.right)
	case p.accept("-"):
		e.op, e.left, e.right = "-", &expr{sort: amount}, p.operand()
		p.mustBeAmount(e.right, t.String())
	case p.accept("("):
		e = p.binary(0)
		p.endExpr(")", t)
	case t.class == number:
		var ok bool
		if e.number, ok = model.ParseQuantity(t.text); !ok {
			p.want("a number such as 4096, 4G or 2.4GHz, or text in quotes")
		}
		p.next()
	case t.class == quoted:
		e.sort = literal
		p.next()
	case t.class == word:
		e.sort = attribute
		p.doc.Attributes = append(p.doc.Attributes, Attribute{t.Pos, t.text})
		p.next()
	default:
		p.want("an attribute, a number or text in quotes")
	}
	return e
}

func (p *parser) mustBeCondition(e *expr) {
	switch {
	case e.sort == condition:
	case p.tok.is("="):
		p.failf(p.tok.Pos, `"=" is no operator here; did you mean "=="?`)
	default:
		p.failf(e.Pos, `want a comparison, such as Memory >= 4G or Software == "wrf", not %s alone`, e.sort)
	}
}

func (p *parser) mustBeAmount(e *expr, user string) {
	switch e.sort {
	case literal:
		p.failf(e.Pos, `%s needs a number, with no quotes; text is compared with "==" or "!="`, user)
	case condition:
		p.failf(e.Pos, `%s needs a number, not a comparison; join comparisons with "&&"`, user)
	default:
	}
}

func (p *parser) checkEquality(e *expr) {
	if e.left.sort == literal {
		e.left, e.right = e.right, e.left
	}
	switch {
	case e.left.sort == attribute && e.right.sort == attribute:
		p.failf(e.right.Pos, "want a number, or text in quotes: write %q", e.right.text)
	case e.left.sort != attribute && e.right.sort == literal:
		p.failf(e.Pos, `only an attribute, with no quotes, can be compared with text, as in Processor == "Opteron"`)
	case e.right.sort != literal:
		p.mustBeAmount(e.left, `"`+e.op+`"`)
		p.mustBeAmount(e.right, `"`+e.op+`"`)
	}
}
