package xmldoc

import (
	"bytes"
	"encoding/xml"
	"slices"
	"strings"
)

// Element returns an element to write, whose name has its prefix. Nil children are left out.
func Element(name string, children ...*Node) *Node {
	return &Node{Name: name, children: slices.DeleteFunc(slices.Clone(children), func(c *Node) bool { return c == nil })}
}

// Leaf returns an element that holds text.
func Leaf(name, text string) *Node { return &Node{Name: name, text: []byte(text)} }

// If returns n, or nil unless it is wanted.
func If(wanted bool, n *Node) *Node {
	if !wanted {
		return nil
	}
	return n
}

// With adds an attribute, and returns n.
func (n *Node) With(name, value string) *Node {
	n.attrs = append(n.attrs, xml.Attr{Name: xml.Name{Local: name}, Value: value})
	return n
}

// Document returns the text of the document whose root is n. A character that XML can't carry becomes U+FFFD.
func (n *Node) Document() []byte {
	b := bytes.NewBufferString(xml.Header)
	n.write(b, 0)
	return b.Bytes()
}

func (n *Node) write(b *bytes.Buffer, depth int) {
	margin := strings.Repeat("  ", depth)
	b.WriteString(margin + "<" + n.Name)
	for _, a := range n.attrs {
		b.WriteString(" " + a.Name.Local + `="`)
		_ = xml.EscapeText(b, []byte(a.Value)) // a buffer does not fail
		b.WriteString(`"`)
	}
	if len(n.text)+len(n.children) == 0 {
		b.WriteString("/>\n")
		return
	}
	b.WriteString(">")
	_ = xml.EscapeText(b, n.text)
	if len(n.children) > 0 {
		b.WriteString("\n")
		for _, c := range n.children {
			c.write(b, depth+1)
		}
		b.WriteString(margin)
	}
	b.WriteString("</" + n.Name + ">\n")
}
