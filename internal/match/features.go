package match

import (
	"slices"
	"strings"
)

// hasFeatures reports whether a node with these features may serve a Slurm constraint: names joined
// by & (or a comma) and |, which bind equally and from the left, and parentheses.
//
// A count ("gpu*2") speaks of some of the job's nodes only, so no single node can be ruled out, and
// the expression is left to the scheduler. Brackets add that all nodes must take the same branch,
// which one node's features can't decide either.
func hasFeatures(features []string, expr string) bool {
	if strings.Contains(expr, "*") {
		return true
	}
	ok, _ := evalFeatures(features, expr)
	return ok
}

// evalFeatures evaluates expr up to its end or to a closing bracket, and returns what follows.
func evalFeatures(features []string, expr string) (ok bool, rest string) {
	ok = true
	for op := byte('&'); expr != ""; op, expr = expr[0], expr[1:] {
		var term bool
		if expr[0] == '(' || expr[0] == '[' {
			term, expr = evalFeatures(features, expr[1:])
		} else {
			end := strings.IndexAny(expr+"&", "&,|)]")
			term, expr = slices.Contains(features, strings.TrimSpace(expr[:end])), expr[end:]
		}
		if op == '|' {
			ok = ok || term
		} else {
			ok = ok && term
		}
		if expr == "" {
			break
		}
		if expr[0] == ')' || expr[0] == ']' {
			return ok, expr[1:]
		}
	}
	return ok, ""
}
