package plan

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// Outcome is how a slot turned out, and what its forecasts had said at booking.
type Outcome struct {
	Ease  float64
	Ahead time.Duration
	Kept  bool
}

// MaxOutcomes is how many outcomes a record goes by.
const MaxOutcomes = 2000

// Record is the outcomes of recent slots. A forecast reads the queue as it is, which says little of
// hours ahead, and knows nothing of later plans. So a quote goes by how slots like it have turned out.
type Record struct{ outcomes []Outcome }

// Add adds the latest outcome.
func (r *Record) Add(o Outcome) {
	r.outcomes = append(r.outcomes[max(len(r.outcomes)+1-MaxOutcomes, 0):], o)
}

const (
	// neighbours is how many of the most alike outcomes count, and reach how far off their ease may be, in
	// log odds.
	neighbours = 400
	reach      = 1.5
	// credit is how many outcomes the forecasts count as.
	credit = 20
	// caution is how many standard errors below the share that was kept a quote stays.
	caution = 1.3
)

// Probability returns the chance of a slot that the forecasts give this chance and this ease, so long ahead.
func (r *Record) Probability(chance, ease float64, ahead time.Duration) float64 {
	type neighbour struct {
		distance float64
		kept     bool
	}
	var near []neighbour
	for _, o := range r.outcomes {
		if d := math.Abs(logit(o.Ease) - logit(ease)); d <= reach && o.Ahead/4 <= ahead && ahead/4 <= o.Ahead {
			near = append(near, neighbour{d, o.Kept})
		}
	}
	slices.SortStableFunc(near, func(x, y neighbour) int { return cmp.Compare(x.distance, y.distance) })
	near = near[:min(len(near), neighbours)]

	kept, n := credit*chance, credit+float64(len(near))
	for _, o := range near {
		if o.kept {
			kept++
		}
	}
	p := kept / n
	return max(p-caution*math.Sqrt(p*(1-p)/n)*float64(len(near))/n, 0)
}

func logit(p float64) float64 {
	p = min(max(p, 1e-4), 1-1e-4)
	return math.Log(p / (1 - p))
}
