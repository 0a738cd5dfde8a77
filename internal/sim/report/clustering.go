package report

import (
	"fmt"
	"io"
	"strings"

	"github.com/berth/berth/internal/model"
)

// ClusteringReport compares negotiating with and without clusters of resources.
type ClusteringReport struct {
	Seed      uint64             `json:"seed"`
	Policy    string             `json:"policy"`
	Prefer    string             `json:"prefer"`
	RoundTrip float64            `json:"round_trip_s"`
	Results   []ClusteringResult `json:"results"`
}

// ClusteringResult is what so many jobs came to.
type ClusteringResult struct {
	Jobs      int          `json:"jobs"`
	Clustered bool         `json:"clustered"`
	Split     int          `json:"split"`    // the jobs that several resources shared
	Attempts  int          `json:"attempts"` // the times that a resource was asked
	Time      float64      `json:"time_s"`   // until the last job ends
	Cost      model.Amount `json:"cost"`
}

// WriteTable writes the report for a terminal.
func (r *ClusteringReport) WriteTable(w io.Writer) error {
	var b strings.Builder
	fmt.Fprintf(&b, "Policy %s, preference %s, round trip %gs, seed %d\n", r.Policy, r.Prefer, r.RoundTrip, r.Seed)
	g := grid{Header: []string{"Resources", "Jobs", "Split", "Attempts", "Time", "Cost"}}
	for _, x := range r.Results {
		row := gridRow{Name: "unclustered", Cells: []string{
			count(x.Jobs), count(x.Split), count(x.Attempts), fmt.Sprintf("%.1fs", x.Time), fmt.Sprintf("%.2f", float64(x.Cost)/float64(model.One)),
		}}
		if x.Clustered {
			row.Name = "clustered"
		}
		g.Rows = append(g.Rows, row)
	}
	g.write(&b)
	b.WriteString(`
SPLIT  jobs that several resources shared   ATTEMPTS  times that a resource was asked
TIME   until the last job ends              COST      at 1 for a second of any CPU
`)
	_, err := io.WriteString(w, b.String())
	return err
}
