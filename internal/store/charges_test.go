package store

import (
	"testing"
	"time"

	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/ledger"
	"github.com/berth/berth/internal/model"
)

func TestChargesOutliveTheirJobsAndCountAgainstAllowances(t *testing.T) {
	onBoth(t, func(t *testing.T, path string) {
		path, day := path, time.UnixMilli(1_800_000_000_000)
		allowance := &model.Allowance{Cost: new(model.One), Since: day}
		machine := func(name string) config.Site { return config.Site{Name: name, Group: "lab", Allowance: allowance} }
		s, _ := lead(t, path, machine("lab.a"), machine("lab.b"), config.Site{Name: "alpha"})

		records, last := running(1, "ann")
		records.Jobs[0].Settled = true
		records.Charges = []model.Charge{
			{At: day.Add(-time.Millisecond), Owner: "ann", Site: "lab.a", Cost: 1000},
			{At: day, Owner: "ann", Site: "lab.a", Queue: "default", Slot: 1, Bid: 1, Used: model.Usage{CoreMS: 1, GPUMS: 2}, Idle: model.Usage{CoreMS: 10, GPUMS: 20}, Cost: model.One + 1},
			{At: day, Owner: "bo", Site: "lab.b", Cost: 20},
			{At: day, Owner: "bo", Site: "lab.b", Penalty: 300, Breach: model.LostSite},
		}
		for range 10 { // whose sum no integer holds
			records.Charges = append(records.Charges, model.Charge{At: day, Owner: "cy", Site: "alpha", Cost: model.MaxAmount})
		}
		must(t, s.Commit(t.Context(), records, last))
		gone, err := s.Forget(t.Context(), []model.JobID{1}, day)
		must(t, err)
		same(t, []model.JobID{1}, gone)

		// What lab.b was charged still counts once it has left the pool.
		s, state := lead(t, path, machine("lab.a"), machine("lab.c"), config.Site{Name: "alpha", Allowance: allowance})
		same(t, map[string]model.Spending{
			"lab.a": {Usage: model.Usage{CoreMS: 11, GPUMS: 22}, Cost: model.One + 21}, "lab.c": {}, "alpha": {Cost: model.MaxAmount},
		}, state.Spent)

		lab, err := s.Called(t.Context(), "lab")
		must(t, err)
		for _, tt := range []struct {
			filter ledger.Filter
			want   []model.Charge
		}{
			{ledger.Filter{Sites: lab}, records.Charges[:4]},
			{ledger.Filter{Owner: "ann", Since: day}, records.Charges[1:2]},
			{ledger.Filter{Until: day}, records.Charges[:1]},
		} {
			var got []model.Charge
			must(t, s.Charges(t.Context(), tt.filter, func(c model.Charge) {
				if got = append(got, c); !tt.filter.Admits(c) {
					t.Errorf("%+v does not admit %+v", tt.filter, c)
				}
			}))
			same(t, tt.want, got)
		}
	})
}
