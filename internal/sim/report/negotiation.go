package report

import (
	"bufio"
	"fmt"
	"io"
	"strings"
)

// Deal is what became of one job that was put to resources. Times are whole hours.
type Deal struct {
	Cores, Hours     int
	Earliest, Latest int // its earliest start and its latest finish
	Attempts         int
	Resource, Start  int // the resource is -1 if none accepted it
}

// WriteDeals writes a row of CSV for each job.
func WriteDeals(w io.Writer, deals []Deal) error {
	out := bufio.NewWriter(w)
	fmt.Fprintln(out, "job,cores,hours,earliest,latest,attempts,resource,start")
	for i, d := range deals {
		where := ","
		if d.Resource >= 0 {
			where = fmt.Sprintf("%d,%d", d.Resource, d.Start)
		}
		fmt.Fprintf(out, "%d,%d,%d,%d,%d,%d,%s\n", i+1, d.Cores, d.Hours, d.Earliest, d.Latest, d.Attempts, where)
	}
	return out.Flush()
}

// NegotiationReport compares orders of asking, on jobs that could fill the resources exactly.
type NegotiationReport struct {
	Seed    uint64              `json:"seed"`
	Cores   int                 `json:"cores"` // of each resource
	Hours   int                 `json:"hours"`
	Results []NegotiationResult `json:"results"`
}

// NegotiationResult is how one order of asking did, with so many resources and one kind of calendar.
type NegotiationResult struct {
	Policy    string `json:"policy"`
	Calendar  string `json:"calendar"`
	Resources int    `json:"resources"`

	Jobs       int `json:"jobs"`
	Agreements int `json:"agreements"`

	Attempts    *float64 `json:"attempts"`     // the mean, of the jobs that were accepted
	AllAttempts *float64 `json:"all_attempts"` // an agreement, with those spent on refused jobs
	Factor      *float64 `json:"negotiation_factor"`
	ByJobs      *float64 `json:"utilisation_jobs"`
	ByCPUHours  *float64 `json:"utilisation_cpu_hours"`

	Curve []FactorAt `json:"curve"`
}

// FactorAt is the mean negotiation factor of the agreements that were made around a utilisation by jobs.
type FactorAt struct {
	Utilisation float64 `json:"utilisation"`
	Factor      float64 `json:"negotiation_factor"`
}

// curvePoints is how many points a curve has if all jobs are accepted.
const curvePoints = 25

// Add sums up the deals of one run, which are in the order of their making.
func (r *NegotiationReport) Add(policy, calendar string, resources int, deals []Deal) {
	factor := func(attempts, agreements int) float64 {
		return float64(attempts-agreements) / float64(agreements*max(resources-1, 1))
	}
	x := NegotiationResult{Policy: policy, Calendar: calendar, Resources: resources, Jobs: len(deals), Curve: []FactorAt{}}
	var attempts, all, cpuHours int
	var bins [curvePoints]struct{ attempts, agreements, last int }
	for _, d := range deals {
		if all += d.Attempts; d.Resource < 0 {
			continue
		}
		bin := &bins[x.Agreements*curvePoints/len(deals)]
		x.Agreements, attempts, cpuHours = x.Agreements+1, attempts+d.Attempts, cpuHours+d.Cores*d.Hours
		bin.attempts, bin.agreements, bin.last = bin.attempts+d.Attempts, bin.agreements+1, x.Agreements
	}
	for _, bin := range bins {
		if bin.agreements > 0 {
			x.Curve = append(x.Curve, FactorAt{float64(2*bin.last-bin.agreements) / float64(2*len(deals)), factor(bin.attempts, bin.agreements)})
		}
	}
	if x.Agreements > 0 {
		x.Factor = new(factor(attempts, x.Agreements))
	}
	x.Attempts, x.AllAttempts = ratio(attempts, x.Agreements), ratio(all, x.Agreements)
	x.ByJobs, x.ByCPUHours = ratio(x.Agreements, len(deals)), ratio(cpuHours, resources*r.Cores*r.Hours)
	r.Results = append(r.Results, x)
}

func (r *NegotiationReport) conditions() string {
	return fmt.Sprintf("Resources of %s for %s, seed %d", counted(r.Cores, "CPU"), counted(r.Hours, "hour"), r.Seed)
}

func (r *NegotiationReport) grid() grid {
	g := grid{Header: []string{"Policy", "Calendar", "Resources", "Jobs", "Attempts", "With refused", "Factor", "Jobs agreed", "CPU-hours filled"}}
	for _, x := range r.Results {
		g.Rows = append(g.Rows, gridRow{Name: x.Policy, Cells: []string{
			x.Calendar, count(x.Resources), count(x.Jobs), figure(x.Attempts), figure(x.AllAttempts), share(x.Factor), permille(x.ByJobs), permille(x.ByCPUHours),
		}})
	}
	return g
}

// WriteTable writes the report for a terminal.
func (r *NegotiationReport) WriteTable(w io.Writer) error {
	var b strings.Builder
	fmt.Fprintln(&b, r.conditions())
	r.grid().write(&b)
	b.WriteString(`
ATTEMPTS  resources asked for each accepted job   WITH REFUSED  counting those asked for refused jobs too
FACTOR    (attempts - 1) / (resources - 1)
`)
	_, err := io.WriteString(w, b.String())
	return err
}

// permille writes a share as a percentage with one decimal.
func permille(share *float64) string {
	if share == nil {
		return none
	}
	return fmt.Sprintf("%.1f%%", 100**share)
}
