package hostlist

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var countForm = regexp.MustCompile(`^(\d{1,9})(?:\(x([1-9]\d{0,8})\))?$`)

// ExpandCounts returns one count for each host from a list such as "16(x2),8", which is the form
// of SLURM_JOB_CPUS_PER_NODE and SLURM_TASKS_PER_NODE.
func ExpandCounts(s string) ([]int, error) {
	if strings.TrimSpace(s) == "" {
		return nil, nil
	}
	var counts []int
	for item := range strings.SplitSeq(s, ",") {
		m := countForm.FindStringSubmatch(strings.TrimSpace(item))
		if m == nil {
			return nil, fmt.Errorf("want a count such as 8 or 16(x2), not %q", item)
		}
		count, _ := strconv.Atoi(m[1])
		hosts := 1
		if m[2] != "" {
			hosts, _ = strconv.Atoi(m[2])
		}
		if hosts > MaxHosts-len(counts) {
			return nil, errTooMany
		}
		counts = append(counts, slices.Repeat([]int{count}, hosts)...)
	}
	return counts, nil
}
