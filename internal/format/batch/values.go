package batch

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/internal/model"
)

var listItem = regexp.MustCompile(`([^,=]*=)(?:'([^']*)'|"([^"]*)")|[^,]+`)

// Items returns the items between commas. A value after = may be in quotes.
func Items(list string) (items []string) {
	for _, m := range listItem.FindAllStringSubmatch(list, -1) {
		if m[1] != "" {
			m[0] = m[1] + m[2] + m[3]
		}
		if item := strings.TrimLeft(m[0], " \t"); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// ParseYes reads y or n, in any of their spellings.
func ParseYes(s string) (bool, error) {
	switch strings.ToLower(s) {
	case "y", "yes", "t", "true", "1":
		return true, nil
	case "n", "no", "f", "false", "0":
		return false, nil
	}
	return false, errors.New("want yes or no")
}

// ParseCount reads a whole number that is at least least.
func ParseCount(s string, least int) (int, error) {
	n, err := strconv.Atoi(s)
	if err != nil || n < least || n > model.MaxCount {
		return 0, fmt.Errorf("want a whole number from %d to %d", least, model.MaxCount)
	}
	return n, nil
}

// ParseClock reads up to four fields between colons, of which the last is seconds and the first of four days.
func ParseClock(s string) (time.Duration, error) {
	fields, seconds := strings.Split(s, ":"), 0.0
	units := []float64{1, 60, 3600, 86400}
	if len(fields) > len(units) || strings.Trim(s, "0123456789:.") != "" || strings.Trim(s, ":") == "" {
		return 0, errors.New("want seconds, or HH:MM:SS")
	}
	for i, field := range fields {
		n, err := strconv.ParseFloat("0"+field, 64)
		if seconds += n * units[len(fields)-1-i]; err != nil || seconds > model.MaxDuration.Seconds() {
			return 0, fmt.Errorf("want HH:MM:SS, of at most %s", model.FormatDuration(model.MaxDuration))
		}
	}
	return time.Duration(seconds * float64(time.Second)), nil
}

var sizeForm = regexp.MustCompile(`^(\d+\.?\d*|\.\d+)\s*([A-Za-z]*)$`)

// ParseSize reads a number and a unit, whose bytes unit returns, or else 0. example is for the error.
func ParseSize(s string, unit func(string) int64, example string) (int64, error) {
	if m := sizeForm.FindStringSubmatch(s); m != nil && unit(m[2]) > 0 {
		if n, _ := strconv.ParseFloat(m[1], 64); n*float64(unit(m[2])) <= float64(model.PiB) {
			return int64(n * float64(unit(m[2]))), nil
		}
	}
	return 0, fmt.Errorf("want a size such as %s, of at most 1P", example)
}

// BinaryUnit returns the bytes of B, K, KB, M and so on, in either case, or 0.
func BinaryUnit(unit string) int64 {
	prefix := strings.TrimSuffix(strings.ToLower(unit), "b")
	return map[string]int64{"": 1, "k": model.KiB, "m": model.MiB, "g": model.GiB, "t": model.TiB, "p": model.PiB}[prefix]
}
