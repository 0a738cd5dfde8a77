package xmldoc

import (
	"encoding/xml"
	"fmt"
	"slices"
	"strings"

	"github.com/berth/berth/internal/model"
)

// Node is an element. A nil one is an element that is not there: it has no text and no children.
type Node struct {
	Name  string // without its prefix, in a tree that was read
	Space string // its namespace, in such a tree
	Line  int

	file     string
	attrs    []xml.Attr
	text     []byte
	children []*Node
	taken    bool // a reader has asked for it
	settled  bool // and for all that is in it
}

// Is reports whether the element has one of the names.
func (n *Node) Is(names ...string) bool {
	return n != nil && slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, n.Name) })
}

// Children returns the elements in n, without taking them.
func (n *Node) Children() []*Node {
	if n == nil {
		return nil
	}
	return n.children
}

// Peek returns the first child with one of the names, without taking it.
func (n *Node) Peek(names ...string) *Node {
	if i := slices.IndexFunc(n.Children(), func(c *Node) bool { return c.Is(names...) }); i >= 0 {
		return n.children[i]
	}
	return nil
}

// Child takes the first child with one of the names.
func (n *Node) Child(names ...string) *Node { return n.Peek(names...).Take() }

// All takes every child with one of the names.
func (n *Node) All(names ...string) (all []*Node) {
	for _, c := range n.Children() {
		if c.Is(names...) {
			all = append(all, c.Take())
		}
	}
	return all
}

// Take marks the element as read, though not its children, and returns it.
func (n *Node) Take() *Node {
	if n != nil {
		n.taken = true
	}
	return n
}

// Skip takes the children with the names, and all that is in them: they ask for nothing.
func (n *Node) Skip(names ...string) {
	for _, c := range n.All(names...) {
		c.settled = true
	}
}

// Unread returns the outermost elements under n that were not taken, in the document's order.
func (n *Node) Unread() (left []*Node) {
	for _, c := range n.Children() {
		if !c.taken {
			left = append(left, c)
		} else if !c.settled {
			left = append(left, c.Unread()...)
		}
	}
	return left
}

// Text returns the element's own text. Padding is removed, unless it has xml:space="preserve".
func (n *Node) Text() string {
	switch {
	case n == nil:
		return ""
	case n.Attr("space") == "preserve":
		return string(n.text)
	}
	return strings.TrimSpace(string(n.text))
}

// Attr returns the value of an attribute, or "".
func (n *Node) Attr(name string) string {
	if n != nil {
		for _, a := range n.attrs {
			if a.Name.Space != "xmlns" && strings.EqualFold(a.Name.Local, name) {
				return strings.TrimSpace(a.Value)
			}
		}
	}
	return ""
}

// Errorf returns a *model.InvalidError at the element's line.
func (n *Node) Errorf(format string, args ...any) error {
	return &model.InvalidError{File: n.file, Line: n.Line, Msg: fmt.Sprintf(format, args...)}
}

// Notef returns a notice that names the element's line.
func (n *Node) Notef(format string, args ...any) string { return n.Errorf(format, args...).Error() }

// Wants returns the error for an element whose text is not what it should be.
func (n *Node) Wants(what string) error {
	if s := n.Text(); strings.HasPrefix(s, "$") && len(s) > 1 && s[1] > '9' {
		return n.Errorf("%s is still the template's blank %.40s; fill it in with %s", n.Name, s, what)
	}
	return n.Errorf("%s %.40q: want %s", n.Name, n.Text(), what)
}

// SetText replaces the element's own text.
func (n *Node) SetText(text string) { n.text = []byte(text) }

// Find returns the outermost elements under n that have one of the names, without taking them.
func (n *Node) Find(names ...string) (found []*Node) {
	for _, child := range n.Children() {
		if child.Is(names...) {
			found = append(found, child)
		} else {
			found = append(found, child.Find(names...)...)
		}
	}
	return found
}

// Size returns about how many bytes the element would take to write, without its namespaces.
func (n *Node) Size() int {
	size := len("<></>") + 2*len(n.Name) + len(n.text)
	for _, a := range n.attrs {
		size += len(a.Name.Local) + len(a.Value)
	}
	for _, child := range n.children {
		size += child.Size()
	}
	return size
}
