package sbatch

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/berth/berth/internal/model"
)

func TestRangesAreRefusedJustWhenTheyOverlap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		var items []string
		var want []int
		for range 1 + random.IntN(3) {
			first, step := random.IntN(40), 1+random.IntN(9)
			last := first + random.IntN(40)
			items = append(items, fmt.Sprintf("%d-%d:%d", first, last, step))
			for id := first; id <= last; id += step {
				want = append(want, id)
			}
		}
		slices.Sort(want)
		overlap := len(slices.Compact(slices.Clone(want))) < len(want)
		a, err := ParseArray(strings.Join(items, ","))
		if (err != nil) != overlap {
			t.Fatalf("%s: got %v, and overlap is %t", items, err, overlap)
		}
		if !overlap && (a.Len() != len(want) || slices.ContainsFunc(want, func(id int) bool { _, ok := a.Position(id); return !ok })) {
			t.Fatalf("%s: got %v, want %v", items, a.IDs, want)
		}
	}
}

func TestOnlyBerthsOwnJobsCanBeDependedOn(t *testing.T) {
	if f := mustRead(t, script("-d afterok:j1:j2,afterok:j7")); f.Unrunnable != nil || !slices.Equal(f.Spec.After, []model.JobID{1, 2, 7}) {
		t.Errorf("got %v, %v", f.Spec.After, f.Unrunnable)
	}
	for _, value := range []string{"afterany:j1", "afterok:j1:2", "afterok:j1?afterok:j2", "afterok:j1,singleton", "afterok:", "j1", ","} {
		if f := mustRead(t, script("-d "+value)); f.Unrunnable == nil {
			t.Errorf("%s was taken as %v", value, f.Spec.After)
		}
	}
}

func TestCallsThatNeedAnAllocation(t *testing.T) {
	for body, want := range map[string]string{
		"srun a": "srun", "n=$(scontrol show hostnames)": "scontrol", "trap '/usr/bin/scontrol requeue 1' USR1": "scontrol",
		"echo scontrol is not used": "", "# scontrol show job": "", "myscontrol x": "",
	} {
		if got := mustRead(t, "#!/bin/sh\n"+body).Calls; got != want {
			t.Errorf("%s calls %q, want %q", body, got, want)
		}
	}
}

// FuzzSharedID checks the arithmetic against a walk through one of the ranges.
func FuzzSharedID(f *testing.F) {
	f.Add(uint16(0), uint16(3), uint8(3), uint8(4))
	f.Add(uint16(900), uint16(1), uint8(5), uint8(3))
	f.Add(uint16(2), uint16(4000), uint8(250), uint8(255))
	f.Fuzz(func(t *testing.T, firstX, firstY uint16, stepX, stepY uint8) {
		x := model.IDRange{First: int(firstX), Last: 70_000, Step: int(stepX) + 1}
		y := model.IDRange{First: int(firstY), Last: 70_000, Step: int(stepY) + 1}
		want := x.First
		for want <= x.Last && (want < y.First || (want-y.First)%y.Step != 0) {
			want += x.Step
		}
		if id, shared := sharedID(x, y); shared != (want <= x.Last) || shared && id != want {
			t.Errorf("%v and %v share %d (%t), want %d", x, y, id, shared, want)
		}
	})
}
