package yamldoc

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/goccy/go-yaml/ast"

	"github.com/berth/berth/internal/model"
)

// Shape is the kind of a node.
type Shape int

// The shapes.
const (
	Scalar Shape = iota
	List
	Mapping
)

// A Node is a YAML value with its aliases and merges resolved. Scalars keep the text that was
// written, so that 1.10 and 007 reach a job as they stand.
type Node struct {
	Shape   Shape
	Line    int
	Text    string
	Null    bool
	Items   []*Node
	Members []Member
	Syntax  ast.Node // what it was read from, for editing

	size int // with its aliases written out
}

// A Member is one key of a mapping.
type Member struct {
	Key   string
	Line  int
	Value *Node
}

// Member returns the member with the given key.
func (n *Node) Member(key string) (Member, bool) {
	i := slices.IndexFunc(n.Members, func(m Member) bool { return m.Key == key })
	if i < 0 {
		return Member{}, false
	}
	return n.Members[i], true
}

// States reports whether the key is there, with a value.
func (n *Node) States(key string) bool {
	m, ok := n.Member(key)
	return ok && !m.Value.Null
}

// LineOf returns the line of the key, or of the node if it has no such key.
func (n *Node) LineOf(key string) int {
	if m, ok := n.Member(key); ok {
		return m.Line
	}
	return n.Line
}

// Scalar returns the text of the node, which is the value of key.
func (n *Node) Scalar(key string) (string, error) {
	if n.Shape != Scalar {
		return "", ErrorAt(n.Line, "%s: want text, not %s; put it in quotes, or after a | if it has several lines", key, n)
	}
	return n.Text, nil
}

// String describes the node for an error.
func (n *Node) String() string {
	switch n.Shape {
	case List:
		return "a list"
	case Mapping:
		return "a mapping"
	default:
		return strconv.Quote(n.Text)
	}
}

// ErrorAt returns an error whose file [Decode] fills in.
func ErrorAt(line int, format string, args ...any) error {
	return &model.InvalidError{Line: line, Msg: fmt.Sprintf(format, args...)}
}
