package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/format/joblog"
	"github.com/berth/berth/internal/format/scenario"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/sim"
	"github.com/berth/berth/internal/sim/batch"
)

// replay is the flags that make sites of logs.
type replay struct {
	scheduler batch.Discipline
	cores     []int
}

func (a *app) simReplayCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replay LOG...",
		Short: "Replay job logs, each as a site, under a policy",
		Long: `Each log, in SWF, in GWF or from sacct --parsable2, becomes a site with that log's jobs. Under the
default policy, isolated, every job stays at home. Under the others every job goes through the broker.`,
		Example: `  berth sim replay alpha.swf.gz beta.swf.gz --days 100 --policy isolated,race --html report.html
  berth sim replay alpha.sacct beta.sacct --cores 2048,512 --policy isolated,race`,
		Args: arguments(1, -1),
	}
	flags, r := newJobSimFlags(cmd), newReplay(cmd)
	cmd.Flags().BoolVar(&flags.peers, "peers", false, "give each site a broker of its own, which forwards to the others")
	cmd.RunE = func(cmd *cobra.Command, logs []string) error {
		sc, err := r.scenario(logs)
		if err != nil {
			return err
		}
		flags.override(cmd, sc)
		return replayError(a.simulate(cmd.Context(), sc, flags))
	}
	return cmd
}

func newReplay(cmd *cobra.Command) *replay {
	r := &replay{scheduler: batch.EASY}
	cmd.Flags().Var(value{"NAME", r.setScheduler}, "scheduler", "the sites' scheduler: easy (default), fcfs or conservative")
	cmd.Flags().Var(value{"N,...", r.addCores}, "cores", "each log's machine size, 0 for the one that it states; or one size for all")
	return r
}

// replayError blames a log that can't be loaded on the command line.
func replayError(err error) error {
	if failed, ok := errors.AsType[*sim.LoadError](err); ok {
		return model.Invalidf("%s", logProblem(failed, "give it with --cores"))
	}
	return err
}

func (r *replay) setScheduler(name string) (err error) {
	r.scheduler, err = batch.ParseDiscipline(name)
	return err
}

func (r *replay) addCores(list string) error {
	for size := range strings.SplitSeq(list, ",") {
		var n int
		if err := countValue(&n, 0).Set(strings.TrimSpace(size)); err != nil {
			return err
		}
		r.cores = append(r.cores, n)
	}
	return nil
}

func (r *replay) scenario(logs []string) (*scenario.Scenario, error) {
	if len(r.cores) > 1 && len(r.cores) != len(logs) {
		return nil, model.Invalidf("--cores has %d sizes for %s: want one for each, or one for all", len(r.cores), model.Count(len(logs), "log"))
	}
	sc := &scenario.Scenario{Seed: 1, Policies: []model.Policy{model.Isolated}, Strategy: model.DefaultStrategy()}
	var names []string
	for i, log := range logs {
		name := joblog.Name(log)
		for slices.Contains(names, name) {
			name = fmt.Sprintf("%s-%d", name, i)
		}
		names = append(names, name)
		w := scenario.Workload{Home: i, Log: log, Brokered: 1}
		if len(r.cores) > 0 {
			w.Cores = r.cores[i%len(r.cores)]
		}
		sc.Sites = append(sc.Sites, scenario.Site{Name: name, Scheduler: string(r.scheduler)})
		sc.Workloads = append(sc.Workloads, w)
	}
	sc.Title = "Replay of " + strings.Join(names, ", ")
	return sc, nil
}
