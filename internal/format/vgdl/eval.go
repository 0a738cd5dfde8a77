package vgdl

import (
	"math"
	"slices"
	"strings"

	"github.com/berth/berth/internal/model"
)

// Node is the attributes of a node, by their names in lower case. Some, such as software, have
// several values.
type Node map[string][]string

// Get returns the values of an attribute, whose name may be in any case.
func (n Node) Get(name string) []string { return n[strings.ToLower(name)] }

// Constraint is what a node must be like.
type Constraint struct {
	Attributes []string // that it names, each once
	expr       *expr    // nil for any node
	text       string
}

// String returns the constraint as it was written, on one line.
func (c *Constraint) String() string { return c.text }

// Allows reports whether a node satisfies the constraint.
func (c *Constraint) Allows(n Node) bool { return c.expr == nil || c.expr.holds(n) }

// Rank says which machines are better: those for which it is higher.
type Rank struct{ expr *expr }

// Of returns the rank of an aggregate of so many machines like n, unless n lacks a number that it needs.
func (r *Rank) Of(n Node, machines int) (rank float64, known bool) {
	rank = r.expr.value(n, machines)
	return rank, !math.IsNaN(rank) && !math.IsInf(rank, 0)
}

// Fold returns text in the form in which it is compared: in lower case, and with no spaces.
func Fold(s string) string { return strings.ToLower(strings.ReplaceAll(s, " ", "")) }

func (e *expr) holds(n Node) bool {
	switch e.op {
	case "||":
		return e.left.holds(n) || e.right.holds(n)
	case "&&":
		return e.left.holds(n) && e.right.holds(n)
	case "!":
		return !e.right.holds(n)
	case "==":
		return e.equal(n)
	case "!=":
		return !e.equal(n)
	}
	others := e.right.values(n)
	return slices.ContainsFunc(e.left.values(n), func(a float64) bool {
		return slices.ContainsFunc(others, func(b float64) bool {
			return e.op[0] == '<' && a < b || e.op[0] == '>' && a > b || len(e.op) == 2 && a == b
		})
	})
}

func (e *expr) equal(n Node) bool {
	if e.right.sort == literal {
		want := Fold(e.right.text)
		return slices.ContainsFunc(n.Get(e.left.text), func(s string) bool { return Fold(s) == want })
	}
	others := e.right.values(n)
	return slices.ContainsFunc(e.left.values(n), func(a float64) bool { return slices.Contains(others, a) })
}

// values returns the numbers that one side of a comparison stands for. Any of them may satisfy it.
func (e *expr) values(n Node) (numbers []float64) {
	if e.sort != attribute {
		return []float64{e.value(n, 0)}
	}
	for _, s := range n.Get(e.text) {
		if number, ok := model.ParseQuantity(s); ok {
			numbers = append(numbers, number)
		}
	}
	return numbers
}

// value does arithmetic, in which an attribute is its highest number. One that has none is NaN, which
// spreads to the result and satisfies no comparison.
func (e *expr) value(n Node, machines int) float64 {
	switch {
	case e.sort == attribute && strings.EqualFold(e.text, Nodes):
		return float64(machines)
	case e.sort == attribute:
		if numbers := e.values(n); len(numbers) > 0 {
			return slices.Max(numbers)
		}
		return math.NaN()
	case e.op == "":
		return e.number
	}
	a, b := e.left.value(n, machines), e.right.value(n, machines)
	switch e.op {
	case "+":
		return a + b
	case "-":
		return a - b
	case "*":
		return a * b
	}
	return a / b
}
