package report

import (
	"encoding/json"
	"time"

	"github.com/berth/berth/internal/model"
)

// Report compares policies on one set of sites and jobs. Fill in what was simulated, and then call
// [Report.Add] once for each policy.
type Report struct {
	Title    string
	Seed     uint64
	Reaction time.Duration
	Sites    []Site // in the order by which outcomes number them
	Inputs   []Input
	Results  []Result
}

// Site is a simulated cluster.
type Site struct {
	Name      string `json:"name"`
	Cores     int    `json:"cores"`
	Scheduler string `json:"scheduler"`
}

// Input says how much of a log, or of a synthetic workload, was used.
type Input struct {
	Name     string         `json:"name"`
	Site     string         `json:"site"` // the name of its jobs' home
	Kept     int            `json:"kept"`
	Dropped  map[string]int `json:"dropped"` // by reason
	BadLines int            `json:"bad_lines"`
}

// Result is how one policy did. A figure is nil where there is nothing to take it from.
type Result struct {
	Policy string `json:"policy"`
	Summary
	// Brokered and Own are set only when there are jobs of both kinds.
	Brokered *Summary `json:"brokered"`
	Own      *Summary `json:"own"`

	SubmissionsPerJob *float64 `json:"submissions_per_brokered_job"`
	IdleCoreHours     float64  `json:"idle_core_hours"`

	// Span runs from the start of the simulation to the end of its last job, and Step is the time that
	// each point of a site's timeline covers.
	Span        int64    `json:"span_s"`
	Step        int64    `json:"step_s"`
	Utilisation *float64 `json:"utilisation"` // of all the sites together
	Sites       []Usage  `json:"sites"`
	// Went[home][site] counts the jobs of one site's users that ran at another, or at the same.
	Went [][]int `json:"went"`
}

// Add sums up what became of the jobs under one policy. It keeps nothing of outcomes.
func (r *Report) Add(policy string, outcomes []Outcome) {
	result := Result{Policy: policy}
	result.sumUpWaits(outcomes)
	result.sumUpBids(outcomes)
	result.sumUpSites(r.Sites, outcomes)
	r.Results = append(r.Results, result)

	// The baseline may come before or after the others.
	if baseline := r.baseline(); baseline != nil {
		for i := range r.Results {
			r.Results[i].compare(&baseline.Summary)
			r.Results[i].Brokered.compare(baseline.Brokered)
			r.Results[i].Own.compare(baseline.Own)
		}
	}
}

// baseline returns the result that gains are measured against, or nil.
func (r *Report) baseline() *Result {
	for i := range r.Results {
		if r.Results[i].Policy == string(model.Isolated) {
			return &r.Results[i]
		}
	}
	return nil
}

func (r *Result) sumUpBids(outcomes []Outcome) {
	var brokered, submissions int
	var idle int64
	for i := range outcomes {
		if o := &outcomes[i]; o.Brokered {
			brokered++
			submissions += int(o.Submissions)
			idle += o.Idle * int64(o.Cores)
		}
	}
	r.SubmissionsPerJob = ratio(submissions, brokered)
	r.IdleCoreHours = float64(idle) / time.Hour.Seconds()
}

// MarshalJSON implements [json.Marshaler].
func (r Report) MarshalJSON() ([]byte, error) {
	var title *string
	if r.Title != "" {
		title = &r.Title
	}
	inputs := append([]Input{}, r.Inputs...)
	for i := range inputs {
		if inputs[i].Dropped == nil {
			inputs[i].Dropped = map[string]int{}
		}
	}
	return json.Marshal(struct {
		Title    *string  `json:"title"`
		Seed     uint64   `json:"seed"`
		Reaction float64  `json:"reaction_s"`
		Sites    []Site   `json:"sites"`
		Inputs   []Input  `json:"inputs"`
		Results  []Result `json:"results"`
	}{title, r.Seed, r.Reaction.Seconds(), append([]Site{}, r.Sites...), inputs, append([]Result{}, r.Results...)})
}

// ratio returns a/b, or nil if b is zero.
func ratio[N int | int64 | float64](a, b N) *float64 {
	if b == 0 {
		return nil
	}
	return new(float64(a) / float64(b))
}
