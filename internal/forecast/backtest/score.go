package backtest

import (
	"math"
	"time"

	"github.com/berth/berth/internal/forecast"
)

const (
	burstGap = 600 // seconds
	// WarmUp is how many bursts a model may learn from before it is scored.
	WarmUp = 1000
)

// Score says how good forecasts were. For the last two, less is better.
type Score struct {
	Jobs     int     `json:"jobs"`
	Coverage float64 `json:"coverage"`  // the share of bounds that held
	Pinball  float64 `json:"pinball"`   // the bound's quantile loss, on ln(1 + seconds)
	Brier    float64 `json:"brier_15m"` // the mean squared error of the chance of starting within 15 minutes
}

// Scorer scores the rows of a history, in order. Job arrays would swamp the score, so it counts only
// the first job of each user's burst.
type Scorer struct {
	History forecast.History
	Skip    int // bursts to leave out at the start
	Bursts  int // so far

	latest map[forecast.Request]int64
	sum    Score
}

// Add scores a row if its job begins a burst and started.
func (s *Scorer) Add(row Row) {
	if p := &s.History.Jobs[row.Job]; p.Cores > 0 && s.begins(p) && s.Bursts > s.Skip && p.Start != forecast.NotYet {
		wait := time.Duration(p.Start-p.Submit) * time.Second
		excess, miss := math.Log1p(wait.Seconds())-math.Log1p(row.Bound.Seconds()), row.QuarterHour
		if wait <= 15*time.Minute {
			miss--
		}
		if wait <= row.Bound {
			s.sum.Coverage++
		}
		s.sum.Jobs++
		s.sum.Pinball += max(forecast.Confidence*excess, (forecast.Confidence-1)*excess)
		s.sum.Brier += miss * miss
	}
}

func (s *Scorer) begins(p *forecast.Past) bool {
	who := forecast.Request{Owner: p.Owner}
	if p.Owner == 0 {
		who = forecast.Request{Cores: p.Cores, Time: p.Time}
	}
	if s.latest == nil {
		s.latest = map[forecast.Request]int64{}
	}
	latest, seen := s.latest[who]
	s.latest[who] = p.Submit
	if seen && p.Submit-latest < burstGap {
		return false
	}
	s.Bursts++
	return true
}

// Score returns the score so far.
func (s *Scorer) Score() Score {
	n := float64(max(s.sum.Jobs, 1))
	return Score{Jobs: s.sum.Jobs, Coverage: s.sum.Coverage / n, Pinball: s.sum.Pinball / n, Brier: s.sum.Brier / n}
}
