package model_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/berth/berth/internal/model"
)

func TestCapacityAgreesWithCountingEachHour(t *testing.T) {
	const cores, span = 8, 40
	hours := func(n int) time.Duration { return time.Duration(n) * time.Hour }
	at := func(h int) time.Time { return time.Unix(0, 0).Add(hours(h)) }
	dice := rand.New(rand.NewPCG(1, 1))
	for range 300 {
		// The first step is from hour 5, and holds before that too.
		c, free := model.Capacity{Cores: cores, Steps: []model.Step{{From: at(5), Free: cores}}}, slices.Repeat([]int{cores}, span)
		for range 8 {
			n, from, length, slack := 1+dice.IntN(cores), dice.IntN(20), 1+dice.IntN(8), dice.IntN(10)
			sum := 0
			for _, f := range free[from : from+length] {
				sum += f
			}
			least, mean := c.Least(at(from), hours(length)), c.Mean(at(from), at(from+length))
			if least != slices.Min(free[from:from+length]) || mean != float64(sum)/float64(length) {
				t.Fatalf("%d hours from %d of %v: least %d, mean %v", length, from, free, least, mean)
			}
			first := from
			for first <= from+slack && slices.Min(free[first:first+length]) < n {
				first++
			}
			start, ok := c.Earliest(model.Terms{Cores: n, Length: hours(length), Window: model.Window{Earliest: at(from), Latest: at(from + slack)}})
			if ok != (first <= from+slack) || ok && !start.Equal(at(first)) {
				t.Fatalf("%d cores for %d hours from %d+%d of %v: got %v, %v", n, length, from, slack, free, start, ok)
			}

			before, steps := c, slices.Clone(c.Steps)
			if c = c.Less(n, at(from), hours(length)); !slices.Equal(before.Steps, steps) {
				t.Fatal("Less changed its receiver")
			}
			for h := range length {
				free[from+h] -= n
			}
		}
	}
}

func TestUnpublishedCapacityHasNoRoom(t *testing.T) {
	now := time.Unix(0, 0)
	c := model.Capacity{Cores: 8}.Less(1, now, time.Hour)
	_, fits := c.Earliest(model.Terms{Cores: 1, Length: time.Hour, Window: model.Window{Earliest: now, Latest: now}})
	if fits || c.Least(now, time.Hour) != 0 || c.Mean(now, now.Add(time.Hour)) != 0 {
		t.Errorf("%v has room", c)
	}
}
