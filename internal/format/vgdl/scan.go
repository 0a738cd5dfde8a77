package vgdl

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/berth/berth/internal/format/text"
)

type class int

const (
	end class = iota
	word
	number // with its unit
	quoted
	symbol
	flawed // its text says what is wrong
)

type token struct {
	Pos
	class  class
	text   string
	offset int
}

func (t token) is(s string) bool { return t.class == symbol && t.text == s }

// String describes the token for an error.
func (t token) String() string {
	switch t.class {
	case end:
		return "the end of the file"
	case quoted:
		return "the text " + strconv.Quote(t.text)
	default:
		return strconv.Quote(t.text)
	}
}

// typeset undoes what word processors and PDFs make of plain text, a character for a character, so
// that columns stay true.
func typeset(r rune) rune {
	switch {
	case strings.ContainsRune("“”„‟", r):
		return '"'
	case strings.ContainsRune("‘’‚", r):
		return '\''
	case strings.ContainsRune("‐‑‒–−", r):
		return '-'
	case r != '\n' && (unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) || r == '\x1a'):
		return ' '
	}
	return r
}

// decode returns a file as plain UTF-8.
func decode(file string, data []byte) (string, error) {
	src, err := text.Decode(file, data)
	return strings.Map(typeset, text.UTF8(src)), err
}

var (
	blankForm  = regexp.MustCompile(`^(?:\s+|(?:#|//).*|/\*(?s:.*?)\*/)+`)
	wordForm   = regexp.MustCompile(`^[\pL_][\pL\pM\pN_]*(?:-[\pL\pM\pN_]+)*`)
	numberForm = regexp.MustCompile(`^\d[\d.]*(?:(?i: (?:[kmgtp]i?b|[mg]hz)\b)|\pL*)`)
	quotedForm = regexp.MustCompile(`^(?:"[^"\n]*"|'[^'\n]*')`)
	symbolForm = regexp.MustCompile(`^(?:[=!<>]=|&&|\|\||.)`)

	signs = strings.NewReplacer("≤", "<=", "≥", ">=", "≠", "!=")
)

type scanner struct {
	src    string
	offset int
	at     Pos
}

func newScanner(src string) scanner { return scanner{src: src, at: Pos{1, 1}} }

func (s *scanner) rest() string { return s.src[s.offset:] }

// take moves past what comes next if it has the form, and returns it.
func (s *scanner) take(form *regexp.Regexp) string {
	taken := form.FindString(s.rest())
	for _, r := range taken {
		if s.at.Column++; r == '\n' {
			s.at = Pos{s.at.Line + 1, 1}
		}
	}
	s.offset += len(taken)
	return taken
}

func (s *scanner) scan() token {
	last := s.at
	s.take(blankForm)
	t := token{Pos: s.at, offset: s.offset}
	switch rest := s.rest(); {
	case rest == "":
		t.Pos = last // where something is missing
	case strings.HasPrefix(rest, "/*"):
		t.class, t.text = flawed, `this comment has no end: close it with "*/"`
	case rest[0] == '"' || rest[0] == '\'':
		t.class, t.text = flawed, "this text has no end: close it with "+rest[:1]+" on the same line"
		if q := s.take(quotedForm); q != "" {
			t.class, t.text = quoted, q[1:len(q)-1]
		}
	case '0' <= rest[0] && rest[0] <= '9':
		t.class, t.text = number, s.take(numberForm)
	case wordForm.MatchString(rest):
		t.class, t.text = word, s.take(wordForm)
	default:
		t.class, t.text = symbol, signs.Replace(s.take(symbolForm))
	}
	return t
}
