package forecast

import (
	"math"
	"math/bits"
	"slices"
	"time"
)

const (
	// leastWaits is the shortest history whose longest wait bounds the 0.95 quantile with 95% confidence.
	leastWaits = 59
	mostWaits  = 10_000
	// changePoint is the run of misses which shows that a queue has changed.
	changePoint = 3
)

// QBETS is the baseline model. It goes by an order statistic of the past waits of the queue's jobs with
// about the same requested time. The zero value has seen none.
type QBETS struct {
	series map[cluster]*series
	ranks  map[int]int // rank's answers
}

// cluster is the jobs of a queue whose requested times are within a factor of four; length 0 is all of them.
type cluster struct {
	queue  string
	length int
}

// Add adds the wait of a job that has started, and whether that was longer than its bound.
func (q *QBETS) Add(r Request, wait time.Duration, missed bool) {
	for _, s := range q.seriesOf(r) {
		s.add(int64(wait/time.Second), missed)
	}
}

// Bound returns the wait that holds with the stated Confidence.
func (q *QBETS) Bound(r Request) time.Duration {
	s := q.choose(r)
	n := len(s.sorted)
	if n == 0 {
		return seconds(day) // a cautious guess
	}
	if q.ranks[n] == 0 {
		q.ranks[n] = rank(n)
	}
	return seconds(s.sorted[q.ranks[n]-1])
}

// Within returns a lower limit on the chance that the wait is t or less.
func (q *QBETS) Within(r Request, t time.Duration) float64 {
	return q.choose(r).within(int64(t / time.Second))
}

// seriesOf returns the series of a job's cluster, and that of its whole queue.
func (q *QBETS) seriesOf(r Request) (both [2]*series) {
	if q.series == nil {
		q.series, q.ranks = map[cluster]*series{}, map[int]int{}
	}
	for i, c := range [...]cluster{{r.Queue, 1 + bits.Len64(uint64(r.Time/(15*time.Minute+time.Second)))/2}, {r.Queue, 0}} {
		if q.series[c] == nil {
			q.series[c] = new(series)
		}
		both[i] = q.series[c]
	}
	return both
}

func (q *QBETS) choose(r Request) *series {
	both := q.seriesOf(r)
	if len(both[0].sorted) >= leastWaits {
		return both[0]
	}
	return both[1]
}

// rank returns the least k such that the kth shortest of n waits is above the 0.95 quantile with 95%
// confidence, or n if there is none.
func rank(n int) int {
	const p = Confidence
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
