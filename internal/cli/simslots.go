package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/format/scenario"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/sim"
	"github.com/berth/berth/internal/sim/report"
)

const maxSimSlots = 1_000_000

// slotStudy is the flags of sim slots.
type slotStudy struct {
	*simFlags
	replay   *replay
	bookings sim.Bookings
	warmup   int
	slotsOut string

	confidences, cutoffs []float64
	offsets              []time.Duration
}

func (a *app) simSlotsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "slots LOG...",
		Short: "Book slots for set times among the jobs of logs",
		Long: `Each log becomes a site whose jobs stay at home. After a warm-up, whose accounting the broker imports,
slots are booked for random instants, whatever their odds. Their bids join the same queues.

--policy, --confidence, --offset and --cutoff each take several values, with commas. Every combination
gets a row, and files of its own.`,
		Example: `  berth sim slots alpha.swf.gz beta.swf.gz --policy planned,grs
  berth sim slots alpha.swf.gz beta.swf.gz --policy grs --offset 5m,15m,1h --confidence 0.9,0.95`,
		Args: arguments(1, -1),
	}
	s := &slotStudy{
		simFlags: newSimFlags(cmd, model.TimedPolicies), replay: newReplay(cmd), warmup: 30,
		bookings: sim.Bookings{Count: 2000, Ahead: 2 * time.Hour, MinCores: 8, MaxCores: 64, MinTime: 10 * time.Minute, MaxTime: time.Hour},
	}
	f, b := cmd.Flags(), &s.bookings
	f.Lookup("days").Usage += " (default 100)"
	f.Lookup("reaction").Usage += " (default 30s)"
	f.Var(countValue(&s.warmup, 0), "warmup-days", "book no slot in the first N days (default 30)")
	f.Var(countValue(&b.Count, 1), "slots", "how many slots to book (default 2000)")
	f.Var(rangeValue("N-N", &b.MinCores, &b.MaxCores, parseCount), "slot-cores", "the slots' widths (default 8-64)")
	f.Var(rangeValue("DURATION-DURATION", &b.MinTime, &b.MaxTime, parseLength), "slot-time", "their lengths (default 10m-1h)")
	f.Var(durationValue(&b.Ahead), "ahead", "how long before its start each is booked (default 2h)")
	f.Var(listValue("CHANCE", &s.confidences, model.ParseChance), "confidence", "the chance that each slot asks for (default 0.95)")
	f.Var(listValue("DURATION", &s.offsets, parseLength), "offset", "how long before the start grs and all bid (default 15m)")
	f.Var(listValue("CHANCE", &s.cutoffs, model.ParseChance), "cutoff", "the least chance of a queue that grs bids at (default 0.25)")
	f.StringVar(&s.slotsOut, "slots-out", "", "write a row for each slot to this CSV `FILE`")
	cmd.RunE = func(cmd *cobra.Command, logs []string) error {
		sc, err := s.replay.scenario(logs)
		if err != nil {
			return err
		}
		sc.Policies, sc.Days, sc.Reaction = []model.Policy{model.Planned}, 100, 30*time.Second
		s.override(cmd, sc)
		return replayError(a.simulateSlots(cmd.Context(), sc, s))
	}
	return cmd
}

func parseCount(text string) (n int, err error) {
	err = countValue(&n, 1).Set(text)
	return n, err
}

func parseLength(text string) (time.Duration, error) {
	d, err := model.ParseDuration(text)
	if err == nil && d < time.Second {
		err = errors.New("want a second or more")
	}
	return d, err
}

// variant is one combination of the settings, and what tells it from the others.
type variant struct {
	model.Strategy
	name string
}

func (s *slotStudy) variants(sc *scenario.Scenario) (variants []variant) {
	for _, policy := range sc.Policies {
		v := variant{sc.Strategy, string(policy)}
		v.Timed = policy
		some := sweep([]variant{v}, s.confidences, func(v *variant) *float64 { return &v.Confidence })
		if policy != model.Planned {
			some = sweep(some, s.offsets, func(v *variant) *time.Duration { return &v.Offset })
		}
		if policy == model.GRS {
			some = sweep(some, s.cutoffs, func(v *variant) *float64 { return &v.Cutoff })
		}
		variants = append(variants, some...)
	}
	if len(variants) == 1 {
		variants[0].name = ""
	}
	return variants
}

// sweep returns each variant with each value of a setting.
func sweep[T float64 | time.Duration](variants []variant, values []T, setting func(*variant) *T) (swept []variant) {
	if len(values) == 0 {
		return variants
	}
	for _, v := range variants {
		for _, value := range values {
			changed := v
			if *setting(&changed) = value; len(values) > 1 {
				changed.name += fmt.Sprint("-", value)
			}
			swept = append(swept, changed)
		}
	}
	return swept
}

// prepare checks the flags against each other and against the logs, which it loads.
func (s *slotStudy) prepare(sc *scenario.Scenario, variants []variant) (*sim.Study, error) {
	b := &s.bookings
	if b.Count > maxSimSlots {
		return nil, model.Invalidf("--slots %d: want at most %d", b.Count, maxSimSlots)
	}
	if days := float64(sc.Days - s.warmup); days*24 <= b.Ahead.Hours() {
		return nil, model.Invalidf("--days %d leaves no time for slots after --warmup-days %d and --ahead %s; raise it, or lower those",
			sc.Days, s.warmup, model.FormatDuration(b.Ahead))
	}
	if b.Ahead <= sc.Reaction+time.Second {
		return nil, model.Invalidf("--ahead %s: want more than the reaction time of %s", model.FormatDuration(b.Ahead), model.FormatDuration(sc.Reaction))
	}
	for _, v := range variants {
		if err := cmp.Or(checkOutput("slots-out", fileFor(s.slotsOut, v.name), inputsOf(sc)...), checkOutput("jobs-out", fileFor(s.jobsOut, v.name), inputsOf(sc)...)); err != nil {
			return nil, err
		}
	}
	for i := range sc.Workloads {
		sc.Workloads[i].Brokered = 0
	}
	study, err := sim.NewStudy(sc)
	if err != nil {
		return nil, err
	}

	if largest := slices.MaxFunc(study.Sites, func(x, y sim.Site) int { return x.Cores - y.Cores }); b.MaxCores > largest.Cores {
		return nil, model.Invalidf("slots of up to %d cores fit no site, since the largest has %d; lower --slot-cores", b.MaxCores, largest.Cores)
	}
	// Slots after the last job of every log would meet empty machines.
	var lasts int64
	for _, w := range study.Workloads {
		if len(w.Jobs) > 0 {
			lasts = max(lasts, w.Jobs[len(w.Jobs)-1].Submit)
		}
	}
	days := min(int64(sc.Days), lasts/int64(model.Day/time.Second)+1)
	if b.From, b.Until = time.Duration(min(int64(s.warmup), days))*model.Day, time.Duration(days)*model.Day; b.From+b.Ahead >= b.Until {
		return nil, model.Invalidf("the logs span %s, which leaves no time for slots after --warmup-days %d; lower it", model.Count(int(days), "day"), s.warmup)
	}
	return study, nil
}

func (a *app) simulateSlots(ctx context.Context, sc *scenario.Scenario, s *slotStudy) error {
	variants := s.variants(sc)
	study, err := s.prepare(sc, variants)
	if err != nil {
		return err
	}
	a.tell(study.Notices)
	bar := a.newProgress(time.Second)
	r := report.SlotReport{Seed: sc.Seed, Reaction: sc.Reaction.Seconds(), Sites: study.Report.Sites, Inputs: study.Report.Inputs}
	for _, v := range variants {
		study.Strategy = v.Strategy
		outcomes, slots, err := sim.RunSlots(ctx, study.Setup, s.bookings, bar.simulating(cmp.Or(v.name, string(v.Timed))))
		if bar.clear(); err != nil {
			return err
		}
		r.Results = append(r.Results, report.SumUpSlots(v.Strategy, slots))
		err = writeOutput(fileFor(s.slotsOut, v.name), func(w io.Writer) error { return report.WriteSlots(w, slots) })
		if err := cmp.Or(err, writeJobs(fileFor(s.jobsOut, v.name), study, outcomes)); err != nil {
			return err
		}
	}
	return present(a, &r, func(w io.Writer, r *report.SlotReport) { _ = r.WriteTable(w) })
}
