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
		t.row(s.Name, s.Kind, orZero(s.SSH), s.State, strconv.Itoa(s.LiveBids), boundsHeld(s.Forecasts), strings.Join(notes, "\n"))
	}
	t.flush()
	if slices.ContainsFunc(list.Sites, func(s client.Site) bool { return len(s.Partitions) > 0 }) {
		fmt.Fprintln(w)
		partitionTable(w, list.Sites...)
	}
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
