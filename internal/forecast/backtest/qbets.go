package backtest

import (
	"iter"
	"math"
	"math/bits"
	"slices"
	"time"

	"github.com/berth/berth/internal/forecast"
)

const (
	// leastWaits is the shortest history whose longest wait bounds the 0.95 quantile with 95% confidence.
	leastWaits = 59
	mostWaits  = 10_000
	// changePoint is the run of misses which shows that a queue has changed.
	changePoint = 3
)

// QBETS replays a history to the baseline model, and yields a row for each job in order of submission.
// Its bound is an order statistic of the past waits of the queue's jobs with about the same requested time.
func QBETS(h forecast.History) iter.Seq[Row] {
	return func(yield func(Row) bool) {
		q := qbets{series: map[cluster]*series{}}
		bounds := make([]int64, len(h.Jobs))
		for e := range h.Events() {
			p := &h.Jobs[e.Job]
			switch e.Kind {
			case forecast.Submit:
				s := q.choose(p)
				bounds[e.Job] = q.bound(s)
				row := Row{Job: e.Job, Bound: time.Duration(bounds[e.Job]) * time.Second, QuarterHour: s.within(900), Hour: s.within(3600)}
				if !yield(row) {
					return
				}
			case forecast.Start:
				wait := p.Start - p.Submit
				for _, s := range q.seriesOf(p) {
					s.add(wait, wait > bounds[e.Job])
				}
			default:
			}
		}
	}
}

type qbets struct {
	series map[cluster]*series
	ranks  [mostWaits + 1]int // rank's answers
}

// cluster is the jobs of a queue whose requested times are within a factor of four; length 0 is all of them.
type cluster struct {
	queue  string
	length int
}

// seriesOf returns the series of a job's cluster, and that of its whole queue.
func (q *qbets) seriesOf(p *forecast.Past) (both [2]*series) {
	for i, c := range [...]cluster{{p.Queue, 1 + bits.Len64(uint64(p.Time/(15*time.Minute+time.Second)))/2}, {p.Queue, 0}} {
		if q.series[c] == nil {
			q.series[c] = new(series)
		}
		both[i] = q.series[c]
	}
	return both
}

func (q *qbets) choose(p *forecast.Past) *series {
	both := q.seriesOf(p)
	if len(both[0].sorted) >= leastWaits {
		return both[0]
	}
	return both[1]
}

func (q *qbets) bound(s *series) int64 {
	n := len(s.sorted)
	if n == 0 {
		return 86400 // a cautious guess
	}
	if q.ranks[n] == 0 {
		q.ranks[n] = rank(n)
	}
	return s.sorted[q.ranks[n]-1]
}

// rank returns the least k such that the kth shortest of n waits is above the 0.95 quantile with 95%
// confidence, or n if there is none.
func rank(n int) int {
	const p = forecast.Confidence
	chance := math.Pow(p, float64(n)) // that exactly k waits are below the quantile
	k, tail := n, chance
	for k > 1 {
		chance *= float64(k) / float64(n-k+1) * (1 - p) / p
		if tail += chance; tail > 1-p {
			break
		}
		k--
	}
	return k
}

// series is the waits since a queue last changed.
type series struct {
	inOrder, sorted []int64
	misses          int // in a row
}

func (s *series) add(wait int64, missed bool) {
	i, _ := slices.BinarySearch(s.sorted, wait+1)
	s.inOrder, s.sorted = append(s.inOrder, wait), slices.Insert(s.sorted, i, wait)
	if s.misses++; !missed {
		s.misses = 0
	}
	if s.misses == changePoint {
		s.keep(leastWaits)
		s.misses = 0
	} else if len(s.inOrder) > mostWaits {
		s.keep(mostWaits / 2)
	}
}

func (s *series) keep(n int) {
	s.inOrder = slices.Delete(s.inOrder, 0, max(len(s.inOrder)-n, 0))
	s.sorted = append(s.sorted[:0], s.inOrder...)
	slices.Sort(s.sorted)
}

// within returns Wilson's one-sided 95% lower limit on the share of waits that are t or less.
func (s *series) within(t int64) float64 {
	const z = 1.645
	count, _ := slices.BinarySearch(s.sorted, t+1)
	if count == 0 {
		return 0
	}
	k, n := float64(count), float64(len(s.sorted))
	return (k + z*z/2 - z*math.Sqrt(k*(n-k)/n+z*z/4)) / (n + z*z)
}
