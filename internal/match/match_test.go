package match

import (
	"slices"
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

// answers writes each queue's misfit, or else what its bid would name.
func answers(spec *model.Spec, queues []model.Queue, desc *model.Description) (all []string) {
	for _, m := range Queues(nil, spec, &model.Site{Name: "alpha", Queues: queues}, desc) {
		words := []string{m.Target.Queue.String() + ":", m.Misfit}
		if m.Misfit == "" {
			words = slices.Concat(words, []string{m.Target.Reservation}, m.Target.Exclude, m.Notices)
		}
		all = append(all, strings.Join(strings.Fields(strings.Join(words, " ")), " "))
	}
	return all
}

func TestOnlyTheAllowedNodesCount(t *testing.T) {
	queues := []model.Queue{{Partition: "batch"}, {Partition: "gpu"}}
	const none = "gpu: has none of the nodes that may serve it"
	two := map[string][]string{"alpha": {"n1", "n3", "gone"}}
	for name, c := range map[string]struct {
		spec model.Spec
		want []string
	}{
		"the others are excluded": {model.Spec{Request: model.Request{Tasks: 32}, Nodes: two}, []string{"batch: n2 n4", none}},
		"and add nothing":         {model.Spec{Request: model.Request{Tasks: 33}, Nodes: two}, []string{"batch: needs 33 cores, has 32", none}},
		"another site's list":     {model.Spec{Nodes: map[string][]string{"beta": {"n1"}}}, []string{"batch:", "gpu:"}},
		"beside a script's own": {
			model.Spec{Nodes: two, Script: &model.Script{Names: model.Names{Exclude: []string{"n2", "n3"}}}},
			[]string{"batch: n2 n4 n3", none},
		},
	} {
		if diff := cmp.Diff(c.want, answers(&c.spec, queues, &cluster)); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestReservations(t *testing.T) {
	at := func(hour int) time.Time { return time.Date(2027, 1, 5, hour, 0, 0, 0, time.UTC) }
	timed := func(hour int, spec model.Spec) model.Spec {
		spec.Window, spec.Request.Time = model.Window{Earliest: at(hour), Latest: at(hour)}, time.Hour
		return spec
	}
	desc := cluster
	desc.Reservations = []model.Reservation{{Name: "class", Partition: "gpu", From: at(10), Until: at(12)}, {Name: "any"}}
	class := model.Spec{Reservation: "class"}
	scripted := &model.Script{Names: model.Names{Reservation: "class"}}
	const lasts = "gpu: the reservation class lasts from 2027-01-05 10:00:00 until 2027-01-05 12:00:00 UTC, and is needed from 2027-01-05 "
	for name, c := range map[string]struct {
		spec   model.Spec
		queues []model.Queue
		want   []string
	}{
		"its own partition": {spec: class, want: []string{"gpu: class"}},
		"or the default":    {spec: timed(3, model.Spec{Reservation: "any"}), want: []string{"batch: any"}},
		"not shown":         {spec: model.Spec{Reservation: "exam"}, want: []string{": shows no reservation called exam"}},
		"another queue": {
			spec: class, queues: []model.Queue{{Partition: "batch"}, {Partition: "gpu"}},
			want: []string{"batch: the reservation class is on the partition gpu", "gpu: class"},
		},
		"from its start":   {spec: timed(10, class), want: []string{"gpu: class"}},
		"to its end":       {spec: timed(11, class), want: []string{"gpu: class"}},
		"too early":        {spec: timed(9, class), want: []string{lasts + "09:00:00 until 2027-01-05 10:00:00 UTC"}},
		"a script's, late": {spec: timed(12, model.Spec{Script: scripted}), want: []string{lasts + "12:00:00 until 2027-01-05 13:00:00 UTC"}},
		"over a script's":  {spec: model.Spec{Reservation: "any", Script: scripted}, want: []string{"batch: any --reservation=class is replaced by any"}},
	} {
		if diff := cmp.Diff(c.want, answers(&c.spec, c.queues, &desc)); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}
