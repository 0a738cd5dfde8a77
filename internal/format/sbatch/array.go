package sbatch

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// maxIndex is the highest index that Slurm can be set to allow.
const maxIndex = 4_000_000

var (
	errArray = errors.New("want indexes such as 0-15, 1,3,7 or 0-15:4, then %N to limit how many run at once")

	arrayForm   = regexp.MustCompile(`^\[?([\d,:-]+)(?:\]?%\d+)?\]?$`)
	indexesForm = regexp.MustCompile(`^(\d+)(?:-(\d+)(?::(\d+))?)?$`)
)

// arraySize returns the number of tasks: 1, unless the job is an array.
func (r *reader) arraySize(set *settings) (int, error) {
	s := set.get("array")
	if !s.stated() {
		return 1, nil
	}
	n, err := countIndexes(s.value)
	if err != nil {
		return 0, r.badValue(s, err)
	}
	return n, nil
}

// countIndexes counts the distinct indexes in a value such as "[1-9:2,20]%4".
func countIndexes(s string) (int, error) {
	list := arrayForm.FindStringSubmatch(s)
	if list == nil || strings.Trim(list[1], ",") == "" {
		return 0, errArray
	}
	var indexes []int
	for _, item := range splitList(list[1]) {
		m := indexesForm.FindStringSubmatch(item)
		if m == nil {
			return 0, errArray
		}
		// A number that overflows reads as the largest int.
		first, _ := strconv.Atoi(m[1])
		last, _ := strconv.Atoi(cmp.Or(m[2], m[1]))
		step, _ := strconv.Atoi(cmp.Or(m[3], "1"))
		switch {
		case last < first:
			return 0, fmt.Errorf("the range %s is empty: put the smaller number first", item)
		case step < 1 || step > maxIndex:
			return 0, fmt.Errorf("want a step from 1 to %d", maxIndex)
		case last > maxIndex || len(indexes)+(last-first)/step > maxIndex:
			return 0, fmt.Errorf("want indexes from 0 to %d, each listed once", maxIndex)
		}
		for i := first; i <= last; i += step {
			indexes = append(indexes, i)
		}
	}
	slices.Sort(indexes)
	return len(slices.Compact(indexes)), nil
}
