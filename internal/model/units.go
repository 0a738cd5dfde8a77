package model

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Day is 24 hours.
const Day = 24 * time.Hour

// Unlimited is the duration of a request that asks for no time limit.
const Unlimited = time.Duration(math.MaxInt64)

// MaxDuration is the longest duration that can be stated.
const MaxDuration = 3650 * Day

// Sizes, in bytes.
const (
	KiB int64 = 1 << (10 * (iota + 1))
	MiB
	GiB
	TiB
	PiB
)

var (
	errDuration = errors.New("want a duration such as 90s, 1h30m, 2d, 01:30:00 or 1-12:00")
	errSize     = errors.New("want a size with its unit, such as 500M, 4G or 4GiB")

	unitsForm  = regexp.MustCompile(`^(?:(\d+(?:\.\d+)?)d)?((?:\d+(?:\.\d+)?(?:h|m|s|ms))*)$`)
	clockForm  = regexp.MustCompile(`^(?:(\d+)-(\d+)(?::(\d+)(?::(\d+))?)?|(\d+):(\d+):(\d+))$`)
	amountForm = regexp.MustCompile(`^(-?\d{1,18}(?:\.\d+)?) ?([mg]hz)?$`)
	sizeForm   = regexp.MustCompile(`^(\d+(?:\.\d+)?) ?(?:([kmgtp])(?:i?b?)|b)$`)
)

// ParseDuration reads a duration as flags and settings state it: 90s, 1h30m, 2d, 01:30:00 or
// 1-12:00. A bare number and "10:00" are refused, because schedulers disagree on what they mean.
func ParseDuration(s string) (time.Duration, error) {
	s = strings.ToLower(strings.TrimSpace(s))
	var seconds float64
	if m := clockForm.FindStringSubmatch(s); m != nil {
		for i, unit := range []float64{86400, 3600, 60, 1, 3600, 60, 1} {
			seconds += number(m[i+1]) * unit
		}
	} else if m := unitsForm.FindStringSubmatch(s); m != nil && s != "" {
		rest, err := time.ParseDuration("0s" + m[2])
		if err != nil {
			return 0, errDuration
		}
		seconds = number(m[1])*86400 + rest.Seconds()
	} else {
		return 0, errDuration
	}
	if seconds > MaxDuration.Seconds() {
		return 0, fmt.Errorf("want at most %s", FormatDuration(MaxDuration))
	}
	return time.Duration(math.Round(seconds*1000)) * time.Millisecond, nil
}

// FormatDuration writes d to the second, without empty units: 2h, 1d12h, 1m30s.
func FormatDuration(d time.Duration) string {
	switch {
	case d == Unlimited:
		return "unlimited"
	case d < time.Second:
		return d.Round(time.Millisecond).String()
	}
	d = d.Round(time.Second)
	var b strings.Builder
	for i, unit := range []time.Duration{Day, time.Hour, time.Minute, time.Second} {
		if d >= unit {
			fmt.Fprintf(&b, "%d%c", d/unit, "dhms"[i])
			d %= unit
		}
	}
	return b.String()
}

// ParseSize reads a size such as 500M, 4G or 4GiB. Units are powers of 1024, as schedulers have them.
func ParseSize(s string) (int64, error) {
	m := sizeForm.FindStringSubmatch(strings.ToLower(strings.TrimSpace(s)))
	if m == nil {
		return 0, errSize
	}
	bytes := number(m[1])
	if m[2] != "" {
		bytes *= math.Pow(1024, float64(1+strings.Index("kmgtp", m[2])))
	}
	if bytes > float64(PiB) {
		return 0, errors.New("want at most 1P")
	}
	return int64(math.Ceil(bytes)), nil
}

// ParseQuantity reads the value of an attribute as a number. A size, such as 4G, is so many MiB, and
// a frequency, such as 2.4GHz, so many MHz.
func ParseQuantity(s string) (n float64, ok bool) {
	if m := amountForm.FindStringSubmatch(strings.ToLower(s)); m != nil {
		if m[2] == "ghz" {
			return number(m[1] + "e3"), true // multiplying would round
		}
		return number(m[1]), true
	}
	bytes, err := ParseSize(s)
	return float64(bytes) / float64(MiB), err == nil
}

// FormatSize writes a size in its largest unit, to one decimal: 500M, 62.5G.
func FormatSize(bytes int64) string {
	n, unit := float64(bytes), 0
	for ; n >= 1024 && unit < 5; unit++ {
		n /= 1024
	}
	return strconv.FormatFloat(math.Round(n*10)/10, 'f', -1, 64) + "BKMGTP"[unit:unit+1]
}

// Count writes n with its noun: "1 core", "4 cores".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

// number reads digits that a pattern has matched. An empty match is 0.
func number(digits string) float64 {
	n, _ := strconv.ParseFloat(digits, 64)
	return n
}

// CeilDiv returns a/b, rounded up.
func CeilDiv[N ~int | ~int64](a, b N) N { return (a + b - 1) / b }

// FormatHMS writes d as hours, minutes and seconds, rounded up: 36:00:00.
func FormatHMS(d time.Duration) string {
	s := int64(CeilDiv(d, time.Second))
	return fmt.Sprintf("%02d:%02d:%02d", s/3600, s/60%60, s%60)
}
