package htcondor

import (
	"path"
	"regexp"
	"strings"

	"github.com/berth/berth/internal/format/batch"
	"github.com/berth/berth/internal/model"
)

// maxValue bounds a value with macros, since they can refer to each other without end.
const maxValue = 128 << 10

// macro matches an innermost macro, with the function before it, if any.
var macro = regexp.MustCompile(`\$(\$?|[A-Za-z_]+)\(([^()]*)\)`)

// dollar stands for $(DOLLAR) until no more macros are looked for.
const dollar = "\x00d"

// expand returns a value with its macros replaced. The variables of the queue statement come first.
func (r *reader) expand(s batch.Setting, variables map[string]string) string {
	value := s.Value
	for r.spend(s.Line, len(value)) {
		m := macro.FindStringSubmatchIndex(value)
		if m == nil {
			return strings.TrimSpace(strings.ReplaceAll(value, dollar, "$"))
		}
		whole, function := value[m[0]:m[1]], value[m[2]:m[3]]
		name, fallback, hasFallback := strings.Cut(value[m[4]:m[5]], ":")
		key := strings.ToLower(name)
		found, defined := variables[key]
		if own, ok := r.commands[key]; ok && !defined {
			found, defined, r.used[key] = own.Value, true, true
		}
		switch parts, isFile := strings.CutPrefix(function, "F"); {
		case function == "" && !defined:
			if found = fallback; !hasFallback {
				r.Noticef(s.Line, "%s is not defined, and so is empty", whole)
			}
		case function == "":
		case isFile && strings.Trim(parts, "pnx") == "" && !macro.MatchString(found):
			found = fileParts(found, parts)
		default:
			r.failf(s.Line, "Berth does not work out %s: write its value instead", whole)
		}
		if len(value) > maxValue {
			r.failf(s.Line, "the macros grow without end, or past %s: see whether %s refers to itself", model.FormatSize(maxValue), whole)
		}
		value = value[:m[0]] + found + value[m[1]:]
	}
	return ""
}

// fileParts is the function $F: p is a path's folder, n its name and x its extension.
func fileParts(file, parts string) (s string) {
	if parts == "" {
		return file
	}
	dir, base := path.Split(file)
	for i, part := range []string{dir, strings.TrimSuffix(base, path.Ext(base)), path.Ext(base)} {
		if strings.Contains(parts, "pnx"[i:i+1]) {
			s += part
		}
	}
	return s
}

// splitWords reads the value of arguments or environment. In double quotes, it has the new syntax.
func splitWords(value string, old func(string) []string) (words []string, ok bool) {
	if !strings.HasPrefix(value, `"`) {
		return old(value), true
	}
	value, closed := strings.CutSuffix(value[1:], `"`)
	if !closed || strings.Contains(strings.ReplaceAll(value, `""`, ""), `"`) {
		return nil, false
	}
	value = strings.ReplaceAll(value, `""`, `"`)
	var word []byte
	quoted := false
	for i := 0; i < len(value); i++ {
		switch c := value[i]; {
		case c == '\'' && quoted && strings.HasPrefix(value[i+1:], "'"):
			word, i = append(word, c), i+1
		case c == '\'':
			word, quoted = append([]byte{}, word...), !quoted
		case quoted || c != ' ' && c != '\t':
			word = append(word, c)
		case word != nil:
			words, word = append(words, string(word)), nil
		}
	}
	if word != nil {
		words = append(words, string(word))
	}
	return words, !quoted
}
