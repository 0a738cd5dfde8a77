package agreement

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/berth/berth/internal/model"
)

// Deviation returns by how many percent of the smaller of the two what is available exceeds what is
// requested. It is 0 for an exact match, above that for a plug-in match, and below for a subsume match.
func Deviation(available, requested float64) float64 {
	switch {
	case available == requested:
		return 0
	case available <= 0:
		return math.Inf(-1)
	}
	return 100 * (available - requested) / min(available, requested)
}

// Share is the cores of a split request that one provider has committed to.
type Share struct {
	Provider int // its index
	Cores    int
}

// Divide puts a template to the providers, and shares it out by their commitments: what each has free
// throughout, in whole tasks of so many cores. It returns the first start at which those add up.
func Divide(template model.Terms, task int, providers []Provider, prefer model.Preference) (start time.Time, shares []Share) {
	w := template.Window
	starts := []time.Time{w.Earliest}
	for i := range providers {
		for _, step := range providers[i].Free.Steps {
			if step.From.After(w.Earliest) && !step.From.After(w.Latest) {
				starts = append(starts, step.From)
			}
		}
	}
	slices.SortFunc(starts, time.Time.Compare)
	for _, start := range slices.CompactFunc(starts, time.Time.Equal) {
		var commitments []Share
		for i := range providers {
			if cores := providers[i].Free.Least(start, template.Length) / task * task; cores > 0 {
				commitments = append(commitments, Share{i, cores})
			}
		}
		if shares := shareOut(template.Cores, commitments, providers, prefer); shares != nil {
			return start, shares
		}
	}
	return time.Time{}, nil
}

// shareOut takes the commitment that is closest to what is still needed, until nothing is. One that is
// enough is closer than any that falls short. It returns nil if they do not add up.
func shareOut(needed int, commitments []Share, providers []Provider, prefer model.Preference) (shares []Share) {
	for needed > 0 {
		if len(commitments) == 0 {
			return nil
		}
		best := slices.MinFunc(commitments, func(x, y Share) int {
			p, q := &providers[x.Provider], &providers[y.Provider]
			dx, dy := Deviation(float64(x.Cores), float64(needed)), Deviation(float64(y.Cores), float64(needed))
			var dearer int
			if prefer == model.Cheapest {
				dearer = cmp.Compare(p.Cost, q.Cost)
			}
			return cmp.Or(dearer, cmp.Compare(p.Distrust, q.Distrust), cmp.Compare(penalise(dx < 0), penalise(dy < 0)), cmp.Compare(math.Abs(dx), math.Abs(dy)))
		})
		commitments = slices.DeleteFunc(commitments, func(c Share) bool { return c == best })
		best.Cores = min(best.Cores, needed)
		shares, needed = append(shares, best), needed-best.Cores
	}
	return shares
}
