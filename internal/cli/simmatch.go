package cli

import (
	"fmt"
	"io"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/sim"
)

type matchmakingRow struct {
	Brokers int    `json:"brokers"`
	Choice  string `json:"choice"`
	sim.MatchmakingResult
	Cut float64 `json:"failures_cut"` // beside random choice
}

func (a *app) simMatchCommand() *cobra.Command {
	run := sim.Matchmaking{Jobs: 1000, Seed: 1}
	cmd := &cobra.Command{
		Use:   "match",
		Short: "Compare random choice with matchmaking, among brokers with unreliable properties",
		Long: `Sends made-up jobs to six brokers, and to eight, some of which fail half of the jobs that need one of their
properties. It chooses at random, by rank, and by rank after a teaching run of as many jobs.`,
		Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			var report struct {
				Runs []matchmakingRow `json:"runs"`
			}
			for _, run.Brokers = range []int{6, 8} {
				baseline := len(report.Runs)
				for _, choice := range []string{"random", "matchmaking", "taught"} {
					if run.Policy, run.Taught = model.Rank, choice == "taught"; choice == "random" {
						run.Policy = model.Random
					}
					result, err := run.Run(cmd.Context())
					if err != nil {
						return err
					}
					report.Runs = append(report.Runs, matchmakingRow{run.Brokers, choice, result, 0})
					if random := report.Runs[baseline].Failed; random > 0 {
						report.Runs[len(report.Runs)-1].Cut = 1 - float64(result.Failed)/float64(random)
					}
				}
			}
			if a.json {
				return present(a, report, silently)
			}
			printMatchmaking(a.stdout, report.Runs)
			return nil
		},
	}
	cmd.Flags().Var(countValue(&run.Jobs, 1), "jobs", "how many jobs are measured (default 1000)")
	cmd.Flags().Var(seedValue(&run.Seed), "seed", "the seed of all that is random (default 1)")
	return cmd
}

func printMatchmaking(w io.Writer, rows []matchmakingRow) {
	t := newTable(w, "BROKERS", "CHOICE", "FAILED", "CUT", "TURNAROUND")
	for _, r := range rows {
		t.row(strconv.Itoa(r.Brokers), r.Choice, strconv.Itoa(r.Failed), fmt.Sprintf("%.0f%%", 100*r.Cut), fmt.Sprintf("%.0f s", r.TurnaroundS))
	}
	t.flush()
}
