package gridengine

import (
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/berth/berth/internal/site/command"
)

// records reads qconf's lines of a key and a value. Each record starts with the given key.
func records(text, first string) (all []map[string]string) {
	for line := range strings.Lines(strings.ReplaceAll(text, "\\\n", " ")) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		if key == first {
			all = append(all, map[string]string{})
		}
		if len(all) > 0 {
			all[len(all)-1][key] = strings.TrimSpace(value)
		}
	}
	return all
}

// overridden matches the start of a value that holds for some hosts alone: "smp,[@big=smp mpi]".
var overridden = regexp.MustCompile(`\[[^=\]]*=`)

// general returns a queue's value for the hosts that have none of their own.
func general(value string) string {
	value, _, _ = strings.Cut(value, ",")
	return value
}

// words returns the names in a list.
func words(list string) []string {
	all := strings.FieldsFunc(list, func(r rune) bool { return strings.ContainsRune(" ,=[]():", r) })
	return slices.DeleteFunc(all, func(word string) bool { return word == "NONE" })
}

// size reads an amount of memory. A small letter stands for a power of 1000, and a capital for one of 1024.
func size(s string) int64 {
	digits, unit := strings.TrimRight(s, "kmgtKMGT"), 1.0
	if i := strings.Index("kmgtKMGT", s[len(digits):]); len(digits) < len(s) && i >= 0 {
		unit = math.Pow([]float64{1000, 1024}[i/4], float64(i%4+1))
	}
	return command.Bytes(digits, unit)
}
