package sbatch

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/internal/model"
)

var (
	errCount = fmt.Errorf("want a whole number from 1 to %d", model.MaxCount)

	sizeForm   = regexp.MustCompile(`(?i)^\+?(\d+)(?:([KMGT])B?)?$`)
	signalForm = regexp.MustCompile(`(?i)^(?:(?:B|R|BR|RB):)?(?:[1-9]\d?|(?:SIG)?(?:` +
		`HUP|INT|QUIT|ABRT|KILL|ALRM|TERM|USR1|USR2|URG|CONT|STOP|TSTP|TTIN|TTOU|XCPU))(?:@(\d*))?$`)

	sizeUnits = map[string]int64{"K": model.KiB, "": model.MiB, "M": model.MiB, "G": model.GiB, "T": model.TiB}
	hints     = []string{"compute_bound", "memory_bound", "multithread", "nomultithread"}
	mailTypes = []string{
		"NONE", "BEGIN", "END", "FAIL", "REQUEUE", "ALL", "INVALID_DEPEND", "STAGE_OUT",
		"TIME_LIMIT", "TIME_LIMIT_90", "TIME_LIMIT_80", "TIME_LIMIT_50", "ARRAY_TASKS",
	}
)

func parseCount(s string) (int, error) {
	n, err := strconv.Atoi(s)
	if err != nil || n < 1 || n > model.MaxCount {
		return 0, errCount
	}
	return n, nil
}

// nodeRange is a number of nodes. As in a request, most is 0 unless there is a choice.
type nodeRange struct{ least, most int }

// parseNodes reads 4, 2-4, or -4, which sbatch takes for 1-4.
func parseNodes(s string) (nodeRange, error) {
	first, last, isRange := strings.Cut(s, "-")
	if !isRange {
		last = first
	}
	least, errLeast := parseCount(cmp.Or(first, "1"))
	most, errMost := parseCount(last)
	switch {
	case errLeast != nil || errMost != nil:
		return nodeRange{}, fmt.Errorf("%w, or a range such as 2-4", errCount)
	case most < least:
		return nodeRange{}, errors.New("put the smaller number first")
	case most == least:
		most = 0
	}
	return nodeRange{least, most}, nil
}

// parseSize returns bytes, rounded up to the whole MiB in which Slurm counts.
func parseSize(s string) (int64, error) {
	m := sizeForm.FindStringSubmatch(s)
	if m == nil {
		return 0, errors.New("want a whole number of K, M, G or T, such as 1500M or 4G")
	}
	unit := sizeUnits[strings.ToUpper(m[2])]
	n, err := strconv.ParseInt(m[1], 10, 64)
	if err != nil || n > model.PiB/unit {
		return 0, errors.New("want at most 1024T")
	}
	return model.CeilDiv(n*unit, model.MiB) * model.MiB, nil
}

// parseWarning returns how long before the time limit a --signal is sent.
func parseWarning(s string) (time.Duration, error) {
	m := signalForm.FindStringSubmatch(s)
	switch {
	case m == nil:
		return 0, errors.New("want [B:]SIGNAL[@SECONDS], such as B:USR1@120")
	case !strings.Contains(s, "@"):
		return time.Minute, nil
	}
	seconds, err := strconv.ParseUint(cmp.Or(m[1], "0"), 10, 16)
	if err != nil {
		return 0, errors.New("want at most 65535 seconds")
	}
	return time.Duration(seconds) * time.Second, nil
}

// parseAppend reads an --open-mode by its first letter, as sbatch does.
func parseAppend(s string) (bool, error) {
	switch mode := strings.ToLower(s); {
	case strings.HasPrefix(mode, "a"):
		return true, nil
	case strings.HasPrefix(mode, "t"):
		return false, nil
	}
	return false, errors.New("want append or truncate")
}

func checkWhole(s string) error {
	if _, err := strconv.ParseUint(s, 10, 16); err != nil {
		return errors.New("want a whole number")
	}
	return nil
}

func checkSwitch(s string) error {
	if s != "0" && s != "1" {
		return errors.New("want 0 or 1")
	}
	return nil
}

func checkExclusive(s string) error {
	if !slices.Contains([]string{"", "exclusive", "oversubscribe", "user", "mcs", "topo"}, strings.ToLower(s)) {
		return errors.New("want no value, or user, mcs or topo")
	}
	return nil
}

func checkHint(s string) error {
	for _, hint := range splitList(strings.ToLower(s)) {
		if !slices.Contains(hints, hint) {
			return fmt.Errorf("want one of %s", strings.Join(hints, ", "))
		}
	}
	return nil
}

// checkMailType is as lenient as sbatch, which skips unknown events if it knows one.
func checkMailType(s string) error {
	if len(mailEvents(s)) == 0 {
		return errors.New("want NONE, ALL, or a list of events such as BEGIN,END,FAIL")
	}
	return nil
}

// mailEvents returns the known events in a list, once each. NONE counts only when it is alone.
func mailEvents(list string) []string {
	stated := splitList(strings.ToUpper(list))
	events := slices.DeleteFunc(slices.Clone(mailTypes), func(e string) bool { return !slices.Contains(stated, e) })
	if len(events) > 1 && events[0] == "NONE" {
		return events[1:]
	}
	return events
}
