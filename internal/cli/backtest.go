package cli

import (
	"fmt"
	"io"
	"iter"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/forecast"
	"github.com/berth/berth/internal/forecast/backtest"
	"github.com/berth/berth/internal/format/joblog"
	"github.com/berth/berth/internal/model"
)

// maxWeights is far more than any weights take.
const maxWeights = 16 * model.MiB

// backtestResult is how a model did on a log.
type backtestResult struct {
	Model     string         `json:"model"`
	Forecasts int            `json:"forecasts"`
	WarmUp    int            `json:"warm_up"` // bursts that were not scored
	Score     backtest.Score `json:"score"`
}

type backtestFlags struct {
	model, weights, out string
	seed                uint64
	cores               int
}

func (a *app) backtestCommand() *cobra.Command {
	f := backtestFlags{seed: 1}
	cmd := &cobra.Command{
		Use:   "backtest LOG",
		Short: "Forecast each job of a log from what was known then, and score the forecasts",
		Long: `Replays a job log (SWF, GWF or the output of sacct, plain or gzipped) and forecasts each job's wait
at the moment when it was submitted. --out gets a row for each job: its 95% bound in seconds, and its
chances of starting within 15 minutes and within an hour.`,
		Example: "  " + joblog.SacctCommand + " > jobs.txt\n  berth forecast backtest jobs.txt --out forecasts.csv",
		Args:    arguments(1, 1),
		RunE:    func(_ *cobra.Command, args []string) error { return a.backtest(args[0], f) },
	}
	cmd.Flags().StringVar(&f.model, "model", "hazard", "the `MODEL`: hazard, which the broker uses, or the baseline qbets")
	cmd.Flags().StringVar(&f.out, "out", "", "write the forecasts to this CSV `FILE`")
	cmd.Flags().StringVar(&f.weights, "weights", "", "start from the weights in this `FILE`, made by berth forecast train")
	cmd.Flags().Var(seedValue(&f.seed), "seed", "seed of the order of learning (default 1)")
	cmd.Flags().Var(countValue(&f.cores, 1), "cores", "the size of the one machine that all the log's jobs share")
	return cmd
}

func (a *app) backtest(path string, f backtestFlags) error {
	replay, err := f.replayer()
	if err != nil {
		return err
	}
	if err := checkOutput("out", f.out, path, f.weights); err != nil {
		return err
	}
	log, err := a.readHistory(path)
	if err != nil {
		return err
	}
	if f.cores > 0 {
		log.Shared, log.Cores = true, f.cores
	}

	result := backtestResult{Model: f.model}
	if len(log.Jobs) >= 10*backtest.WarmUp {
		result.WarmUp = backtest.WarmUp
	}
	scorer := backtest.Scorer{History: log.History, Skip: result.WarmUp}
	csv := []byte("job,bound_s,p_15m,p_1h\n")
	for row := range replay(log.History) {
		if p := &log.Jobs[row.Job]; p.Start != forecast.NotYet || p.End != forecast.NotYet {
			csv = fmt.Appendf(csv, "%s,%d,%.5f,%.5f\n", log.IDs[row.Job], row.Bound/time.Second, row.QuarterHour, row.Hour)
			result.Forecasts++
		}
		scorer.Add(row)
	}
	if err := writeOutput(f.out, content(csv)); err != nil {
		return err
	}
	result.Score = scorer.Score()
	return present(a, result, printBacktest)
}

// replayer returns the model that the flags ask for.
func (f backtestFlags) replayer() (func(forecast.History) iter.Seq[backtest.Row], error) {
	switch {
	case f.model == "qbets" && f.weights != "":
		return nil, model.Invalidf("qbets has no weights; leave out --weights or --model")
	case f.model == "qbets":
		return backtest.QBETS, nil
	case f.model != "hazard":
		return nil, model.Invalidf("--model %q: want hazard or qbets", f.model)
	}
	o := forecast.Options{Seed: f.seed}
	if f.weights != "" {
		data, err := readInput(f.weights, maxWeights, "weights made by berth forecast train")
		if err != nil {
			return nil, err
		}
		o.Weights = new(forecast.Weights)
		if err := o.Weights.UnmarshalBinary(data); err != nil {
			return nil, &model.InvalidError{File: f.weights, Msg: err.Error() + "; make weights with berth forecast train"}
		}
	}
	return func(h forecast.History) iter.Seq[backtest.Row] { return backtest.Hazard(h, o) }, nil
}

func printBacktest(w io.Writer, r backtestResult) {
	t := newTable(w)
	t.field("Model", r.Model)
	t.field("Forecasts", fmt.Sprint(r.Forecasts))
	scored := fmt.Sprintf("%d, the first job of each user's burst", r.Score.Jobs)
	if r.WarmUp > 0 {
		scored += fmt.Sprintf(", after %d to learn from", r.WarmUp)
	}
	t.field("Scored", scored)
	if r.Score.Jobs > 0 {
		t.field("95% bounds held", fmt.Sprintf("%.1f%%", 100*r.Score.Coverage))
		t.field("Pinball loss", fmt.Sprintf("%.4f", r.Score.Pinball))
		t.field("Brier score, 15m", fmt.Sprintf("%.4f", r.Score.Brier))
	}
	t.flush()
}

func (a *app) trainCommand() *cobra.Command {
	var out string
	seed := uint64(1)
	cmd := &cobra.Command{
		Use:   "train LOG... --out FILE",
		Short: "Make the weights that forecasts start from at a new site",
		Args:  arguments(1, -1),
		RunE: func(cmd *cobra.Command, paths []string) error {
			if out == "" {
				return usageError(cmd, "--out is missing", "")
			}
			if err := checkOutput("out", out, paths...); err != nil {
				return err
			}
			var histories []forecast.History
			for _, path := range paths {
				log, err := a.readHistory(path)
				if err != nil {
					return err
				}
				histories = append(histories, log.History)
			}
			data, err := forecast.Train(histories, seed).MarshalBinary()
			if err != nil {
				return err
			}
			if err := writeOutput(out, content(data)); err != nil {
				return err
			}
			return present(a, map[string]string{"weights": out}, silently)
		},
	}
	cmd.Flags().StringVar(&out, "out", "", "write the weights to this `FILE`")
	cmd.Flags().Var(seedValue(&seed), "seed", "seed of the first weights and the order of learning (default 1)")
	return cmd
}

// readHistory reads a job log for the forecaster, and says what it had to leave out.
func (a *app) readHistory(path string) (log *backtest.Log, err error) {
	var notices []string
	err = useInput(path, wantLog, func(r io.Reader) (err error) {
		log, notices, err = backtest.Load(path, r, time.Local)
		return err
	})
	a.tell(notices)
	if err == nil && !slices.ContainsFunc(log.Jobs, func(p forecast.Past) bool { return p.Start != forecast.NotYet }) {
		err = backtest.NoWaits(path)
	}
	return log, err
}
