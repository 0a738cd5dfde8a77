package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth/berth/internal/model"
)

// A grid is a table of text. The terminal and the page show the same ones.
type grid struct {
	Header []string
	Rows   []gridRow
}

type gridRow struct {
	Name  string
	Part  bool // of the row above
	Cells []string
}

// A group is the jobs of a result, or its brokered or own ones.
type group struct {
	*Summary
	Name   string
	Part   bool
	result *Result
}

func (r *Report) groups() []group {
	var groups []group
	for i := range r.Results {
		result := &r.Results[i]
		groups = append(groups, group{&result.Summary, result.Policy, false, result})
		if result.Brokered != nil {
			groups = append(groups, group{result.Brokered, "brokered", true, result}, group{result.Own, "own", true, result})
		}
	}
	return groups
}

// resultGrid leaves out the columns that have nothing to say.
func (r *Report) resultGrid() grid {
	groups := r.groups()
	g := grid{Header: []string{"Policy"}}
	for _, group := range groups {
		g.Rows = append(g.Rows, gridRow{Name: group.Name, Part: group.Part})
	}
	column := func(header string, wanted bool, cell func(group) string) {
		if wanted {
			g.Header = append(g.Header, header)
			for i, group := range groups {
				g.Rows[i].Cells = append(g.Rows[i].Cells, cell(group))
			}
		}
	}
	some := func(has func(group) bool) bool { return slices.ContainsFunc(groups, has) }
	ofResult := func(cell func(*Result) string) func(group) string {
		return func(g group) string {
			if g.Part {
				return ""
			}
			return cell(g.result)
		}
	}
	brokered := some(func(g group) bool { return g.result.SubmissionsPerJob != nil })
	compared := len(r.Results) > 1 && some(func(g group) bool { return g.Gain != nil })

	column("Jobs", true, func(g group) string { return count(g.Jobs) })
	column("Never started", some(func(g group) bool { return g.NeverStarted > 0 }), func(g group) string { return count(g.NeverStarted) })
	column("Lost", some(func(g group) bool { return g.Lost > 0 }), func(g group) string { return count(g.Lost) })
	column("Mean wait", true, func(g group) string { return duration(g.MeanWait) })
	column("Gain", compared, func(g group) string { return times(g.Gain) })
	column("Median", true, func(g group) string { return duration(g.MedianWait) })
	column("95th", true, func(g group) string { return duration(g.P95Wait) })
	column("Slowdown", true, func(g group) string { return figure(g.MeanSlowdown) })
	column("Bids/job", brokered, ofResult(func(r *Result) string { return figure(r.SubmissionsPerJob) }))
	column("Idle core-h", brokered, ofResult(func(r *Result) string { return figure(&r.IdleCoreHours) }))
	return g
}

// siteGrid gives each site's utilisation under each policy.
func (r *Report) siteGrid() grid {
	g := grid{Header: []string{"Site", "Cores", "Scheduler"}}
	for _, result := range r.Results {
		g.Header = append(g.Header, "Busy: "+result.Policy)
	}
	for i, site := range r.Sites {
		row := gridRow{Name: site.Name, Cells: []string{count(site.Cores), site.Scheduler}}
		for _, result := range r.Results {
			row.Cells = append(row.Cells, percent(result.Sites[i].Utilisation))
		}
		g.Rows = append(g.Rows, row)
	}
	return g
}

// conditions says what was simulated, in a line.
func (r *Report) conditions() string {
	return fmt.Sprintf("%s, reaction time %s, seed %d", counted(len(r.Sites), "site"), model.FormatDuration(r.Reaction), r.Seed)
}

// String says what was kept and what was not, in a line.
func (in Input) String() string {
	s := in.Name
	if in.Site != "" {
		s += " at " + in.Site
	}
	s += ": " + counted(in.Kept, "job")
	var dropped int
	var reasons []string
	for _, reason := range slices.Sorted(maps.Keys(in.Dropped)) {
		if n := in.Dropped[reason]; n > 0 {
			dropped += n
			reasons = append(reasons, reason+": "+count(n))
		}
	}
	if dropped > 0 {
		s += fmt.Sprintf("; %s dropped (%s)", count(dropped), strings.Join(reasons, ", "))
	}
	if in.BadLines > 0 {
		s += "; " + counted(in.BadLines, "bad line")
	}
	return s
}
