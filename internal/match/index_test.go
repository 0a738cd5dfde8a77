package match

import (
	"slices"
	"strings"
	"testing"

	"github.com/berth/berth/internal/model"
)

func TestTheIndexListsTheClosestClustersFirst(t *testing.T) {
	x := NewIndex([]Class{
		{2, "linux", 64}, {2, "linux", 4}, {1, "linux", 8}, {3, "linux", 8}, {2, "darwin", 8}, {2, "linux", 6}, {2, "", 8}, {2, "linux", 64},
	})
	a := x.Lookup(Class{2, "linux", 8})
	if !slices.Equal(a.Enough, []int{3, 0, 7}) || !slices.Equal(a.Smaller, []int{5, 1}) {
		t.Errorf("enough: %v; smaller: %v", a.Enough, a.Smaller)
	}
	for site, want := range map[int]string{2: "security level 1, below the 2", 4: "runs darwin, not linux", 6: "is not known to run linux"} {
		if !strings.Contains(a.Bars[site], want) {
			t.Errorf("site %d: %q, want %q", site, a.Bars[site], want)
		}
	}
}

func TestASitesSystemIsKnownOnlyIfAllItsNodesAgree(t *testing.T) {
	class := func(declared string, systems ...string) Class {
		var p model.Partition
		for _, os := range systems {
			p.Shapes = append(p.Shapes, model.Shape{Count: 2, Cores: 8, OS: os})
		}
		return ClassOf(&model.Site{OS: declared}, &model.Description{Partitions: []model.Partition{p}})
	}
	got := []Class{class("", "Linux", "", "Linux"), class("", "Linux", "Darwin"), class("rocky9", "Linux")}
	if want := []Class{{0, "linux", 48}, {0, "", 32}, {0, "rocky9", 16}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
