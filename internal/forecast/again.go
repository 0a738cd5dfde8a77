package forecast

import (
	"cmp"
	"slices"
	"time"
)

// Again returns the forecast for a waiting job as if it were submitted now, ahead of those that came
// after it. It serves a caller that had to submit before it had seen a listing.
func (s *Site) Again(now time.Time, key Key, r Request) Distribution {
	j := s.jobs[key]
	if j == nil || j.Phase == running {
		return s.Forecast(now, r)
	}
	s.expireClaims(now.Unix())
	aside := s.from(j)
	for _, j := range aside {
		s.count(j, -1)
	}
	d := s.Forecast(now, r)
	for _, j := range aside {
		if j.Cores > j.machine.free() { // what it claimed was only thought to be free
			j.Phase = waiting
		}
		s.count(j, +1)
	}
	return d
}

// from returns a job, and then the later ones that have yet to start on its machine.
func (s *Site) from(first *job) (jobs []*job) {
	for j := first.machine.first; j != nil; j = j.next {
		if j.compare(first) >= 0 {
			jobs = append(jobs, j)
		}
	}
	for _, j := range s.claims {
		if j.Phase == claiming && j.machine == first.machine && j.compare(first) >= 0 {
			jobs = append(jobs, j)
		}
	}
	slices.SortFunc(jobs, (*job).compare)
	return jobs
}

// compare orders jobs by age.
func (j *job) compare(other *job) int {
	return cmp.Or(cmp.Compare(j.Submit, other.Submit), cmp.Compare(j.Key, other.Key))
}
