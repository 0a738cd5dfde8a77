package cli

import (
	"cmp"
	"context"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/sim/report"
	"github.com/berth/berth/internal/sim/sla"
)

// maxSimResources bounds a study whose time can grow with the cube of it.
const maxSimResources = 512

// negotiationStudy is the flags of sim negotiate.
type negotiationStudy struct {
	resources     []int
	orders        []model.Asking
	keepings      []sla.Keeping
	seed          uint64
	jobsOut, html string
}

func (a *app) simNegotiateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "negotiate",
		Short: "Compare the orders in which signing sites are asked",
		Long: `Makes up jobs that could fill resources of 64 CPUs exactly for 147 hours, and negotiates them one by one.
A resource with the calendar oracle accepts only the jobs that were made for it; fixed accepts what
fits; repack also moves its bookings inside their windows.

--resources, --policy and --calendar each take several values, with commas. Every combination gets a
row, and a file of its own.`,
		Example: "  berth sim negotiate --policy rab,rae,laf,hrl,bestfit --calendar fixed,repack --html report.html",
		Args:    arguments(0, 0),
	}
	s, f := &negotiationStudy{seed: 1}, cmd.Flags()
	f.SortFlags = false
	f.Var(countsValue(&s.resources, maxSimResources), "resources", "how many resources there are (default 64)")
	namesFlag(cmd, "policy", &s.orders, model.Askings, model.BestFit)
	namesFlag(cmd, "calendar", &s.keepings, sla.Keepings, sla.Repack)
	f.Var(seedValue(&s.seed), "seed", "seed of all that is random (default 1)")
	f.StringVar(&s.jobsOut, "jobs-out", "", "write a row for each job to this CSV `FILE`")
	f.StringVar(&s.html, "html", "", "write a report with charts to this `FILE`")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return a.simulateNegotiation(cmd.Context(), s) }
	return cmd
}

// orElse returns a list, or the usual one if it is empty.
func orElse[T any](list []T, usual ...T) []T {
	if len(list) == 0 {
		return usual
	}
	return list
}

func (s *negotiationStudy) runs() (runs []sla.Negotiation) {
	for _, resources := range orElse(s.resources, 64) {
		for _, keeping := range orElse(s.keepings, sla.Repack) {
			for _, order := range orElse(s.orders, model.BestFit) {
				runs = append(runs, sla.Negotiation{Resources: resources, Order: order, Keeping: keeping, Seed: s.seed})
			}
		}
	}
	return runs
}

// name returns what tells a run from the others.
func (s *negotiationStudy) name(run sla.Negotiation) string {
	var parts []string
	if len(s.orders) > 1 {
		parts = append(parts, string(run.Order))
	}
	if len(s.keepings) > 1 {
		parts = append(parts, string(run.Keeping))
	}
	if len(s.resources) > 1 {
		parts = append(parts, strconv.Itoa(run.Resources))
	}
	return strings.Join(parts, "-")
}

func (a *app) simulateNegotiation(ctx context.Context, s *negotiationStudy) error {
	runs := s.runs()
	for _, run := range runs {
		if err := cmp.Or(checkOutput("jobs-out", fileFor(s.jobsOut, s.name(run))), checkOutput("html", s.html)); err != nil {
			return err
		}
	}
	bar := a.newProgress(time.Second)
	r := report.NegotiationReport{Seed: s.seed, Cores: sla.Cores, Hours: sla.Hours}
	for _, run := range runs {
		deals, err := run.Run(ctx, bar.simulating(cmp.Or(s.name(run), string(run.Order))))
		if bar.clear(); err != nil {
			return err
		}
		r.Add(string(run.Order), string(run.Keeping), run.Resources, deals)
		if err := writeOutput(fileFor(s.jobsOut, s.name(run)), func(w io.Writer) error { return report.WriteDeals(w, deals) }); err != nil {
			return err
		}
	}
	if err := writeOutput(s.html, r.WriteHTML); err != nil {
		return err
	}
	return present(a, &r, func(w io.Writer, r *report.NegotiationReport) { _ = r.WriteTable(w) })
}
