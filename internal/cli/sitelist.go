package cli

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/model"
)

func (a *app) siteListCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List the sites, and what they have",
		Args:  arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			list, err := ask(cmd.Context(), a, (*client.Client).Sites, true)
			if err != nil {
				return err
			}
			return present(a, list, printSites)
		},
	}
}

func printSites(w io.Writer, list client.SiteList) {
	t := newTable(w, "SITE", "KIND", "SSH", "STATE", "BIDS", "95% BOUNDS HELD", "NOTES")
	for _, s := range list.Sites {
		var notes []string
		if s.Retired {
			notes = append(notes, "removed; its last bids are being seen out")
		}
		if s.State != client.SiteUp {
			notes = append(notes, trouble(s))
		}
		if notice := s.Forecasts.Notice; notice != nil {
			notes = append(notes, *notice)
		}
		for _, v := range s.Cooling {
			notes = append(notes, fmt.Sprintf("%s is cooling down after: %s", orZero(v.Queue), orZero(v.Reason)))
		}
		notes = append(notes, termsNotes(s)...)
		t.row(s.Name, s.Kind, orZero(s.SSH), s.State, strconv.Itoa(s.LiveBids), boundsHeld(s.Forecasts), strings.Join(notes, "\n"))
	}
	t.flush()
	if slices.ContainsFunc(list.Sites, func(s client.Site) bool { return len(s.Partitions) > 0 }) {
		fmt.Fprintln(w)
		partitionTable(w, list.Sites...)
	}
}

// termsNotes says what is out of the ordinary in a site's terms, its record and its calendar.
func termsNotes(s client.Site) (notes []string) {
	var terms []string
	add := func(stated bool, format string, args ...any) {
		if stated {
			terms = append(terms, fmt.Sprintf(format, args...))
		}
	}
	add(s.Security > 0, "security %d", s.Security)
	add(s.Speed != 1, "speed %g", s.Speed)
	add(priced(s.Price.CoreHour), "%s a core-hour", s.Price.CoreHour)
	add(priced(s.Price.GPUHour), "%s a GPU-hour", s.Price.GPUHour)
	add(len(s.QueuePrices) > 0, "prices by queue")
	add(s.ContractsKept+s.ContractsBroken > 0, "kept %d of %s", s.ContractsKept, model.Count(s.ContractsKept+s.ContractsBroken, "contract"))
	if len(terms) > 0 {
		notes = append(notes, strings.Join(terms, ", "))
	}
	if free := orZero(s.Capacity).Free; len(free) > 1 {
		const most = 3
		steps := []string{fmt.Sprintf("%s free now", model.Count(free[0].Cores, "core"))}
		for _, f := range free[1:min(len(free), most+1)] {
			steps = append(steps, fmt.Sprintf("%d from %s", f.Cores, moment(&f.From)))
		}
		if len(free) > most+1 {
			steps = append(steps, "…")
		}
		notes = append(notes, strings.Join(steps, ", "))
	}
	return notes
}

func printPartitions(w io.Writer, s client.Site) {
	if len(s.Partitions) > 0 {
		partitionTable(w, s)
	}
}

func partitionTable(w io.Writer, sites ...client.Site) {
	t := newTable(w, "PARTITION", "TIME LIMIT", "FREE CORES", "NODES")
	for _, s := range sites {
		for _, p := range s.Partitions {
			name, limit := model.Where(s.Name, p.Name), "none"
			if p.Default && len(s.Partitions) > 1 {
				name += " (default)"
			}
			if p.MaxTimeS != nil {
				limit = model.FormatDuration(seconds(*p.MaxTimeS))
			}
			shapes := make([]string, len(p.Shapes))
			for i, shape := range p.Shapes {
				shapes[i] = describeShape(shape)
			}
			t.row(name, limit, fmt.Sprintf("%d of %d", p.FreeCores, p.Cores), strings.Join(shapes, "\n"))
		}
	}
	t.flush()
}

func describeShape(s client.Shape) string {
	parts := []string{fmt.Sprintf("%d × %s", s.Nodes, model.Count(s.Cores, "core"))}
	if s.MemoryBytes != nil {
		parts = append(parts, model.FormatSize(*s.MemoryBytes))
	}
	for _, kind := range slices.Sorted(maps.Keys(s.GPUs)) {
		parts = append(parts, model.Count(s.GPUs[kind], strings.TrimSpace(kind+" GPU")))
	}
	if len(s.Features) > 0 {
		parts = append(parts, "features "+strings.Join(s.Features, ","))
	}
	return strings.Join(parts, ", ")
}
