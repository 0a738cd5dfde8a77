package slurm

import (
	"strings"
	"time"

	"github.com/berth/berth/internal/format/sbatch"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/site/command"
)

// separator stands before each field that Berth asks for. It tells rows from whatever a site's
// wrapper prints around them, and is unlikely in a comment.
const separator = "|~"

// format returns a --format option for these fields.
func format(fields ...string) string {
	return "--format=" + separator + strings.Join(fields, separator)
}

// rows returns the fields of each line that has n of them.
func rows(text string, n int) [][]string {
	var rows [][]string
	for line := range strings.Lines(text) {
		if fields := strings.SplitN(strings.TrimRight(line, "\r\n"), separator, n+1); len(fields) == n+1 {
			rows = append(rows, fields[1:])
		}
	}
	return rows
}

// records reads scontrol's lines of Key=Value that start with the given key. Where a key comes twice,
// the second is inside somebody's text.
func records(text, first string) []map[string]string {
	var all []map[string]string
	for line := range strings.Lines(text) {
		if !strings.HasPrefix(line, first+"=") {
			continue
		}
		record := map[string]string{}
		for field := range strings.FieldsSeq(line) {
			if key, value, ok := strings.Cut(field, "="); ok && record[key] == "" {
				record[key] = value
			}
		}
		all = append(all, record)
	}
	return all
}

// setting reads one value from "scontrol show config".
func setting(text, name string) string {
	for line := range strings.Lines(text) {
		if key, value, ok := strings.Cut(line, "="); ok && strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// integer reads a count, ignoring the "+" of a lower bound. Anything else, such as UNLIMITED, is 0.
func integer(s string) int { return command.Count(strings.TrimSuffix(s, "+")) }

// readTime reads a time that a query printed. Anything else, such as N/A, is zero.
func readTime(s string) time.Time { return command.Epoch(int64(integer(s))) }

// readLimit reads a time limit. No limit is 0.
func readLimit(s string) time.Duration {
	if limit, err := sbatch.ParseTime(s); err == nil && limit != model.Unlimited {
		return limit
	}
	return 0
}
