package hostlist

import (
	"fmt"
	"strconv"
	"strings"
)

// Compress writes names as a list that [Expand] reads back, in order, with a range for each run:
// "n[08-11],gpu1". Thousands of names in full would not fit in one argument of a command.
func Compress(names []string) string {
	var items []string
	for len(names) > 0 {
		prefix := strings.TrimRight(names[0], "0123456789")
		digits := names[0][len(prefix):]
		first, err := strconv.ParseInt(digits, 10, 32)
		run := 1
		for err == nil && run < len(names) && names[run] == fmt.Sprintf("%s%0*d", prefix, len(digits), first+int64(run)) {
			run++
		}
		if run == 1 {
			items = append(items, names[0])
		} else {
			items = append(items, fmt.Sprintf("%s[%s-%s]", prefix, digits, names[run-1][len(prefix):]))
		}
		names = names[run:]
	}
	return strings.Join(items, ",")
}
