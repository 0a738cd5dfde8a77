package ledger

import (
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/internal/model"
)

func TestSumsAreExactAndKeepPenaltiesApart(t *testing.T) {
	s := NewSummary([]Dimension{BySite}, time.UTC)
	for range 100_000 {
		s.Add(model.Charge{Site: "alpha", Used: model.Usage{CoreMS: 3}, Idle: model.Usage{GPUMS: 1}, Cost: model.One / 10}, false)
	}
	s.Add(model.Charge{Site: "alpha", Cost: 1}, true)
	s.Add(model.Charge{Site: "alpha", Breach: model.LostSite, Penalty: 5 * model.One}, false)
	s.Add(model.Charge{Site: "alpha", Breach: model.LateStart}, false)
	s.Add(model.Charge{Breach: model.LateStart, Penalty: 2 * model.One}, false)

	total := Sum{
		Used: model.Usage{CoreMS: 300_000}, Idle: model.Usage{GPUMS: 100_000}, Cost: 10_000*model.One + 1, Live: true, LiveCost: 1,
		SitesOwe: Penalties{2, 5 * model.One},
	}
	want := []Line{{Key{}, Sum{BerthOwes: Penalties{1, 2 * model.One}}}, {Key{Site: "alpha"}, total}}
	total.BerthOwes = want[0].BerthOwes
	if diff := cmp.Diff(want, s.Lines()) + cmp.Diff(total, s.Total); diff != "" {
		t.Error(diff)
	}
}

func TestPeriodsGoByTheUsersClocks(t *testing.T) {
	newYearsEve := time.Date(2026, 12, 31, 23, 30, 0, 0, time.UTC)
	for by, want := range map[Dimension][]string{
		ByDay:   {"2026-12-31", "2027-01-01", "2027-01-04"},
		ByWeek:  {"2026-W53", "2027-W01"},
		ByMonth: {"2026-12", "2027-01"},
	} {
		s := NewSummary([]Dimension{by}, time.FixedZone("east", 3600))
		for _, after := range []time.Duration{3 * model.Day, 0, -time.Hour} {
			s.Add(model.Charge{At: newYearsEve.Add(after)}, false)
		}
		var got []string
		for _, line := range s.Lines() {
			got = append(got, line.Period)
		}
		if !slices.Equal(got, want) {
			t.Errorf("by %s: got %v, want %v", by, got, want)
		}
	}
}
