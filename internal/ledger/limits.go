package ledger

import (
	"fmt"
	"sort"
	"time"

	"github.com/berth/berth/internal/model"
)

// Account is a budget or an allowance, and what has been charged to it.
type Account struct {
	Limit model.Allowance
	Spent model.Spending
}

// Stake is a bid that has yet to be charged.
type Stake struct {
	Job   model.JobID
	Meter model.Meter
	// Idle is the longest that it can hold its machines if it does not get the job.
	Idle time.Duration
}

// Exposure returns the most that some bids can come to: of each job's the dearest wins, and all the others
// idle for as long as they can.
func Exposure(stakes []Stake) (worst model.Spending) {
	wins := map[model.JobID]model.Spending{}
	for _, s := range stakes {
		idle, full := s.Meter.For(min(s.Idle, s.Meter.Most)), s.Meter.For(s.Meter.Most)
		worst = worst.Plus(idle)
		win := wins[s.Job]
		wins[s.Job] = model.Spending{
			Usage: model.Usage{CoreMS: max(win.CoreMS, full.CoreMS-idle.CoreMS), GPUMS: max(win.GPUMS, full.GPUMS-idle.GPUMS)},
			Cost:  max(win.Cost, full.Cost-idle.Cost),
		}
	}
	for _, win := range wins {
		worst = worst.Plus(win)
	}
	return worst
}

// Bears reports whether so much more stays within the limit. What is used up does not keep out a
// request that needs none of it.
func (a *Account) Bears(more model.Spending) bool {
	l, sum := &a.Limit, a.Spent.Plus(more)
	return (l.Cost == nil || more.Cost == 0 || sum.Cost <= *l.Cost) &&
		(l.CoreMS == nil || more.CoreMS == 0 || sum.CoreMS <= *l.CoreMS) &&
		(l.GPUMS == nil || more.GPUMS == 0 || sum.GPUMS <= *l.GPUMS)
}

// Lasts returns for how long a meter can run beside other spending. It is model.MaxDuration if the
// account sets that no limit.
func (a *Account) Lasts(m model.Meter, beside model.Spending) time.Duration {
	rest := Account{a.Limit, a.Spent.Plus(beside)}
	if rest.Bears(m.For(model.MaxDuration)) {
		return model.MaxDuration
	}
	const most = int(model.MaxDuration / time.Millisecond)
	ms := sort.Search(most, func(ms int) bool { return !rest.Bears(m.For(time.Duration(ms+1) * time.Millisecond)) })
	return time.Duration(ms) * time.Millisecond
}

// Shortfall says how a spending that the account can't bear compares with what is left: "may cost 4.00, with 1.50 left".
func (a *Account) Shortfall(more model.Spending) string {
	hours := func(need, left int64, unit string) string {
		return fmt.Sprintf("may take %.4g %s-hours, with %.4g left", float64(need)/float64(model.HourMS), unit, float64(max(left, 0))/float64(model.HourMS))
	}
	switch l, sum := &a.Limit, a.Spent.Plus(more); {
	case l.CoreMS != nil && sum.CoreMS > *l.CoreMS:
		return hours(more.CoreMS, *l.CoreMS-a.Spent.CoreMS, "core")
	case l.GPUMS != nil && more.GPUMS > 0 && sum.GPUMS > *l.GPUMS:
		return hours(more.GPUMS, *l.GPUMS-a.Spent.GPUMS, "GPU")
	case l.Cost != nil:
		return fmt.Sprintf("may cost %s, with %s left", more.Cost, max(*l.Cost-a.Spent.Cost, 0))
	}
	return ""
}
