package slurm

import (
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/internal/model"
)

func TestADescriptionIsReadAmongAWrappersChatter(t *testing.T) {
	got := describe(
		"Quota: 3 of 5\n|~long|~2|~48+|~1|~(null)|~(null)|~8/80/8/96|~n[09-10]\r\n|~long|~0|~0|~0|~(null)|~(null)|~0/0/0/0|~\n|~hidden|~1|~4|~9|~|~|~|~x\n",
		"Welcome\nPartitionName=long Default=NO MaxNodes=UNLIMITED MaxTime=UNLIMITED MinNodes=0 PreemptMode=OFF State=DOWN\n",
		"Configuration data as of today\nSLURM_VERSION           = 24.11.5",
	)
	want := model.Description{
		Scheduler: "Slurm 24.11.5", Slurm: true, Load: model.Load{"long": {Cores: 96}},
		Partitions: []model.Partition{{Name: "long", Shapes: []model.Shape{{Count: 2, Cores: 48, Names: []string{"n09", "n10"}}}}},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestReadGPUs(t *testing.T) {
	for gres, want := range map[string]map[string]int{
		"(null)":                           nil,
		"tmp:100G,gpumem:80G":              nil,
		"gpu":                              {"": 1},
		"gpu:4":                            {"": 4},
		"gpu:a100:4(S:0,1),gpu:2,tmp:100G": {"a100": 4, "": 2},
		"gpu:1g.5gb:7(S:0),gpu:1g.5gb:7":   {"1g.5gb": 14},
		"gpu:2080:no_consume:2":            {"2080": 2},
	} {
		if got := readGPUs(gres); !maps.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", gres, got, want)
		}
	}
}

func TestReadAssociations(t *testing.T) {
	accounts, qos := readAssociations("Welcome\nphys|normal,long\nbio|\nphys|normal\r\n")
	if !slices.Equal(accounts, []string{"bio", "phys"}) || !slices.Equal(qos, []string{"long", "normal"}) {
		t.Errorf("got %q and %q", accounts, qos)
	}
}

func TestShapesAreSplitByTheirSystems(t *testing.T) {
	desc := model.Description{Partitions: []model.Partition{{Shapes: []model.Shape{
		{Count: 3, Cores: 8, Names: []string{"off", "x", "arm"}}, {Count: 1, Names: []string{"hidden"}},
	}}}}
	addSystems(&desc, "NodeName=off CoresPerSocket=8\nNodeName=x Arch=x86_64 OS=Linux 6.1.0 #1 SMP\nNodeName=arm Arch=aarch64 OS=Linux 6.8\n")
	want := []model.Shape{
		{Count: 2, Cores: 8, Names: []string{"off", "x"}, Arch: "x86_64", OS: "Linux"},
		{Count: 1, Cores: 8, Names: []string{"arm"}, Arch: "aarch64", OS: "Linux"},
		{Count: 1, Names: []string{"hidden"}},
	}
	if diff := cmp.Diff(want, desc.Partitions[0].Shapes); diff != "" {
		t.Error(diff)
	}
}
