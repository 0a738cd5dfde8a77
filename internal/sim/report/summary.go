package report

import (
	"slices"

	"github.com/berth/berth/internal/model"
)

// shortRun is the least run time that a slowdown is measured against, in seconds. Without it, jobs
// that fail at once would swamp the mean.
const shortRun = 10

// waitMarks are the waits, in seconds, by which the jobs that have started are counted.
var waitMarks = []int64{60, 600, 3600, 6 * 3600, 24 * 3600}

// Summary is how a group of jobs fared. Waits and slowdowns are of those that started.
type Summary struct {
	Jobs         int `json:"jobs"`
	NeverStarted int `json:"never_started"`
	Lost         int `json:"lost"`

	MeanWait     *float64 `json:"mean_wait_s"`
	MedianWait   *float64 `json:"median_wait_s"`
	P95Wait      *float64 `json:"p95_wait_s"`
	MeanSlowdown *float64 `json:"mean_slowdown"`
	// Gain is the mean wait of the same group under the policy isolated, divided by this one.
	Gain *float64 `json:"gain"`

	StartedWithin []Mark `json:"started_within"`
}

// Mark counts the jobs that waited no longer than some time.
type Mark struct {
	Wait int64 `json:"wait_s"`
	Jobs int   `json:"jobs"`
}

func (r *Result) sumUpWaits(outcomes []Outcome) {
	room := make([]int64, 0, len(outcomes))
	r.Summary = *summarize(outcomes, room, func(*Outcome) bool { return true })
	if slices.ContainsFunc(outcomes, func(o Outcome) bool { return o.Brokered != outcomes[0].Brokered }) {
		r.Brokered = summarize(outcomes, room, func(o *Outcome) bool { return o.Brokered })
		r.Own = summarize(outcomes, room, func(o *Outcome) bool { return !o.Brokered })
	}
}

// summarize sums up the outcomes that belong to a group. It gathers their waits in the empty slice.
func summarize(outcomes []Outcome, waits []int64, belongs func(*Outcome) bool) *Summary {
	var s Summary
	var waited, slowdowns float64
	for i := range outcomes {
		o := &outcomes[i]
		if !belongs(o) {
			continue
		}
		s.Jobs++
		if o.Lost {
			s.Lost++
		}
		if !o.Started() {
			s.NeverStarted++
			continue
		}
		wait, run := o.Start-o.Submit, o.run()
		waits = append(waits, wait)
		waited += float64(wait)
		slowdowns += max(1, float64(wait+run)/float64(max(run, shortRun)))
	}
	slices.Sort(waits)
	started := float64(len(waits))
	s.MeanWait, s.MeanSlowdown = ratio(waited, started), ratio(slowdowns, started)
	s.MedianWait, s.P95Wait = percentile(waits, 50), percentile(waits, 95)
	for _, mark := range waitMarks {
		n, _ := slices.BinarySearch(waits, mark+1)
		s.StartedWithin = append(s.StartedWithin, Mark{Wait: mark, Jobs: n})
	}
	return &s
}

// percentile returns the least of the sorted waits that p in a hundred do not exceed.
func percentile(sorted []int64, p int) *float64 {
	if len(sorted) == 0 {
		return nil
	}
	return new(float64(sorted[model.CeilDiv(len(sorted)*p, 100)-1]))
}

// compare sets the gain, if both groups exist and have started jobs.
func (s *Summary) compare(baseline *Summary) {
	if s != nil && baseline != nil && s.MeanWait != nil && baseline.MeanWait != nil {
		s.Gain = ratio(*baseline.MeanWait, *s.MeanWait)
	}
}
