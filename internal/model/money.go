package model

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"strconv"
	"strings"
	"time"
)

// Amount is an exact sum of money or service units, in millionths. Berth knows no currency: all prices
// are taken to be in the same one. As text, and so in JSON, it is a decimal such as "12.50".
type Amount int64

// One is an amount of 1. MaxAmount is the most that may be stated, and where products stop.
const (
	One       Amount = 1_000_000
	MaxAmount        = 1_000_000_000_000 * One

	places = 6
)

// ParseAmount reads a decimal that is not negative, with up to six places.
func ParseAmount(s string) (Amount, error) {
	s, negative := strings.CutPrefix(strings.TrimSpace(s), "-")
	whole, fraction, _ := strings.Cut(s, ".")
	if whole+fraction == "" || strings.Trim(whole+fraction, "0123456789") != "" {
		return 0, errors.New("want a number such as 12.50, with no currency and no commas")
	}
	if fraction = strings.TrimRight(fraction, "0"); len(fraction) > places {
		return 0, errors.New("want at most six decimal places")
	}
	n, err := strconv.ParseInt(whole+fraction+strings.Repeat("0", places-len(fraction)), 10, 64)
	switch {
	case negative && n != 0:
		return 0, errors.New("it can't be negative; want 0 or more")
	case err != nil || Amount(n) > MaxAmount:
		return 0, fmt.Errorf("want at most %d", MaxAmount/One)
	}
	return Amount(n), nil
}

// String writes the amount with two places, or as many more as it has.
func (a Amount) String() string {
	if a < 0 {
		return "-" + (-a).String()
	}
	s := fmt.Sprintf("%d.%06d", int64(a/One), int64(a%One))
	cents := len(s) - places + 2
	return s[:cents] + strings.TrimRight(s[cents:], "0")
}

// MarshalText implements [encoding.TextMarshaler].
func (a Amount) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (a *Amount) UnmarshalText(text []byte) (err error) {
	*a, err = ParseAmount(string(text))
	return err
}

// Plus returns a sum that stops at MaxAmount.
func (a Amount) Plus(b Amount) Amount { return min(a+b, MaxAmount) }

// times returns a × n / d, to the nearest millionth. None of them may be negative.
func (a Amount) times(n, d int64) Amount {
	hi, lo := bits.Mul64(uint64(a), uint64(n))
	lo, carry := bits.Add64(lo, uint64(d/2), 0)
	if hi += carry; hi >= uint64(d) {
		return MaxAmount
	}
	q, _ := bits.Div64(hi, lo, uint64(d))
	return Amount(min(q, uint64(MaxAmount)))
}

// Usage is time on cores and on GPUs, each in milliseconds of one.
type Usage struct {
	CoreMS int64 `json:"core_ms,omitzero"`
	GPUMS  int64 `json:"gpu_ms,omitzero"`
}

// HourMS is an hour of one core or GPU.
const HourMS = int64(time.Hour / time.Millisecond)

// UsageOf returns what so many cores and GPUs come to in a time.
func UsageOf(cores, gpus int, d time.Duration) Usage {
	ms := min(max(d.Milliseconds(), 0), math.MaxInt64/16/int64(max(cores, gpus, 1)))
	return Usage{int64(cores) * ms, int64(gpus) * ms}
}

// Plus returns the sum.
func (u Usage) Plus(v Usage) Usage { return Usage{u.CoreMS + v.CoreMS, u.GPUMS + v.GPUMS} }

// Minus returns what is left, which is never less than nothing.
func (u Usage) Minus(v Usage) Usage { return Usage{max(u.CoreMS-v.CoreMS, 0), max(u.GPUMS-v.GPUMS, 0)} }

// Price is what a queue charges for the machines that a pilot holds, busy or not.
type Price struct {
	CoreHour Amount `json:"core_hour,omitzero"`
	GPUHour  Amount `json:"gpu_hour,omitzero"`
}

// Of returns the cost of a usage.
func (p Price) Of(u Usage) Amount {
	return p.CoreHour.times(u.CoreMS, HourMS).Plus(p.GPUHour.times(u.GPUMS, HourMS))
}

// Penalty is what a provider owes for an agreement that it breaks: an amount, or a share of the price.
type Penalty struct {
	Amount  Amount `json:"amount,omitzero"`
	Percent Amount `json:"percent,omitzero"`
}

// DefaultPenalty is the price of the agreement.
var DefaultPenalty = Penalty{Percent: 100 * One}

// ParsePenalty reads "5.00" or "50%".
func ParsePenalty(s string) (Penalty, error) {
	digits, percent := strings.CutSuffix(strings.TrimSpace(s), "%")
	a, err := ParseAmount(digits)
	if percent {
		return Penalty{Percent: a}, err
	}
	return Penalty{Amount: a}, err
}

// String writes the penalty as [ParsePenalty] reads it.
func (p Penalty) String() string {
	if p.Percent != 0 {
		return strings.TrimSuffix(p.Percent.String(), ".00") + "%"
	}
	return p.Amount.String()
}

// On returns the penalty of an agreement with that price.
func (p Penalty) On(price Amount) Amount {
	return p.Amount.Plus(price.times(int64(p.Percent), int64(100*One)))
}
