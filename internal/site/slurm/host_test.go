package slurm

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/pack"
)

func TestHoldingsAreReadNodeByNode(t *testing.T) {
	got := []pack.Node{{Name: "n1", GPUs: 2}, {Name: "n2", GPUs: 2}, {Name: "n3", GPUs: 2}, {Name: "n4", GPUs: 2}}
	readHoldings(`   JOB_GRES=gpu:a100:7
     Nodes=n[1-2] CPU_IDs=0-3,8 Mem=4096 GRES=gpu:a100:2(IDX:0,3)
     Nodes=n3 CPU_IDs=0 Mem=0 GRES=tmp(CNT:9),gpu(CNT:3)
     Nodes=n4 CPU_IDs=0 Mem=1024 GRES=
`, got)
	want := []pack.Node{
		{Name: "n1", Memory: 4 * model.GiB, GPUs: 2, GPUType: "a100"}, {Name: "n2", Memory: 4 * model.GiB, GPUs: 2, GPUType: "a100"},
		{Name: "n3", GPUs: 3}, {Name: "n4", Memory: model.GiB},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
