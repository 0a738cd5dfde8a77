package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/format/joblog"
	"github.com/berth/berth/internal/format/scenario"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/sim"
	"github.com/berth/berth/internal/sim/report"
)

func (a *app) simCommand() *cobra.Command {
	cmd := group(&cobra.Command{
		Use:   "sim",
		Short: "Try the broker on job logs, with simulated sites",
		Long: `Runs the real broker with only the clock and the sites replaced. It needs no running broker and
contacts no site. The same input and --seed give the same results.`,
	})
	cmd.AddCommand(a.simReplayCommand(), a.simRunCommand(), a.simSlotsCommand(), a.simNegotiateCommand(), a.simClusterCommand(), a.simMatchCommand())
	return cmd
}

// simFlags is the flags that the simulator's commands share. Those that are given override a scenario.
type simFlags struct {
	peers         bool
	policies      []model.Policy
	days          int
	reaction      time.Duration
	seed          uint64
	jobsOut, html string
}

func newSimFlags(cmd *cobra.Command, policies []model.Policy) *simFlags {
	s, names := &simFlags{}, model.PolicyNames(policies)
	f := cmd.Flags()
	f.SortFlags = false
	f.Var(listValue("POLICY", &s.policies, func(name string) (model.Policy, error) { return model.ParsePolicy(name, policies) }),
		"policy", "one of "+strings.Join(names, ", ")+"; or several, with commas, to compare them")
	f.Var(countValue(&s.days, 1), "days", "keep only the jobs of each log's first N days")
	f.Var(value{"DURATION", s.setReaction}, "reaction", "how long the broker takes to hear that a bid has started")
	f.Var(seedValue(&s.seed), "seed", "seed of all that is random (default 1)")
	f.StringVar(&s.jobsOut, "jobs-out", "", "write a row for each job to this CSV `FILE`; with several policies, to FILE-POLICY")
	_ = cmd.RegisterFlagCompletionFunc("policy", cobra.FixedCompletions(names, cobra.ShellCompDirectiveNoFileComp))
	return s
}

// newJobSimFlags adds the flags of the commands that compare the policies of jobs.
func newJobSimFlags(cmd *cobra.Command) *simFlags {
	s := newSimFlags(cmd, model.Policies)
	cmd.Flags().StringVar(&s.html, "html", "", "write a report with charts to this `FILE`")
	return s
}

func (s *simFlags) setReaction(text string) (err error) {
	if s.reaction, err = model.ParseDuration(text); err == nil && s.reaction > scenario.MaxLag {
		return fmt.Errorf("want at most %s", model.FormatDuration(scenario.MaxLag))
	}
	return err
}

func (s *simFlags) override(cmd *cobra.Command, sc *scenario.Scenario) {
	given := cmd.Flags().Changed
	if given("policy") {
		sc.Policies = s.policies
	}
	if given("days") {
		sc.Days = s.days
	}
	if given("reaction") {
		sc.Reaction = s.reaction
	}
	if given("seed") {
		sc.Seed = s.seed
	}
}

// jobsFile returns the file for one policy's jobs.
func (s *simFlags) jobsFile(sc *scenario.Scenario, policy model.Policy) string {
	if len(sc.Policies) == 1 {
		return s.jobsOut
	}
	return fileFor(s.jobsOut, string(policy))
}

// fileFor returns the file for one of several runs, or path itself for a run with no name.
func fileFor(path, run string) string {
	if path == "" || run == "" {
		return path
	}
	ext := filepath.Ext(path)
	return fmt.Sprintf("%s-%s%s", strings.TrimSuffix(path, ext), run, ext)
}

func inputsOf(sc *scenario.Scenario) []string {
	inputs := []string{sc.File}
	for _, w := range sc.Workloads {
		inputs = append(inputs, w.Log)
	}
	return inputs
}

func (s *simFlags) checkOutputs(sc *scenario.Scenario) error {
	inputs := inputsOf(sc)
	for _, policy := range sc.Policies {
		if err := checkOutput("jobs-out", s.jobsFile(sc, policy), inputs...); err != nil {
			return err
		}
	}
	return checkOutput("html", s.html, inputs...)
}

func (a *app) simRunCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "run SCENARIO.yaml",
		Short:   "Compare policies on the sites, workloads and faults of a scenario",
		Example: "  berth sim run examples/two-sites.yaml --html report.html",
		Args:    arguments(1, 1),
	}
	flags := newJobSimFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		sc, err := scenario.Load(args[0])
		if err != nil {
			return err
		}
		flags.override(cmd, sc)
		err = a.simulate(cmd.Context(), sc, flags)
		if failed, ok := errors.AsType[*sim.LoadError](err); ok {
			return sc.Errorf(failed.Workload.Line, "%s", logProblem(failed, "give its site cores"))
		}
		return err
	}
	return cmd
}

// logProblem says why a log could not be loaded, and what to do.
func logProblem(failed *sim.LoadError, giveSize string) string {
	if errors.Is(failed, joblog.ErrNoSize) {
		return fmt.Sprintf("%v; %s", failed, giveSize)
	}
	if _, ok := errors.AsType[*fs.PathError](failed); ok {
		return fmt.Sprintf("%s: %v; want %s", failed.Workload.Log, cause(failed), wantLog)
	}
	return failed.Error()
}

func (a *app) simulate(ctx context.Context, sc *scenario.Scenario, flags *simFlags) error {
	if err := flags.checkOutputs(sc); err != nil {
		return err
	}
	bar := a.newProgress(time.Second)
	study, err := sim.NewStudy(sc)
	if err != nil {
		return err
	}
	a.tell(study.Notices)
	for _, policy := range sc.Policies {
		study.Strategy.Policy = policy
		run := sim.Run
		if flags.peers {
			run = sim.RunPeers
		}
		outcomes, err := run(ctx, study.Setup, bar.simulating(string(policy)))
		if bar.clear(); err != nil {
			return err
		}
		study.Report.Add(string(policy), outcomes)
		if err := writeJobs(flags.jobsFile(sc, policy), study, outcomes); err != nil {
			return err
		}
	}
	if err := writeOutput(flags.html, study.Report.WriteHTML); err != nil {
		return err
	}
	return present(a, &study.Report, func(w io.Writer, r *report.Report) { _ = r.WriteTable(w) })
}

func writeJobs(path string, study *sim.Study, outcomes []report.Outcome) error {
	return writeOutput(path, func(w io.Writer) error {
		return report.WriteJobs(w, outcomes, func(o *report.Outcome) string { return study.Job(o).ID.String() })
	})
}

func (p *progress) simulating(run string) sim.Progress {
	return func(started, total int) { p.showf("%s: %d%% of %d jobs", run, 100*started/max(total, 1), total) }
}
