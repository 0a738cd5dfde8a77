package sbatch

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/format/batch"
	"github.com/berth/berth/internal/model"
)

const (
	// maxID is the highest id of a task.
	maxID = math.MaxInt32
	// maxRanges bounds the items of a list, which goes to every pilot.
	maxRanges = 20_000
	// maxInterleaved bounds the ranges that others start within, since each is compared with all of those.
	maxInterleaved = 100
)

var (
	errArray   = errors.New("want indexes such as 0-15, 1,3,7 or 0-15:4, then %N to limit how many run at once")
	errTooMany = fmt.Errorf("want at most %d tasks in one array", model.MaxTasks)

	arrayForm   = regexp.MustCompile(`^\[?([\d,:-]*)(?:\]?%(\d+))?\]?$`)
	indexesForm = regexp.MustCompile(`^(\d+)(?:-(\d+)(?::(\d+))?)?$`)
)

// takeArray returns nil unless the job is an array.
func (r *reader) takeArray(set *settings) (*model.Array, error) {
	s := set.take("array")
	if !s.stated() {
		return nil, nil
	}
	a, err := ParseArray(strings.TrimSuffix(s.value, "%0")) // which is no limit to sbatch
	if err == nil && a.IDs == nil {
		err = errArray
	}
	if err != nil {
		return nil, r.badValue(s, err)
	}
	return a, nil
}

// ParseArray reads a value such as "1-9:2,20%4". For one such as "%4", the array has no ids.
func ParseArray(s string) (*model.Array, error) {
	m := arrayForm.FindStringSubmatch(s)
	if m == nil || strings.Trim(m[1], ",") == "" && s != "%"+m[2] {
		return nil, errArray
	}
	a := &model.Array{Throttle: min(number(m[2]), model.MaxTasks)}
	if m[2] != "" && a.Throttle == 0 {
		return nil, errors.New("%0 would let no task run: want %1 or more")
	}
	items := splitList(m[1])
	if len(items) > maxRanges {
		return nil, fmt.Errorf("want at most %d items between commas; --each-line takes a longer list", maxRanges)
	}
	for _, item := range items {
		r, err := parseRange(item)
		if err != nil {
			return nil, err
		}
		a.IDs = append(a.IDs, r)
	}
	if a.Len() > model.MaxTasks {
		return nil, errTooMany
	}
	slices.SortFunc(a.IDs, func(x, y model.IDRange) int { return cmp.Compare(x.First, y.First) })
	if err := checkApart(a.IDs); err != nil {
		return nil, err
	}
	return a, nil
}

// checkApart refuses ranges, in the order of their first ids, that have an id in common.
func checkApart(ranges []model.IDRange) error {
	interleaved := 0
	for i, r := range ranges {
		k := i + 1
		for ; k < len(ranges) && ranges[k].First <= r.Last; k++ {
			if id, shared := sharedID(r, ranges[k]); shared {
				return fmt.Errorf("the index %d is there twice: want ranges that do not overlap", id)
			}
		}
		if k > i+1 {
			interleaved++
		}
		if interleaved > maxInterleaved {
			return fmt.Errorf("want at most %d ranges that interleave; --each-line takes any list", maxInterleaved)
		}
	}
	return nil
}

// number reads digits. None give 0, and too many the largest int.
func number(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}

func parseRange(item string) (r model.IDRange, err error) {
	m := indexesForm.FindStringSubmatch(item)
	if m == nil {
		return r, errArray
	}
	r = model.IDRange{First: number(m[1]), Last: number(cmp.Or(m[2], m[1])), Step: number(cmp.Or(m[3], "1"))}
	switch {
	case r.Last < r.First:
		return r, fmt.Errorf("the range %s is empty: put the smaller number first", item)
	case r.Step < 1 || r.Step > maxID:
		return r, fmt.Errorf("want a step from 1 to %d", maxID)
	case (r.Last-r.First)/r.Step >= model.MaxTasks:
		return r, errTooMany
	case r.Last > maxID:
		return r, fmt.Errorf("want indexes from 0 to %d", maxID)
	}
	r.Last -= (r.Last - r.First) % r.Step
	return r, nil
}

// sharedID returns the lowest id that is in both ranges, by the Chinese remainder theorem.
func sharedID(x, y model.IDRange) (id int, shared bool) {
	gcd, factor := x.Step, 1 // Euclid's algorithm keeps factor*x.Step equal to gcd, modulo y.Step
	for rest, next := y.Step, 0; rest != 0; {
		gcd, rest, factor, next = rest, gcd%rest, next, factor-gcd/rest*next
	}
	id = x.First + model.CeilDiv(max(y.First-x.First, 0), x.Step)*x.Step
	gap, period := y.First-id, y.Step/gcd
	id += (gap/gcd*factor%period + period) % period * x.Step
	return id, gap%gcd == 0 && id <= min(x.Last, y.Last)
}

// takeDependency takes a --dependency that waits for Berth's own jobs to succeed. Any other is left, to be refused.
func takeDependency(set *settings) []model.JobID {
	after := batch.ParseAfterOK(set.get("dependency").value)
	if after != nil {
		set.take("dependency")
	}
	return after
}
