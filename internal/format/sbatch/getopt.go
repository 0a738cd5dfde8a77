package sbatch

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/berth/berth/internal/format/text"
)

// getopt reads words as GNU getopt_long does for sbatch, to which the whole header is one command
// line. Every value is checked, even one that a later directive replaces.
func (r *reader) getopt(words []word) (*settings, error) {
	set := &settings{}
	for len(words) > 0 {
		w := words[0]
		words = words[1:]
		if w.text == "--" && len(words) == 0 {
			break
		}
		found, open, err := r.optionsIn(w.text)
		if err != nil {
			if cause := text.Pasted(w.text); cause != "" {
				return nil, r.Errorf(w.line, "%q %s", w.text, cause)
			}
			return nil, r.Errorf(w.line, "%v", err)
		}
		if last := &found[len(found)-1]; open {
			switch {
			case len(words) > 0 && last.accepts(words[0], w.line):
				last.value, words = words[0].text, words[1:]
			case last.arg == required:
				return nil, r.Errorf(w.line, "--%s needs a value", last.name)
			}
		}
		for _, s := range found {
			s.line = w.line
			if s.check != nil {
				if err := s.check(s.value); err != nil {
					return nil, r.badValue(s, err)
				}
			}
			set.put(s)
		}
	}
	return set, nil
}

// accepts reports whether next is the value of an option that stands without one on the given line.
func (o option) accepts(next word, line int) bool {
	sameLine, dashed := next.line == line, strings.HasPrefix(next.text, "-")
	if o.plugin {
		// Only the plugin knows whether it takes a value, but a bare word could be nothing else.
		return sameLine && !dashed
	}
	// sbatch would swallow even the next line's option, and so lose a requirement in silence.
	return o.arg == required && (sameLine || !dashed)
}

// optionsIn returns the options in one word. If open is set, the word has no value for the last.
func (r *reader) optionsIn(w string) (found []setting, open bool, err error) {
	switch {
	case w == "-" || w == "--" || !strings.HasPrefix(w, "-"):
		return nil, false, fmt.Errorf("%q is not an option: quote a value that has spaces, join an optional one with =, and start a comment with #", w)
	case !strings.HasPrefix(w, "--"):
		return r.shortOptions(w)
	}
	name, value, hasValue := strings.Cut(w[2:], "=")
	o, err := r.longOption(name)
	switch {
	case err != nil:
		return nil, false, err
	case hasValue && o.arg == none:
		return nil, false, fmt.Errorf("--%s takes no value: remove %q", o.name, "="+value)
	}
	return []setting{{option: o, value: value}}, !hasValue, nil
}

// shortOptions reads a word such as -N2 or -Osn4.
func (r *reader) shortOptions(w string) (found []setting, open bool, err error) {
	// "-time=5" is -t with the value "ime=5" to sbatch, and "-output=log" writes to "utput=log".
	if name, _, _ := strings.Cut(w[1:], "="); len(name) > 2 && strings.Contains(w, "=") {
		if o, ok := r.named(name); ok {
			return nil, false, fmt.Errorf("-%s has one dash: write --%s", name, o.name)
		}
	}
	for i, c := range w[1:] {
		at := slices.IndexFunc(r.options, func(o option) bool { return rune(o.short) == c })
		if at < 0 {
			return nil, false, fmt.Errorf("unknown option -%c: see sbatch --help", c)
		}
		s := setting{option: r.options[at]}
		if s.arg != none {
			s.value = w[i+2:]
			return append(found, s), s.value == "", nil
		}
		found = append(found, s)
	}
	return found, false, nil
}

// longOption returns the option with the given name, or the only one whose name starts with it.
func (r *reader) longOption(name string) (option, error) {
	if o, ok := r.named(name); ok {
		return o, nil
	}
	var old, added []string
	for _, o := range r.options {
		switch {
		case name == "" || !strings.HasPrefix(o.name, name):
		case o.newer || o.plugin:
			added = append(added, o.name)
		default:
			old = append(old, o.name)
		}
	}
	// An abbreviation that works on the oldest Slurm keeps its meaning, though --res now fits two.
	matches := old
	if len(old) != 1 {
		matches = slices.Concat(old, added)
	}
	switch len(matches) {
	case 0:
		return option{}, r.unknownOption(name)
	case 1:
		return r.longOption(matches[0])
	}
	return option{}, fmt.Errorf("--%s is ambiguous: write one of --%s", name, strings.Join(matches, ", --"))
}

func (r *reader) named(name string) (option, bool) {
	i := slices.IndexFunc(r.options, func(o option) bool { return o.name == name })
	switch {
	case i < 0:
		return option{}, false
	case r.options[i].alias != "":
		return r.named(r.options[i].alias)
	}
	return r.options[i], true
}

func (r *reader) unknownOption(name string) error {
	const plugins = "a site's plugin adds it, declare it under plugin_options in config.yaml"
	var known []string
	for _, o := range r.options {
		known = append(known, o.name)
	}
	if guess := cmp.Or(mistaken[name], text.Suggest(name, known)); guess != "" {
		return fmt.Errorf("unknown option --%s: did you mean --%s? If %s", name, guess, plugins)
	}
	return fmt.Errorf("unknown option --%s: if %s", name, plugins)
}

// badValue blames s for err, or for the likelier cause where its value shows one.
func (r *reader) badValue(s setting, err error) error {
	why := err.Error()
	switch cause := text.Pasted(s.value); {
	case cause != "":
		why = "it " + cause
	case strings.HasPrefix(s.value, "$"):
		why = "variables are not expanded in directives: " + why
	case strings.HasPrefix(s.value, "="):
		why = fmt.Sprintf("write --%s=VALUE, with no spaces", s.name)
	}
	return r.Errorf(s.line, "--%s %.200q: %s", s.name, s.value, why)
}
