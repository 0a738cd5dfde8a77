// Package hostlist reads and writes the short forms in which Slurm lists hosts, and a count for each host.
package hostlist

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

// MaxHosts bounds a list, because a few bytes can stand for billions of names.
const MaxHosts = 1 << 17

// maxName is the length of the longest name that DNS allows.
const maxName = 253

var (
	errTooMany  = fmt.Errorf("want at most %d hosts", MaxHosts)
	errTooLong  = fmt.Errorf("want host names of at most %d characters", maxName)
	errBrackets = errors.New("want brackets in pairs, as in node[1-3,7]")

	rangeForm = regexp.MustCompile(`^(\d{1,18})(?:-(\d{1,18}))?$`)
)

// Expand returns the names in a list such as "c1n[1-3,07],gpu[01-02]x[1-2]", in order and with
// any repeats. Commas or blanks part the items. Its errors leave the caller to quote the list.
func Expand(list string) ([]string, error) {
	var hosts []string
	for _, pattern := range split(list) {
		names, err := expand(pattern, MaxHosts-len(hosts))
		if err != nil {
			return nil, err
		}
		hosts = append(hosts, names...)
	}
	return hosts, nil
}

// split cuts a list at the separators that are outside brackets.
func split(list string) []string {
	var patterns []string
	start, inside := 0, false
	for i, c := range list + "," {
		switch {
		case c == '[' || c == ']':
			inside = c == '['
		case i == len(list) || !inside && (c == ',' || c < unicode.MaxASCII && unicode.IsSpace(c)):
			if i > start {
				patterns = append(patterns, list[start:i])
			}
			start = i + 1
		}
	}
	return patterns
}

// expand returns the names that one pattern stands for, if there is room for them.
func expand(pattern string, room int) ([]string, error) {
	names := []string{""}
	for pattern != "" {
		literal, rest, opened := strings.Cut(pattern, "[")
		ranges, rest, closed := strings.Cut(rest, "]")
		if opened != closed || strings.Contains(literal, "]") {
			return nil, errBrackets
		}
		endings := []string{""}
		if opened {
			var err error
			if endings, err = numbers(ranges); err != nil {
				return nil, err
			}
		}
		if len(endings) > room/len(names) {
			return nil, errTooMany
		}
		longer := make([]string, 0, len(names)*len(endings))
		for _, name := range names {
			for _, ending := range endings {
				if len(name)+len(literal)+len(ending) > maxName {
					return nil, errTooLong
				}
				longer = append(longer, name+literal+ending)
			}
		}
		names, pattern = longer, rest
	}
	return names, nil
}

// numbers expands what is between brackets. A range is padded to the width of its first number.
func numbers(ranges string) ([]string, error) {
	var all []string
	for item := range strings.SplitSeq(ranges, ",") {
		m := rangeForm.FindStringSubmatch(strings.TrimSpace(item))
		if m == nil {
			return nil, fmt.Errorf("want a number or a range such as 1-3 in brackets, not %q", item)
		}
		first, _ := strconv.ParseInt(m[1], 10, 64)
		last := first
		if m[2] != "" {
			last, _ = strconv.ParseInt(m[2], 10, 64)
		}
		switch {
		case last < first:
			return nil, fmt.Errorf("the range %s is empty: put the smaller number first", m[0])
		case last-first >= int64(MaxHosts-len(all)):
			return nil, errTooMany
		}
		for n := first; n <= last; n++ {
			all = append(all, fmt.Sprintf("%0*d", len(m[1]), n))
		}
	}
	return all, nil
}
