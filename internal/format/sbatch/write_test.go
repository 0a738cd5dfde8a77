package sbatch

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/berth/berth/internal/model"
)

func TestDirectives(t *testing.T) {
	for want, r := range map[string]model.Request{
		"[]": {},
		"[--nodes=2 --ntasks-per-node=1 --cpus-per-task=8]": {Nodes: 2, TasksPerNode: 1, CoresPerTask: 8},
		"[--nodes=1-4 --exclusive --time=00:02:00]":         {MaxNodes: 4, Exclusive: true, Time: 90 * time.Second},

		"[--mem=0]":           {Memory: model.Memory{Per: model.PerNode}},
		"[--mem-per-cpu=2M]":  {Memory: model.Memory{Bytes: model.MiB + 1, Per: model.PerCore}},
		"[--gres=gpu:a100:2]": {GPUs: model.GPUs{Count: 2, Per: model.PerNode, Type: "a100", Generic: true}},
		"[--gpus-per-node=2]": {GPUs: model.GPUs{Count: 2, Per: model.PerNode}},
	} {
		if got := fmt.Sprint(Directives(r)); got != want {
			t.Errorf("Directives(%+v) = %s, want %s", r, got, want)
		}
	}
}

func TestDirectivesReadBack(t *testing.T) {
	requests := rapid.Custom(drawRequest).Filter(func(r model.Request) bool { return r.Validate() == nil })
	for seed := range 500 {
		want := requests.Example(seed)
		f := mustRead(t, scriptFor(want))
		if f.Spec.Request != want || f.Spec.Script.Directives != nil {
			t.Fatalf("%+v\nis written as %v\nand read as %+v with %v", want, Directives(want), f.Spec.Request, f.Spec.Script.Directives)
		}
	}
}

// scriptFor returns a script that asks for r.
func scriptFor(r model.Request) string {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	var lines []string
	for _, d := range Directives(r) {
		lines = append(lines, `"`+escape.Replace(d.String())+`"`)
	}
	return script(strings.Join(lines, "\n"))
}

// drawRequest draws a request of the kind that sbatch takes as it is.
func drawRequest(t *rapid.T) model.Request {
	stated := func(name string) bool { return rapid.Bool().Draw(t, "has "+name) }
	count := func(name string) int { return rapid.IntRange(1, 64).Draw(t, name) }
	per := func(units ...model.Per) model.Per { return rapid.SampledFrom(units).Draw(t, "per") }

	r := model.Request{
		Nodes:        count("nodes") - 1,
		TasksPerNode: count("tasks a node") - 1,
		Features:     rapid.SampledFrom([]string{"", "ib", "[a*2&b*1]", "(a|b) & c"}).Draw(t, "features"),
		Exclusive:    stated("exclusive"),
		Time:         time.Duration(rapid.IntRange(0, 100_000).Draw(t, "minutes")) * time.Minute,
	}
	if r.Nodes > 0 && stated("range") {
		r.MaxNodes = r.Nodes + count("more nodes")
	}
	if stated("tasks") {
		r.Tasks = r.Nodes + count("more tasks") - 1
	}
	if stated("cores a task") {
		r.CoresPerTask = count("cores")
	} else {
		r.CoresPerGPU = count("cores") - 1
	}
	if stated("memory") {
		r.Memory = model.Memory{Bytes: int64(count("memory")) * 500 * model.MiB, Per: per(model.PerNode, model.PerCore, model.PerGPU)}
	}
	if stated("GPUs") {
		r.GPUs = model.GPUs{Count: count("GPUs"), Per: per(model.PerJob, model.PerNode, model.PerTask)}
		r.GPUs.Type = rapid.SampledFrom([]string{"", "a100", "1g.5gb", "2080"}).Draw(t, "type")
		r.GPUs.Generic = r.GPUs.Per == model.PerNode && stated("gres")
	}
	return r
}
