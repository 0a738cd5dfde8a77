package batch

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Pasted names the first character in s that a web page or a word processor put in place of a
// plain one, as the end of a sentence about s. It returns "" if there is none.
func Pasted(s string) string {
	for _, c := range s {
		var what, remedy string
		switch {
		case c <= unicode.MaxASCII:
			continue
		case isCurlyQuote(c):
			what, remedy = "a curly quote", `retype it as " or '`
		case unicode.Is(unicode.Pd, c) || c == '−':
			what, remedy = "a typographic dash", "retype it as - or --"
		case isInvisible(c):
			what, remedy = "an invisible character", "retype the line"
		case unicode.IsSpace(c):
			what, remedy = "a no-break space", "retype it as a plain space"
		default:
			continue
		}
		return fmt.Sprintf("has %s (%#U), as text pasted from a web page does: %s", what, c, remedy)
	}
	return ""
}

func isCurlyQuote(c rune) bool { return strings.ContainsRune("“”„‘’", c) }

// isApostrophe reports whether c, coming after before, is part of a word such as "Ann’s".
func isApostrophe(c rune, before string) bool {
	return c == '’' && before != "" && !strings.HasSuffix(before, "=")
}

// isInvisible reports whether c is a zero-width space, a word joiner or a stray byte-order mark.
func isInvisible(c rune) bool { return c == '\u200B' || c == '\u2060' || c == '\uFEFF' }

// Words cuts a directive into words by sbatch's rules, which serve for qsub too and are not a shell's: a
// backslash works inside either kind of quote but does not protect a blank, and # starts a comment even in
// the middle of a word.
func Words(s string) ([]string, error) {
	var words []string
	for {
		s = strings.TrimLeftFunc(s, IsBlank)
		if s == "" || s[0] == '#' {
			return words, nil
		}
		w, rest, err := cutWord(s)
		if err != nil {
			return nil, err
		}
		words, s = append(words, w), rest
	}
}

func cutWord(s string) (w, rest string, err error) {
	var b strings.Builder
	var quote rune
	for escaped := false; s != ""; {
		c, size := utf8.DecodeRuneInString(s)
		bare := quote == 0
		switch {
		case bare && isInvisible(c):
		case bare && (IsBlank(c) || c == '#' && !escaped):
			return b.String(), s, nil
		case escaped:
			escaped = false
			b.WriteString(s[:size])
		case c == '\\':
			escaped = true
		case bare && (c == '"' || c == '\''):
			quote = c
		case !bare && c == quote:
			quote = 0
		case bare && isCurlyQuote(c) && !isApostrophe(c, b.String()):
			return "", "", fmt.Errorf("the directive %s", Pasted(string(c)))
		default:
			b.WriteString(s[:size]) // not c, which would lose a byte that is not UTF-8
		}
		s = s[size:]
	}
	if quote != 0 {
		return "", "", fmt.Errorf("the quote %c is never closed: close it, or write \\%[1]c for the character itself", quote)
	}
	return b.String(), "", nil
}

// IsBlank takes in no-break spaces, because whoever pasted one saw a space.
func IsBlank(c rune) bool { return unicode.IsSpace(c) || isInvisible(c) }
