package store

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// PostgreSQL's text holds no NUL and no invalid UTF-8. Each such byte is kept as one of the last 256 code
// points, which are for private use, and so is each byte of those themselves. No two strings become the same.
const (
	firstEscape = 0x10FF00
	escapeStart = "\xf4\x8f" // of each of them, in UTF-8
)

func escapeText(text string) string {
	if utf8.ValidString(text) && !strings.Contains(text, "\x00") && !strings.Contains(text, escapeStart) {
		return text
	}
	var b strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if r == 0 || r >= firstEscape || r == utf8.RuneError && size == 1 {
			r, size = firstEscape+rune(text[0]), 1
		}
		b.WriteRune(r)
		text = text[size:]
	}
	return b.String()
}

func unescapeText(text string) string {
	if !strings.Contains(text, escapeStart) {
		return text
	}
	var b []byte
	for _, r := range text {
		if r >= firstEscape {
			b = append(b, byte(r-firstEscape))
		} else {
			b = utf8.AppendRune(b, r)
		}
	}
	return string(b)
}

// globRegexp returns the regular expression with which PostgreSQL matches what SQLite's GLOB does.
func globRegexp(glob string) string {
	const nothing = "$."
	quote := func(r rune) string { return fmt.Sprintf(`\U%08x`, r) }
	pattern := "^"
	for rest := []rune(escapeText(glob)); len(rest) > 0; rest = rest[1:] {
		switch rest[0] {
		case '*':
			pattern = strings.TrimSuffix(pattern, ".*") + ".*"
		case '?':
			pattern += "."
		case '[':
			pattern, rest = pattern+"[", rest[1:]
			if len(rest) > 0 && rest[0] == '^' {
				pattern, rest = pattern+"^", rest[1:]
			}
			// A ] that comes first is a member, and a range that runs backwards has only its first.
			for first := true; len(rest) > 0 && (first || rest[0] != ']'); first, rest = false, rest[1:] {
				pattern += quote(rest[0])
				if len(rest) > 2 && rest[0] != ']' && rest[1] == '-' && rest[2] != ']' {
					pattern, rest = pattern+"-"+quote(max(rest[0], rest[2])), rest[2:]
				}
			}
			if len(rest) == 0 {
				return nothing
			}
			pattern += "]"
		default:
			pattern += quote(rest[0])
		}
	}
	return pattern + "$"
}
