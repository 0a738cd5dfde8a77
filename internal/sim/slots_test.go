package sim

import (
	"reflect"
	"testing"
	"time"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/sim/batch"
	"github.com/berth/berth/internal/sim/report"
)

func runSlots(t *testing.T, setup Setup, policy model.Policy, count, cores, from, until int) ([]report.Slot, report.SlotResult) {
	t.Helper()
	setup.Strategy.Policy, setup.Strategy.Timed, setup.Reaction = model.Isolated, policy, 30*time.Second
	_, slots, err := RunSlots(t.Context(), setup, Bookings{
		Count: count, From: time.Duration(from) * model.Day, Until: time.Duration(until) * model.Day, Ahead: 2 * time.Hour,
		MinCores: cores / 8, MaxCores: cores, MinTime: 10 * time.Minute, MaxTime: time.Hour,
	}, func(int, int) {})
	if err != nil || len(slots) != count {
		t.Fatalf("got %d slots of %d: %v", len(slots), count, err)
	}
	for _, s := range slots {
		if s.Site >= 0 && (s.Acquired > s.Start || s.Idle < s.Start-s.Acquired || s.Submissions < s.Pilots || s.Pilots == 0) {
			t.Fatalf("a slot's figures contradict each other: %+v", s)
		}
	}
	return slots, report.SumUpSlots(setup.Strategy, slots)
}

func TestPlannedSlotsIdleLessAndRepeatExactly(t *testing.T) {
	setup := syntheticSetup(3, 1500)
	slots, planned := runSlots(t, setup, model.Planned, 100, 8, 3, 10)
	_, all := runSlots(t, setup, model.Everywhere, 100, 8, 3, 10)
	if *planned.AWT > *all.AWT/2 || *planned.ANC > 2 || *all.ANC != 3 || *planned.ASR < *all.ASR-0.1 {
		t.Errorf("planned acquired %v with %v bids and %vs idle; all %v with %v and %vs", *planned.ASR, *planned.ANC, *planned.AWT, *all.ASR, *all.ANC, *all.AWT)
	}
	if again, _ := runSlots(t, setup, model.Planned, 100, 8, 3, 10); !reflect.DeepEqual(slots, again) {
		t.Error("a second run differs")
	}
}

func TestPlannedSlotsKeepTheirPromisesOnRealLogs(t *testing.T) {
	for name, c := range map[string]struct {
		logs                           []string
		acquired, promised, bids, idle float64
	}{"mixed": {mixed, 0.96, 0.75, 1.2, 0.1}, "busy": {busy, 0, 0, 4, 0.25}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			setup := replay(load(t, 100, c.logs...), batch.EASY)
			_, planned := runSlots(t, setup, model.Planned, 2000, 64, 30, 100)
			_, grs := runSlots(t, setup, model.GRS, 2000, 64, 30, 100)
			if *planned.ASR < max(c.acquired, *grs.ASR) || *planned.Promised < c.promised || *planned.Kept < 0.95 ||
				*planned.ANC > c.bids || *planned.AWT > c.idle**grs.AWT {
				t.Errorf("planned acquired %v (grs %v), promised %v and kept %v, with %v bids and %vs idle (grs %vs)",
					*planned.ASR, *grs.ASR, *planned.Promised, *planned.Kept, *planned.ANC, *planned.AWT, *grs.AWT)
			}
		})
	}
}
