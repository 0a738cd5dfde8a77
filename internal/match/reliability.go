package match

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/berth/berth/internal/model"
)

const (
	// HalfLife is how fast what has been learnt of failures fades.
	HalfLife = model.Day
	// benefit is how many good attempts a site is credited with before any is seen.
	benefit = 2
)

// Reliability is how jobs have fared at one site, by property.
type Reliability map[string]model.Trials

// Traits appends what failures are learnt by: a job's properties, and what its request implies. A job with none
// has the one trait "".
func Traits(dst []string, spec *model.Spec) []string {
	dst = append(dst, spec.Properties...)
	if spec.Request.GPUs.Count > 0 {
		dst = append(dst, "gpus")
	}
	if spec.Request.Nodes > 1 {
		dst = append(dst, "several-nodes")
	}
	if spec.Image != "" {
		dst = append(dst, "image")
	}
	if len(dst) == 0 {
		return append(dst, "")
	}
	return dst
}

func faded(t model.Trials, now time.Time) model.Trials {
	if now.After(t.At) {
		left := math.Exp2(-float64(now.Sub(t.At)) / float64(HalfLife))
		t.Good, t.Bad, t.At = t.Good*left, t.Bad*left, now
	}
	return t
}

// Chance returns the share of attempts that are expected to get through.
func Chance(t model.Trials) float64 { return (t.Good + benefit) / (t.Good + t.Bad + benefit) }

// Of returns the chance for the weakest of a job's traits.
func (r Reliability) Of(now time.Time, traits []string) float64 {
	chance := 1.0
	for _, trait := range traits {
		if t := r[trait]; t.Bad > 0 {
			chance = min(chance, Chance(faded(t, now)))
		}
	}
	return chance
}

// Add counts an attempt, and returns the new counts.
func (r Reliability) Add(now time.Time, site, trait string, good bool) model.Trials {
	t := faded(r[trait], now)
	if t.Site, t.Property = site, trait; good {
		t.Good++
	} else {
		t.Bad++
	}
	r[trait] = t
	return t
}

// At returns all the counts as they are at a time, in order of property.
func (r Reliability) At(now time.Time) (all []model.Trials) {
	for _, trait := range slices.Sorted(maps.Keys(r)) {
		all = append(all, faded(r[trait], now))
	}
	return all
}
