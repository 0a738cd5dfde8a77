package report

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/berth/berth/internal/model"
)

// Charts are drawn in hundredths of their width and height, and stretch to fit. Their words are set
// beside them in HTML, where long names can wrap.

func hundredths(part, whole float64) float64 {
	if whole == 0 {
		return 0
	}
	return math.Round(1e4*part/whole) / 100
}

func mark(seconds int64) string { return model.FormatDuration(time.Duration(seconds) * time.Second) }

// A bar is one figure of a group.
type bar struct {
	group
	Baseline bool
	Width    float64
	Text     string
}

func bars(groups []group, write func(*float64) string, pick func(*Summary) *float64) []bar {
	var most float64
	for _, g := range groups {
		if x := pick(g.Summary); x != nil {
			most = max(most, *x)
		}
	}
	var bars []bar
	for _, g := range groups {
		x := pick(g.Summary)
		b := bar{group: g, Baseline: g.result.Policy == string(model.Isolated), Text: write(x)}
		if x != nil {
			b.Width = hundredths(*x, most)
		}
		bars = append(bars, b)
	}
	return bars
}

// A spread divides a group's jobs into bands, by how long they waited.
type spread struct {
	group
	Bands []band
}

type band struct {
	Index            int
	X, Width, Middle float64
	Share, Tip       string
}

func bandNames() []string {
	var names []string
	for _, m := range waitMarks {
		names = append(names, "up to "+mark(m))
	}
	return append(names, "longer", "never started")
}

func spreads(groups []group) []spread {
	names := bandNames()
	var spreads []spread
	for _, g := range groups {
		var ends []int
		for _, m := range g.StartedWithin {
			ends = append(ends, m.Jobs)
		}
		s, start, all := spread{group: g}, 0, float64(g.Jobs)
		for i, end := range append(ends, g.Jobs-g.NeverStarted, g.Jobs) {
			if n := end - start; n > 0 {
				s.Bands = append(s.Bands, band{
					Index: i, X: hundredths(float64(start), all), Width: hundredths(float64(n), all), Middle: hundredths(float64(start+end)/2, all),
					Share: percent(ratio(n, g.Jobs)), Tip: names[i] + ": " + counted(n, "job"),
				})
			}
			start = end
		}
		spreads = append(spreads, s)
	}
	return spreads
}

// timelines are the sites' utilisation under one policy. All policies share one axis.
type timelines struct {
	Policy, Overall string
	Baseline        bool
	Sites           []timeline
	Ticks           []tick
}

type timeline struct{ Name, Overall, Path string }

type tick struct {
	X    float64
	Text string
}

func (r *Report) timelines() []timelines {
	var span int64
	for _, result := range r.Results {
		span = max(span, result.Span)
	}
	var ticks []tick
	for at, step := int64(0), roundStep(span, 6); at < span; at += step {
		ticks = append(ticks, tick{hundredths(float64(at), float64(span)), mark(at)})
	}
	var all []timelines
	for _, result := range r.Results {
		t := timelines{Policy: result.Policy, Overall: percent(result.Utilisation), Baseline: result.Policy == string(model.Isolated), Ticks: ticks}
		for _, u := range result.Sites {
			var path strings.Builder
			path.WriteString("M0 100")
			for i, share := range u.Timeline {
				end := min(int64(i+1)*result.Step, result.Span)
				fmt.Fprintf(&path, "V%.0fH%g", 100*(1-share), hundredths(float64(end), float64(span)))
			}
			t.Sites = append(t.Sites, timeline{u.Name, percent(u.Utilisation), path.String() + "V100Z"})
		}
		all = append(all, t)
	}
	return all
}

// flows are where the jobs went under one policy: a row for each home, and a cell for each site.
type flows struct {
	Policy, Moved string
	Sites         []Site
	Rows          []flowRow
}

type flowRow struct {
	Home  string
	Cells []flow
}

type flow struct {
	Jobs, Share string
	Shade       float64
}

func (r *Report) flows() []flows {
	if len(r.Sites) < 2 {
		return nil
	}
	var all []flows
	for _, result := range r.Results {
		f, moved := flows{Policy: result.Policy, Sites: r.Sites}, 0
		for home, went := range result.Went {
			total := 0
			for _, n := range went {
				total += n
			}
			if total == 0 {
				continue
			}
			moved += total - went[home]
			row := flowRow{Home: r.Sites[home].Name}
			for _, n := range went {
				row.Cells = append(row.Cells, flow{counted(n, "job"), percent(ratio(n, total)), hundredths(float64(n), float64(total))})
			}
			f.Rows = append(f.Rows, row)
		}
		f.Moved = percent(ratio(moved, result.Jobs))
		all = append(all, f)
	}
	return all
}
