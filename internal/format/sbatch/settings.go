package sbatch

import (
	"slices"
	"strings"
)

// A setting is an option as a script states it. Its value has passed the option's check.
type setting struct {
	option
	value string
	line  int // 0 for an option that was not stated
}

func (s setting) stated() bool { return s.line != 0 }

// settings are the options in force, in order and once each. The reader takes out those that it
// interprets, which leaves those that pass through.
type settings struct {
	list []setting
}

// put adds s in place of any setting that it overrides.
func (set *settings) put(s setting) {
	earlier := set.take(s.name)
	set.take(s.rival)
	if s.name == "mail-type" && earlier.stated() {
		// This is the only option whose repeats add up.
		s.value = strings.Join(mailEvents(earlier.value+","+s.value), ",")
	}
	// A template's unfilled "--mail-user=" asks for nothing.
	if s.value != "" || s.arg != required {
		set.list = append(set.list, s)
	}
}

func (set *settings) index(name string) int {
	return slices.IndexFunc(set.list, func(s setting) bool { return s.name == name })
}

// get returns the named setting, or the zero one.
func (set *settings) get(name string) setting {
	if i := set.index(name); i >= 0 {
		return set.list[i]
	}
	return setting{}
}

// only returns the settings that have one of the names, in order.
func (set *settings) only(names ...string) []setting {
	return slices.DeleteFunc(slices.Clone(set.list), func(s setting) bool { return !slices.Contains(names, s.name) })
}

// take is like get, and removes the setting.
func (set *settings) take(name string) setting {
	s := set.get(name)
	set.replace(name, "")
	return s
}

// replace changes the value of the named setting, or removes it if no value is left.
func (set *settings) replace(name, value string) {
	switch i := set.index(name); {
	case i < 0:
	case value == "":
		set.list = slices.Delete(set.list, i, i+1)
	default:
		set.list[i].value = value
	}
}

// valueOf parses a setting with the parser that checked it. One that was not stated gives zero.
func valueOf[T any](s setting, parse func(string) (T, error)) T {
	var v T
	if s.stated() {
		v, _ = parse(s.value)
	}
	return v
}

// splitList returns the items between commas, without the empty ones.
func splitList(list string) []string {
	var items []string
	for item := range strings.SplitSeq(list, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}
