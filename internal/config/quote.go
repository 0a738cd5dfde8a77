package config

import (
	"regexp"
	"strconv"
	"strings"
)

var (
	// plainForm is text that any YAML reader takes as it stands, between brackets too.
	plainForm = regexp.MustCompile(`^(?:--?[A-Za-z]|~/|[A-Za-z_/])(?: ?[\w./@=+-])*$`)
	keywords  = regexp.MustCompile(`(?i)^(?:null|true|false|yes|no|on|off|y|n)$`)
)

// quote returns s as a YAML scalar. Every escape that Go writes for valid UTF-8 is YAML's too.
func quote(s string) string {
	if plainForm.MatchString(s) && !keywords.MatchString(s) && !strings.Contains(s+" ", " - ") {
		return s
	}
	return strconv.Quote(s)
}

func flowList(items []string) string    { return "[" + strings.Join(items, ", ") + "]" }
func flowMapping(pairs []string) string { return "{" + strings.Join(pairs, ", ") + "}" }
