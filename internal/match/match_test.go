package match

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/internal/model"
)

var (
	plain   = model.Shape{Count: 4, Names: []string{"n1", "n2", "n3", "n4"}, Cores: 16, Memory: 64 * model.GiB, Features: []string{"ib"}}
	withGPU = model.Shape{Count: 1, Names: []string{"g1"}, Cores: 8, Memory: 32 * model.GiB, GPUs: map[string]int{"a100": 4}}
	cluster = model.Description{
		Slurm: true, Accounts: []string{"a1"},
		Reservations: []model.Reservation{{Name: "class", Partition: "gpu"}},
		Partitions: []model.Partition{
			{Name: "scavenge", Preemptible: true, Shapes: []model.Shape{plain, withGPU}},
			{Name: "batch", Default: true, MaxTime: 2 * time.Hour, Shapes: []model.Shape{plain}},
			{Name: "gpu", MaxTime: time.Hour, Shapes: []model.Shape{withGPU}},
		},
	}
)

func TestMisfitsSayWhatIsLacking(t *testing.T) {
	both := model.Partition{MaxTime: time.Hour, Shapes: []model.Shape{plain, withGPU}}
	for _, c := range []struct {
		model.Request
		want string
	}{
		{model.Request{Tasks: 72}, ""},
		{model.Request{Tasks: 73}, "needs 73 cores, has 72"},
		{model.Request{CoresPerTask: 17}, "needs 17 cores on a node, has 16"},
		{model.Request{Nodes: 5, CoresPerTask: 9}, "needs 5 nodes that fit, has 4"},
		{model.Request{Time: 2 * time.Hour}, "2h is over the queue's limit of 1h"},
		{model.Request{GPUs: model.GPUs{Count: 8, Per: model.PerNode}}, "needs 8 GPUs on a node, has 4"},
		{model.Request{GPUs: model.GPUs{Count: 1, Per: model.PerJob, Type: "A100"}}, ""},
		{model.Request{GPUs: model.GPUs{Count: 1, Per: model.PerNode}, CoresPerTask: 12}, "needs 12 cores on a node, has 8"},
		{model.Request{CoresPerTask: 16, Memory: model.Memory{Bytes: 8 * model.GiB, Per: model.PerCore}}, "needs 128G of memory on a node, has 64G"},
		{model.Request{Features: "(opa|ib)&avx"}, "has no node with the features (opa|ib)&avx"},
		{model.Request{Features: "avx&opa|ib"}, ""},
		{model.Request{Features: "avx*2"}, ""},
	} {
		if got := misfit(&c.Request, &both); got != c.want {
			t.Errorf("%+v: %q, want %q", c.Request, got, c.want)
		}
	}
}

func TestWhichQueuesAreAsked(t *testing.T) {
	gpu := model.GPUs{Count: 1, Per: model.PerNode}
	two := []model.Queue{{Account: "a2"}, {Partition: "gpu"}}
	for name, c := range map[string]struct {
		request model.Request
		names   model.Names
		queues  []model.Queue
		want    []string
	}{
		"the default":                {want: []string{"batch"}},
		"else one that is safe":      {request: model.Request{GPUs: gpu}, want: []string{"gpu"}},
		"never one that preempts":    {request: model.Request{Time: model.Day}},
		"unless the script names it": {names: model.Names{Partitions: []string{"scavenge"}, Account: "a1"}, want: []string{"scavenge:a1"}},
		"all that are configured":    {queues: two, want: []string{"batch:a2", "gpu"}},
		"or those that are named":    {queues: two, names: model.Names{Partitions: []string{"gpu"}}, want: []string{"gpu"}},
		"a reservation's own":        {queues: two, names: model.Names{Reservation: "class"}, want: []string{"gpu"}},
		"another site's names": {
			names: model.Names{Partitions: []string{"cpu"}, Account: "x", Nodes: []string{"c7"}},
			want:  []string{"batch; --partition=cpu is replaced by batch; --account=x is not known there, and is left out; --nodelist=c7 is not known there, and is left out"},
		},
	} {
		var got []string
		spec := &model.Spec{Request: c.request, Script: &model.Script{Names: c.names}}
		for _, m := range Queues(nil, spec, &model.Site{Queues: c.queues}, &cluster) {
			if m.Misfit == "" {
				got = append(got, strings.Join(append([]string{m.Target.Queue.String()}, m.Notices...), "; "))
			}
		}
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestSettingsAloneCanRuleASiteOut(t *testing.T) {
	site := &model.Site{Name: "alpha", Paths: map[string]string{"DATA": "/data"}}
	for want, spec := range map[string]model.Spec{
		"":                                    {Sites: []string{"alpha"}, Needs: []string{"DATA"}},
		"was not named by --site":             {Sites: []string{"beta"}},
		"has no X under paths in config.yaml": {Needs: []string{"DATA", "X"}},
	} {
		if got := Settings(&spec, site); got != want {
			t.Errorf("%q, want %q", got, want)
		}
	}
}
