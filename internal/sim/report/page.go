package report

import (
	"cmp"
	_ "embed"
	"html/template"
	"io"

	"github.com/berth/berth/internal/model"
)

var (
	//go:embed frame.html
	frameSource string
	//go:embed page.html
	pageSource string
	//go:embed page.css
	pageStyle string
)

// page is what the template shows.
type page struct {
	Title, Conditions string
	Style             template.CSS
	Headline          []change
	Results, Sites    grid
	Inputs            []Input

	MeanWaits, TailWaits, Slowdowns []bar
	Bands                           []string
	Spreads                         []spread
	Timelines                       []timelines
	Flows                           []flows
}

type change struct{ Name, Now, Was string }

// writePage fills in a template, which may use the parts that all pages share.
func writePage[T any](w io.Writer, source string, data T) error {
	// Parsed here, so that no other command pays for it at start-up.
	t, err := template.New("page").Parse(source + frameSource)
	if err != nil {
		return err
	}
	return t.Execute(w, data)
}

// WriteHTML writes the report as one page, which has no script and loads nothing.
func (r *Report) WriteHTML(w io.Writer) error {
	groups := r.groups()
	return writePage(w, pageSource, page{
		Title: cmp.Or(r.Title, "Simulation"), Conditions: r.conditions(), Style: template.CSS(pageStyle),
		Headline: r.headline(), Results: r.resultGrid(), Sites: r.siteGrid(), Inputs: r.Inputs,
		MeanWaits: bars(groups, duration, func(s *Summary) *float64 { return s.MeanWait }),
		TailWaits: bars(groups, duration, func(s *Summary) *float64 { return s.P95Wait }),
		Slowdowns: bars(groups, figure, func(s *Summary) *float64 { return s.MeanSlowdown }),
		Bands:     bandNames(), Spreads: spreads(groups),
		Timelines: r.timelines(), Flows: r.flows(),
	})
}

// headline sets the policy with the shortest mean wait beside the baseline, if any beat it and started
// as many jobs.
func (r *Report) headline() []change {
	baseline := r.baseline()
	if baseline == nil || baseline.MeanWait == nil {
		return nil
	}
	best := baseline
	for i := range r.Results {
		if other := &r.Results[i]; other.MeanWait != nil && *other.MeanWait < *best.MeanWait && other.NeverStarted <= baseline.NeverStarted {
			best = other
		}
	}
	if best == baseline {
		return nil
	}
	was := func(s string) string { return s + " when " + string(model.Isolated) }
	return []change{
		{"Gain in mean wait", times(best.Gain), "with the policy " + best.Policy},
		{"Mean wait", duration(best.MeanWait), was(duration(baseline.MeanWait))},
		{"95th percentile", duration(best.P95Wait), was(duration(baseline.P95Wait))},
		{"Mean slowdown", figure(best.MeanSlowdown), was(figure(baseline.MeanSlowdown))},
	}
}
