package config

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/internal/format/yamldoc"
	"github.com/berth/berth/internal/model"
)

// The settings in this file say on what terms a site is used. Amounts are read from their text, so
// that 0.1 is exactly a tenth.

const (
	minSpeed, maxSpeed = 0.001, 1000
	// maxHours keeps an allowance's milliseconds well within an int64.
	maxHours = 1_000_000_000
)

var errSpeed = fmt.Errorf("want a number from %v to %v, such as 1.5 for cores that are half as fast again", minSpeed, maxSpeed)

func agreementSettings(s *model.Strategy) yamldoc.Field {
	return yamldoc.Section("agreements", "{order: bestfit, hold: 1m, penalty: 100%}",
		yamldoc.Key("order", yamldoc.Choice(&s.Asking, model.Askings)),
		yamldoc.Key("hold", yamldoc.PositiveDuration(&s.Hold)),
		yamldoc.Key("penalty", yamldoc.Parsed(&s.Penalty, model.ParsePenalty)),
	)
}

type speedValue float64

func (v *speedValue) stated() bool   { return *v != 0 }
func (v *speedValue) encode() string { return strconv.FormatFloat(float64(*v), 'f', -1, 64) }

func (v *speedValue) decode(key string, n *yamldoc.Node) error {
	return yamldoc.Parsed((*float64)(v), func(s string) (float64, error) {
		if speed, err := strconv.ParseFloat(s, 64); err == nil && isSpeed(speed) {
			return speed, nil
		}
		return 0, errSpeed
	})(key, n)
}

func isSpeed(speed float64) bool { return speed >= minSpeed && speed <= maxSpeed }

// priceValue is the price of a core-hour, or a mapping with that of a GPU-hour too.
type priceValue model.Price

func (v *priceValue) stated() bool { return *v != priceValue{} }

func (v *priceValue) encode() string {
	if v.GPUHour == 0 {
		return v.CoreHour.String()
	}
	return fmt.Sprintf("{core_hour: %s, gpu_hour: %s}", v.CoreHour, v.GPUHour)
}

func (v *priceValue) decode(key string, n *yamldoc.Node) error {
	coreHour := yamldoc.Parsed(&v.CoreHour, model.ParseAmount)
	if n.Shape == yamldoc.Scalar {
		return coreHour(key, n)
	}
	return yamldoc.Fields{
		yamldoc.Key("core_hour", coreHour),
		yamldoc.Key("gpu_hour", yamldoc.Parsed(&v.GPUHour, model.ParseAmount)),
	}.Decoder("{core_hour: 0.05, gpu_hour: 1.20}")(key, n)
}

type penaltyValue struct{ p **model.Penalty }

func (v penaltyValue) stated() bool   { return *v.p != nil }
func (v penaltyValue) encode() string { return (*v.p).String() }

func (v penaltyValue) decode(key string, n *yamldoc.Node) error {
	*v.p = new(model.Penalty)
	return yamldoc.Parsed(*v.p, model.ParsePenalty)(key, n)
}

// allowanceValue is a cost, or a mapping of limits.
type allowanceValue struct{ a **model.Allowance }

func (v allowanceValue) stated() bool { return *v.a != nil }

func (v allowanceValue) encode() string {
	var pairs []string
	a := *v.a
	if a.Cost != nil {
		pairs = append(pairs, "cost: "+a.Cost.String())
	}
	if a.CoreMS != nil {
		pairs = append(pairs, "core_hours: "+formatHours(*a.CoreMS))
	}
	if a.GPUMS != nil {
		pairs = append(pairs, "gpu_hours: "+formatHours(*a.GPUMS))
	}
	if !a.Since.IsZero() {
		pairs = append(pairs, "since: "+quote(a.Since.Format(time.RFC3339Nano)))
	}
	return flowMapping(pairs)
}

func (v allowanceValue) decode(key string, n *yamldoc.Node) error {
	const example = "{cost: 500, core_hours: 10000, gpu_hours: 100, since: 2027-01-01}"
	a := new(model.Allowance)
	*v.a = a
	cost := optional(&a.Cost, model.ParseAmount)
	if n.Shape == yamldoc.Scalar {
		return cost(key, n)
	}
	err := yamldoc.Fields{
		yamldoc.Key("cost", cost),
		yamldoc.Key("core_hours", optional(&a.CoreMS, parseHours)),
		yamldoc.Key("gpu_hours", optional(&a.GPUMS, parseHours)),
		yamldoc.Key("since", yamldoc.Parsed(&a.Since, parseSince)),
	}.Decoder(example)(key, n)
	if err == nil && a.Cost == nil && a.CoreMS == nil && a.GPUMS == nil {
		return yamldoc.ErrorAt(n.Line, "%s: this limits nothing; give it a cost, core_hours or gpu_hours, as in %s", key, example)
	}
	return err
}

// optional reads a value whose zero differs from its absence.
func optional[T any](v **T, parse func(string) (T, error)) yamldoc.Decoder {
	return func(key string, n *yamldoc.Node) error {
		*v = new(T)
		return yamldoc.Parsed(*v, parse)(key, n)
	}
}

// A millionth of an hour is 18/5 ms.
const msPer, millionths = 18, 5

// parseHours returns milliseconds.
func parseHours(s string) (int64, error) {
	hours, err := model.ParseAmount(s)
	if err != nil || hours > maxHours*model.One {
		return 0, fmt.Errorf("want a number of hours from 0 to %d, with no unit and no commas", maxHours)
	}
	return int64(hours) * msPer / millionths, nil
}

// formatHours rounds up what parseHours rounds down.
func formatHours(ms int64) string { return model.Amount((ms*millionths + msPer - 1) / msPer).String() }

// parseSince takes a date as its midnight on this machine. The result is in UTC, as it comes back from JSON.
func parseSince(s string) (time.Time, error) {
	for _, layout := range []string{time.DateOnly, time.RFC3339} {
		if t, err := time.ParseInLocation(layout, strings.TrimSpace(s), time.Local); err == nil {
			return t.UTC(), nil
		}
	}
	return time.Time{}, errors.New("want a date such as 2027-01-01, or a time such as 2027-01-01T09:00:00Z")
}
