package report

import (
	"fmt"
	"math"
	"strconv"
)

// none stands for a figure that there is nothing to take from.
const none = "-"

// count writes 58572 as 58,572.
func count(n int) string {
	s := strconv.Itoa(n)
	for i := len(s) - 3; i > 0; i -= 3 {
		s = s[:i] + "," + s[i:]
	}
	return s
}

// counted writes n with its noun: "1 job", "2,000 jobs".
func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return count(n) + " " + noun
}

// duration writes seconds in their two largest units: 45s, 10m05s, 2h09m, 3d04h.
func duration(seconds *float64) string {
	if seconds == nil {
		return none
	}
	in := func(unit float64) int64 { return int64(math.Round(*seconds / unit)) }
	switch s, m, h := in(1), in(60), in(hour); {
	case s < 60:
		return fmt.Sprintf("%ds", s)
	case s < hour:
		return fmt.Sprintf("%dm%02ds", s/60, s%60)
	case m < day/60:
		return fmt.Sprintf("%dh%02dm", m/60, m%60)
	default:
		return fmt.Sprintf("%dd%02dh", h/24, h%24)
	}
}

// figure writes a number to three digits, or whole if it has more.
func figure(x *float64) string {
	switch {
	case x == nil:
		return none
	case *x == 0 || *x >= 99.95:
		return count(int(math.Round(*x)))
	case *x >= 9.995:
		return fmt.Sprintf("%.1f", *x)
	}
	return fmt.Sprintf("%.2f", *x)
}

func times(x *float64) string {
	if x == nil {
		return none
	}
	return figure(x) + "×"
}

// percent writes a share. It never rounds a few to none, or most to all.
func percent(share *float64) string {
	switch {
	case share == nil:
		return none
	case *share > 0 && *share <= 0.005:
		return "<1%"
	case *share < 1 && *share >= 0.995:
		return ">99%"
	}
	return fmt.Sprintf("%.0f%%", *share*100)
}
