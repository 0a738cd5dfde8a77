package model

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Quote is what the broker expects of a slot at the moment of asking.
type Quote struct {
	// Probability is the chance that every part is acquired in time. It is 1 for an open window.
	Probability float64 `json:"probability"`
	// Ease says how much the plan has to fall back on, from 0 to 1. Past slots of about the same ease
	// correct the forecasts.
	Ease float64      `json:"ease"`
	Plan []PlannedBid `json:"plan,omitzero"`
	// Idle is how long the slot's machines are expected to be held before its start, summed over its bids.
	Idle          time.Duration `json:"idle_ns,omitzero"`
	IdleCoreHours float64       `json:"idle_core_hours,omitzero"`
	// AttendFrom is from when the broker must run and be logged in. It is zero if it need not.
	AttendFrom time.Time `json:"attend_from,omitzero"`
	// Thin is set when the forecasts rest on little history.
	Thin bool `json:"thin,omitzero"`
	// MayReserve is set when some site may make a reservation, which booking tries. That would be
	// certain, and the probability does not count on it.
	MayReserve bool `json:"may_reserve,omitzero"`
	// Price is the expected cost at the dearest of the planned queues, with the idle time.
	Price Amount `json:"price,omitzero"`
}

// AddIdle adds the idle time of a part.
func (q *Quote) AddIdle(idle time.Duration, cores int) {
	q.Idle += idle
	q.IdleCoreHours += idle.Hours() * float64(cores)
}

// PlannedBid is a bid that the broker means to make.
type PlannedBid struct {
	Part   int       `json:"part,omitzero"`
	Site   string    `json:"site"`
	Queue  string    `json:"queue"`
	At     time.Time `json:"at"`     // when it joins the queue
	Chance float64   `json:"chance"` // of being ready in time
	// Cores is set when the site is to sign for so many. At is then when they are expected to be free.
	Cores int `json:"cores,omitzero"`
}

// Signed reports whether the plan counts on a site's signing.
func (q *Quote) Signed() bool {
	return slices.ContainsFunc(q.Plan, func(bid PlannedBid) bool { return bid.Cores > 0 })
}

// Offer is a request that differs in one way from the one that was asked for, and can be had.
type Offer struct {
	Change Change
	Parts  []*Spec
	Quote  Quote
}

// Change is what an offer changes.
type Change string

// The changes.
const (
	Later     Change = "later"
	Narrower  Change = "narrower"
	LowerOdds Change = "lower-odds"
)

// OddsError refuses a timed request whose confidence can't be reached.
type OddsError struct {
	Confidence float64
	Quote      Quote
	Offers     []Offer
}

func (e *OddsError) Error() string {
	return fmt.Sprintf("the chance of starting in time is %s, and %s was asked for", Percent(e.Quote.Probability), Percent(e.Confidence))
}

// ParseChance reads a chance that is short of certainty: 0.95, 95% or 95.
func ParseChance(s string) (float64, error) {
	digits, percent := strings.CutSuffix(strings.TrimSpace(s), "%")
	digits = strings.TrimSpace(digits)
	p, err := strconv.ParseFloat(digits, 64)
	if percent || p > 1 {
		p, err = strconv.ParseFloat(digits+"e-2", 64) // dividing would round twice
	}
	if err != nil || !(p >= 0 && p < 1) {
		return 0, errors.New("want a chance below 100%, such as 0.95 or 95%")
	}
	return p, nil
}

// Percent writes a chance without rounding it up: 94%, 99.5%.
func Percent(p float64) string {
	if p > 0.99 {
		return fmt.Sprintf("%g%%", math.Floor(p*1000+1e-6)/10)
	}
	return fmt.Sprintf("%g%%", math.Floor(p*100+1e-6))
}
