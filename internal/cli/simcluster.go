package cli

import (
	"cmp"
	"errors"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/sim/report"
	"github.com/berth/berth/internal/sim/sla"
)

const maxClusterJobs = 10_000

func (a *app) simClusterCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cluster",
		Short: "Compare negotiating with and without clusters of resources",
		Long: `Puts the same made-up jobs to eight resources twice. Clustered, a job is put only to resources of its
security level, operating system and size. Unclustered, it is put to any, and those that do not suit
reject it. A job that none can take whole is split.`,
		Example: `  berth sim cluster
  berth sim cluster --policy bestfit --prefer soonest --round-trip 0.1s`,
		Args: arguments(0, 0),
	}
	var jobs []int
	run, f := sla.Clustering{Order: model.LAF, Seed: 1}, cmd.Flags()
	f.SortFlags = false
	f.Var(countsValue(&jobs, maxClusterJobs), "jobs", "how many jobs there are; or several counts, with commas (default 50,100,150,200,250,300)")
	f.Var(value{"NAME", func(name string) (err error) {
		run.Order, err = model.ParsePolicy(name, model.Askings)
		return err
	}}, "policy", "one of "+strings.Join(model.PolicyNames(model.Askings), ", ")+" (default laf)")
	f.Var(value{"NAME", func(name string) (err error) {
		run.Prefer, err = model.ParsePolicy(name, model.Preferences)
		return err
	}}, "prefer", "what every job prefers: soonest or cheapest")
	f.Var(value{"DURATION", func(text string) (err error) {
		if run.RoundTrip, err = model.ParseDuration(text); err == nil && run.RoundTrip > time.Hour {
			return errors.New("want at most 1h")
		}
		return err
	}}, "round-trip", "how long a resource takes to answer (default 0s)")
	f.Var(seedValue(&run.Seed), "seed", "seed of all that is random (default 1)")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		r := report.ClusteringReport{Seed: run.Seed, Policy: string(run.Order), Prefer: cmp.Or(string(run.Prefer), "none"), RoundTrip: run.RoundTrip.Seconds()}
		for _, run.Jobs = range orElse(jobs, 50, 100, 150, 200, 250, 300) {
			for _, run.Clustered = range []bool{false, true} {
				result, err := run.Run(cmd.Context())
				if err != nil {
					return err
				}
				r.Results = append(r.Results, result)
			}
		}
		return present(a, &r, func(w io.Writer, r *report.ClusteringReport) { _ = r.WriteTable(w) })
	}
	return cmd
}
