package config

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/goccy/go-yaml/ast"

	"github.com/berth/berth/internal/model"
)

type shape int

const (
	scalar shape = iota
	list
	mapping
)

// A node is a YAML value with its aliases and merges resolved. Scalars keep the text that was
// written, so that 1.10 and 007 reach a job as they stand.
type node struct {
	shape   shape
	line    int
	text    string
	null    bool
	items   []*node
	members []member
	syntax  ast.Node // what it was read from, for editing
}

// A member is one key of a mapping.
type member struct {
	key   string
	line  int
	value *node
}

func (n *node) member(key string) (member, bool) {
	i := slices.IndexFunc(n.members, func(m member) bool { return m.key == key })
	if i < 0 {
		return member{}, false
	}
	return n.members[i], true
}

// scalar returns the text of the node, which is the value of key.
func (n *node) scalar(key string) (string, error) {
	if n.shape != scalar {
		return "", errorAt(n.line, "%s: want text, not %s; put it in quotes, or after a | if it has several lines", key, n)
	}
	return n.text, nil
}

// String describes the node for an error.
func (n *node) String() string {
	switch n.shape {
	case list:
		return "a list"
	case mapping:
		return "a mapping"
	default:
		return strconv.Quote(n.text)
	}
}

// errorAt returns an error whose file parseDocument fills in.
func errorAt(line int, format string, args ...any) error {
	return &model.InvalidError{Line: line, Msg: fmt.Sprintf(format, args...)}
}
