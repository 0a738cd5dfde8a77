// Package xmldoc reads XML as people and old tools write it, into a tree of bounded size that knows its
// lines, and writes such trees.
//
// Names are matched without regard to namespace or case, since real documents get both wrong. The tree
// remembers which elements were asked for, so that a reader can tell of all that it has left out.
package xmldoc

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/berth/berth/internal/format/text"
	"github.com/berth/berth/internal/model"
)

// The limits of a document.
const (
	MaxSize  = 1 << 20
	MaxDepth = 64
)

var (
	opening  = regexp.MustCompile(`^\s*<(?:(?i:\?xml|!doctype)|!--|[A-Za-z_][\w.:-]*(?:\s+[\w.:-]+\s*=|\s*/?>))`)
	declared = regexp.MustCompile(`(?i)^\s*<\?xml[^>]*encoding\s*=\s*["']([^"']*)`)
	western  = regexp.MustCompile(`(?i)^(?:utf-?8|(?:us-)?ascii|iso[-_]?8859-1|latin-?1|(?:windows-|cp)1252)$`)
)

// Is reports whether a file is meant as XML, by its name or by how it begins.
func Is(file string, data []byte) bool {
	src, _ := text.Decode(file, data[:min(len(data), 1024)])
	return strings.EqualFold(filepath.Ext(file), ".xml") && !strings.HasPrefix(src, "#!") || opening.MatchString(src)
}

// Read returns the root of a document. Errors are *model.InvalidError.
func Read(file string, data []byte) (*Node, error) {
	src, err := decode(file, data)
	if err != nil {
		return nil, err
	}
	d := xml.NewDecoder(strings.NewReader(src))
	d.CharsetReader = func(_ string, r io.Reader) (io.Reader, error) { return r, nil } // it is UTF-8 by now

	top := &Node{file: file}
	open := []*Node{top}
	for {
		line, _ := d.InputPos()
		here, parent := &Node{file: file, Line: line}, open[len(open)-1]
		token, err := d.Token()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, malformed(here, err, text.PastedAt(src, d.InputOffset()))
		}
		switch t := token.(type) {
		case xml.Directive:
			return nil, here.Errorf("Berth reads no DTD and no entities; remove the DOCTYPE, and write the values out")
		case xml.StartElement:
			if len(open) > MaxDepth {
				return nil, here.Errorf("the elements are nested too deeply: want at most %d levels", MaxDepth)
			}
			if parent == top && len(top.children) > 0 {
				return nil, here.Errorf("<%s> follows the end of the document; keep one document in a file", t.Name.Local)
			}
			here.Name, here.Space, here.attrs = t.Name.Local, t.Name.Space, t.Attr
			parent.children, open = append(parent.children, here), append(open, here)
		case xml.EndElement:
			open = open[:len(open)-1]
		case xml.CharData:
			if stray := strings.Trim(string(t), " \t\r\n\x1a"); parent == top && stray != "" {
				here.Line += strings.Count(string(t[:strings.Index(string(t), stray)]), "\n")
				return nil, here.Errorf("this is not XML: %.40q stands outside any element", stray)
			}
			parent.text = append(parent.text, t...)
		}
	}
	if len(top.children) == 0 {
		return nil, top.Errorf("there is no XML element in it; want a whole document")
	}
	return top.children[0], nil
}

// malformed explains an error of syntax. pasted describes the character at fault, if pasting put it there.
func malformed(at *Node, err error, pasted string) error {
	cause := strings.TrimPrefix(err.Error(), "xml: ")
	if syntax, ok := errors.AsType[*xml.SyntaxError](err); ok {
		at.Line, cause = syntax.Line, syntax.Msg
	}
	switch pasted = cmp.Or(pasted, text.Pasted(cause)); {
	case pasted != "":
		cause = "the line " + pasted
	case strings.Contains(cause, "entity"):
		cause += "; write & as &amp;, and other characters as themselves"
	case strings.Contains(cause, "EOF"):
		cause = "it ends before its elements are closed; see that the file is whole"
	}
	return at.Errorf("this XML is malformed: %.200s", cause)
}

// decode returns UTF-8. The bytes count for more than the declaration, which editors leave as it was.
func decode(file string, data []byte) (string, error) {
	if len(data) > MaxSize {
		return "", &model.InvalidError{File: file, Msg: fmt.Sprintf("this is too large: want at most %s of XML", model.FormatSize(MaxSize))}
	}
	src, err := text.Decode(file, data)
	if err != nil || utf8.ValidString(src) {
		return src, err
	}
	if m := declared.FindStringSubmatch(src); m != nil && !western.MatchString(m[1]) {
		return "", &model.InvalidError{File: file, Line: 1, Msg: fmt.Sprintf("Berth does not read the encoding %.40q; save it as UTF-8", m[1])}
	}
	return text.UTF8(src), nil
}
